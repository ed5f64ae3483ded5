"""A network inside the agents' host, and retargeting, must change nothing but the speed."""

import asyncio
from unittest import mock

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skyshoal
from skyshoal import Scenario
from skyshoal.testing import assert_conserved
from skyshoal_net_link.link import Link
from skyshoal_sim_builtin.fleet import Fleet


@attrs.define
class Trail:
    ids: list[int]


async def chatter(me):
    heard, moves = [], me.abilities.moves

    def react(packet):
        if isinstance(packet.data, Trail):
            packet.data.ids.append(me.id)
        heard.append((repr(packet), me.time))
        if me.rng.random() < 0.2:
            me.send(packet.source, b"reply")
        if moves and me.rng.random() < 0.05:
            me.set_velocity((1, 2, 0))
        elif moves:
            target = me.rng.uniform(-60, 90), packet.source * 9, me.home.up * me.rng.uniform(0.5, 2)
            me.steer(target, me.rng.choice([None, 1, me.abilities.top_speed]))

    me.on_packet(react)
    me.every(0.07, lambda: me.broadcast(bytes(me.rng.randrange(9))))
    me.every(0.11, lambda: me.send(me.id % len(me.ids) + 1, Trail([me.id])))
    me.every(0.3, lambda: me.send(me.id, b"to myself"))
    await asyncio.sleep(3 + me.id / 7)
    return heard


def scenario(air, **top):
    vehicles = [
        {"count": 4, "agent": chatter, "position": [0, 0, 10], "spacing": 18},
        {"count": 2, "agent": chatter, "position": [30, 0, 10], "step": 0.03, "networks": ["air"]},
        {"agent": chatter, "backend": "rover", "position": [0, -9, 0]},
        {"agent": chatter, "backend": "auv", "position": [9, -9, -5]},
        {"agent": chatter, "backend": "static", "position": [-15, 0, 0]},
    ]
    return Scenario(networks={"air": air, "spare": {"range": 19}}, vehicles=vehicles, **top)


def the_long_way():
    return mock.patch.object(Link, "inline", False)


def in_order(table):
    """A packet that waits in a queue is listed with whichever block of the recording it ends in."""
    order = np.lexsort((table.get("receiver", table["packet"]), table["packet"]))
    return {key: values[order] for key, values in table.items()}


def assert_same(one, other):
    assert one.results == other.results
    assert (one.digest, one.networks) == (other.digest, other.networks)
    for name in ("sends", "packets"):
        np.testing.assert_equal(in_order(one.table(name)), in_order(other.table(name)))


CHANGES = [
    *({"delay": delay} for delay in (0, 0.03)),
    *({"loss": loss} for loss in (0, 0.3)),
    *({"jitter": jitter} for jitter in (0, 0.2)),
    {"range": 15},
    {"bitrate": 3000},
    {"radios": {"2": {"range": 70}}},
]
EVENTS = st.one_of(
    st.sampled_from([{"action": "set", "network": "air", "values": each} for each in CHANGES]),
    st.builds(
        dict,
        action=st.sampled_from(["radio_off", "radio_on", "kill"]),
        vehicles=st.lists(st.integers(1, 3), min_size=1, max_size=1),
    ),
)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    air=st.fixed_dictionaries(
        {},
        optional={
            "range": st.floats(10, 40),
            "delay": st.sampled_from([0.005, 0.1, 0.4321]),
            "loss": st.sampled_from([0.1, 1]),
            "jitter": st.just(0.01),
        },
    ),
    events=st.lists(st.tuples(st.sampled_from([0.5, 1, 1.2345, 2.01]), EVENTS), max_size=4),
    resolution=st.sampled_from([0, 0.001, 0.03]),
    seed=st.integers(0, 99),
)
def test_short_cuts_change_nothing(tmp_path_factory, air, events, resolution, seed):
    events = [{"at": at, **event} for at, event in events]
    busy = scenario(air, events=events, clock={"resolution": resolution}, seed=seed, duration=3.6)
    quick = skyshoal.run(busy, out=tmp_path_factory.mktemp("quick"))
    with the_long_way(), mock.patch.object(Fleet, "retargets", False):
        slow = skyshoal.run(busy, out=tmp_path_factory.mktemp("slow"))
    assert_same(quick, slow)
    assert_conserved(quick)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"workers": 2}, {"workers": 3}, {"speed": 10}])
@pytest.mark.parametrize(
    "air", [{"range": 25, "delay": 0.005}, {"range": 30, "loss": 0.2, "jitter": 0.02}]
)
def test_workers_and_pacing_change_nothing(run, air, options):
    with the_long_way():
        slow = run(scenario(air))
    assert_same(run(scenario(air), **options), slow)


async def flood_for_ever(me):
    me.on_packet(lambda packet: me.broadcast(packet.data))
    await asyncio.sleep(0.2)
    if me.id == 1:
        me.broadcast(b"hello")
    await asyncio.sleep(10)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "air"), [(5, {}), (900, {"delay": 0.005, "jitter": 0.001})])
def test_a_broadcast_storm_fails_by_naming_its_senders(simulate, count, air):
    with pytest.raises(skyshoal.RunFailed, match=r"packet storm: .* from vehicles \d+ \("):
        simulate(flood_for_ever, count=count, backend="static", networks={"air": air}, duration=3)


@pytest.mark.parametrize("delay", [0.00001, 0.0001, 0.00037, 0.002, 0.05])
def test_agents_measure_the_stated_delay_by_default(simulate, delay):
    async def ping(me):
        if me.id == 2:
            me.send(1, (await me.receive()).data)
            return None
        await asyncio.sleep(0.2)
        start = me.time
        me.send(2, b"")
        await me.receive()
        return me.time - start

    result = simulate(ping, count=2, networks={"air": {"delay": delay}})
    assert 2 * delay - 1e-9 <= result.results[1] <= 2.4 * delay
