"""The `px4` backend on the real firmware."""

import asyncio
import contextlib
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import skyshoal
from skyshoal import RunFailed, Scenario, ScenarioError
from skyshoal.backend import Phase
from skyshoal.testing import VehicleContract
from skyshoal_common.launcher import can_isolate
from skyshoal_sim_mavlink.raw import Mavlink, mav

pytestmark = [pytest.mark.needs("px4"), pytest.mark.unpackaged]

QUICK = {"backend": "px4", "loop_rate": 50}


def processes_in(folder):
    """Each PX4 works in its own folder, and so does everything that it starts."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if "sitl-" in (place := (process / "cwd").readlink()).name and folder in place.parents:
                found[int(process.name)] = (process / "comm").read_text().strip()
    return found


@pytest.fixture
def autopilots(tmp_path):
    """Finds the test's PX4s, and sees that it leaves no process, lock or socket."""
    seen = set()

    def find():
        pids = [pid for pid, name in processes_in(tmp_path).items() if name == "px4"]
        seen.update(pids)
        return pids

    yield find
    assert not processes_in(tmp_path)
    assert not [path for pid in seen for path in Path("/tmp").glob(f"px4*-{1000 + pid}")]


async def lift(me):
    await me.takeoff(5)


class TestContract(VehicleContract):
    vehicle = QUICK
    lockstep = False


def test_the_relay_by_one_key_in_a_folder_with_spaces(read_tlog, tmp_path):
    changes = {"vehicles.0.backend": "px4", "vehicles.0.loop_rate": 100}
    result = skyshoal.run("relay", set=changes, out=tmp_path / "my runs: $HOME")
    assert not result.summary["reproducible"] and not result.summary["warnings"]
    assert all(
        entry["distance"] == pytest.approx(15, abs=1.5) for entry in result.vehicles.values()
    )
    assert {each.get_srcSystem() for each in read_tlog(result.folder / "vehicle-3.tlog")} == {
        3,
        255,
    }
    assert not [path for path in result.folder.rglob("*") if path.is_symlink()]


@pytest.mark.parametrize(
    "origin",
    [{"lat": -33.9, "lon": 151.2, "alt": 0}, {"lat": 64.8, "lon": -147.7, "alt": 2500}],
)
def test_it_knows_its_place_and_heading_anywhere(run, origin):
    async def agent(me):
        assert me.position.distance((3000, -2000, 0)) < 0.2
        assert math.degrees(me.heading) == pytest.approx(120, abs=5)
        await me.takeoff(5)
        await me.goto((2970, -2000, 15))
        assert math.degrees(me.heading) == pytest.approx(270, abs=5)
        await me.land()
        return me.position.distance((2970, -2000, 0))

    group = {"agent": agent, "position": [3000, -2000, 0], "heading": math.radians(120), **QUICK}
    assert run(Scenario(origin=origin, duration=90, vehicles=[group])).results[1] < 0.4


def test_a_velocity_turns_it_as_it_does_the_built_in_vehicle(simulate):
    async def agent(me):
        await me.takeoff(5)
        me.set_velocity((0, 0, 0), yaw_rate=5)
        await asyncio.sleep(3)
        turned = math.degrees(me.heading)
        me.set_velocity((-3, 0, 0))
        await asyncio.sleep(8)
        return turned, math.degrees(me.heading)

    result = simulate(agent)
    turned, facing = result.results[1]
    assert "a yaw rate was cut" in str(result.summary["warnings"])
    assert 130 < turned < 3 * 60  # it takes a moment to start turning
    assert facing == pytest.approx(270, abs=3)


def test_every_landing_is_detected_at_the_lowest_rate(simulate):
    async def agent(me):
        for east in (3, 0, 4, 1, 5):
            await me.takeoff(1)
            me.steer((east, east / 2, 1))
            await asyncio.sleep(1.5)
            await asyncio.wait_for(me.land(), 9)
        return "parked"

    assert simulate(agent, **QUICK, duration=120).results[1] == "parked"


def test_it_flies_again_after_a_landing_and_after_a_cancelled_one(simulate):
    async def agent(me):
        await me.takeoff(3)
        await me.land()
        await asyncio.sleep(3)
        await me.takeoff(8)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(me.land(), 3)
        await me.goto((10, 0, 8))
        return "there"

    assert simulate(agent, **QUICK, duration=120).results[1] == "there"


@pytest.mark.needs("arducopter")
def test_one_swarm_of_three_kinds_in_which_a_px4_is_killed(run):
    async def agent(me):
        await me.takeoff(5)
        me.every(1, lambda: me.broadcast(b"here"))
        await asyncio.sleep(22 - me.time)
        heard = set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(3):
                async for packet in me.packets():
                    if packet.sent_at > 20:
                        heard.add(packet.source)
        return sorted(heard)

    groups = [
        {"agent": agent, "count": 2, **QUICK},
        {"agent": agent, "position": [0, 20, 0], "backend": "ardupilot", "loop_rate": 50},
        {"agent": agent, "position": [0, 40, 0]},
    ]
    events = [{"at": 15, "action": "kill", "vehicles": [2]}]
    result = run(Scenario(duration=40, vehicles=groups, events=events))
    assert (result.results[1], result.results[4]) == ([3, 4], [1, 3])
    states = result.table("states")
    wreck = states["vehicle"] == 2
    assert states["up"][wreck].max() > 4.5
    assert (states["up"][wreck][-1], states["phase"][wreck][-1]) == (0, Phase.DEAD)


def test_parameters_wind_and_raw_mavlink(simulate, tmp_path):
    file = tmp_path / "my own.params"
    file.write_text("# QGroundControl\n1\t1\tMPC_XY_CRUISE\t3.0\t9\n1\t1\tCAL_ACC0_ID\t7\t6\n")

    async def agent(me):
        raw = me.use(Mavlink)
        await me.takeoff(5)
        await asyncio.sleep(20)
        lean = math.hypot(raw.latest["ATTITUDE"].pitch, raw.latest["ATTITUDE"].roll)
        me.steer((0, 100, 5))
        await asyncio.sleep(10)
        speed = me.velocity.north
        await raw.command(mav.MAV_CMD_NAV_LAND, 0, 0, 0, *[math.nan] * 4)
        await asyncio.sleep(20)
        return lean, speed, me.position.up

    keys = {"parameter_file": str(file), "parameters": {"nav_rcl_act": 3}, "wind": [0, 3, 0]}
    result = simulate(agent, **QUICK, **keys, duration=100)
    lean, speed, up = result.results[1]
    assert lean == pytest.approx(0.4 * 3 / 9.81, abs=0.02)
    assert (speed, up) == pytest.approx((3, 0), abs=0.2)
    (warning,) = result.summary["warnings"]
    assert "left out CAL_ACC0_ID" in warning


def test_its_battery_failsafe_takes_it_and_its_own_log_is_kept(simulate):
    async def agent(me):
        await me.takeoff(5)
        await asyncio.sleep(60)

    values = {"SIM_BAT_MIN_PCT": 0, "SIM_BAT_DRAIN": 15, "SDLOG_BACKEND": 1}
    result = simulate(agent, **QUICK, parameters=values)
    assert "a pilot or a failsafe" in result.vehicles[1]["ended"]
    assert list(result.folder.rglob("*.ulg"))


def test_parameters_that_it_did_not_take_are_named(simulate):
    with pytest.raises(ScenarioError, match=r"no parameter MPC_XY_CRUSE; .*GF_ACTION = 2.5 as 2"):
        simulate(lift, **QUICK, parameters={"MPC_XY_CRUSE": 1, "GF_ACTION": 2.5})


def test_a_refused_arming_has_its_words(simulate, autopilots):
    with pytest.raises(RunFailed, match=r"refused to arm.*Found 1 compass \(required: 3\)"):
        simulate(lift, **QUICK, parameters={"SYS_HAS_MAG": 3})


def test_an_autopilot_that_dies_in_flight_fails_the_run(simulate, autopilots):
    async def agent(me):
        await me.takeoff(1)
        os.kill(autopilots()[0], signal.SIGKILL)
        await asyncio.sleep(100)

    with pytest.raises(RunFailed, match=r"the autopilot of vehicle \d was killed by signal 9"):
        simulate(agent, **QUICK, count=2)


def test_it_opens_nothing_and_takes_no_real_time_priority(simulate, autopilots):
    async def agent(me):
        process = Path(f"/proc/{autopilots()[0]}")
        policies = {os.sched_getscheduler(int(each.name)) for each in process.glob("task/*")}
        assert policies == {os.SCHED_BATCH}
        isolated = (process / "ns/net").readlink() != Path("/proc/self/ns/net").readlink()
        assert isolated == can_isolate()
        sockets = {str(each.readlink()) for each in process.glob("fd/*")}
        rows = [
            line.split()
            for protocol in ("tcp", "udp")
            for line in (process / "net" / protocol).read_text().splitlines()[1:]
        ]
        return [row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets]

    assert simulate(agent, **QUICK).results[1] == ["0100007F"]  # its physics, on 127.0.0.1


def start_relay(folder):
    command = [sys.executable, "-m", "skyshoal", "run", "relay", "-q", "--out", folder]
    for change in ("backend=px4", "loop_rate=50", "positions=[[0,0,0]]"):
        command += ["--set", f"vehicles.0.{change}"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def test_two_runs_at_once(tmp_path, autopilots):
    with start_relay(tmp_path / "a") as first, start_relay(tmp_path / "b") as second:
        assert (first.wait(), second.wait()) == (0, 0)


@pytest.mark.parametrize("victim", ["kernel", "px4"])
@pytest.mark.parametrize("moment", ["", "Simulator connected", "returned successfully", "Takeoff"])
def test_a_kill_at_any_moment_leaves_no_process(tmp_path, victim, moment):
    with start_relay(tmp_path / "run") as kernel:
        while not (
            (pids := [pid for pid, name in processes_in(tmp_path).items() if name == "px4"])
            and moment in next(tmp_path.rglob("output.txt")).read_text()
        ):
            assert kernel.poll() is None
            time.sleep(0.002)
        os.kill(kernel.pid if victim == "kernel" else min(pids), signal.SIGKILL)
        complaint = " ".join(kernel.communicate(timeout=20)[1].split())
    assert victim == "kernel" or "the autopilot of vehicle 1 was killed by signal 9" in complaint
    deadline = time.monotonic() + 10
    while left := processes_in(tmp_path):
        assert time.monotonic() < deadline, left
        time.sleep(0.05)
    for path in Path("/tmp").glob(f"px4*-{1000 + min(pids)}"):  # a killed kernel cannot
        path.unlink()
