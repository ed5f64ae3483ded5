"""The `ardupilot` backend on the real firmware."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from skyshoal import CommandError, RunFailed, Scenario, ScenarioError
from skyshoal.backend import Phase
from skyshoal.testing import VehicleContract
from skyshoal_sim_mavlink.raw import Mavlink, mav

pytestmark = [pytest.mark.needs("arducopter"), pytest.mark.unpackaged]

QUICK = {"backend": "ardupilot", "loop_rate": 50}


def autopilots():
    tasks = Path("/proc/self/task").glob("*/children")
    children = [int(pid) for path in tasks for pid in path.read_text().split()]
    return [pid for pid in children if Path(f"/proc/{pid}/comm").read_text().startswith("ardu")]


class TestContract(VehicleContract):
    vehicle = QUICK


def test_the_relay_flies_as_on_stock_sitl_and_repeats_under_load(run, read_tlog):
    changes = {
        "vehicles.0.backend": "ardupilot",
        "vehicles.0.loop_rate": 100,
        "vehicles.0.positions": [[0, 0, 0]],
        "vehicles.0.params.hover": 1,
    }
    first = run("relay", set=changes)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
        try:
            second = run("relay", set=changes)
        finally:
            load.kill()
    assert first.summary["reproducible"] and first.digest == second.digest
    logs = [result.folder / "vehicle-1.tlog" for result in (first, second)]
    assert read_tlog(logs[0])[-1].to_dict() == read_tlog(logs[1])[-1].to_dict()
    # On its own physics, SITL takes 8.0 s to 5 m, 3.8 s for the hop, and 12.5 s to disarm.
    times = first.results[1]
    assert times["landing"] - times["armed"] == pytest.approx(8.0 + 3.8 + 1, abs=1)
    assert times["disarmed"] - times["landing"] == pytest.approx(12.5, abs=1)
    assert not autopilots()


def test_copters_fly_among_built_in_vehicles_and_one_is_killed(run):
    async def agent(me):
        await me.takeoff(5)
        me.every(1, lambda: me.broadcast(b"here"))
        async for packet in me.packets():
            if packet.source == 1 and me.time > 20:
                return packet.source
            if me.id == 1 and me.time > 25:
                return None

    groups = [{"agent": agent, "count": 2, **QUICK}, {"agent": agent, "position": [20, 0, 0]}]
    events = [{"at": 15, "action": "kill", "vehicles": [2]}]
    result = run(Scenario(duration=40, vehicles=groups, events=events))
    assert result.results[3] == 1
    states = result.table("states")
    wreck = states["vehicle"] == 2
    assert states["up"][wreck].max() > 4.5
    assert (states["up"][wreck][-1], states["phase"][wreck][-1]) == (0, Phase.DEAD)


def test_parameters_wind_and_raw_mavlink(simulate, tmp_path):
    file = tmp_path / "my, own.parm"
    file.write_bytes(b"\xef\xbb\xbf# slow\r\nwpnav_speed,200\r\n\r\nRTL_ALT 100\r\n")

    async def agent(me):
        raw = me.use(Mavlink)
        raw.send(mav.MAVLink_param_request_read_message(0, 0, b"RTL_ALT", -1))
        answer = await raw.receive("PARAM_VALUE", lambda message: message.param_id == "RTL_ALT")
        assert answer.param_value == 2500
        with pytest.raises(CommandError, match="refused command 22"):
            await raw.command(mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, 5)
        await me.takeoff(5)
        await asyncio.sleep(10)
        lean = raw.latest["ATTITUDE"].pitch
        me.steer((0, 100, 5))
        await asyncio.sleep(10)
        return lean, me.velocity.north

    keys = {"parameter_file": str(file), "parameters": {"rtl_alt": 2500}, "wind": [0, 3, 0]}
    lean, speed = simulate(agent, **QUICK, **keys).results[1]
    assert lean == pytest.approx(0.4 * 3 / 9.81, abs=0.02)
    assert speed == pytest.approx(2, abs=0.2)


async def lift(me):
    await me.takeoff(5)


def test_an_unknown_parameter_is_named(simulate):
    with pytest.raises(ScenarioError, match="has no parameter WPNAV_SPEEED"):
        simulate(lift, **QUICK, parameters={"WPNAV_SPEEED": 1})
    assert not autopilots()


def test_arming_checks_are_on(simulate):
    with pytest.raises(RunFailed, match=r"refused to arm.*Battery 1 below minimum arming voltage"):
        simulate(lift, **QUICK, parameters={"BATT_ARM_VOLT": 20})


@pytest.mark.parametrize("keys", [QUICK, {"backend": "ardupilot", "physics": "sitl"}])
def test_an_autopilot_that_dies_in_flight_fails_the_run(simulate, keys):
    async def agent(me):
        await me.takeoff(1)
        os.kill(autopilots()[0], signal.SIGKILL)
        await asyncio.sleep(100)

    with pytest.raises(RunFailed, match="the autopilot of vehicle 1 was killed by signal 9"):
        simulate(agent, **keys)
    assert not autopilots()


def test_sitl_is_in_a_network_of_its_own_or_says_so(simulate):
    async def agent(me):
        return os.readlink(f"/proc/{autopilots()[0]}/ns/net") != os.readlink("/proc/self/ns/net")

    result = simulate(agent, **QUICK)
    assert result.results[1] != any("firewall" in text for text in result.summary["warnings"])


@pytest.mark.parametrize(
    ("vehicle", "target", "tolerance"),
    [
        pytest.param("rover", (8, 12, 0), 2.5, marks=pytest.mark.needs("ardurover")),
        pytest.param("sub", (3, 2, -2), 0.6, marks=pytest.mark.needs("ardusub")),
        pytest.param("plane", (50, 350, 30), 125, marks=pytest.mark.needs("arduplane")),
    ],
)
def test_other_vehicles_on_their_own_physics(simulate, vehicle, target, tolerance):
    async def agent(me):
        if vehicle == "plane":
            await me.takeoff(20)
        await me.goto(target)
        miss = me.position.distance(target)
        if vehicle != "plane":  # whose circuit takes minutes
            await me.land()
            assert me.position.up == pytest.approx(0, abs=0.4)
        return miss

    result = simulate(agent, backend="ardupilot", vehicle=vehicle, duration=200)
    assert result.results[1] < tolerance
    assert not result.summary["reproducible"]


@pytest.mark.needs("arduplane")
def test_a_plane_refuses_a_yaw_rate(simulate):
    async def agent(me):
        await me.takeoff(20)
        me.set_velocity((0, 18, 0), yaw_rate=0.3)
        await asyncio.sleep(2)

    with pytest.raises(RunFailed, match="takes no yaw rate"):
        simulate(agent, backend="ardupilot", vehicle="plane", duration=200)
