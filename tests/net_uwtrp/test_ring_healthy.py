import cmath
import itertools
import math
from collections import Counter
from random import Random

import pytest

from skyshoal_net_uwtrp.frames import SEQUENCES, Kind
from skyshoal_net_uwtrp.study import jain

SQUARE = [(0, 0), (300, 0), (300, 300), (0, 300)]
CHAIN = [(400 * index, 0) for index in (2, 0, 4, 1, 3)]
STAR = [(0, 450), (450, 0), (0, 0), (-450, 0), (0, -450)]


def saturate(sea, seconds, size, to=lambda vehicle: 0):
    for _ in range(seconds):
        for vehicle in sea.ids:
            sea.send(vehicle, to(vehicle), bytes(size))
        sea.run(1)


def one_round(sea):
    sea.run(200)
    holders = [source for _, source, _, _ in sea.watch(60)]
    start = holders.index(1)
    return holders[start : holders.index(1, start + 1)]


def length(tour, places):
    legs = itertools.pairwise([*tour, tour[0]])
    return sum(math.dist(places[a - 1], places[b - 1]) for a, b in legs)


@pytest.mark.parametrize(("payload", "frame"), [(None, 13), (25, 42)])
def test_rotation_matches_the_closed_form(tank, payload, frame):
    sea = tank(SQUARE, frame=47, queue=1000, report_every=10_000, range=500)
    sea.run(30)
    for vehicle in sea.ids * 100 if payload else ():
        sea.send(vehicle, 0, bytes(payload))
    turns = [time for time, source, _, _ in sea.watch(100) if source == 1]
    expected = 4 * (0.1 + frame * 8 / 1000 + 300 / 1500 + 0.05)
    assert (turns[-1] - turns[0]) / (len(turns) - 1) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("places", [SQUARE, CHAIN, STAR], ids=["mesh", "chain", "star"])
def test_a_saturated_ring_is_fair_and_has_no_collisions(tank, places):
    sea = tank(places, range=500)
    near = {
        vehicle: min(
            (other for other in sea.ids if other != vehicle),
            key=lambda other: math.dist(places[other - 1], places[vehicle - 1]),
        )
        for vehicle in sea.ids
    }
    saturate(sea, 1000, 100, near.get)
    shares = Counter(sea.sent[packet].source for packet, _, _ in sea.deliveries)
    assert sea.sea.channel.collisions == 0
    assert jain([shares[vehicle] for vehicle in sea.ids]) >= 0.99
    assert set(sea.drops) == {"queue_full"}
    assert len(sea.sea.tracker.open) <= len(places) * (64 + 4)


@pytest.mark.parametrize("sink", [1, 5])
def test_far_and_near_senders_share_a_chain_equally(tank, sink):
    sea = tank([(400 * index, 0) for index in range(5)], range=500)
    senders = [vehicle for vehicle in sea.ids if vehicle != sink]
    for _ in range(1000):
        for vehicle in senders:
            sea.send(vehicle, sink, bytes(32))
        sea.run(1)
    shares = Counter(sea.sent[packet].source for packet, _, _ in sea.deliveries)
    assert sea.drops["queue_full"] > 1000
    assert jain([shares[vehicle] for vehicle in senders]) >= 0.99


@pytest.mark.parametrize("absent", [(), (1,), (2,), (2, 3, 4), (5, 6)])
def test_set_up_is_free_of_collisions_whichever_ids_are_absent(tank, absent):
    sea = tank([(0, 0), (9, 0), (990, 0), (5, 0), (995, 0), (0, 5)], range=1000)
    for vehicle in absent:
        sea.sea.switch(vehicle, False)
    sea.run(40)
    present = [vehicle for vehicle in sea.ids if vehicle not in absent]
    opening = [(f.kind, f.source + 1) for _, f, _ in sea.frames if f.kind is not Kind.INVITE]
    expected = [(kind, v) for kind in (Kind.ANNOUNCE, Kind.PASS) for v in present]
    assert opening[: len(expected)] == expected
    assert sea.sea.channel.collisions == 0


def test_a_latecomer_is_silent_until_invited(tank):
    sea = tank(SQUARE, range=500)
    sea.sea.switch(1, False)
    sea.run(60)
    sea.sea.switch(1, True)
    sea.watch(60)
    first = next(index for index, (_, frame, _) in enumerate(sea.frames) if frame.source == 0)
    assert [frame.kind for _, frame, _ in sea.frames[first - 1 : first + 1]] == [
        Kind.INVITE,
        Kind.APPLY,
    ]
    assert one_round(sea) == [1, 2, 3, 4]
    assert sea.sea.channel.collisions == 0
    assert all(frame.kind is Kind.PASS for _, frame, _ in sea.frames), "a full ring invites nobody"


@pytest.mark.parametrize("leaver", [1, 3])
def test_leaving_costs_no_timeout_and_loses_no_data(tank, leaver):
    sea = tank(SQUARE, range=500)
    sea.run(30)
    sea.send(leaver, 2, bytes(900))
    sea.sea.stations[leaver - 1].leave()
    sea.send(leaver, 2)
    sea.run(60)
    assert {source for _, source, _, _ in sea.watch(30)} == set(sea.ids) - {leaver}
    assert not any(station.skipped for station in sea.sea.stations)
    assert (len(sea.deliveries), sea.drops) == (1, {"left_ring": 1})
    sea.sea.stations[leaver - 1].join()
    assert one_round(sea) == [1, 2, 3, 4]


def test_the_fixed_orders(tank):
    crossed = [(0, 100), (0, -100), (100, 0), (-100, 0)]
    assert one_round(tank(crossed)) == [1, 2, 3, 4]
    assert one_round(tank(crossed, order="place")) == [1, 3, 2, 4]
    assert one_round(tank(crossed, order="place", places=(4, 3, 2, 1))) == [1, 4, 3, 2]


@pytest.mark.parametrize("seed", range(3))
def test_least_delay_finds_the_shortest_round(tank, seed):
    random = Random(seed)
    places = [(random.randrange(900), random.randrange(900)) for _ in range(7)]
    best = min(length((1, *rest), places) for rest in itertools.permutations(range(2, 8)))
    tour = one_round(tank(places, order="least_delay"))
    assert sorted(tour) == list(range(1, 8))
    assert length(tour, places) == pytest.approx(best)


def test_least_delay_goes_round_a_large_shuffled_circle(tank):
    points = [cmath.rect(500, cmath.tau * index / 14) for index in Random(1).sample(range(14), 14)]
    places = [(point.real, point.imag) for point in points]
    tour = one_round(tank(places, order="least_delay"))
    assert length(tour, places) == pytest.approx(14 * 1000 * math.sin(math.pi / 14))


@pytest.mark.parametrize(("asker", "wanted"), [(1, 4), (4, 2)])
def test_on_demand_calls_a_vehicle_next_and_starves_nobody(tank, asker, wanted):
    sea = tank(SQUARE, order="on_demand")
    station = sea.sea.stations[asker - 1]
    station.on_turn = lambda: station.demands.append(wanted - 1)
    sea.run(30)
    passes = sea.watch(100)
    given = Counter(to for _, source, to, _ in passes if source == asker)
    turns = Counter(source for _, source, _, _ in passes)
    assert min(turns[vehicle] for vehicle in sea.ids) >= 25
    assert given[wanted] >= min(turns.values()) - 1


def test_unicasts_cross_a_chain_and_broadcasts_do_when_flooded(tank):
    for flood, reached in [(False, {4}), (True, {1, 3, 4, 5})]:
        sea = tank(CHAIN, range=500, flood=flood)
        sea.run(300)
        sea.send(2, 3, Random(0).randbytes(1000))
        sea.send(2, 0)
        sea.run(300)
        assert [receiver for packet, receiver, _ in sea.deliveries if packet == 1] == [3]
        assert {receiver for packet, receiver, _ in sea.deliveries if packet == 2} == reached
        assert not sea.drops
        assert all(len(station.table.rows) == 5 for station in sea.sea.stations)


@pytest.mark.parametrize("modem", ["micromodem-0", "s2c-18-34", "micromodem-5"])
def test_no_frame_is_longer_than_the_modem_allows(tank, modem):
    sea = tank(SQUARE, modem=modem)
    sea.send(1, 3, Random(0).randbytes(sea.sea.mtu))
    sea.run(3000)
    assert len(sea.deliveries) == 1
    assert max(size for _, _, size in sea.frames) <= sea.settings.chosen_modem().frame


def test_sequence_numbers_wrap_without_loss_or_duplicates(tank):
    sea = tank(SQUARE[:2], frame_loss=0.0, range=500)
    for _ in range(SEQUENCES // 30 + 20):
        for _ in range(30):
            sea.send(1, 2, b"x")
        sea.run(4)
    sea.run(20)
    assert [packet for packet, _, _ in sea.deliveries] == list(sea.sent)
