import asyncio
import contextlib
import struct
import time

import attrs
import numpy as np
import pytest

from skyshoal import Capability, CommandError, RunFailed, Superseded, Vec3

HOVER = {"position": [0, 0, 10]}


def test_asyncio_runs_on_the_scenarios_clock(simulate):
    async def agent(me):
        start = me.time
        await asyncio.gather(asyncio.sleep(3600), asyncio.sleep(1))
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.sleep(0.000_000_007))
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(2):
                await me.receive()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.Queue().get(), 5)
        assert await asyncio.to_thread(sum, [1, 2]) == 3
        return round((me.time - start) * 1e9)

    assert simulate(agent).results[1] == 3607_000_000_007


def test_starts_and_timers_have_phases_of_their_own(simulate):
    async def agent(me):
        start, ticks = me.time, []
        me.every(2, lambda: ticks.append(me.time))
        await asyncio.sleep(10)
        return start, ticks

    starts, ticks = zip(*simulate(agent, count=50).results.values(), strict=True)
    assert len(set(starts)) == 50 and max(starts) < 0.1
    assert np.diff(ticks) == pytest.approx(2, abs=1e-12)
    assert np.ptp(np.array(ticks)[:, 0]) > 1.5


def test_a_timer_can_cancel_itself(simulate):
    async def agent(me):
        ticks = []

        def tick():
            ticks.append(me.time)
            if len(ticks) == 3:
                handle.cancel()

        handle = me.every(0.1, tick)
        await asyncio.sleep(5)
        return len(ticks)

    assert simulate(agent).results[1] == 3


def test_timers_callbacks_and_tasks_end_with_their_agent_and_it_holds(simulate):
    late = []

    async def agent(me):
        if me.id == 2:
            me.every(0.1, lambda: me.send(1, b"x"))
            await asyncio.sleep(30)
            return

        async def busy():
            while True:
                await asyncio.sleep(0.1)
                late.append(me.time)

        me.every(0.1, lambda: late.append(me.time))
        me.on_packet(lambda packet: late.append(me.time))
        task = asyncio.create_task(busy())
        me.set_velocity((3, 0, 0))
        await asyncio.sleep(5)
        assert not task.done()

    result = simulate(agent, count=2, **HOVER)
    assert 4.9 < max(late) < 5.1
    assert 12 < result.vehicles[1]["position"][0] < 18


@pytest.mark.parametrize(
    "where", ["body", "every", "on_packet", "task", "kept task", "async callback"]
)
def test_an_exception_fails_the_run_with_vehicle_time_and_traceback(simulate, where):
    async def agent(me):
        def go_wrong(*_):
            raise KeyError("my mistake")

        async def go_wrong_later(*_):
            go_wrong()

        await asyncio.sleep(7)
        if me.id == 1:
            me.send(2, b"")
        elif where == "body":
            go_wrong()
        elif where == "every":
            me.every(0.1, go_wrong)
        elif where == "on_packet":
            me.on_packet(go_wrong)
        elif where == "async callback":
            me.on_packet(go_wrong_later)
        elif where == "task":
            asyncio.create_task(go_wrong_later())  # noqa: RUF006
        else:
            me.kept = asyncio.create_task(go_wrong_later())
        await asyncio.sleep(0.5)

    with pytest.raises(RunFailed) as failure:
        simulate(agent, count=2)
    text = str(failure.value)
    assert "vehicle 2 failed at t = 7." in text
    assert "in go_wrong" in text and "KeyError: 'my mistake'" in text
    assert "host.py" not in text
    assert failure.value.result.summary["error"] == text


@pytest.mark.parametrize("resolution", [0, 0.001, 0.02])
@pytest.mark.parametrize("delay", [0, 0.0042])
def test_packets_arrive_in_order_never_early_and_within_the_resolution(simulate, resolution, delay):
    async def agent(me):
        if me.id == 1:
            await asyncio.sleep(0.2)
            for number in range(8):
                me.send(2, bytes([number]))
            return me.time
        packets = [await me.receive() for _ in range(8)]
        return [[p.data[0], p.sent_at, p.arrived_at] for p in packets], me.time

    networks, clock = {"air": {"delay": delay}}, {"resolution": resolution}
    sent_at, (packets, got_at) = simulate(
        agent, count=2, networks=networks, clock=clock
    ).results.values()
    assert packets == [
        [number, sent_at, pytest.approx(sent_at + delay, abs=1e-12)] for number in range(8)
    ]
    assert -1e-12 <= got_at - (sent_at + delay) <= resolution + 2e-9


def test_a_reader_that_keeps_up_never_overflows_and_one_that_does_not_is_counted(simulate):
    async def agent(me):
        if me.id == 1:
            await asyncio.sleep(1)
            for number in range(100):
                me.broadcast(bytes([number]))
            return None
        await asyncio.sleep(2 if me.id == 3 else 0)
        got = []
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(3):
                async for packet in me.packets():
                    got.append(packet.data[0])
        return got

    result = simulate(agent, count=3, inbox=10)
    assert result.results[2] == list(range(100))
    assert result.results[3] == list(range(90, 100))
    assert result.vehicles[3]["inbox_overflow"] == 90
    assert "inbox" in result.summary["warnings"][0]


def test_a_late_callback_gets_the_backlog_and_can_be_cancelled(simulate):
    async def agent(me):
        if me.id == 1:
            for number in range(6):
                await asyncio.sleep(1)
                me.send(2, bytes([number]))
            return None
        got = []
        await asyncio.sleep(2.5)
        handle = me.on_packet(lambda packet: got.append(packet.data[0]))
        await asyncio.sleep(2)
        handle.cancel()
        return got, (await me.receive()).data[0]

    assert simulate(agent, count=2).results[2] == [[0, 1, 2, 3], 4]


def test_a_task_that_sends_to_itself_while_reading_can_be_cancelled(simulate):
    async def agent(me):
        async def read():
            async for _ in me.packets():
                asyncio.current_task().cancel()

        reader = asyncio.create_task(read())
        me.send(me.id, b"")
        await asyncio.wait([reader])
        return reader.cancelled()

    assert simulate(agent).results[1] is True


@attrs.frozen
class Beacon:
    where: Vec3
    count: int


@attrs.define
class Tally:
    seen: list[int]


def test_typed_messages_arrive_typed_cost_their_size_and_are_not_shared(simulate):
    async def agent(me):
        if me.id == 1:
            await asyncio.sleep(0.2)
            me.broadcast(Beacon(Vec3(1.5, 2.5, 3.5), 7))
            me.broadcast(Tally([1]))
            with pytest.raises(TypeError, match="annotations"):
                me.broadcast(Beacon("here", 1))
            with pytest.raises(TypeError, match="bytes"):
                me.broadcast("text")
            return None
        beacons = []
        me.on_packet(lambda packet: beacons.append(packet.data), kind=Beacon)
        tally = (await me.receive()).data
        tally.seen.append(me.id)
        assert beacons == [Beacon(Vec3(1.5, 2.5, 3.5), 7)] and beacons[0].where.up == 3.5
        return tally.seen

    result = simulate(agent, count=3)
    assert [result.results[2], result.results[3]] == [[1, 2], [1, 3]]
    # Two array headers, three tagged doubles and a small integer.
    assert result.table("sends")["size"][0] == 2 + 3 * 9 + 1


def test_commands_that_cannot_be_obeyed_raise(simulate):
    class Missing(Capability):
        name = "periscope"

    async def agent(me):
        with pytest.raises(CommandError, match="takeoff"):
            me.set_velocity((1, 0, 0))
        with pytest.raises(CommandError, match="periscope.*multirotor"):  # noqa: RUF043
            me.use(Missing)
        await me.takeoff(2)
        with pytest.raises(CommandError, match="below"):
            await me.goto((0, 0, -5))
        with pytest.raises(CommandError, match="m/s"):
            await me.goto((0, 0, 5), speed=500)
        with pytest.raises(ValueError, match="finite"):
            me.steer((float("nan"), 0, 5))
        with pytest.raises(ValueError, match="no vehicle 9"):
            me.send(9, b"")
        with pytest.raises(ValueError, match="MTU"):
            me.broadcast(bytes(50_000_000))
        with pytest.raises(ValueError, match="sensors"):
            me.sensor("baro")
        far = asyncio.create_task(me.goto(np.array([500, 0, 5])))
        await asyncio.sleep(1)
        me.steer([0, 0, 3])
        with pytest.raises(Superseded):
            await far
        return "all raised"

    assert simulate(agent).results[1] == "all raised"


def test_the_designs_follower_keeps_its_gap(simulate):
    async def follower(me, gap: float = 10.0):
        await me.takeoff(5)
        me.every(0.1, lambda: me.broadcast(struct.pack("3d", *me.position)))
        if me.id == 1:
            me.steer((-60, 0, 5), speed=3)
        async for packet in me.packets():
            if packet.source == me.id - 1:
                me.steer(Vec3(*struct.unpack("3d", packet.data)).toward(me.position, gap))

    result = simulate(follower, count=3, spacing=12, duration=80, params={"gap": 8})
    places = [Vec3(*entry["position"]) for entry in result.vehicles.values()]
    assert [places[0].distance(places[1]), places[1].distance(places[2])] == pytest.approx(
        [8, 8], abs=0.3
    )


def test_logs_series_and_results_are_recorded(simulate):
    async def agent(me):
        me.log.warning("low on %s", "tea")
        me.record("tea", 0.25)
        try:
            await asyncio.sleep(100)
        except asyncio.CancelledError:
            return {1: np.arange(2), "set": {"b", "a"}, "at": me.time}

    result = simulate(agent, duration=3)
    assert result.results[1] == {"1": [0, 1], "set": ["a", "b"], "at": 3}
    assert result.table("logs")["text"].tolist() == ["low on tea"]
    assert result.table("series")["value"].tolist() == [0.25]
    assert result.summary["warnings"] == ["vehicle 1: low on tea"]


def test_agents_that_all_wait_for_ever_are_diagnosed(simulate):
    async def agent(me):
        await me.takeoff(3)
        await me.receive()

    with pytest.raises(
        RunFailed, match=r"(?s)waiting.*vehicle 2 waits at .*test_agents.py:\d+: await me.rec"
    ):
        simulate(agent, count=2)


@pytest.mark.parametrize("how", ["loop", "sleep", "spin"])
def test_an_agent_that_blocks_the_loop_is_diagnosed(simulate, how):
    async def agent(me):
        while how == "loop":
            pass
        while how == "spin":
            await asyncio.sleep(0)
        time.sleep(200)

    with pytest.raises(RunFailed, match=r"(?s)vehicle 1 blocks the loop.*test_agents.py"):
        simulate(agent, clock={"patience": 0.2})


def test_answering_for_ever_in_no_time_is_diagnosed(simulate):
    async def agent(me):
        me.broadcast(b"")
        async for _ in me.packets():
            me.broadcast(b"")

    with pytest.raises(RunFailed, match="time stands still"):
        simulate(agent, count=2, duration=5, clock={"resolution": 0})


def test_it_runs_inside_a_running_loop_as_in_a_notebook(simulate):
    async def agent(me):
        await asyncio.sleep(1)
        return me.id

    async def cell():
        loop, results = asyncio.get_running_loop(), simulate(agent).results
        await asyncio.sleep(0)
        return results, asyncio.get_running_loop() is loop

    assert asyncio.run(cell()) == ({1: 1}, True)
