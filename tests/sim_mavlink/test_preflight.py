"""What is read from an autopilot before it is armed, and what follows from it."""

import asyncio
import hashlib
import time
from types import SimpleNamespace

import pytest
import tomli_w
from copters import ARM, LAND, ORIGIN, RTL, StandIn
from field import Field

from skyshoal import CommandError, RunFailed, ScenarioError, hooks
from skyshoal.backend import Network
from skyshoal.registry import Registry
from skyshoal.scenario import resolve
from skyshoal_sim_mavlink import fly as fly_command
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.check import preflight
from skyshoal_sim_mavlink.link import Link, mav

WATCHING = {"FS_GCS_ENABLE": 1}
VERSION_4_7 = {
    **{f"WPNAV_{name}": None for name in ("SPEED", "SPEED_UP", "SPEED_DN", "ACCEL", "ACCEL_Z")},
    **{"WP_SPD": 3, "WP_SPD_UP": 2.5, "WP_SPD_DN": 1.5, "WP_ACC": 2.5, "WP_ACC_Z": 1},
    **{"SYSID_MYGCS": None, "MAV_GCS_SYSID": 250, "MAV_GCS_SYSID_HI": 255},
}


async def lift(me):
    await me.takeoff(5)


async def idle(me):
    await asyncio.sleep(0.5)


def our_ids(field):
    return {each.get_srcSystem() for _, each in field.sent if each.get_type() == "HEARTBEAT"}


@pytest.mark.parametrize("parameters", [{}, {"FENCE_ENABLE": 1, "FENCE_ACTION": 0}])
def test_it_is_not_armed_without_a_fence_of_its_own(fields, fly, parameters):
    field = fields(**parameters)
    with pytest.raises(ScenarioError, match=r"own fence is off.*FENCE_ENABLE.*autopilot_fence"):
        fly(field, lift, autopilot_fence=True)
    assert not field.orders()


def test_a_target_beyond_the_autopilots_fence_is_refused(fields, fly):
    field = fields(FENCE_ENABLE=1, FENCE_RADIUS=40)

    async def agent(me):
        await me.takeoff(5)
        me.steer((35, 0, 5))
        await asyncio.sleep(0.5)
        with pytest.raises(CommandError, match=r"refused to go to \(0, 50, 5\)"):
            await me.goto((0, 50, 5))
        await asyncio.sleep(10)
        return me.position.east

    assert fly(field, agent, autopilot_fence=True).results[1] < 25  # the old target is given up


def test_an_origin_at_the_wrong_altitude_is_refused(field, fly):
    with pytest.raises(ScenarioError, match=r"180 m above sea level.*is 210.*alt = 180"):
        fly(field, lift, origin={"lat": ORIGIN.lat, "lon": ORIGIN.lon, "alt": 210})
    assert not field.orders()


def test_it_speaks_as_part_of_the_vehicle_and_says_that_nothing_guards_it(field, fly):
    assert any("FS_GCS_ENABLE is 0" in text for text in fly(field, lift).summary["warnings"])
    assert our_ids(field) == {1}


@pytest.mark.parametrize(("watched", "station"), [(255, None), (254, 255)])
def test_the_failsafe_notices_when_skyshoal_is_cut_off(fields, fly, watched, station):
    field = fields(**WATCHING, SYSID_MYGCS=watched)
    field.station = station

    async def agent(me):
        await me.takeoff(5)
        field.fault("down", loss=1)
        await asyncio.sleep(60)

    with pytest.raises(RunFailed, match="silent"):
        fly(field, agent)
    field.wait(6)
    assert field.mode == RTL


def test_it_will_not_share_the_watched_id_with_a_station(fields, fly):
    field = fields(**WATCHING)
    field.station = 255
    with pytest.raises(ScenarioError, match=r"which a ground station has.*SYSID_MYGCS"):
        fly(field, lift)
    assert 255 not in our_ids(field) and not field.orders()


def test_it_does_not_mask_the_loss_of_a_watched_station(fields, fly):
    field = fields(**WATCHING)
    field.station = 255

    async def agent(me):
        await me.takeoff(5)
        field.station = None
        await asyncio.sleep(20)

    assert "mode RTL" in fly(field, agent, gcs_failsafe="station").vehicles[1]["ended"]


def test_a_station_that_joins_under_the_watched_id_stops_the_next_takeoff(fields, fly):
    field = fields(**WATCHING)

    async def agent(me):
        field.station = 255
        await asyncio.sleep(2)
        await me.takeoff(5)

    with pytest.raises(RunFailed, match=r"not armed.*which a ground station has"):
        fly(field, agent)


@pytest.mark.parametrize("by_pilot", [False, True])
def test_leaving_does_not_set_off_the_failsafe_during_a_landing(fields, fly, by_pilot):
    field = fields(**WATCHING)

    async def agent(me):
        await me.takeoff(9)
        if by_pilot:
            field.choose(LAND)
            await asyncio.sleep(5)

    fly(field, agent, on_exit="land", ceiling=10)
    field.wait(10)
    assert not field.armed and field.highest < 10
    assert RTL not in {moment.mode for moment in field.track}


def test_a_limit_that_is_not_given_is_not_guessed(field, fly):
    field.fault("down", "PARAM_VALUE", loss=1)
    with pytest.raises(RunFailed, match="WPNAV_SPEED or WP_SPD"):
        fly(field, lift)


def test_the_names_of_version_4_7(fly):
    async def agent(me):
        await me.takeoff(5)
        await me.goto((5, 0, 5), speed=1)
        await me.goto((40, 0, 5))

    with Field(StandIn(VERSION_4_7)).connected() as field:
        fly(field, agent)
    assert max(moment.velocity.east for moment in field.track) == pytest.approx(3, abs=0.1)
    with Field(StandIn(VERSION_4_7 | WATCHING)).connected() as field:
        field.station = 252
        with pytest.raises(ScenarioError, match=r"watches system 252.*MAV_GCS_SYSID"):
            fly(field, lift)


def test_a_quadplane_is_given_no_runway_takeoff(fly):
    copter = StandIn({"Q_ENABLE": 1}, kind=mav.MAV_TYPE_FIXED_WING)
    with Field(copter).connected() as field, pytest.raises(RunFailed, match="a QuadPlane"):
        fly(field, lift)
    assert not field.orders()


@pytest.mark.parametrize(("keys", "most"), [({"position_rate": 1}, 330), ({"link_rate": 960}, 576)])
def test_telemetry_fits_the_link(field, fly, keys, most):
    # As a vehicle's own SRn_ parameters would.
    field.wait(5)
    if "link_rate" in keys:
        field.as_pilot(
            long_command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAVLINK_MSG_ID_VFR_HUD, 1e5)
        )

    async def agent(me):
        await me.takeoff(5)
        began, before = me.time, field.downlink_bytes
        await me.goto((80, 0, 5))
        return (field.downlink_bytes - before) / (me.time - began), me.battery

    load, battery = fly(field, agent, **keys).results[1]
    assert most / 2 < load < most
    assert battery == pytest.approx(field.latest["SYS_STATUS"].battery_remaining / 100, abs=0.02)
    assert field.mode == RTL


def test_too_many_vehicles_for_a_link_are_refused(fly):
    with Field(StandIn()).connected() as field:  # noqa: SIM117
        with pytest.raises(ScenarioError, match=r"5,760 B/s, which is enough for 11 vehicles"):
            fly(field, idle, url="/dev/ttyUSB0", baud=57600, count=12)


def test_preflight_says_what_to_change_and_only_asks(fields):
    field, lines = fields(**WATCHING, RTL_ALT=3000), []
    scenario = field.scenario(lift, autopilot_fence=True, ceiling=20)
    with pytest.raises(ScenarioError, match="vehicle 1 would not be armed"):
        lines.extend(preflight(resolve(scenario, Registry())))
    text = " ".join(" ".join(lines).split())
    for words in (
        "ok firmware ArduCopter, version 4.6.2; cruise 10, climb 2.5, descent 1.5 m/s",
        "ok altitude it stands 180 m",
        "refused fence",
        "set SYSID_MYGCS to 254",
        "a return climbs to 30 m",
        "Set FS_OPTIONS to 24",
        "ok link rate 20 positions a second",
    ):
        assert words in text
    assert not field.orders() and 255 not in our_ids(field)


def test_check_takes_the_flag(benches, cli, tmp_path):
    table = benches().scenario("skyshoal_missions.relay.relay:relay").table
    (tmp_path / "s.toml").write_text(tomli_w.dumps(table))
    done = cli("check", "s.toml", "--preflight")
    assert done.returncode == 0 and "own fence is on" in done.stdout, done.stderr


@pytest.mark.slow
def test_fly_checks_its_own_vehicle_of_a_simulated_swarm(benches, cli):
    bench = benches(systems=(2,))
    origin = "origin={lat=43.0008,lon=-78.789,alt=180}"
    options = "--id", 2, "--url", bench.url, "--set", origin, "--preflight", "--allow-arming"
    done = cli("fly", "relay", *options)
    assert done.returncode == 0 and done.stdout.startswith("vehicle 2"), done.stderr
    assert "own fence is on" in done.stdout and not bench.commands(400)


def test_two_urls_of_one_autopilot_are_refused(bench, run):
    scenario = bench.scenario(idle, url=None, urls=[bench.url, bench.second_url()], count=2)
    with pytest.raises(ScenarioError, match=r"vehicles 1 .* and 2 .* are one autopilot"):
        run(scenario)


def test_a_signed_link(fly, tmp_path):
    (tmp_path / "key").write_text("\ufeffopen sesame\r\n")
    (tmp_path / "other").write_text("ab" * 32)
    copter = StandIn()
    for signing in (copter.codec.signing, copter.parser.signing):
        signing.secret_key, signing.sign_outgoing = hashlib.sha256(b"open sesame").digest(), True
        signing.timestamp = round((time.time() - 1420070400) * 1e5)
    copter.parser.robust_parsing = True
    with Field(copter).connected() as field:
        with pytest.raises(RunFailed, match="signs its messages and ignores ours"):
            fly(field, lift)
        with pytest.raises(RunFailed, match="is signed with `signing_key`"):
            fly(field, lift, signing_key=str(tmp_path / "other"))
        fly(field, lift, signing_key=str(tmp_path / "key"))
    assert field.highest > 4.5


def test_unsigned_false_and_repeated_frames_are_not_heard():
    def frame(key, later=0):
        codec = mav.MAVLink(None, 1, 1)
        codec.signing.secret_key, codec.signing.sign_outgoing = key, bool(key)
        codec.signing.timestamp = round((time.time() + later - 1420070400) * 1e5)
        return mav.MAVLink_attitude_message(later % 1000, *[0] * 6).pack(codec)

    key = bytes(range(32))
    good = frame(key, 1)
    chunks = [frame(key, -999), frame(None), frame(bytes(32), 500), good, good, frame(key, 2), b""]
    link = Link(SimpleNamespace(read=iter(chunks).__next__), key)
    assert [message.time_boot_ms for message in link.receive()] == [1, 2]
    assert link.unsigned == 4


def test_fly_keeps_a_plugins_real_radio(monkeypatch, tmp_path):
    registry, started = Registry(), []
    radio = type("Radio", (Network,), {"hardware": True})
    registry.networks["lora"] = hooks.Backend("lora", "", radio, None)
    monkeypatch.setattr(fly_command, "Registry", lambda: registry)
    monkeypatch.setattr(fly_command, "run_and_show", lambda source, **_: started.append(source))
    networks = {name: {"backend": name} for name in ("lora", "link", "usrp")}
    (tmp_path / "s.toml").write_text(tomli_w.dumps({"networks": networks, "vehicles": [{}]}))
    fly_command.fly(str(tmp_path / "s.toml"), 1)
    assert [each["backend"] for each in started[0].table["networks"].values()] == [
        "lora",
        "udp",
        "usrp",
    ]


@pytest.mark.needs("ardurover")
@pytest.mark.unpackaged
def test_a_rover_that_its_operator_disarms_stays_so(benches, run):
    bench = benches("sitl", vehicle="rover")

    async def agent(me):
        me.every(0.1, lambda: me.set_velocity((1, 0, 0)))
        while me.velocity.norm() < 0.5:
            await asyncio.sleep(0.1)
        bench.as_pilot(ARM, 0)
        await asyncio.sleep(10)

    assert "disarmed it" in run(bench.scenario(agent), allow_arming=True).vehicles[1]["ended"]
    assert not bench.armed and len(bench.commands(ARM)) == 1


@pytest.mark.needs("arduplane")
@pytest.mark.unpackaged
def test_a_real_quadplane_is_known(benches, run):
    parameters = {"Q_ENABLE": 1, "Q_FRAME_CLASS": 1}
    bench = benches("sitl", vehicle="plane", model="quadplane", parameters=parameters)
    with pytest.raises(RunFailed, match="a QuadPlane"):
        run(bench.scenario(lift, autopilot_fence=False), allow_arming=True)
    assert bench.latest["HEARTBEAT"].type == mav.MAV_TYPE_FIXED_WING and not bench.commands(ARM)
