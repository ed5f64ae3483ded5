import asyncio
import math
import threading

import numpy as np
import pytest

from skyshoal import CommandError, RunFailed, Scenario, ScenarioError
from skyshoal_sim_xplane import codec
from skyshoal_sim_xplane.addresses import xplane_address
from skyshoal_sim_xplane.aliases import MARKED
from skyshoal_sim_xplane.controls import Controls, Instruments, RawControls

pytestmark = [pytest.mark.needs("X-Plane stand-in"), pytest.mark.slow]

OVERRIDES = [
    f"sim/operation/override/override_{name}" for name in ("joystick", "throttles", "planepath[1]")
]
CLOCKED = ("--lockstep", "--fps=30")
PATIENT = {"backend": "xplane", "timeout": 60}


@pytest.mark.parametrize(("version", "output"), [(10, "rpos"), (11, "data"), (12, "data")])
def test_every_version_flies(simulate, standins, version, output):
    async def agent(me):
        await me.takeoff(6)
        await me.goto((10, -5, 8))
        return me.position

    _, addresses = standins(*CLOCKED, f"--version={version}")
    keys = {"addresses": addresses, "lockstep": True, "output": output, "duration": 60}
    assert math.dist(simulate(agent, **PATIENT, **keys).results[1], (10, -5, 8)) < 1.1


@pytest.mark.wall_clock
def test_it_lifts_off_on_the_wall_clock(simulate):
    async def agent(me):
        climb = asyncio.create_task(me.takeoff(20))
        while me.position.up < 1:
            await asyncio.sleep(0.1)
        climb.cancel()
        return True

    result = simulate(agent, **PATIENT, standin=True, lockstep=False, duration=120)
    assert result.results[1] and not result.summary["reproducible"]
    assert result.summary["wall_time"] >= result.sim_time - 0.1


def test_simulators_show_each_other_and_are_released(simulate, standins, read_datarefs):
    async def agent(me):
        await asyncio.sleep(1)
        return me.position

    _, addresses = standins(*CLOCKED, "--alt=400", count=2)
    keys = {"count": 2, "spacing": 1000, "addresses": addresses, "lockstep": True}
    result = simulate(agent, **PATIENT, **keys)
    assert result.results[2] == pytest.approx([1000, 0, 0], abs=0.2)
    assert "origin.alt" in str(result.summary["warnings"])
    other = "sim/multiplayer/position/plane1_lon"
    (first, first_pose), (second, second_pose) = (
        read_datarefs(address, other, *OVERRIDES) for address in addresses
    )
    assert first == pytest.approx([second_pose.lon, 0, 0, 0], abs=1e-5)
    assert second == pytest.approx([first_pose.lon, 0, 0, 0], abs=1e-5)
    assert second_pose.lon - first_pose.lon == pytest.approx(1000 / 81_540, rel=1e-3)


def test_raw_controls_bypass_the_loops_until_the_next_command(simulate):
    async def agent(me):
        stick, panel = me.use(RawControls), me.use(Instruments)
        with pytest.raises(ValueError, match="collective must be from 0 to 1"):
            stick.set(Controls(collective=-0.5))
        await asyncio.sleep(2)
        stick.set(Controls(0.15, 0.3, 0.3, collective=0.7, throttle=1))
        await asyncio.sleep(1.5)
        dials, climb = panel.dials, me.velocity.up
        await me.goto((0, 0, 30))
        return dials.pitch, dials.roll, dials.yaw_rate, climb

    result = simulate(agent, **PATIENT, standin=True, position=[0, 0, 30], duration=90)
    assert min(result.results[1]) > 0.03


def test_a_killed_helicopter_falls(simulate):
    events = [{"at": 1, "action": "kill", "vehicles": [1]}]
    keys = {"count": 2, "position": [0, 0, 40], "events": events, "duration": 15}
    vehicles = simulate("idle", **PATIENT, standin=True, **keys).vehicles
    assert vehicles[1]["position"][2] == pytest.approx(0, abs=0.1)
    assert vehicles[2]["position"] == pytest.approx([5, 0, 40], abs=0.3)


def test_a_takeoff_that_never_lifts_names_the_setting(simulate, standins):
    async def agent(me):
        with pytest.raises(CommandError, match="Start with engines running") as refusal:
            await me.takeoff(5)
        return str(refusal.value)

    _, addresses = standins(*CLOCKED, "--aircraft=fixed_wing", "--version=10")
    keys = {"addresses": addresses, "lockstep": True, "duration": 60}
    assert "it is a helicopter" in simulate(agent, **PATIENT, **keys).results[1]


def test_a_crash_ends_the_vehicles_commands(simulate):
    async def agent(me):
        me.use(RawControls).set(Controls(throttle=1))
        await asyncio.sleep(5)
        with pytest.raises(CommandError, match="the aircraft crashed"):
            await me.takeoff(5)

    result = simulate(agent, **PATIENT, standin=True, position=[0, 0, 20], duration=30)
    assert result.table("states")["phase"][-1] == 4


def test_lockstep_at_another_rate_is_refused(simulate, standins):
    _, addresses = standins("--lockstep", "--fps=25")
    with pytest.raises(RunFailed, match="--lockstep --fps 30"):
        simulate("idle", **PATIENT, addresses=addresses, lockstep=True)


@pytest.mark.wall_clock
def test_a_low_frame_rate_is_reported(simulate, standins):
    _, addresses = standins("--fps=22")
    result = simulate("idle", **PATIENT, addresses=addresses, duration=2)
    assert "22 frames a second" in str(result.summary["warnings"])
    series = result.table("series")
    assert series["value"][series["name"] == "frame_rate"][0] == pytest.approx(22)


def test_silence_among_foreign_datagrams_names_the_setting(simulate, udp):
    stranger = udp()

    def babble():
        _, sender = stranger.recvfrom(2048)
        for junk in (b"", b"RPOS4" + bytes(63), b"RREF," + bytes(7), b"GET / HTTP/1.1"):
            stranger.sendto(junk, sender)

    thread = threading.Thread(target=babble)
    thread.start()
    address = "{}:{}".format(*stranger.getsockname())
    with pytest.raises(RunFailed, match=rf"{address} has been silent.*Accept incoming connections"):
        simulate("idle", backend="xplane", addresses=[address], timeout=0.3)
    thread.join()


def test_a_simulator_that_quits_fails_the_run(simulate, standins):
    process, addresses = standins()

    async def agent(me):
        process.kill()
        await asyncio.sleep(100)

    with pytest.raises(RunFailed, match=r"has been silent.*Port we receive on"):
        simulate(agent, backend="xplane", addresses=addresses, timeout=3)


def test_a_pause_fails_the_run_and_still_releases(simulate, standins, udp, read_datarefs):
    _, addresses = standins(*CLOCKED)

    async def agent(me):
        udp().sendto(codec.command("sim/operation/pause_on"), xplane_address(addresses[0]))
        await asyncio.sleep(100)

    with pytest.raises(RunFailed, match=r"is paused\. Press P"):
        simulate(agent, backend="xplane", addresses=addresses, lockstep=True, timeout=20)
    assert read_datarefs(addresses[0], *OVERRIDES)[0] == [0, 0, 0]


def test_ignored_controls_name_the_setting(simulate, standins):
    _, addresses = standins(*CLOCKED, "--ignore-controls")
    with pytest.raises(RunFailed, match=r"ignores controls.*Settings > Joystick"):
        simulate("idle", backend="xplane", addresses=addresses, lockstep=True, timeout=3)


def test_a_lever_that_something_else_holds_is_noticed(simulate, standins, udp):
    _, addresses = standins(*CLOCKED)
    rival, lever = udp(), "sim/cockpit2/engine/actuators/prop_ratio_all"

    async def agent(me):
        me.every(0.01, lambda: rival.sendto(codec.write(lever, 0.2), xplane_address(addresses[0])))
        await asyncio.sleep(100)

    with pytest.raises(RunFailed, match=f"ignores controls: {lever}"):
        simulate(agent, backend="xplane", addresses=addresses, lockstep=True, timeout=10)


def test_two_names_of_one_simulator_are_refused(simulate, standins):
    _, (address,) = standins(*CLOCKED)
    names = [address, address.replace("127.0.0.1", "localhost")]
    with pytest.raises(RunFailed, match=r"127.0.0.1:\d+ and X-Plane at localhost:\d+ are one"):
        simulate("idle", **PATIENT, count=2, addresses=names, lockstep=True)


def test_one_simulator_behind_two_addresses_is_refused(simulate, standins, read_datarefs, udp):
    _, (address,) = standins(*CLOCKED)
    relay, simulator = udp(), xplane_address(address)

    def forward():
        while (received := relay.recvfrom(65_536))[0]:
            datagram, sender = received
            if sender != simulator:
                client = sender
            relay.sendto(datagram, client if sender == simulator else simulator)

    threading.Thread(target=forward, daemon=True).start()
    both = [address, "{}:{}".format(*relay.getsockname())]
    with pytest.raises(RunFailed, match="are one simulator"):
        simulate("idle", **PATIENT, count=2, addresses=both, lockstep=True)
    udp().sendto(b"", relay.getsockname())
    assert read_datarefs(address, MARKED, OVERRIDES[0])[0] == [0, 0]


def test_energy_is_unknown(simulate):
    result = simulate("idle", **PATIENT, standin=True, duration=0.5)
    assert np.isnan(result.table("states")["energy"]).all()


def test_an_aircraft_left_far_away_gives_the_origin_to_use(simulate, standins):
    _, addresses = standins(*CLOCKED, "--lat=47.5", "--lon=8.5")
    with pytest.raises(RunFailed, match=r"origin = \{ lat = 47.50000, lon = 8.50000"):
        simulate("idle", **PATIENT, addresses=addresses, lockstep=True, place=False)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"count": 2}, "addresses: each of these 2 vehicles needs its own"),
        ({"count": 2, "addresses": ["127.0.0.1", "127.0.0.1:49000"]}, "would fly two vehicles"),
        ({"addresses": ["127.0.0.1:http"]}, "must be HOST:PORT"),
        ({"standin": True, "discover": True}, "cannot go with `standin`"),
        ({"standin": True, "aircraft": "fixed_wing", "position": [0, 0, 9]}, "starts at up = 0"),
        ({"standin": True, "helicopter": {"speed": 50}}, "helicopter.speed: is over"),
    ],
)
def test_bad_settings_are_refused(simulate, keys, message):
    with pytest.raises(ScenarioError, match=message):
        simulate("idle", backend="xplane", **keys)


def test_display_only_mode_draws_any_vehicles(run, standins, read_datarefs):
    _, (address,) = standins()
    group = {"agent": "idle", "backend": "static", "count": 25, "position": [0, 0, 50]}
    scenario = Scenario(duration=0.2, vehicles=[{**group, "spacing": 1000, "heading": 1}])
    assert run(scenario, xplane=f"2@{address}").summary["reproducible"]
    names = [f"sim/multiplayer/position/plane{slot}_el" for slot in (1, 19)]
    names += ["sim/multiplayer/position/plane1_lon", OVERRIDES[2]]
    values, pose = read_datarefs(address, *names, lockstep=False)
    assert values == pytest.approx([230, 230, -78.789, 0], abs=1e-5)
    assert pose.lon == pytest.approx(-78.789 + 1000 / 81_540, abs=1e-3)
    with pytest.raises(ScenarioError, match="--xplane: no vehicle '26'"):
        run(scenario, xplane=f"26@{address}")


def test_it_warns_of_what_meets_its_limits(simulate):
    async def agent(me):
        await me.takeoff(10)
        me.set_velocity((0, 0, 1), yaw_rate=0.3)
        await asyncio.sleep(3)
        me.log.warning("now past the limits")
        me.set_velocity((0, 0, 50), yaw_rate=5)
        await asyncio.sleep(8)

    first, *cuts = simulate(agent, **PATIENT, standin=True).summary["warnings"]
    assert "now past" in first
    assert sorted(cuts) == [
        f"vehicle 1: a {what} was cut to the vehicle's limits" for what in ("velocity", "yaw rate")
    ]
