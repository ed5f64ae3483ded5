"""PX4's multicopter. It obeys in OFFBOARD, and only for as long as setpoints keep coming."""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command
from skyshoal.scenario import Origin
from skyshoal_sim_mavlink.authority import ANY_MODE, Effect, effect, verb
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Task, long_command
from skyshoal_sim_mavlink.firmware import Firmware
from skyshoal_sim_mavlink.guidance import Guidance, Limits
from skyshoal_sim_mavlink.link import Message, mav
from skyshoal_sim_mavlink.multicopter import Multicopter

_SHORTEST_PERIOD, _LONGEST_PERIOD = 0.09, 0.19
"""Seconds between setpoints. By default its failsafe acts after one second without any."""
_WARM_UP = 0.3
"""Seconds of setpoints before it is asked to enter OFFBOARD, or to arm in it."""
_HEARTBEAT_PERIOD = 0.25
_WAIT_FOR_HOME = 20.0
_USUAL_DRAG = 0.3
"""Level m/s² for each m/s. Left to learn it, PX4 still pushes when it should stop, and overshoots.
A vehicle with less drag stops a little short, and then closes in."""
_FACES_TRAVEL_FROM = 0.5
"""Metres a second."""
_TURN_TIME = 1.0
"""Seconds over which the last of a turn tails off, so that late telemetry cannot make it swing."""
_ALL_BUT_YAW_RATE = mav.POSITION_TARGET_TYPEMASK_YAW_RATE_IGNORE
_UNITS_A_METRE = 1e7 / 111_195
"""Of latitude, as MAVLink counts it, on the sphere that PX4 takes the Earth for."""
_PARAMETERS = (
    *("MPC_XY_CRUISE", "MPC_XY_VEL_MAX", "MPC_Z_V_AUTO_UP", "MPC_Z_V_AUTO_DN", "MPC_TKO_SPEED"),
    *("MPC_Z_VEL_MAX_UP", "MPC_Z_VEL_MAX_DN", "MPC_ACC_HOR", "MPC_ACC_UP_MAX", "MPC_ACC_DOWN_MAX"),
    *("MPC_YAWRAUTO_MAX", "COM_OF_LOSS_T"),
)
_MODE_OF_COMMAND: dict[int | str, str] = {
    mav.MAV_CMD_NAV_TAKEOFF: "TAKEOFF",
    mav.MAV_CMD_NAV_LAND: "LAND",
    mav.MAV_CMD_NAV_RETURN_TO_LAUNCH: "RETURN",
    mav.MAV_CMD_MISSION_START: "MISSION",
    mav.MAV_CMD_DO_REPOSITION: "HOLD",
}


def _mode(main: float, sub: float = 0) -> int:
    """As heartbeats give it."""
    return int(main) << 16 | int(sub) << 24


class Px4Copter(Multicopter):
    name = "PX4"
    modes: ClassVar = {
        **{"MANUAL": _mode(1), "ALTITUDE": _mode(2), "POSITION": _mode(3), "ACRO": _mode(5)},
        **{"OFFBOARD": _mode(6), "STABILIZED": _mode(7), "TERMINATION": _mode(10)},
        **{"TAKEOFF": _mode(4, 2), "HOLD": _mode(4, 3), "MISSION": _mode(4, 4)},
        **{"RETURN": _mode(4, 5), "LAND": _mode(4, 6), "ORBIT": _mode(3, 1)},
    }
    guided, returning = "OFFBOARD", "RETURN"
    least_commands = 460  # five setpoints, and two requests for a heartbeat with their answers

    def __init__(self, autopilot: Autopilot, origin: Origin, simulated: bool) -> None:
        super().__init__(autopilot, origin, simulated)
        self.values: dict[str, float] = {}
        self._setpoint: Callable[[], Message] | None = None
        """Makes the one that stands."""
        self._guidance: Guidance | None = None
        self._ground = origin.alt if simulated else None
        """The altitude from which heights count. On a real vehicle, where it last armed."""
        self._was_armed, self._mode_before_landing = False, autopilot.mode

    def read_limits(self) -> Task[None]:
        for name in _PARAMETERS:
            _, self.values[name] = yield from self.autopilot.require(name)
        self.velocity_lasts = self.values["COM_OF_LOSS_T"]
        self.fastest_yaw = math.radians(self.values["MPC_YAWRAUTO_MAX"])
        yield from self.autopilot.wait(_WAIT_FOR_HOME, self._has_home)

    def abilities(self) -> Abilities:
        values = self.values
        return Abilities(
            cruise_speed=min(values["MPC_XY_CRUISE"], values["MPC_XY_VEL_MAX"]),
            top_speed=values["MPC_XY_VEL_MAX"],
            climb=min(values["MPC_Z_V_AUTO_UP"], values["MPC_Z_VEL_MAX_UP"]),
            descent=min(values["MPC_Z_V_AUTO_DN"], values["MPC_Z_VEL_MAX_DN"]),
            acceleration=values["MPC_ACC_HOR"],
            vertical_acceleration=min(values["MPC_ACC_UP_MAX"], values["MPC_ACC_DOWN_MAX"]),
        )

    @property
    def height(self) -> float:
        # PX4 moves its home by a metre or more in flight, whenever GPS and barometer disagree.
        return super().height if self._ground is None else self._altitude - self._ground

    @property
    def on_ground(self) -> bool:
        state = self.autopilot.latest.get("EXTENDED_SYS_STATE")
        landed = state is not None and state.landed_state == mav.MAV_LANDED_STATE_ON_GROUND
        return landed or not self.autopilot.armed

    @property
    def would_arm(self) -> bool:
        # Left in OFFBOARD by an earlier flight, it says no until setpoints come.
        return super().would_arm or self.is_guided

    def mode_request(self, mode: int) -> Message:
        custom = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
        return long_command(mav.MAV_CMD_DO_SET_MODE, custom, mode >> 16 & 255, mode >> 24)

    def mode_asked(self, message: Message) -> int | None:
        what = verb(message)
        if what == "SET_MODE":
            return int(message.custom_mode)
        if what == mav.MAV_CMD_DO_SET_MODE:
            return _mode(message.param2, 0 if math.isnan(message.param3) else message.param3)
        if Firmware.mode_asked(self, message) is None:
            return None
        return self.modes.get(_MODE_OF_COMMAND.get(what, ""), ANY_MODE)

    def changed_by_itself(self, before: int, after: int, armed: bool) -> bool:
        """Its own takeoff ends in HOLD, and a landing in the mode that it had before."""
        landing = self.modes["LAND"], self.modes["RETURN"]
        if before in landing:
            return not armed and after == self._mode_before_landing
        self._mode_before_landing = before
        return (before, after) == (self.modes["TAKEOFF"], self.modes["HOLD"])

    def note_raw(self, message: Message) -> None:
        if effect(message) is Effect.SWITCHES:
            self._stand_still()  # or its failsafe might act before the change of mode
        else:
            self._setpoint = self._guidance = None

    def keep_alive(self) -> None:
        autopilot, now = self.autopilot, self.autopilot.now
        if self._was_armed and not autopilot.armed:
            self._setpoint = self._guidance = None
        if autopilot.armed and not (self._was_armed or self.simulated):
            self._ground = self._altitude
        self._was_armed = autopilot.armed
        # It will not send heartbeats faster than one a second, so that one lost would be too many.
        period = max(_HEARTBEAT_PERIOD, self.setpoint_period)
        late = not self.simulated and autopilot.freshness.age(now, "HEARTBEAT") > period
        if late and autopilot.link.due(("HEARTBEAT", autopilot.system), now, period):
            autopilot.send(long_command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_HEARTBEAT))
        due = now >= self._setpoint_at + self._period
        if self._setpoint and due and autopilot.authority.allows(Effect.ACTS, now):
            autopilot.send(self._setpoint())
            self._setpoint_at = now

    def arm(self, mode: str = "") -> Task[None]:
        if not (self.autopilot.armed and self.is_guided):
            self._stand_still()
            yield from self.autopilot.wait(_WARM_UP)
        yield from self.enter(self.guided)
        if not self.autopilot.armed:
            # A refusal says only that some check has failed. This makes it say which.
            self.autopilot.send(long_command(mav.MAV_CMD_RUN_PREARM_CHECKS))
        yield from super().arm(mode)

    def disarm(self) -> Task[None]:
        if self.autopilot.armed and self.on_ground:
            self._stand_still()  # a takeoff may be under way
        yield from super().disarm()

    def takeoff(self, up: float) -> Task[None]:
        began = self.autopilot.now
        yield from self.arm()
        climb = min(self.values["MPC_TKO_SPEED"], self.abilities().climb)
        self._fly_to(Vec3(*self.position[:2], up), None, climb)
        try:
            yield from self.await_lift_off(began)
        except Refusal:
            self._stand_still()
            raise

    def steer(self, command: Command) -> Task[None]:
        self._fly_to(Vec3(*command.target), command.rate, command.climb, command.descent)
        yield from ()

    def move(self, wanted: Vec3, yaw_rate: float | None) -> Task[None]:
        self._setpoint, self._guidance = partial(self._turning, wanted, yaw_rate), None
        yield from ()

    def hold(self) -> Task[None]:
        self._fly_to(None)
        yield from ()

    def stop(self) -> Task[None]:
        """`land` has stopped it already."""
        yield from ()

    def land(self) -> Task[None]:
        self._stand_still()
        yield from super().land()

    def retreat(self, home: bool) -> Task[None]:
        if self.is_guided:
            self._stand_still()
        yield from super().retreat(home)

    @property
    def _altitude(self) -> float:
        return float(self.autopilot.latest["GLOBAL_POSITION_INT"].alt / 1000)

    @property
    def _period(self) -> float:
        return min(max(self.setpoint_period, _SHORTEST_PERIOD), _LONGEST_PERIOD)

    @property
    def _place_now(self) -> Vec3:
        return self.position + self.velocity * self.position_age

    def _has_home(self) -> bool:
        """Until then, it gives its altitude above the sea as its height."""
        fix = self.autopilot.latest["GLOBAL_POSITION_INT"]
        return bool(fix.relative_alt != fix.alt or abs(fix.alt) < 1000)

    def _stand_still(self) -> None:
        """On the ground, this does not take off."""
        self._setpoint, self._guidance = partial(self.velocity_setpoint, Vec3(), 0), None

    def _turning(self, wanted: Vec3, yaw_rate: float | None) -> Message:
        """Left alone, PX4 would keep its heading, and turn at any rate that it is given."""
        if yaw_rate is None:
            course = math.atan2(wanted.east, wanted.north)
            turn = math.remainder(course - self.autopilot.latest["ATTITUDE"].yaw, math.tau)
            travels = math.hypot(wanted.east, wanted.north) > _FACES_TRAVEL_FROM
            yaw_rate = turn / _TURN_TIME if travels else 0.0
        most = self.fastest_yaw
        return self.velocity_setpoint(wanted, min(max(yaw_rate, -most), most))

    def _fly_to(
        self,
        target: Vec3 | None,
        speed: float | None = None,
        climb: float | None = None,
        descent: float | None = None,
    ) -> None:
        can = self.abilities()
        if not self._guidance:
            heading = self.autopilot.latest["ATTITUDE"].yaw
            place = self._place_now
            self._guidance = Guidance(place, self.velocity, heading, can, self.fastest_yaw)
            self._setpoint = partial(self._follow, self._guidance)
        self._guidance.target = target
        self._guidance.limits = Limits(
            speed or can.cruise_speed, climb or can.climb, descent or can.descent
        )

    def _follow(self, point: Guidance) -> Message:
        seconds = min(self.autopilot.now - self._setpoint_at, 2 * _LONGEST_PERIOD)
        point.advance(seconds, self._place_now)
        # The setpoint stands until the next one, so it is the place at the middle of that time.
        east, north, up = point.position - point.velocity * (seconds / 2) - self.position
        fix = self.autopilot.latest["GLOBAL_POSITION_INT"]
        lat = fix.lat + round(north * _UNITS_A_METRE)
        lon = fix.lon + round(east * _UNITS_A_METRE / math.cos(math.radians(fix.lat / 1e7)))
        place = lat, lon, self._altitude + up
        push = point.acceleration + Vec3(*point.velocity[:2]) * _USUAL_DRAG
        motion = *_north_east_down(point.velocity), *_north_east_down(push)
        # Above the sea, because PX4 gets the sign of its home's height wrong in the other frame.
        return mav.MAVLink_set_position_target_global_int_message(
            0, 0, 0, mav.MAV_FRAME_GLOBAL_INT, _ALL_BUT_YAW_RATE, *place, *motion, point.heading, 0
        )


def _north_east_down(vector: Vec3) -> tuple[float, float, float]:
    return vector.north, vector.east, -vector.up
