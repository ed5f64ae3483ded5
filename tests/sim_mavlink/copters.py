"""Two copters that run on a clock of the test's: real ArduCopter SITL, and a stand-in for CI.

The same tests fly both, which is what shows that the stand-in refuses what ArduCopter refuses.
"""

import math
from types import SimpleNamespace

import numpy as np

from skyshoal import Vec3
from skyshoal.scenario import Origin
from skyshoal_sim_mavlink.launch import launch
from skyshoal_sim_mavlink.link import LoopbackPort, mav
from skyshoal_sim_mavlink.lockstep import Lockstep
from skyshoal_sim_mavlink.physics import Quadrotors
from skyshoal_sim_mavlink.sitl import ArduPilotSettings

STABILIZE, GUIDED, LOITER, RTL, LAND, BRAKE = 0, 4, 5, 6, 9, 17
ARM, SET_MODE, REPOSITION, TAKEOFF, CHANGE_SPEED = 400, 176, 192, 22, 178
ACCEPTED, DENIED, UNSUPPORTED, FAILED = 0, 2, 3, 4
ORIGIN = Origin()
NORTH = 1e7 / 111_092
EAST = 1e7 / 81_540
"""Units of latitude and longitude in a metre, at the origin."""


class Sitl:
    """`position` and `velocity` are the physics' own, not the autopilot's estimates."""

    def __init__(self, parameters, folder, cleanup):
        settings = ArduPilotSettings(loop_rate=50, parameters=parameters)
        spec = SimpleNamespace(id=1, position=Vec3(), heading=0.0, settings=settings)
        launched = launch(spec, ORIGIN, folder, cleanup)
        port = LoopbackPort(launched.mavlink)
        self.read, self.write = port.read, port.write
        self._physics = Quadrotors(np.zeros(1), np.zeros((3, 1)), 1 / 50)
        self.advance = Lockstep([launched.child], [launched.physics], self._physics, 50).advance

    @property
    def position(self):
        north, east, down = self._physics.position[:, 0].tolist()
        return Vec3(east, north, -down)

    @property
    def velocity(self):
        north, east, down = self._physics.velocity[:, 0].tolist()
        return Vec3(east, north, -down)


class StandIn:
    DEFAULTS = {
        **{"WPNAV_SPEED": 1000, "WPNAV_SPEED_UP": 250, "WPNAV_SPEED_DN": 150, "WPNAV_ACCEL": 250},
        **{"WPNAV_ACCEL_Z": 100, "GUID_TIMEOUT": 3, "RTL_ALT": 1500, "BATT_FS_LOW_ACT": 0},
        **{"FS_GCS_ENABLE": 0, "SYSID_MYGCS": 255, "FS_THR_ENABLE": 0, "FS_OPTIONS": 16},
        **{"FENCE_ENABLE": 0, "FENCE_TYPE": 7, "FENCE_ACTION": 1, "FENCE_RADIUS": 300},
        **{"FENCE_ALT_MAX": 100, "FENCE_AUTOENABLE": 0, "FLTMODE_CH": 5, "FLTMODE6": 0},
    }

    def __init__(self, parameters=None, system=1, kind=mav.MAV_TYPE_QUADROTOR):
        merged = self.DEFAULTS | (parameters or {})
        self.parameters = {name: value for name, value in merged.items() if value is not None}
        self.codec, self.parser, self.kind = mav.MAVLink(None, system, 1), mav.MAVLink(None), kind
        self.position, self.velocity, self.home = Vec3(), Vec3(), Vec3()
        self.mode, self.armed, self.flying, self.now = STABILIZE, False, False, 1.0
        self.refuses_to_arm = False
        self._mode_pulse = 0
        self._intervals, self._due, self._out = {"HEARTBEAT": 1.0}, {}, []
        self._station_at, self._still_since = None, 0.0
        self._enter(STABILIZE)

    def read(self):
        frames, self._out = b"".join(self._out), []
        return frames

    def write(self, data):
        for message in self.parser.parse_buffer(data) or ():
            if getattr(message, "target_system", 0) in (0, self.codec.srcSystem):
                self._receive(message)

    def advance(self, seconds):
        self.now += seconds
        self._watch_station()
        if self.flying:
            self._fly(seconds)
        elif self.armed and self.now - self._still_since > (2 if self.mode in (LAND, RTL) else 10):
            self.armed = False
        for name, interval in self._intervals.items():
            if self.now >= self._due.get(name, 0) - 1e-6:
                self._due[name] = self.now + interval
                self._report(name)

    def _send(self, message):
        self._out.append(message.pack(self.codec))
        self.codec.seq = (self.codec.seq + 1) % 256

    def _receive(self, message):
        kind = message.get_type()
        if kind == "HEARTBEAT" and message.get_srcSystem() == self._value("SYSID_MYGCS", 255):
            self._station_at = self.now
        elif kind == "TIMESYNC" and not message.tc1:
            self._send(mav.MAVLink_timesync_message(round(self.now * 1e9), message.ts1))
        elif kind == "PARAM_REQUEST_READ" and (name := message.param_id) in self.parameters:
            self._send(mav.MAVLink_param_value_message(name.encode(), self._value(name), 9, 1, 0))
        elif kind == "SET_POSITION_TARGET_LOCAL_NED" and self.mode == GUIDED:
            self._target, self._wanted = None, Vec3(message.vy, message.vx, -message.vz)
            self._wanted_at, self._speed = self.now, None
        elif kind == "RC_CHANNELS_OVERRIDE" and message.chan5_raw != self._mode_pulse:
            self._mode_pulse = message.chan5_raw
            if self._mode_pulse >= 1750:
                self._enter(self._value("FLTMODE6"))
        elif kind in ("COMMAND_LONG", "COMMAND_INT"):
            result, sender = self._command(message), message.get_srcSystem()
            ack = message.command, result, 0, 0, sender, message.get_srcComponent()
            self._send(mav.MAVLink_command_ack_message(*ack))

    def _command(self, message):
        command, first, second = message.command, message.param1, message.param2
        if command in (mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAV_CMD_REQUEST_MESSAGE):
            name = mav.mavlink_map[int(first)].msgname
            if command == mav.MAV_CMD_REQUEST_MESSAGE:
                self._report(name)
            else:
                self._intervals[name] = second / 1e6
        elif command == SET_MODE:
            if second != self.mode:
                self._enter(int(second))
        elif command == ARM and first:
            if not self.armed and (self.refuses_to_arm or self.mode in (RTL, LAND, BRAKE)):
                why = b"Compass not healthy" if self.refuses_to_arm else b"mode not armable"
                self._send(mav.MAVLink_statustext_message(2, b"Arm: " + why))
                return FAILED
            if not self.armed:
                self.armed, self.home, self._still_since = True, self.position, self.now
        elif command == ARM:
            if self.flying and second != 21196:
                return FAILED
            self.armed = self.flying = False
        elif command == TAKEOFF:
            if not self.armed or self.flying or self.mode not in (GUIDED, LOITER):
                return FAILED
            self._target, self._reported = self.position + Vec3(0, 0, message.param7), False
            self.flying = True
        elif command == REPOSITION:
            if self.mode != GUIDED:
                return DENIED
            north, east = message.x - ORIGIN.lat * 1e7, message.y - ORIGIN.lon * 1e7
            target = Vec3(east / EAST, north / NORTH, message.z)
            if self._value("FENCE_ENABLE") and math.hypot(*target[:2]) > self._value(
                "FENCE_RADIUS"
            ):
                return FAILED
            self._target, self._reported = target, True
        elif command == CHANGE_SPEED:
            self._speed = second if first < 2 else self._speed
        else:
            return UNSUPPORTED
        return ACCEPTED

    def _enter(self, mode):
        self.mode, self._target, self._reported, self._speed = mode, None, False, None
        self._wanted, self._wanted_at = Vec3(), 0.0
        self._report("HEARTBEAT")

    def _value(self, name, default=None):
        return self.parameters.get(name, default)

    def _watch_station(self):
        if self._value("FS_GCS_ENABLE") and self._station_at and self.now - self._station_at > 5:
            self._station_at = None
            if self.flying and not (self.mode == LAND and int(self._value("FS_OPTIONS")) & 8):
                self._send(mav.MAVLink_statustext_message(4, b"GCS Failsafe"))
                self._enter(RTL)

    def _fly(self, seconds):
        wanted, target = Vec3(), self._target
        if self.mode == RTL and math.hypot(*(self.position - self.home)[:2]) > 0.5:
            target = self.home + Vec3(0, 0, max(self.position.up, self._value("RTL_ALT") / 100))
        elif self.mode in (LAND, RTL):
            wanted = Vec3(0, 0, -1.5 if self.position.up > 10 else -0.5)
        elif self.now - self._wanted_at < self._value("GUID_TIMEOUT"):
            wanted = self._wanted  # like ArduCopter, it holds no velocity to its limits
        if target is not None:
            east, north, up = target - self.position
            top = self._speed or self._value("WP_SPD") or self._value("WPNAV_SPEED", 1000) / 100
            far = max(math.hypot(east, north), 1e-9)
            level = min(top, math.sqrt(2.5 * far), far) / far
            rise = math.copysign(min(math.sqrt(abs(up)), abs(up)), up)
            wanted = Vec3(east * level, north * level, min(max(rise, -1.5), 2.5))
        east, north, up = wanted - self.velocity
        share = min(1, 2.5 * seconds / max(math.hypot(east, north), 1e-9))
        self.velocity += Vec3(east * share, north * share, min(max(up, -seconds), seconds))
        self.position += self.velocity * seconds
        if self.position.up < 0:
            self.position, self.velocity = Vec3(*self.position[:2], 0), Vec3()
            self.flying, self._still_since = False, self.now

    def _report(self, name):
        stamp = round(self.now * 1000)
        fence = self._value("FENCE_ENABLE") and self._value("FENCE_ACTION")
        (east, north, up), (v_east, v_north, v_up) = self.position, self.velocity * 100
        if name == "HEARTBEAT":
            status = mav.MAV_STATE_ACTIVE if self.flying else mav.MAV_STATE_STANDBY
            fields = self.kind, 3, 1 + 128 * self.armed, self.mode, status, 3
        elif name == "GLOBAL_POSITION_INT":
            heights = (ORIGIN.alt + up) * 1000, up * 1000
            fields = map(
                round, (stamp, *_geodetic(east, north), *heights, v_north, v_east, -v_up, 0)
            )
        elif name == "POSITION_TARGET_GLOBAL_INT" and self._target and self._reported:
            place = *_geodetic(*self._target[:2]), ORIGIN.alt + self._target.up
            fields = stamp, 0, 0xFDF8, *place, *[0] * 8
        elif name == "SYS_STATUS":
            sensors = mav.MAV_SYS_STATUS_PREARM_CHECK | mav.MAV_SYS_STATUS_GEOFENCE * bool(fence)
            fields = *[sensors] * 3, 0, 12600, 2800 * self.flying, 87, *[0] * 6
        elif name == "SCALED_PRESSURE":
            fields = stamp, 991.8 - 0.116 * up, 0, 2000
        elif name == "ATTITUDE":
            fields = stamp, *[0] * 6
        elif name == "EXTENDED_SYS_STATE":
            fields = 0, 1 + self.flying
        elif name == "EKF_STATUS_REPORT":
            fields = mav.EKF_POS_HORIZ_ABS, *[0] * 5
        elif name == "AUTOPILOT_VERSION":
            fields = 0, 0x040602FF, 0, 0, 0, *[[0] * 8] * 3, 0, 0, 0
        elif name == "RC_CHANNELS":
            fields = stamp, 8, *[1500] * 4, self._mode_pulse, *[0] * 13, 255
        elif name == "VFR_HUD":
            fields = 1, 1, 1, 1, 1, 1
        else:
            return
        self._send(getattr(mav, f"MAVLink_{name.lower()}_message")(*fields))


def _geodetic(east, north):
    return round(ORIGIN.lat * 1e7 + north * NORTH), round(ORIGIN.lon * 1e7 + east * EAST)
