"""Reads MAVLink's commands, modes and setpoints, in all their frames, as calls of the remote."""

import math
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pymavlink.mavutil import mode_mapping_bynumber

from skyshoal import Vec3
from skyshoal.backend import Phase
from skyshoal_common.geo import to_local
from skyshoal_common.telemetry import Telemetry
from skyshoal_gcs.remote import Refusal, RemoteControl

_ABOVE_SEA = (mavlink.MAV_FRAME_GLOBAL, mavlink.MAV_FRAME_GLOBAL_INT)
_ABOVE_GROUND = (
    mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT,
    mavlink.MAV_FRAME_GLOBAL_RELATIVE_ALT_INT,
    mavlink.MAV_FRAME_GLOBAL_TERRAIN_ALT,
    mavlink.MAV_FRAME_GLOBAL_TERRAIN_ALT_INT,
)
_NORTH_EAST_DOWN = (mavlink.MAV_FRAME_LOCAL_NED, mavlink.MAV_FRAME_LOCAL_OFFSET_NED)
_FORWARD_RIGHT_DOWN = (
    mavlink.MAV_FRAME_BODY_NED,
    mavlink.MAV_FRAME_BODY_OFFSET_NED,
    mavlink.MAV_FRAME_BODY_FRD,
)
_IGNORE_POSITION, _IGNORE_VELOCITY = 0b111, 0b111_000
_NO_COORDINATE = 2**31 - 1
_HOLDING_MODES = ("LOITER", "BRAKE", "POSHOLD", "HOLD")


class Guidance:
    def __init__(self, remote: RemoteControl, telemetry: Telemetry) -> None:
        self._remote, self._origin, self._frame = remote, telemetry.origin, telemetry.frame
        self._modes = {name: n for n, name in mode_mapping_bynumber(self._frame.mav_type).items()}
        self.mode: int | None = None
        """The mode that a station chose. Otherwise it follows the vehicle's phase."""

    def command(self, message: Any) -> bool:
        """Obeys a COMMAND_LONG or COMMAND_INT. False if the command is not one of ours."""
        remote = self._remote
        match message.command:
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM if message.param1 == 1:
                remote.arm()
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM if message.param1 == 0:
                remote.disarm()
            case mavlink.MAV_CMD_DO_SET_MODE:
                self.set_mode(message.param2)
            case mavlink.MAV_CMD_NAV_TAKEOFF:
                remote.take_off(self._takeoff_height(message))
                self.mode = None
            case mavlink.MAV_CMD_DO_REPOSITION:
                self.go_to(message, message.param1 if message.param1 > 0 else None)
            case mavlink.MAV_CMD_DO_CHANGE_SPEED if message.param1 in (0, 1):
                if message.param2 != -1:
                    default = message.param2 == -2
                    remote.set_speed(remote.can.cruise_speed if default else message.param2)
            case mavlink.MAV_CMD_NAV_LAND | mavlink.MAV_CMD_DO_LAND_START:
                remote.land()
                self.mode = self._frame.landing
            case mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH:
                remote.return_home()
                self.mode = self._modes.get("RTL")
            case _:
                return False
        return True

    def set_mode(self, number: float) -> None:
        name = next((name for name, known in self._modes.items() if known == number), number)
        if name == "GUIDED":
            # Stations ask for it before any command, and that alone must not stop an agent.
            if self.mode not in (None, number) or self._remote.state["phase"] == Phase.LANDING:
                self._remote.hold()
        elif name in _HOLDING_MODES:
            self._remote.hold()
        elif name in ("LAND", "SURFACE"):
            self._remote.land()
        elif name == "RTL":
            self._remote.return_home()
        else:
            raise Refusal(f"no mode {name}: use GUIDED")
        self.mode = None if name == "GUIDED" else int(number)

    def go_to(self, message: Any, speed: float | None = None) -> None:
        """For any command or mission item that holds a place."""
        if message.get_type() == "COMMAND_LONG":
            place = mavlink.MAV_FRAME_GLOBAL, message.param5, message.param6, message.param7
        elif message.get_type() == "MISSION_ITEM":
            place = message.frame, message.x, message.y, message.z
        else:
            place = message.frame, _degrees(message.x), _degrees(message.y), message.z
        self._remote.go_to(self._place(*place), speed)
        self.mode = None

    def setpoint(self, message: Any) -> None:
        """Obeys a SET_POSITION_TARGET message: its position if it has one, or else its velocity."""
        remote, frame, mask = self._remote, message.coordinate_frame, message.type_mask
        is_global = message.get_type() == "SET_POSITION_TARGET_GLOBAL_INT"
        if mask & _IGNORE_POSITION != _IGNORE_POSITION:
            if is_global:
                lat, lon = _degrees(message.lat_int), _degrees(message.lon_int)
                remote.go_to(self._place(frame, lat, lon, message.alt))
            else:
                start = remote.home if frame == mavlink.MAV_FRAME_LOCAL_NED else remote.position
                remote.go_to(start + self._vector(frame, message.x, message.y, message.z))
        elif mask & _IGNORE_VELOCITY != _IGNORE_VELOCITY:
            frame = mavlink.MAV_FRAME_LOCAL_NED if is_global else frame
            free_yaw = mask & mavlink.POSITION_TARGET_TYPEMASK_YAW_RATE_IGNORE
            velocity = self._vector(frame, message.vx, message.vy, message.vz)
            remote.set_velocity(velocity, None if free_yaw else message.yaw_rate)
        else:
            raise Refusal("a setpoint needs a position or a velocity")
        self.mode = None

    def _takeoff_height(self, message: Any) -> float:
        if message.get_type() == "COMMAND_LONG":
            return float(message.param7)
        return self._place(message.frame, math.nan, math.nan, message.z).up - self._remote.home.up

    def _place(self, frame: int, lat: float, lon: float, altitude: float) -> Vec3:
        """What is NaN stays as it is now, as does the place when both degrees are 0."""
        if frame not in _ABOVE_SEA + _ABOVE_GROUND:
            raise Refusal(f"frame {frame} is not a global one")
        east, north, up = self._remote.position
        if not math.isnan(altitude):
            up = altitude + (-self._origin.alt if frame in _ABOVE_SEA else self._remote.home.up)
        if not math.isnan(lat + lon) and (lat or lon):
            # The far side of the Earth projects onto the scenario's plane too.
            if not (abs(lat - self._origin.lat) < 45 and abs(lat) <= 90 and abs(lon) <= 180):
                raise Refusal("the target is not near the origin")
            east, north, _ = to_local(self._origin, lat, lon, 0)
        return Vec3(float(east), float(north), up)

    def _vector(self, frame: int, x: float, y: float, down: float) -> Vec3:
        if frame not in _NORTH_EAST_DOWN + _FORWARD_RIGHT_DOWN:
            raise Refusal(f"frame {frame} is not a local one")
        turn = self._remote.state["heading"] if frame in _FORWARD_RIGHT_DOWN else 0.0
        sin, cos = math.sin(turn), math.cos(turn)
        return Vec3(x * sin + y * cos, x * cos - y * sin, -down)


def _degrees(coordinate: int) -> float:
    return math.nan if coordinate == _NO_COORDINATE else coordinate / 1e7
