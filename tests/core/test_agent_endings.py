"""However an agent behaves as it ends, the run ends promptly, and keeps what the agent returned."""

import asyncio
import contextlib
import gc
import signal
import sys
import threading
import time
import weakref

import pytest

import skyshoal
from skyshoal import RunFailed
from skyshoal.kernel.bus import Bus

KILL = [{"at": 2, "action": "kill", "vehicles": [1]}]


@pytest.mark.parametrize("ending", [{"duration": 2}, {"events": KILL}])
def test_an_agent_that_awaits_as_it_ends_keeps_its_result(simulate, ending):
    async def agent(me):
        with contextlib.suppress(asyncio.CancelledError):
            try:
                await asyncio.sleep(100)
            finally:
                await asyncio.sleep(0.5)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(me.receive(), 1)
        return "kept"

    result = simulate(agent, **ending)
    assert result.results[1] == "kept" and result.sim_time == pytest.approx(2)
    assert not result.summary["warnings"]


def test_a_landing_after_the_end_is_skipped_with_a_warning(simulate):
    async def agent(me):
        try:
            await asyncio.sleep(100)
        except asyncio.CancelledError:
            await me.land()
            return "kept"

    result = simulate(agent, duration=2, position=[0, 0, 10])
    assert result.results[1] == "kept" and "not obeyed" in result.summary["warnings"][0]


@pytest.mark.parametrize("waits", ["timer", "packet"])
def test_an_agent_that_swallows_cancellation_is_named(simulate, waits):
    async def agent(me):
        while True:
            with contextlib.suppress(BaseException):
                await (asyncio.sleep(1) if waits == "timer" else me.receive())

    result = simulate(agent, duration=5)
    gc.collect()
    assert result.sim_time == 5
    assert "await (asyncio.sleep(1) if" in result.summary["warnings"][0]


@pytest.mark.parametrize("in_a_thread", [False, True])
def test_an_agent_that_swallows_the_watchdog_still_fails(simulate, in_a_thread):
    async def agent(me):
        while True:
            try:  # noqa: SIM105
                time.sleep(0.01)
            except:  # noqa: E722
                pass

    def fail():
        with pytest.raises(RunFailed, match="blocks the loop") as failure:
            simulate(agent, clock={"patience": 0.2})
        failures.append(failure)

    failures, thread = [], threading.Thread(target=fail, daemon=True)
    (thread.start(), thread.join(60)) if in_a_thread else fail()
    assert failures


def test_a_breakpoint_may_last(project, cli):
    folder = project(
        {
            "a.py": "async def main(me):\n    breakpoint()\n    return 1",
            "s.toml": 'clock.patience = 0.2\nvehicles = [{ agent = "a.py:main" }]',
        }
    )
    done = cli("run", folder / "s.toml", input="import time; time.sleep(1)\ncontinue\n")
    assert done.returncode == 0, done.stderr


def test_async_generators_are_closed_when_dropped_and_at_the_end(simulate):
    closed = []

    async def agent(me):
        async def stream(name):
            try:
                yield name
            finally:
                await asyncio.sleep(0.1)
                closed.append(name)

        async for _ in stream("dropped"):
            break
        me.kept = stream("kept")
        await anext(me.kept)
        await asyncio.sleep(1)
        return list(closed)

    assert simulate(agent).results[1] == ["dropped"] and closed == ["dropped", "kept"]


def test_the_next_packet_can_be_a_task(simulate):
    async def agent(me):
        task = asyncio.create_task(anext(me.packets()))
        me.send(me.id, b"here")
        return (await task).data.decode()

    assert simulate(agent).results[1] == "here"


def test_cycles_are_collected_as_in_plain_python(simulate):
    alive = weakref.WeakSet()

    class Planner:
        def __init__(self):
            self.itself = self
            alive.add(self)

    async def agent(me):
        most = []
        me.every(0.001, lambda: (Planner(), most.append(len(alive))))
        await asyncio.sleep(20)
        return max(most)

    assert simulate(agent).results[1] < 3 * gc.get_threshold()[0]


def test_sessions_leave_the_process_as_it_was_between_steps(project):
    agent = """
        import asyncio
        async def main(me):
            for _ in range(3):
                await asyncio.sleep(1)
                import config
                config.seen.append(config.NAME)
            return config.seen
    """

    def state():
        handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
        imports = list(sys.path), list(sys.meta_path), "config" in sys.modules
        return (
            asyncio.current_task(),
            sys.get_asyncgen_hooks(),
            gc.get_threshold(),
            handlers,
            imports,
        )

    async def cell():
        before, sessions = state(), []
        for name in "ab":
            folder = project(
                {f"{name}/a.py": agent, f"{name}/config.py": f"NAME, seen = {name!r}, []"}
            )
            scenario = skyshoal.Scenario(vehicles=[{"agent": f"{folder}/{name}/a.py:main"}])
            sessions.append(skyshoal.Session(scenario, record=False))
        while not sessions[1].done:
            for session in sessions:
                session.step(0.7)
                await asyncio.sleep(0)
                assert state() == before
        return [session.result.results[1] for session in sessions]

    assert asyncio.run(cell()) == [["a"] * 3, ["b"] * 3]


def test_callbacks_that_a_sessions_caller_adds_belong_to_their_vehicle():
    async def agent(me):
        await asyncio.sleep(1 if me.id == 2 else 3)

    async def tick():
        await asyncio.sleep(0.01)
        node.send(1, b"")

    heard = []
    with skyshoal.Session(
        skyshoal.Scenario(vehicles=[{"agent": agent, "count": 3}]), record=False
    ) as session:
        session.step(1.2)
        node = session.node(3)
        node.every(0.5, tick)
        session.node(1).on_packet(heard.append)
        session.step(1.1)
    assert [packet.source for packet in heard] in ([3, 3], [3, 3, 3])


@pytest.mark.parametrize("when", ["attach_local", "slow start"])
def test_a_signal_as_the_run_starts_leaves_a_complete_folder(run, project, monkeypatch, when):
    agent = """
        import os, signal, time
        if os.environ.pop("SECOND_LOAD", None):
            signal.raise_signal(signal.SIGINT)
            time.sleep(200)
        os.environ["SECOND_LOAD"] = {!r}
        async def main(me): await me.receive()
    """
    if when == "attach_local":
        attach = Bus.attach_local

        def interrupted(*arguments):
            monkeypatch.setattr(Bus, "attach_local", attach)
            signal.raise_signal(signal.SIGINT)
            return attach(*arguments)

        monkeypatch.setattr(Bus, "attach_local", interrupted)
    monkeypatch.setenv("SECOND_LOAD", "")
    folder = project({"a.py": agent.format("yes" * (when == "slow start"))})
    with pytest.raises(KeyboardInterrupt) as ending:
        run(skyshoal.Scenario(duration=100, vehicles=[{"agent": f"{folder}/a.py:main"}]))
    assert ending.value.result.status == "interrupted"
