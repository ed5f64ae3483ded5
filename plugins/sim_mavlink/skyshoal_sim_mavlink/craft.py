"""Carries out the kernel's commands on one autopilot, and notices when a pilot takes it."""

import math
from collections.abc import Mapping
from typing import ClassVar

from skyshoal.backend import Abilities, Command, Phase
from skyshoal.messages import Point
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_geodetic
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Silence, Task, long_command
from skyshoal_sim_mavlink.link import Message, mav

_VELOCITY_ONLY, _VELOCITY_AND_YAW_RATE = 0xDC7, 0x5C7
_REPEAT_VELOCITY = 0.5
"""ArduPilot stops 3 s after the last one, which is what should happen if we die."""
_CONFIRM_WITHIN = 3.0
_SETTLE = 1.0
"""Seconds within which heartbeats show a change of mode."""
ANY_MODE = -1
_MODE_COMMANDS = (
    mav.MAV_CMD_NAV_LAND,
    mav.MAV_CMD_NAV_RETURN_TO_LAUNCH,
    mav.MAV_CMD_NAV_LOITER_UNLIM,
    mav.MAV_CMD_MISSION_START,
    mav.MAV_CMD_DO_LAND_START,
)


class Craft:
    """What ArduPilot's vehicles share. `airframes` has the differences."""

    modes: ClassVar[Mapping[str, int]] = {}
    limits: ClassVar[Mapping[str, float]] = {}
    """The parameters that `abilities` needs, with their usual values."""
    speed_type = mav.SPEED_TYPE_GROUNDSPEED

    def __init__(self, autopilot: Autopilot, origin: Origin, simulated: bool) -> None:
        self.autopilot, self.origin, self.simulated = autopilot, origin, simulated
        self.parameters = dict(self.limits)
        self.first_fix = autopilot.latest["GLOBAL_POSITION_INT"]
        self.position: Point = (0.0, 0.0, 0.0)
        self.landing = False
        self._our_modes: set[int] = set()
        """The modes that it may be in without anyone else having had a hand in it."""
        self._requested: int | None = None
        self._settled_at = -math.inf
        self._speed_changed = False

    def abilities(self) -> Abilities:
        raise NotImplementedError

    def takeoff(self, up: float) -> Task[None]:
        raise NotImplementedError

    def land(self) -> Task[None]:
        raise NotImplementedError

    def retreat(self, home: bool) -> Task[None]:
        """Leaves an armed vehicle in a mode that ends safely with nobody in command."""
        raise NotImplementedError

    @property
    def height(self) -> float:
        """Above the place where it last armed."""
        return float(self.autopilot.latest["GLOBAL_POSITION_INT"].relative_alt / 1000)

    @property
    def on_ground(self) -> bool:
        return False

    @property
    def phase(self) -> Phase:
        if not self.autopilot.armed:
            return Phase.PARKED
        return Phase.LANDING if self.landing else Phase.ARMED if self.on_ground else Phase.ACTIVE

    def obey(self, command: Command) -> Task[None]:
        action, armed = command.action, self.autopilot.armed
        self.landing = action == "land"
        if action == "takeoff":
            yield from self.takeoff(command.target[2])
        elif action == "arm":
            yield from self.arm()
        elif action == "disarm":
            yield from self.disarm()
        elif action in ("land", "hold") and (not armed or self.on_ground):
            try:
                if self._our_modes:  # even if disarmed, since a request to arm may be on its way
                    yield from self.disarm()
            except Refusal:
                if not (yield from self.autopilot.wait(1, lambda: not self.on_ground)):
                    raise
                yield from self.land() if self.landing else self.hold()  # it had just lifted off
        elif action == "land":
            yield from self.land()
        else:
            if not armed and self.abilities().takes_off:
                raise Refusal("it has disarmed: take off first")
            yield from self.arm()
            if action == "steer":
                yield from self.steer(command.target, command.rate)
            elif action == "velocity":
                yield from self.move(command.target, command.rate)
            else:
                yield from self.hold()

    def interference(self) -> str:
        """How somebody else has taken command, if they have."""
        autopilot = self.autopilot
        if self._requested == ANY_MODE and autopilot.now < self._settled_at:
            self._our_modes = {autopilot.mode}
        elif self._requested == autopilot.mode and autopilot.now >= self._settled_at:
            self._our_modes, self._requested = {autopilot.mode}, None
        if not autopilot.armed or autopilot.mode in self._our_modes:
            return ""
        if not self._our_modes:
            return "somebody else armed it"
        said = autopilot.said(autopilot.now - 2)
        return f"a pilot or a failsafe put it in {self.describe()}{said}"

    def describe(self) -> str:
        names = {number: name for name, number in self.modes.items()}
        return f"mode {names.get(self.autopilot.mode, self.autopilot.mode)}"

    def release(self) -> None:
        """It has disarmed, so whoever arms it next has it."""
        self._our_modes, self._requested, self.landing = set(), None, False

    def note_raw(self, message: Message) -> bool:
        """Sees what an agent sends by itself. True if that replaces the standing command."""
        kind, command = message.get_type(), getattr(message, "command", None)
        is_command = kind in ("COMMAND_LONG", "COMMAND_INT")
        if kind == "SET_MODE":
            self.expect(message.custom_mode)
        elif is_command and command == mav.MAV_CMD_DO_SET_MODE:
            self.expect(int(message.param2))
        elif is_command and command in _MODE_COMMANDS:
            self.expect(ANY_MODE)
        elif is_command and command == mav.MAV_CMD_COMPONENT_ARM_DISARM:
            if not self._our_modes:
                self.expect(self.autopilot.mode)
        else:
            return kind.startswith(("SET_POSITION_TARGET", "SET_ATTITUDE_TARGET")) or (
                is_command and command == mav.MAV_CMD_DO_REPOSITION
            )
        return True

    def expect(self, mode: int) -> None:
        """A change to this mode is our own doing."""
        self._our_modes.add(mode)
        self._requested, self._settled_at = mode, self.autopilot.now + _SETTLE

    def enter(self, name: str) -> Task[None]:
        autopilot, mode = self.autopilot, self.modes[name]
        # With a change of ours still unconfirmed, the last heartbeat proves nothing.
        if self._our_modes != {mode} or autopilot.mode != mode:
            self.expect(mode)
            flag = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
            request = long_command(mav.MAV_CMD_DO_SET_MODE, flag, mode)
            yield from autopilot.command(f"enter {name}", request)
            if not (yield from autopilot.wait(_CONFIRM_WITHIN, lambda: autopilot.mode == mode)):
                raise Refusal(f"the autopilot accepted {name}, but did not stay in it")
            self._our_modes = {mode}

    def arm(self, mode: str = "GUIDED") -> Task[None]:
        autopilot = self.autopilot
        yield from self.enter(mode)
        if not autopilot.armed:
            began = autopilot.now
            yield from autopilot.command("arm", long_command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1))
            if not (yield from autopilot.wait(_CONFIRM_WITHIN, lambda: autopilot.armed)):
                raise Refusal(f"the autopilot did not stay armed{autopilot.said(began)}")

    def disarm(self) -> Task[None]:
        """Never forced, so the autopilot refuses it in flight."""
        yield from self.autopilot.command("disarm", long_command(mav.MAV_CMD_COMPONENT_ARM_DISARM))

    def steer(self, target: Point, speed: float | None) -> Task[None]:
        lat, lon, _ = to_geodetic(self.origin, *target)
        frame, place = mav.MAV_FRAME_GLOBAL_RELATIVE_ALT, (round(lat * 1e7), round(lon * 1e7))
        up = target[2] if abs(target[2]) > 0.02 else 0.02  # to ArduPilot, 0 means "not given"
        # Without the flag that changes mode, this cannot take the vehicle back from a pilot.
        commands = [
            mav.MAVLink_command_int_message(
                0, 0, frame, mav.MAV_CMD_DO_REPOSITION, 0, 0, -1, 0, 0, math.nan, *place, up
            )
        ]
        # A new kind of target resets the speed, so the speed follows every target.
        if speed or self._speed_changed:
            self._speed_changed = True
            wanted = speed or self.abilities().cruise_speed
            commands.append(long_command(mav.MAV_CMD_DO_CHANGE_SPEED, self.speed_type, wanted, -1))
        yield from self.autopilot.command("go to ({:g}, {:g}, {:g})".format(*target), *commands)
        self._speed_changed = bool(speed)

    def move(self, velocity: Point, yaw_rate: float | None) -> Task[None]:
        east, north, up = velocity
        mask = _VELOCITY_ONLY if yaw_rate is None else _VELOCITY_AND_YAW_RATE
        setpoint = (0, 0, 0, north, east, -up, 0, 0, 0, 0, yaw_rate or 0)
        message = mav.MAVLink_set_position_target_local_ned_message(
            0, 0, 0, mav.MAV_FRAME_LOCAL_NED, mask, *setpoint
        )
        while self.autopilot.armed:
            self.autopilot.send(message)
            yield from self.autopilot.wait(_REPEAT_VELOCITY)

    def hold(self) -> Task[None]:
        yield from self.move((0, 0, 0), 0)

    def enter_either(self, first: str, second: str) -> Task[None]:
        try:
            yield from self.enter(first)
        except Silence:
            raise
        except Refusal:
            yield from self.enter(second)
