"""The rules that guard a real vehicle, judged from the autopilot's side of the link."""

import asyncio
import signal
import socket
import subprocess
import sys
import time
from itertools import pairwise

import pytest

from skyshoal import CommandError, RunFailed, Scenario, ScenarioError
from skyshoal.backend import Control, free_port
from skyshoal_sim_mavlink.authority import verb
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.raw import Mavlink, mav

GUIDED, RTL, LAND, BRAKE = 4, 6, 9, 17
ARM, SET_MODE, REPOSITION = 400, 176, 192


async def lift(me):
    await me.takeoff(5)


def test_without_consent_it_can_be_read_but_not_armed_or_paused(bench, run):
    control = Control()

    async def agent(me):
        with pytest.raises(CommandError, match="--allow-arming"):
            await me.takeoff(5)
        with pytest.raises(ScenarioError, match="cannot be paused"):
            control.pause()
        with pytest.raises(ScenarioError, match="kill"):
            control.apply({"action": "kill", "vehicles": [1]})
        raw = me.use(Mavlink)
        await raw.command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_ATTITUDE)
        raw.send(long_command(ARM, 1))
        await asyncio.sleep(10)

    with pytest.raises(RunFailed, match=r"cannot send COMMAND_LONG.*consent"):
        run(bench.scenario(agent), control=control)
    assert not bench.commands(ARM) and not bench.commands(SET_MODE)


@pytest.mark.slow
@pytest.mark.wall_clock
def test_heartbeats_go_on_while_it_waits_for_the_rest_of_the_swarm(benches, run, read_tlog):
    async def agent(me):
        await asyncio.sleep(0.5)

    addresses = {n: f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}" for n in (1, 2)}
    network = {"backend": "udp", "addresses": addresses, "wait": 6}
    scenario = benches().scenario(agent, count=2).set({"networks.air": network})
    result = run(scenario, only=[1], allow_arming=True)
    assert any("started without vehicles [2]" in each for each in result.summary["warnings"])
    ours = [
        message._timestamp
        for message in read_tlog(result.folder / "vehicle-1.tlog")
        if message.get_type() == "HEARTBEAT" and message.get_srcComponent() == 191
    ]
    assert max(later - earlier for earlier, later in pairwise(ours)) < 4


def test_sweeps_kills_and_default_origins_are_refused_before_a_byte_is_sent(benches, run):
    bench = benches()
    with pytest.raises(ScenarioError, match="cannot be swept"):
        run(bench.scenario(lift), allow_arming=True, unattended=True)
    table = bench.scenario(lift).table
    with pytest.raises(ScenarioError, match="`kill`"):
        run(Scenario(**table, events=[{"at": 1, "action": "kill", "vehicles": [1]}]))
    with pytest.raises(ScenarioError, match="own `origin`"):
        run(Scenario(vehicles=table["vehicles"]))
    assert not bench.heard


def test_a_distant_origin_is_refused(field, run):
    with pytest.raises(
        ScenarioError, match=r"vehicle 1: it is 1,1\d\d m from the origin.*lat = 43.000"
    ):
        run(field.scenario(lift, origin={"lat": 43.0108, "lon": -78.789}), allow_arming=True)
    assert not field.orders()


def test_a_vehicle_that_is_armed_already_is_left_alone(benches, run):
    bench = benches()
    bench.as_pilot(ARM, 1)
    bench.as_pilot(mav.MAV_CMD_NAV_TAKEOFF)
    with pytest.raises(RunFailed, match="armed already"):
        run(bench.scenario(lift), allow_arming=True)
    assert not bench.commands(SET_MODE)


def test_it_returns_when_the_agent_raises(field, run):
    async def agent(me):
        await me.takeoff(5)
        raise RuntimeError("a bug")

    with pytest.raises(RunFailed, match="a bug"):
        run(field.scenario(agent), allow_arming=True)
    assert field.mode == RTL


def test_it_comes_down_when_the_agent_ends_in_the_air(field, run, capsys):
    run(field.scenario(lift, on_exit="land"), allow_arming=True)
    assert field.mode == LAND
    assert "left in mode LAND" in capsys.readouterr().err


@pytest.mark.wall_clock
def test_it_returns_when_fly_is_interrupted(bench, tmp_path):
    command = [sys.executable, "-m", "skyshoal", "fly", "relay", "--id", "1", "--url", bench.url]
    for change in ("origin={lat=43.0008,lon=-78.789}", "vehicles.0.positions=[[0,0,0]]"):
        command += ["--set", change]
    command += ["--set", "vehicles.0.link_timeout=30"]
    with subprocess.Popen([*command, "--allow-arming"], cwd=tmp_path) as process:
        while not bench.commands(REPOSITION):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    assert process.returncode != 0
    assert bench.mode == RTL
    assert list(tmp_path.glob("runs/*/vehicle-1.tlog"))


def test_the_geofence(field, run):
    async def agent(me):
        with pytest.raises(CommandError, match="above up = 20"):
            await me.takeoff(21)
        await me.takeoff(5)
        with pytest.raises(CommandError, match="outside the geofence"):
            await me.goto((0, 50, 5))
        me.set_velocity((10, 0, 0))
        while field.mode == GUIDED:
            await asyncio.sleep(0.1)
        await asyncio.sleep(0.3)
        with pytest.raises(CommandError, match=r"geofence.*told to return"):
            await me.goto((0, 0, 5))
        return True

    assert run(field.scenario(agent, fence_radius=40, ceiling=20), allow_arming=True).results[1]
    field.wait(5)
    assert field.mode == RTL and 37 < field.farthest < 41
    assert REPOSITION not in map(verb, field.orders())


def test_a_pilots_change_of_mode_is_respected(field, run):
    async def agent(me):
        await me.takeoff(5)
        me.every(0.1, lambda: me.set_velocity((0, 0, 0)))
        field.choose(BRAKE)
        await asyncio.sleep(60)
        await me.land()

    result = run(field.scenario(agent), allow_arming=True)
    assert "a pilot or a failsafe put it in mode BRAKE" in result.vehicles[1]["ended"]
    assert field.mode == BRAKE
    assert {each.param2 for each in field.orders() if verb(each) == SET_MODE} == {GUIDED}


def test_an_agents_own_change_of_mode_is_no_takeover(field, run):
    async def agent(me):
        await me.takeoff(5)
        await me.use(Mavlink).command(SET_MODE, 1, BRAKE)
        await asyncio.sleep(2)
        field.choose(GUIDED)
        await asyncio.sleep(60)

    result = run(field.scenario(agent), allow_arming=True)
    assert "put it in mode GUIDED" in result.vehicles[1]["ended"]
