"""The `mavlink` backend's link, telemetry and commands."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from skyshoal import CommandError, RunFailed, ScenarioError
from skyshoal.backend import free_port
from skyshoal_sim_mavlink.raw import Mavlink, mav


async def idle(me):
    await asyncio.sleep(0.5)


async def lift(me):
    await me.takeoff(5)


def test_a_hop_with_sensors_and_a_tlog_on_a_noisy_link(bench, run, read_tlog):
    bench.noise = b"\xfd\x20\x00noise\xfe\x09"

    async def agent(me):
        await me.takeoff(5)
        await me.goto((5, 0, 5))
        assert me.position.distance((5, 0, 5)) < 0.5
        assert me.sensor("current").current == pytest.approx(28, abs=4)
        assert me.sensor("baro").pressure == pytest.approx(99122, abs=25)
        await me.land()
        return me.position.up

    result = run(bench.scenario(agent, sensors=["current", "baro"]), allow_arming=True)
    assert result.results[1] == pytest.approx(0, abs=0.3)
    assert not bench.armed
    assert not result.summary["reproducible"]
    assert any("garbage_bytes" in warning for warning in result.summary["warnings"])
    series = result.table("series")
    assert series["value"][series["name"] == "garbage_bytes"].max() > 1000
    logged = read_tlog(result.folder / "vehicle-1.tlog")
    assert {400, 22, 192} <= {
        m.command for m in logged if m.get_srcComponent() == 191 and "COMMAND" in m.get_type()
    }
    heights = [m.relative_alt for m in logged if m.get_type() == "GLOBAL_POSITION_INT"]
    assert max(heights) == pytest.approx(5000, abs=400)


@pytest.mark.parametrize("transport", ["tcp", "serial"])
def test_other_transports(benches, run, transport):
    async def agent(me):
        return (await me.use(Mavlink).receive("HEARTBEAT")).type

    result = run(benches(transport=transport).scenario(agent))
    assert result.results[1] == mav.MAV_TYPE_QUADROTOR


def test_an_unanswered_command_is_repeated(field, run):
    async def agent(me):
        field.fault("up", 400, loss=1, seconds=1.9)
        await me.takeoff(5)

    run(field.scenario(agent), allow_arming=True)
    arms = [each for each in field.orders() if getattr(each, "command", 0) == 400]
    assert [each.confirmation for each in arms] == [0, 1, 2]


def test_a_command_that_is_never_answered_times_out(field, run):
    field.fault("up", 400, loss=1)
    with pytest.raises(RunFailed, match="did not answer 5 requests to arm"):
        run(field.scenario(lift), allow_arming=True)


def test_a_refusal_has_the_autopilots_words(benches, run):
    bench = benches()
    bench.sources[0].refuses_to_arm = True

    async def agent(me):
        with pytest.raises(CommandError, match=r"refused to arm.*Compass not healthy"):
            await me.takeoff(5)
        return True

    assert run(bench.scenario(agent), allow_arming=True).results[1]


def test_a_silent_autopilot_fails_the_run(field, run):
    async def agent(me):
        field.fault("down", loss=1)
        await asyncio.sleep(100)

    with pytest.raises(RunFailed, match=r"vehicle 1: its autopilot has been silent for 4 s \(udp"):
        run(field.scenario(agent, link_timeout=4))


def test_a_closed_connection_fails_the_run(benches, run):
    bench = benches(transport="tcp")

    async def agent(me):
        bench.accepted[0].shutdown(socket.SHUT_RDWR)
        await asyncio.sleep(100)

    with pytest.raises(RunFailed, match="vehicle 1: the link to its autopilot broke"):
        run(bench.scenario(agent))


def test_nothing_at_the_url(benches, run, tmp_path):
    bench = benches(systems=())
    with pytest.raises(RunFailed, match=r"no heartbeat from an autopilot on udpout.*none"):
        run(bench.scenario(idle, ready_timeout=0.3))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(RunFailed, match="cannot open tcp:"):
            run(bench.scenario(idle, url=f"tcp:127.0.0.1:{closed.getsockname()[1]}"))


def test_vehicles_share_a_link_by_system_id(benches, run):
    async def agent(me):
        return (await me.use(Mavlink).receive("HEARTBEAT")).get_srcSystem()

    result = run(benches(systems=(7, 9)).scenario(agent, count=2, system_ids=[9, 7]))
    assert result.results == {1: 9, 2: 7}


def test_it_will_not_guess_between_autopilots(benches, run):
    with pytest.raises(RunFailed, match=r"systems \[7, 9\] share"):
        run(benches(systems=(7, 9)).scenario(idle))


def test_two_autopilots_with_one_system_id(benches, kind, run):
    bench = benches(kind, systems=(1, 1))
    if kind == "stand-in":
        bench.sources[1].codec.seq += 100
    else:  # two SITLs started together count alike
        bench.as_pilot(mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAVLINK_MSG_ID_VFR_HUD, 1e5)
    with pytest.raises(RunFailed, match=r"duplicate system id: two autopilots on .* both claim 1"):
        run(bench.scenario(lift), allow_arming=True)
    assert not bench.commands(400)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"url": "flight.tlog"}, "url: 'flight.tlog' is none of"),
        ({"url": "tcp:127.0.0.1:99999"}, "is none of"),
        ({"url": None}, "url: is required"),
        ({"count": 2, "system_ids": [3, 3]}, "duplicate system id 3"),
        ({"count": 2, "system_ids": [3]}, "has 1 entries for 2 vehicles"),
    ],
)
def test_bad_settings(benches, run, keys, complaint):
    with pytest.raises(ScenarioError, match=complaint):
        run(benches(systems=()).scenario(idle, **keys))


@pytest.mark.wall_clock
@pytest.mark.needs("arducopter")
@pytest.mark.unpackaged
def test_two_fly_processes_complete_the_relay(benches, cli, tmp_path):
    urls = [benches("sitl", position=(0, north, 0)).url for north in (0, 10)]
    changes = [
        "origin={lat=43.0008,lon=-78.789,alt=180}",
        "vehicles.0.positions=[[0,0,0],[0,10,0]]",
        "vehicles.0.params.hover=3",
        *(f"networks.air.addresses.{n}=127.0.0.1:{free_port(socket.SOCK_DGRAM)}" for n in (1, 2)),
    ]
    options = [word for change in changes for word in ("--set", change)]

    def fly(n):
        own = ["--id", n, "--url", urls[n - 1], "--out", f"v{n}", "--allow-arming"]
        return cli("fly", "relay", *own, *options)

    with ThreadPoolExecutor() as pool:
        for n, done in enumerate(pool.map(fly, (1, 2)), 1):
            assert done.returncode == 0, done.stderr
            entry = json.loads((tmp_path / f"v{n}/summary.json").read_text())["vehicles"][str(n)]
            assert entry["result"]["disarmed"] > entry["result"]["armed"]
            assert entry["position"] == pytest.approx([5, 10 * (n - 1), 0], abs=0.6)
    assert "vehicle 1 says go" in done.stderr
