"""PX4's side of Skyshoal, on a flight that was recorded from it, and in parts."""

import asyncio
import math
import struct
import sys
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from copters import ARM, EAST, NORTH, ORIGIN, SET_MODE
from field import Field
from hypothesis import example, given
from hypothesis import strategies as st
from px4_field import HOLD, OFFBOARD
from px4_replay import TARGET, Replay, hop, order

from skyshoal import RunFailed, ScenarioError, Vec3
from skyshoal.backend import Abilities
from skyshoal_sim_mavlink.authority import Effect, effect
from skyshoal_sim_mavlink.guidance import Guidance
from skyshoal_sim_mavlink.link import Link, mav
from skyshoal_sim_mavlink.physics import Quadrotors
from skyshoal_sim_mavlink.px4_sensors import Sensors


@pytest.fixture
def field(px4_recording):
    with Field(Replay(px4_recording)).connected() as field:
        yield field


def set_integer(field, name, value):
    (field.copter.answers[name].param_value,) = struct.unpack("<f", struct.pack("<i", value))


def heartbeat_types(field):
    return {each.type for _, each in field.sent if each.get_type() == "HEARTBEAT"}


def test_the_recorded_flight(field, fly):
    result = fly(field, hop, autopilot_fence=True)
    assert result.results[1] == pytest.approx([0, 1], abs=0.3)
    assert result.vehicles[1]["energy"] is None  # it gives -1 A for a current that it lacks
    assert [order(each) for each in field.orders() if order(each)] == [
        (SET_MODE, 1, 6, 0),
        (ARM, 1, 0, 0),
        (SET_MODE, 1, 4, 6),
    ]
    # It went back to OFFBOARD as it disarmed, and that was not taken for a pilot.
    assert field.mode == OFFBOARD and "pilot" not in result.vehicles[1].get("ended", "")
    setpoints = [(at, each) for at, each in field.sent if "SET_POSITION" in each.get_type()]
    assert max(after - before for (before, _), (after, _) in pairwise(setpoints)) < 0.15
    last = [each for _, each in setpoints if hasattr(each, "lat_int")][-1]
    east, north = last.lon_int - ORIGIN.lon * 1e7, last.lat_int - ORIGIN.lat * 1e7
    assert TARGET.distance((east / EAST, north / NORTH, last.alt - ORIGIN.alt)) < 0.5
    assert mav.MAV_TYPE_GCS in heartbeat_types(field)


def test_heights_stand_when_px4_moves_its_home_in_flight(px4_recording, fly):
    for _, message in px4_recording:
        if getattr(message, "relative_alt", 0) > 1000:
            message.relative_alt -= 1500
    with Field(Replay(px4_recording)).connected() as field:
        assert fly(field, hop, duration=60).results[1][0] < 0.3


def test_setpoints_end_with_a_takeover_or_stale_state(field, fly):
    async def agent(me):
        await me.takeoff(4)
        field.fault("down", "GLOBAL_POSITION_INT", loss=1, seconds=3)
        await asyncio.sleep(4)
        field.copter.mode = HOLD
        await asyncio.sleep(4)

    assert "put it in mode HOLD" in fly(field, agent).vehicles[1]["ended"]
    start = field.faults[0].start
    times = [at - start for at, each in field.sent if effect(each) is not Effect.ASKS]
    assert not [at for at in times if 1.7 < at < 3] and 3.5 < max(times) < 4.3


def test_it_never_poses_as_a_station_that_is_watched(field, fly):
    set_integer(field, "NAV_DLL_ACT", 2)
    fly(field, hop)
    assert heartbeat_types(field) == {mav.MAV_TYPE_ONBOARD_CONTROLLER}


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("GF_ACTION", 1, "own fence is off"),
        ("COM_OBL_RC_ACT", 6, "terminates the flight"),
        ("NAV_RCL_ACT", 6, "with no transmitter stops its motors"),
    ],
)
def test_what_forbids_arming(field, fly, name, value, complaint):
    set_integer(field, name, value)
    with pytest.raises(ScenarioError, match=complaint):
        fly(field, hop, autopilot_fence=True)
    assert not field.orders()


def test_a_px4_that_is_no_multicopter_takes_no_commands(field, fly):
    field.copter.state["HEARTBEAT"].type = mav.MAV_TYPE_VTOL_TILTROTOR
    with pytest.raises(RunFailed, match="cannot obey takeoff"):
        fly(field, hop)
    assert not field.orders()


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"binary": "/nowhere/px4"}, "binary: /nowhere/px4 is not a program. Build SITL"),
        ({"binary": sys.executable}, "cannot start without .*px4-alias.sh"),
        ({"parameters": {"A; reboot": 1}}, "is not a valid parameter"),
        ({"parameters": {"imu_integ_rate": 200}}, "Use the setting `loop_rate`"),
    ],
)
def test_bad_settings(simulate, keys, complaint):
    with pytest.raises(ScenarioError, match=complaint):
        simulate(hop, backend="px4", **keys)


def test_pymavlink_reads_the_sensors_of_a_quadrotor_that_faces_east():
    physics = Quadrotors(np.array([math.pi / 2]), np.zeros((3, 1)), 1 / 50)
    sensors = Sensors(physics, ORIGIN, np.array([[100.0, 0, 820]]), [1])
    fix, imu = mav.MAVLink(None).parse_buffer(sensors.frames(50)[0])
    assert (fix.time_usec, imu.time_usec, fix.fix_type, fix.alt) == (10**6, 10**6, 3, 1_000_000)
    assert fix.lon == pytest.approx(ORIGIN.lon * 1e7 + 100 * EAST, abs=20)
    assert (imu.xacc, imu.zacc) == pytest.approx((0, -9.81), abs=0.1)
    assert imu.abs_pressure == pytest.approx(898.75, abs=0.05)  # the standard atmosphere at 1 km
    # At Buffalo the field is 0.19 gauss north, 0.035 west and 0.49 down.
    assert (imu.xmag, imu.ymag, imu.zmag) == pytest.approx((-0.035, -0.19, 0.49), abs=0.015)


def test_a_message_of_another_dialect_is_not_noise():
    known = mav.MAVLink_attitude_message(1, 0, 0, 0, 0, 0, 0).pack(mav.MAVLink(None, 1, 1))

    def garbage(number):
        chunks = iter([known + bytes([0xFD, 1, 0, 0, number, 1, 1, 9, 9, 9, 5, 5, 5]) + known, b""])
        link = Link(SimpleNamespace(read=chunks.__next__))
        assert len(list(link.receive())) == 2
        return link.garbage

    assert (garbage(1), garbage(100)) == (0, 13)


@given(
    target=st.builds(Vec3, *[st.floats(-60, 60)] * 3),
    seconds=st.sampled_from([0.1, 0.2]),
)
@example(Vec3(42, 0.4, -1e-293), 0.2)
def test_guidance_flies_a_straight_line_within_its_limits(target, seconds):
    can = Abilities(cruise_speed=5, climb=3, descent=1.5, acceleration=3, vertical_acceleration=2)
    point = Guidance(Vec3(), Vec3(), 0, can, turn_rate=1)
    point.target, length = target, target.norm()
    for _ in range(round(50 / seconds)):
        point.advance(seconds, point.position)
        assert math.hypot(*point.velocity[:2]) < 5.001 and -1.501 < point.velocity.up < 3.001
        assert math.hypot(*point.acceleration[:2]) < 3.001 and abs(point.acceleration.up) < 2.001
        assert point.position.norm() + point.position.distance(target) < length + 0.1
    assert point.position.distance(target) < 0.01


def test_guidance_waits_for_a_vehicle_that_is_held_back():
    point = Guidance(Vec3(), Vec3(), 0, Abilities(cruise_speed=5), turn_rate=1)
    point.target = Vec3(100, 0, 0)
    for _ in range(100):
        point.advance(0.1, Vec3())
    assert point.position.east == pytest.approx(2) and point.heading == pytest.approx(math.pi / 2)
