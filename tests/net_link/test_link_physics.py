import asyncio
import math

import numpy as np
import pytest
from scipy import stats

from skyshoal import ScenarioError


@pytest.fixture
def link(simulate):
    """Each vehicle in `senders` sends `count` packets to vehicle `to`, or broadcasts."""

    def link(places, count=1, size=10, to=0, gap=0.0, senders=(1,), events=(), **network):
        async def agent(me):
            me.on_packet(lambda packet: None)
            for _ in range(count * (me.id in senders)):
                me.send(to, bytes(size)) if to else me.broadcast(bytes(size))
                await asyncio.sleep(gap)
            await asyncio.sleep(100)

        positions = [[east, 0, 0] for east in places]
        result = simulate(
            agent,
            backend="static",
            positions=positions,
            networks={"air": network},
            events=list(events),
        )
        return result.table("packets")

    return link


def share(packets, outcome="delivered"):
    return np.mean(packets["outcome"] == outcome)


@pytest.mark.parametrize(("count", "expected"), [(10, 88), (100, 2620), (1000, 32752)])
def test_a_round_of_the_flock_delivers_the_known_count(simulate, count, expected):
    async def agent(me):
        me.broadcast(b"")
        await asyncio.sleep(1)

    result = simulate(agent, count=count, spacing=30, networks={"air": {"range": 100}})
    assert result.networks["air"]["delivered"] == expected


def test_a_broadcast_that_reaches_nobody_says_why(link):
    assert link([0, 50], range=10)["outcome"].tolist() == ["out_of_range"]


def test_loss_jitter_and_bit_errors_follow_their_distributions(link):
    packets = link(
        [0, 1], count=4000, gap=0.05, loss=0.2, delay=0.1, jitter=0.02, bit_error_rate=0.005
    )
    intact = 0.995**80
    assert share(packets, "bit_error") == pytest.approx(1 - intact, abs=0.025)
    assert share(packets) == pytest.approx(intact * 0.8, abs=0.025)
    delays = (packets["time"] - packets["sent_at"])[packets["outcome"] == "delivered"]
    assert stats.kstest(delays, stats.uniform(0.1, 0.02).cdf).pvalue > 0.001


def test_the_receivers_of_a_broadcast_have_independent_luck(link):
    packets = link(list(range(21)), count=3000, gap=0.1, loss=0.3, jitter=0.02)
    lost = (packets["outcome"] == "loss").reshape(3000, 20)
    delays = (packets["time"] - packets["sent_at"]).reshape(3000, 20)
    for draws in (lost, delays):
        between_receivers_and_packets = np.corrcoef(np.hstack([draws[1:], draws[:-1]]).T)
        assert abs(between_receivers_and_packets - np.eye(40)).max() < 4.5 / 3000**0.5
    assert stats.binomtest(int(lost.sum()), lost.size, 0.3).pvalue > 0.001
    assert lost.sum(axis=1).var() == pytest.approx(20 * 0.3 * 0.7, rel=0.1)


@pytest.mark.parametrize("loss", [0.3, 1])
def test_a_links_luck_is_the_same_in_a_crowd(link, loss):
    pair, crowd = (link(list(range(n)), count=500, loss=loss, jitter=0.02) for n in (2, 30))
    for column in ("outcome", "time"):
        assert pair[column].tolist() == crowd[column][crowd["receiver"] == 2].tolist()


def test_jitter_never_reorders(link):
    assert (np.diff(link([0, 1], count=3000, gap=0.001, jitter=0.05)["time"]) > 0).all()


def test_bit_rate_and_queue(link):
    packets = link([0, 1], count=10, size=125, to=2, bitrate=10_000, queue=3)
    delays = (packets["time"] - packets["sent_at"])[packets["outcome"] == "delivered"]
    assert delays == pytest.approx([0.1, 0.2, 0.3, 0.4])
    assert share(packets, "queue_full") == 0.6


def test_switching_a_radio_off_empties_its_queue(link):
    events = [{"at": 2.5, "action": "radio_off", "vehicles": [1]}]
    packets = link([0, 1], count=5, size=125, to=2, bitrate=1000, events=events)
    assert sorted(packets["outcome"]) == ["delivered"] * 2 + ["radio_off"] * 3


def test_rssi_is_friis_and_power_is_per_vehicle(link):
    packets = link(
        [0, 1000], senders=(1, 2), to=0, model="path_loss", radios={2: {"power_dbm": 30}}
    )
    friis = 20 * math.log10(4 * math.pi * 1000 / (299_792_458 / 2.4e9))
    assert sorted(packets["rssi_dbm"]) == pytest.approx([20 - friis, 30 - friis], abs=1e-4)
    assert link([0, 3000], to=2, model="path_loss")["outcome"].tolist() == ["weak_signal"]


@pytest.mark.parametrize(
    ("fading", "chance"),
    [
        ({"fading": "rayleigh"}, lambda margin: math.exp(-1 / margin)),
        ({"fading": "rician", "rician_k_db": 3}, lambda margin: stats.ncx2.sf(6 / margin, 2, 4)),
        ({"shadowing_db": 6}, lambda margin: stats.norm.cdf(10 * math.log10(margin) / 6)),
    ],
)
def test_fading_matches_its_closed_form(link, fading, chance):
    margin = 10 ** ((20 - 100.05 + 85) / 10)
    packets = link([0, 1000], count=4000, model="path_loss", **fading)
    assert share(packets) == pytest.approx(chance(margin), abs=0.02)


def test_an_interferer_deafens_those_near_it(link):
    interferers = [{"position": [110, 0, 0], "power_dbm": 0}]
    packets = link([0, -100, 100], model="path_loss", interferers=interferers)
    assert dict(zip(packets["receiver"], packets["outcome"], strict=True)) == {
        2: "delivered",
        3: "interference",
    }


def test_topology_is_directed_and_can_change(link):
    events = [{"at": 0.5, "action": "set", "network": "air", "values": {"topology": [[2, 1]]}}]
    packets = link([0, 1, 2], count=2, gap=1, senders=(1, 2), topology=[[1, 3]], events=events)
    rows = zip(
        packets["time"].astype(int),
        packets["source"],
        packets["receiver"],
        packets["outcome"],
        strict=True,
    )
    assert sorted(rows) == [
        (0, 1, 3, "delivered"),
        (0, 2, 0, "no_link"),
        (1, 1, 0, "no_link"),
        (1, 2, 1, "delivered"),
    ]


def test_range_is_per_vehicle(link):
    packets = link([0, 50], senders=(1, 2), range=10, radios={"2": {"range": 60}})
    assert dict(zip(packets["source"], packets["outcome"], strict=True)) == {
        1: "out_of_range",
        2: "delivered",
    }


def test_settings_that_would_do_nothing_are_refused(link):
    with pytest.raises(ScenarioError, match="path_loss"):
        link([0, 1], fading="rayleigh")
    with pytest.raises(ScenarioError, match="topology: vehicle 7"):
        link([0, 1], topology=[[1, 7]])
