"""One vehicle's state as the MAVLink telemetry that an ArduPilot vehicle would send.

The messages are not yet packed: give them to `MAVLink(file, system_id(vehicle), 1).send`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from skyshoal.backend import Phase
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_geodetic

State = Mapping[str, float]
"""A row of the `states` table, by column name. `lat`, `lon` and `alt` are used if it has them."""

MOST_SYSTEMS = 254
"""On one link. 0 is everyone, and ground stations take 255."""


class Frame(NamedTuple):
    """A MAV_TYPE, and the numbers of its flight modes in ArduPilot."""

    mav_type: int
    guided: int
    landing: int


_COPTER = Frame(mavlink.MAV_TYPE_QUADROTOR, 4, 9)
_ROVER = Frame(mavlink.MAV_TYPE_GROUND_ROVER, 15, 4)
_FRAMES = {
    "rover": _ROVER,
    "unicycle": _ROVER,
    "plane": Frame(mavlink.MAV_TYPE_FIXED_WING, 15, 15),
    "auv": Frame(mavlink.MAV_TYPE_SUBMARINE, 4, 9),
}
_LANDED_STATES = {
    Phase.ACTIVE: mavlink.MAV_LANDED_STATE_IN_AIR,
    Phase.LANDING: mavlink.MAV_LANDED_STATE_LANDING,
}
_SENSORS = (
    mavlink.MAV_SYS_STATUS_SENSOR_3D_GYRO
    | mavlink.MAV_SYS_STATUS_SENSOR_3D_ACCEL
    | mavlink.MAV_SYS_STATUS_SENSOR_3D_MAG
    | mavlink.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE
    | mavlink.MAV_SYS_STATUS_SENSOR_GPS
    | mavlink.MAV_SYS_STATUS_AHRS
    | mavlink.MAV_SYS_STATUS_PREARM_CHECK
)
_UNKNOWN = 0xFFFF


def system_id(vehicle: int) -> int:
    """The vehicle's id, starting again from 1 after `MOST_SYSTEMS`."""
    return (vehicle - 1) % MOST_SYSTEMS + 1


def is_armed(state: State) -> bool:
    return Phase.ARMED <= state["phase"] <= Phase.LANDING


class Telemetry:
    """`home` is (east, north, up): the zero of local positions and of relative altitude.

    `backend` is the name of the vehicle's backend. Any that is not known shows as a quadrotor.
    """

    def __init__(self, origin: Origin, home: Sequence[float], backend: str = "multirotor") -> None:
        self.origin, self.home, self.frame = origin, home, _FRAMES.get(backend, _COPTER)
        self._home_fix = _fix(*to_geodetic(origin, *home))

    def status(self, time: float, state: State, mode: int | None = None) -> list[Any]:
        """What is worth sending about once a second, HEARTBEAT first."""
        dead = state["phase"] == Phase.DEAD
        fix = self._locate(state)
        speed = _clip(math.hypot(state["v_east"], state["v_north"]) * 100, 0, _UNKNOWN - 1)
        course = _centidegrees(math.atan2(state["v_east"], state["v_north"]))
        millivolts, centiamps = _UNKNOWN, -1
        if state["voltage"] > 0:
            millivolts = _clip(state["voltage"] * 1000, 0, _UNKNOWN - 1)
        if state["voltage"] > 0 and not math.isnan(state["current"]):
            centiamps = _clip(state["current"] * 100)
        percent = -1 if math.isnan(state["battery"]) else _clip(state["battery"] * 100, 0, 100)
        power = millivolts, centiamps, percent
        landed = _LANDED_STATES.get(Phase(int(state["phase"])), mavlink.MAV_LANDED_STATE_ON_GROUND)
        return [
            self.heartbeat(state, mode),
            mavlink.MAVLink_sys_status_message(
                _SENSORS, _SENSORS, 0 if dead else _SENSORS, 0, *power, *[0] * 6
            ),
            # Stations arm only with a good fix, and the position is exact: so ten satellites.
            mavlink.MAVLink_gps_raw_int_message(
                round(time * 1e6), mavlink.GPS_FIX_TYPE_3D_FIX, *fix, 100, 100, speed, course, 10
            ),
            mavlink.MAVLink_extended_sys_state_message(mavlink.MAV_VTOL_STATE_UNDEFINED, landed),
            mavlink.MAVLink_home_position_message(*self._home_fix, 0, 0, 0, [1, 0, 0, 0], 0, 0, 0),
        ]

    def heartbeat(self, state: State, mode: int | None = None) -> Any:
        """`mode` is ArduPilot's number for the flight mode. By default it follows the phase."""
        if mode is None:
            mode = self.frame.landing if state["phase"] == Phase.LANDING else self.frame.guided
        flags = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mavlink.MAV_MODE_FLAG_GUIDED_ENABLED
        health = mavlink.MAV_STATE_STANDBY
        if is_armed(state):
            flags, health = flags | mavlink.MAV_MODE_FLAG_SAFETY_ARMED, mavlink.MAV_STATE_ACTIVE
        elif state["phase"] == Phase.DEAD:
            health = mavlink.MAV_STATE_FLIGHT_TERMINATION
        return mavlink.MAVLink_heartbeat_message(
            self.frame.mav_type, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, flags, mode, health, 3
        )

    def motion(self, time: float, state: State) -> list[Any]:
        """Position, velocity and attitude, `time` seconds into the run."""
        boot_ms = round(time * 1000) % 2**32
        east, north, up = state["east"], state["north"], state["up"]
        local = north - self.home[1], east - self.home[0], self.home[2] - up
        velocity = state["v_north"], state["v_east"], -state["v_up"]
        heading, speed = _centidegrees(state["heading"]), math.hypot(*velocity[:2])
        yaw = math.remainder(state["heading"], math.tau)
        return [
            mavlink.MAVLink_global_position_int_message(
                boot_ms,
                *self._locate(state),
                _millimetres(-local[2]),
                *(_clip(100 * part) for part in velocity),
                heading,
            ),
            mavlink.MAVLink_local_position_ned_message(boot_ms, *local, *velocity),
            mavlink.MAVLink_attitude_message(boot_ms, state["roll"], state["pitch"], yaw, 0, 0, 0),
            mavlink.MAVLink_vfr_hud_message(
                speed, speed, heading // 100, 0, self.origin.alt + up, state["v_up"]
            ),
        ]

    def _locate(self, state: State) -> tuple[int, int, int]:
        if "lat" in state:
            return _fix(state["lat"], state["lon"], state["alt"])
        return _fix(*to_geodetic(self.origin, state["east"], state["north"], state["up"]))


def _fix(lat: float, lon: float, alt: float) -> tuple[int, int, int]:
    return round(lat * 1e7), round(lon * 1e7), _millimetres(alt)


def _clip(value: float, least: int = -32_767, most: int = 32_767) -> int:
    return round(min(most, max(least, value)))


def _millimetres(metres: float) -> int:
    return _clip(metres * 1000, -(2**31), 2**31 - 1)


def _centidegrees(radians: float) -> int:
    return round(math.degrees(radians) * 100) % 36_000
