import asyncio
import threading
import time

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skyshoal
from skyshoal import Scenario, Vec3
from skyshoal.backend import Control, Observer
from skyshoal.testing import assert_conserved


@attrs.frozen
class Gossip:
    place: Vec3
    hops: int


async def gossip(me, seconds: float = 3):
    """Reacts to everything, so that any change of order or timing shows in the digest."""
    heard = []

    def react(packet):
        heard.append((packet.source, me.time))
        if packet.data.hops < 2 and me.rng.random() < 0.3:
            me.send(packet.source, Gossip(me.position, packet.data.hops + 1), packet.network)
        if me.id <= 5:
            me.steer((*packet.data.place[:2], 10 + me.sensor("baro").height % 1))

    me.on_packet(react)
    me.every(0.13, lambda: me.broadcast(Gossip(me.position, 0)))
    await asyncio.sleep(seconds * (1 + me.id % 3 / 4))
    return heard[-5:], len(heard)


def busy_scenario(**top):
    table = {
        "networks": {
            "near": {"range": 25, "delay": 0.002, "jitter": 0.01, "loss": 0.1},
            "far": {"model": "path_loss", "fading": "rayleigh", "bitrate": 4000, "queue": 2},
        },
        "sensors": {"baro": {"rate": 7}},
        "vehicles": [
            {
                "count": 5,
                "agent": gossip,
                "position": [0, 0, 10],
                "spacing": 15,
                "sensors": ["baro"],
            },
            {"count": 2, "agent": gossip, "backend": "static", "networks": ["far"]},
        ],
        "events": [
            {"at": 1, "action": "radio_off", "vehicles": [2]},
            {"at": 1.2345, "action": "set", "network": "near", "values": {"delay": 0, "range": 40}},
            {"at": 2, "action": "radio_on", "vehicles": [2]},
            {"at": 2.55, "action": "kill", "vehicles": [3]},
        ],
    }
    return Scenario(**table | top)


@pytest.mark.slow
@pytest.mark.parametrize("resolution", [0, 0.001, 0.03])
def test_the_digest_is_the_same_twice_at_any_speed_and_with_workers(run, resolution):
    scenario = busy_scenario(clock={"resolution": resolution})
    first = run(scenario)
    assert first.summary["reproducible"]
    assert_conserved(first)
    for options in ({}, {"speed": 10}, {"workers": 2}, {"workers": 3, "speed": 20}):
        again = run(scenario, **options)
        assert again.digest == first.digest
        assert again.networks == first.networks
    assert run(scenario, seed=1).digest != first.digest


@pytest.mark.slow
@pytest.mark.parametrize("example", ["relay", "leader-follower"])
def test_examples_repeat_with_workers_and_from_their_run_folder(run, example):
    first = run(example)
    assert run(example, workers=2).digest == first.digest
    assert run(first.folder).digest == first.digest


@pytest.mark.parametrize("change", ["payload", "result", "loss", "motion"])
def test_the_digest_sees_payloads_results_outcomes_and_states(simulate, change):
    def digest(changed):
        async def agent(me):
            me.broadcast(b"b" if changed == "payload" else b"a")
            me.steer((0.001 if changed == "motion" else 0, 0, 10))
            await asyncio.sleep(1)
            return changed == "result"

        networks = {"air": {"loss": float(changed == "loss")}}
        return simulate(agent, count=2, position=[0, 0, 10], networks=networks).digest

    assert digest(change) != digest(None)


def test_adding_a_vehicle_leaves_the_others_random_streams_alone(simulate):
    async def agent(me):
        heard = []
        me.on_packet(lambda packet: packet.source <= 2 and heard.append(packet.arrived_at))
        me.every(0.1, lambda: me.broadcast(b""))
        await asyncio.sleep(3)
        return me.rng.random(), heard

    networks = {"air": {"loss": 0.5, "jitter": 0.01}}
    two, three = (simulate(agent, count=count, networks=networks).results for count in (2, 3))
    assert two == {1: three[1], 2: three[2]}


def test_pause_step_resume_and_a_live_event_that_can_be_repeated(run):
    control, times = Control(), []

    def paused_at():
        while not (control.paused and control.requests.empty()):
            time.sleep(0.005)
        time.sleep(0.1)
        while not control.paused:
            time.sleep(0.005)
        times.append(control.time)

    def operate():
        paused_at()
        control.step(9.25)
        while control.time < 9.25:
            time.sleep(0.005)
        paused_at()
        control.apply({"action": "radio_off", "vehicles": [1]})
        control.resume()

    control.pause()
    threading.Thread(target=operate, daemon=True).start()
    result = run("relay", control=control, set={"duration": 40})
    assert times == [0, 9.25]
    assert result.networks["air"]["dropped"] == {"radio_off": 21}
    assert result.scenario["events"] == [{"at": 9.25, "action": "radio_off", "vehicles": [1]}]
    assert run(result.folder).digest == result.digest


def test_a_paced_run_never_gets_ahead_and_says_when_it_is_behind(simulate):
    ahead, started = [], time.monotonic()

    class Stopwatch(Observer):
        def observe(self, time_ns, blocks):
            ahead.append(time_ns / 1e9 / 10 - (time.monotonic() - started))

    async def agent(me):
        await asyncio.sleep(1)
        time.sleep(0.4)
        await asyncio.sleep(0.5)
        await asyncio.sleep(6)

    result = simulate(agent, {"speed": 10, "observers": [Stopwatch]})
    assert max(ahead) <= 0
    assert result.summary["lag"]["max"] > 0.3
    assert "behind the wall clock" in result.summary["warnings"][0]


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "range": st.floats(0, 40),
            "delay": st.floats(0, 2),
            "jitter": st.floats(0, 1),
            "loss": st.floats(0, 1),
            "bitrate": st.floats(100, 1e5),
            "queue": st.integers(0, 3),
            "bit_error_rate": st.floats(0, 0.01),
            "model": st.just("path_loss"),
        },
    ),
    st.integers(0, 1000),
)
def test_packets_are_conserved(tmp_path_factory, far, seed):
    scenario = busy_scenario(seed=seed, duration=2.8).set({"networks.far": far})
    assert_conserved(skyshoal.run(scenario, out=tmp_path_factory.mktemp("run")))
