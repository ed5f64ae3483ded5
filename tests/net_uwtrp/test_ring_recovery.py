"""Faults of every kind at random, judged only by the frames in the water and the deliveries."""

import cmath
import itertools
import math
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from skyshoal.backend import SECOND
from skyshoal_net_uwtrp.frames import ALL, Kind

RANGE = 500


def scatter(random, count):
    """From one huddle to long chains and separate islands."""
    stride = random.choice([100, 300, 450, 600])
    places = [0j]
    while len(places) < count:
        step = cmath.rect(random.uniform(0.5, 1) * stride, random.uniform(0, 4))
        places.append(random.choice(places[-2:]) + step)
    random.shuffle(places)
    return [(place.real, place.imag) for place in places]


def groups(sea, alive):
    place = dict(zip(sea.ids, sea.places, strict=True))
    near = [[math.dist(place[a], place[b]) <= RANGE for b in alive] for a in alive]
    count, labels = connected_components(np.array(near))
    return [{v for v, label in zip(alive, labels, strict=True) if label == n} for n in range(count)]


def storm(tank, seed, count, loss, order):
    """Returns once the faults have stopped, with the vehicles that are then alive."""
    random = Random(seed)
    sea = tank(
        scatter(random, count),
        range=RANGE,
        seed=seed,
        frame_loss=loss,
        order=order,
        frame=96,
        flood=random.random() < 0.5,
    )
    alive = set(sea.ids)

    def toggle(vehicle):
        sea.sea.switch(vehicle, vehicle not in alive)
        alive.symmetric_difference_update([vehicle])

    for absent in random.sample(sea.ids, random.randrange(count // 2 + 1)):
        toggle(absent)
    for _ in range(60):
        sea.run(random.expovariate(1 / 4))
        vehicle, other = random.sample(sea.ids, 2)
        chance = random.random()
        if chance < 0.1 and alive != {vehicle}:
            toggle(vehicle)
        elif chance < 0.12:
            sea.places[vehicle - 1] = (*scatter(random, count)[0], -50)
        elif vehicle in alive:
            sea.send(vehicle, random.choice([0, other]), random.randbytes(random.randrange(120)))
            if order == "on_demand":
                sea.sea.stations[vehicle - 1].demands[:] = [other - 1]
    sea.change(frame_loss=0)
    return sea, sorted(alive)


@pytest.mark.slow
@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(2, 10),
    loss=st.sampled_from([0, 0.05, 0.1, 0.2, 0.3]),
    order=st.sampled_from(["id", "place", "least_delay", "on_demand"]),
)
def test_each_group_returns_to_one_token_and_nothing_arrives_twice(tank, seed, count, loss, order):
    sea, alive = storm(tank, seed, count, loss, order)
    rules = sea.sea.rules
    sea.run(rules.recovery / SECOND)
    collisions = sea.sea.channel.collisions
    passes = sea.watch(3 * rules.longest_round / SECOND)

    for group in groups(sea, alive):
        own = [(source, to) for _, source, to, _ in passes if source in group]
        # With one token, each pass is made by whoever got the one before.
        assert all(to == source for (_, to), (source, _) in itertools.pairwise(own))
        assert {source for source, _ in own} == group
    assert sea.sea.channel.collisions == collisions

    arrivals = [(packet, receiver) for packet, receiver, _ in sea.deliveries]
    assert len(arrivals) == len(set(arrivals))
    assert sea.closed == set(sea.sent), "a packet has no fate"


def line(count):
    return [(400 * index, 0) for index in range(count)]


def owners(sea):
    return {frame.token.owner for _, frame, _ in sea.frames if frame.token}


def test_a_ring_splits_and_merges(tank):
    sea = tank(line(6), range=RANGE)
    sea.run(60)
    sea.places[3:] = [(east + 1000, north, up) for east, north, up in sea.places[3:]]
    sea.run(300)
    assert {source for _, source, _, _ in sea.watch(60)} == set(sea.ids)
    assert len(owners(sea)) == 2
    sea.places[:] = [(*place, -50) for place in line(6)]
    sea.run(300)
    assert {source for _, source, _, _ in sea.watch(60)} == set(sea.ids)
    assert len(owners(sea)) == 1


def test_a_token_that_dies_with_its_holder_and_passer_is_made_anew_once(tank):
    sea = tank([(50 * index, 0) for index in range(5)], range=RANGE)
    sea.run(30)
    while [source for _, source, _, _ in sea.watch(0.01)] != [2]:
        pass
    sea.sea.switch(2, False)
    sea.sea.switch(3, False)
    sea.run(200)
    assert {source for _, source, _, _ in sea.watch(30)} == {1, 4, 5}
    assert sum(station.regenerated for station in sea.sea.stations) == 1


def test_the_owner_is_replaced(tank):
    sea = tank([(50 * index, 0) for index in range(4)], range=RANGE)
    sea.watch(30)
    assert owners(sea) == {0}
    sea.sea.switch(1, False)
    sea.run(100)
    assert {source for _, source, _, _ in sea.watch(30)} == {2, 3, 4}
    assert len(owners(sea) - {0}) == len(owners(sea)) == 1


def test_a_duplicate_of_the_same_token_dies_within_two_rounds(tank):
    circle = [cmath.rect(600, cmath.tau * index / 8) for index in range(8)]
    sea = tank([(place.real, place.imag) for place in circle], range=RANGE)
    sea.run(100)
    while [source for _, source, _, _ in sea.watch(0.01)] != [2]:
        pass
    twin = sea.frames[-1][1]
    sea.sea.stations[5].hear(twin._replace(source=4, successor=5), strong=True)
    assert {3, 6} <= {source for _, source, _, _ in sea.watch(1)}, "both are alive"
    sea.run(2 * sea.sea.rules.longest_round / SECOND)
    passes = sea.watch(30)
    assert all(one[2] == other[1] for one, other in itertools.pairwise(passes))
    assert {source for _, source, _, _ in passes} == set(sea.ids)


def test_a_pass_is_taken_even_if_hearsay_of_it_came_first(tank):
    sea = tank([(0, 0), (0, 0)], range=RANGE)
    sea.run(30)
    first, second = sea.sea.stations
    while [source for _, source, _, _ in sea.watch(0.001)] != [1]:
        pass
    winner = sea.frames[-1][1]
    second.hear(winner._replace(kind=Kind.STALE, successor=ALL), strong=True)
    sea.run(10)
    assert len(sea.watch(10)) > 30
    assert first.regenerated == second.regenerated == first.skipped == 0
