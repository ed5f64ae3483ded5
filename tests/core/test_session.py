"""Stepping a run. A plain run of the same scenario is the truth."""

import asyncio
import gc
import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skyshoal
from skyshoal import RunFailed, Scenario, ScenarioError, Session
from skyshoal.backend import Control


async def wander(me):
    heard = []
    me.on_packet(lambda packet: heard.append((packet.source, me.time, me.position.east)))
    me.every(0.13, lambda: me.broadcast(b"here"))
    await me.goto((me.rng.uniform(-3, 3), 4, 10))
    return heard


async def wait(me):
    await asyncio.Event().wait()


def swarm(air=None, **top):
    events = [
        {"at": 1, "action": "radio_off", "vehicles": [1]},
        {"at": 1.55, "action": "set", "network": "air", "values": {"loss": 0.5}},
        {"at": 2, "action": "kill", "vehicles": [4]},
    ]
    vehicles = [{"count": 4, "agent": wander, "position": [0, 0, 10], "sensors": ["gps"]}]
    return Scenario(networks={"air": air or {}}, vehicles=vehicles, events=events, **top)


def still(**top):
    return Scenario(vehicles=[{"count": 2, "agent": wait, "position": [0, 0, 10]}], **top)


@settings(max_examples=20)
@given(
    steps=st.lists(
        st.sampled_from([1e-9, 0.003, 0.1, 0.25, 1, 1 / 3]) | st.floats(0.01, 2), min_size=1
    ).filter(lambda steps: sum(steps) > 0.02 * len(steps)),
    air=st.sampled_from(
        [{}, {"delay": 0.03, "jitter": 0.01}, {"bitrate": 800}, {"backend": "aloha"}]
    ),
    duration=st.sampled_from([{}, {"duration": 3}]),
    holds_a_node=st.booleans(),
)
def test_any_pattern_of_steps_gives_a_plain_runs_digest(steps, air, duration, holds_a_node):
    plain = skyshoal.run(swarm(air, **duration), record=False)
    with Session(swarm(air, **duration), record=False) as session:
        while not session.done:
            for step in steps:
                if not session.done:
                    session.step(step)
                if holds_a_node and not session.done:
                    assert session.node(2).time == session.time
    assert (session.result.digest, session.time) == (plain.digest, plain.sim_time)
    assert session.result.networks == plain.networks


def test_recording_and_workers_change_no_digest(run):
    plain = run(swarm())
    with Session(swarm(), record=False, workers=2) as session:
        with pytest.raises(ValueError, match="no `Node` in this process"):
            session.node(1)
        while not session.done:
            session.step(0.7)
    assert session.result.digest == plain.digest and session.result.summary["reproducible"]


def test_a_step_is_exact_and_shows_the_states_of_its_end(tmp_path):
    seen = {}
    with Session(swarm(duration=1), out=tmp_path / "run") as session:
        assert session.time == 0 and session.states.position[2].tolist() == [5, 0, 10]
        while not session.done:
            session.step(0.1)
            seen[round(session.time, 9)] = session.states.position[2].copy()
    assert list(seen) == [number / 10 for number in range(1, 11)]
    states = session.result.table("states")
    for when, position in seen.items():
        (row,) = np.flatnonzero((states["vehicle"] == 2) & np.isclose(states["time"], when))
        assert position == pytest.approx([states[axis][row] for axis in ("east", "north", "up")])


@pytest.mark.parametrize("backend", ["link", "aloha"])
def test_the_caller_steers_and_sends_through_a_node(backend):
    with Session(still(networks={"air": {"backend": backend}}), record=False) as session:
        session.step(0.5)
        heard = []
        session.node(2).on_packet(heard.append)
        session.node(1).send(2, b"go")
        session.node(1).steer((0, 20, 15))
        session.step(20)
        assert session.states.position[1] == pytest.approx([0, 20, 15], abs=0.1)
        assert session.node(1).position == tuple(session.states.position[1])
        assert [(packet.data, packet.sent_at) for packet in heard] == [(b"go", 0.5)]
    summary = session.result.summary
    assert (summary["status"], summary["sim_time"], summary["reproducible"]) == ("ok", 20.5, False)
    assert "node" in summary["not_reproducible"][0]


def test_an_event_applied_between_steps_repeats_from_the_folder(tmp_path, run):
    with Session("leader-follower", set={"duration": 12}, out=tmp_path / "first") as session:
        session.step(10)
        session.control.apply({"action": "kill", "vehicles": [2]})
        session.step(5)
    assert session.result.vehicles[2]["ended"] == "killed"
    assert run(tmp_path / "first").digest == session.result.digest


def test_sessions_run_side_by_side_and_close_in_any_order():
    plain = [skyshoal.run(swarm(seed=seed), record=False).digest for seed in (1, 2)]
    sessions = [Session(swarm(seed=seed), record=False) for seed in (1, 2)]
    while open_ones := [session for session in sessions if not session.done]:
        for session in open_ones:
            session.step(0.3)
    assert [session.result.digest for session in sessions] == plain


def test_an_unrecorded_run_leaves_nothing_and_says_why_it_has_no_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = skyshoal.run(still(duration=1), record=False)
    assert not list(tmp_path.iterdir()) and not result.folder.exists()
    with pytest.raises(ScenarioError, match="record=False"):
        result.table("states")
    with pytest.raises(ScenarioError, match="keeps no folder"):
        Session(still(), record=False, out="somewhere")


def test_the_step_that_meets_a_failure_raises_and_closes():
    async def faulty(me):
        await asyncio.sleep(1)
        raise KeyError("lost")

    with Session(Scenario(vehicles=[{"agent": faulty}]), record=False) as session:
        session.step(0.9)
        with pytest.raises(RunFailed, match="KeyError: 'lost'"):
            session.step(1)
        assert session.done and session.result.status == "failed"
        with pytest.raises(RuntimeError, match="is done"):
            session.step(1)


def test_the_callers_own_error_passes_through_and_leaves_a_failed_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), Session(still(), out=tmp_path / "run") as session:
        session.step(1)
        _ = 1 / 0
    result = skyshoal.Result(tmp_path / "run")
    assert result.status == "failed" and "ZeroDivisionError" in result.summary["error"]


def test_steps_asked_of_a_control_add_up():
    control, results = Control(), []
    control.pause()
    for _ in range(10):
        control.step(1.0)
    scenario = still(duration=60)
    thread = threading.Thread(
        target=lambda: results.append(skyshoal.run(scenario, control=control, record=False))
    )
    thread.start()
    while not control.paused:
        time.sleep(0.01)
    control.stop()
    thread.join()
    assert results[0].sim_time == 10


@pytest.mark.timeout(30)
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_session_that_is_never_closed_does_not_hang_the_collector():
    session = Session(Scenario(vehicles=[{"agent": "idle"}]), record=False)
    session.step()
    context = session._bus.context
    del session
    gc.collect()
    assert context.closed


def test_a_plan_runs_as_its_scenario_does():
    with Session(Scenario(duration=1, vehicles=[{"agent": "idle"}]), record=False) as first:
        first.step(1)
    assert skyshoal.run(first.plan, record=False).digest == first.result.digest
    with pytest.raises(ScenarioError, match="a `Plan` is settled"):
        Session(first.plan, seed=1)
