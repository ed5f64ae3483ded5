"""The kernel's commands as MAVLink. A subclass holds what one kind of firmware does its own way."""

import math
from collections.abc import Mapping
from typing import ClassVar

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, Phase
from skyshoal.scenario import Origin
from skyshoal_sim_mavlink.authority import ANY_MODE, Effect, effect, verb
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Silence, Task, long_command
from skyshoal_sim_mavlink.fence import Braking, Fence
from skyshoal_sim_mavlink.link import Message, mav

_VELOCITY_ONLY, _VELOCITY_AND_YAW_RATE = 0xDC7, 0x5C7
_REPEAT_VELOCITY = 0.5
_NOT_MODES = (mav.MAV_CMD_COMPONENT_ARM_DISARM, mav.MAV_CMD_DO_FLIGHTTERMINATION)


class Firmware:
    """As it stands, one whose modes we do not know: it gives telemetry and takes raw MAVLink."""

    name = "this firmware"
    modes: ClassVar[Mapping[str, int]] = {}
    guided = ""
    """The mode in which it takes our targets and velocities. Empty if it takes no commands."""
    velocity_lasts = math.inf
    """Seconds after the last velocity at which it stops by itself."""
    fastest_yaw = math.inf
    """Radians a second, where we hold it to a limit."""
    retreat_lands = False
    """Whether `retreat` ends with it disarmed."""
    least_commands = 0
    """Bytes a second that the link must carry in flight, beside its telemetry."""

    def __init__(self, autopilot: Autopilot, origin: Origin, simulated: bool) -> None:
        self.autopilot, self.origin, self.simulated = autopilot, origin, simulated
        self.position = Vec3()
        self.fence = Fence()
        self.setpoint_period = 0.0
        """The least time between targets or velocities, on a slow link."""
        self.landing = self.slowed_by_fence = False
        self.on_uneven_ground = False
        """True in a simulated world, where it may arm at any height and its altitude is exact."""
        self._setpoint_at = -math.inf

    # What each firmware does its own way.

    def read_limits(self) -> Task[None]:
        yield from ()

    def abilities(self) -> Abilities:
        return Abilities()

    def takeoff(self, up: float) -> Task[None]:
        raise NotImplementedError

    def steer(self, command: Command) -> Task[None]:
        raise NotImplementedError

    def land(self) -> Task[None]:
        raise NotImplementedError

    def retreat(self, home: bool) -> Task[None]:
        """Leaves an armed vehicle in a mode that ends safely with nobody in command."""
        command = mav.MAV_CMD_NAV_RETURN_TO_LAUNCH if home else mav.MAV_CMD_NAV_LAND
        request = long_command(command, 0, 0, 0, *[math.nan] * 4)
        yield from self.autopilot.command("return" if home else "land", request)

    def mode_request(self, mode: int) -> Message:
        return long_command(mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode)

    def mode_asked(self, message: Message) -> int | None:
        switches = effect(message) is Effect.SWITCHES and verb(message) not in _NOT_MODES
        return ANY_MODE if switches else None

    def sent_elsewhere(self) -> bool:
        """Whether somebody else has given it a target, which needs no change of mode."""
        return False

    def changed_by_itself(self, before: int, after: int, armed: bool) -> bool:
        """Sees each change of mode. Whether this one only ends what it had been told to do."""
        return False

    def note_mode_switch(self) -> Task[None]:
        """Before the run, on a real vehicle: from now on, to move that switch is to take over."""
        yield from ()

    def note_raw(self, message: Message) -> None:
        """An agent has sent it a target, or changed its mode, by raw MAVLink."""

    def keep_alive(self) -> None:
        """Called in each step, for what must be sent again and again."""

    @property
    def height(self) -> float:
        """Above the place where it last armed, or `on_uneven_ground` above the origin."""
        return self.home_up + self.height_above_home

    @property
    def height_above_home(self) -> float:
        return float(self.autopilot.latest["GLOBAL_POSITION_INT"].relative_alt / 1000)

    @property
    def home_up(self) -> float:
        if not self.on_uneven_ground:
            return 0.0
        altitude = self.autopilot.latest["GLOBAL_POSITION_INT"].alt / 1000
        return float(altitude - self.height_above_home - self.origin.alt)

    @property
    def on_ground(self) -> bool:
        return False

    @property
    def would_arm(self) -> bool:
        health = self.autopilot.latest["SYS_STATUS"].onboard_control_sensors_health
        return bool(health & mav.MAV_SYS_STATUS_PREARM_CHECK)

    # What they share.

    @property
    def velocity(self) -> Vec3:
        report = self.autopilot.latest["GLOBAL_POSITION_INT"]
        return Vec3(report.vy / 100, report.vx / 100, -report.vz / 100)

    @property
    def braking(self) -> Braking:
        can = self.abilities()
        return Braking(can.acceleration, can.vertical_acceleration)

    @property
    def position_age(self) -> float:
        return self.autopilot.freshness.age(self.autopilot.now, "GLOBAL_POSITION_INT")

    @property
    def is_guided(self) -> bool:
        return bool(self.guided) and self.autopilot.authority.settled_in(self.modes[self.guided])

    @property
    def phase(self) -> Phase:
        if not self.autopilot.armed:
            return Phase.PARKED
        return Phase.LANDING if self.landing else Phase.ARMED if self.on_ground else Phase.ACTIVE

    def mode_name(self, mode: int) -> str:
        return next((name for name, number in self.modes.items() if number == mode), str(mode))

    def obey(self, command: Command) -> Task[None]:
        action, armed = command.action, self.autopilot.armed
        if not self.guided:
            if action != "hold":
                raise Refusal(
                    f"cannot obey {action}: {self.name} gives telemetry and takes raw MAVLink. "
                    "Only PX4's multicopters and ArduPilot's Copter, Plane, Rover and Sub take "
                    "commands."
                )
            return
        self.landing = action == "land"
        if action == "takeoff":
            yield from self.takeoff(command.target[2])
        elif action == "arm":
            yield from self.arm()
        elif action == "disarm":
            yield from self.disarm()
        elif action in ("land", "hold") and (not armed or self.on_ground):
            try:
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
                yield from self.steer(command)
            elif action == "velocity":
                yield from self.move(Vec3(*command.target), command.rate)
            else:
                yield from self.hold()

    def enter(self, name: str) -> Task[None]:
        mode, settled_in = self.modes[name], self.autopilot.authority.settled_in
        if not settled_in(mode):
            request = self.mode_request(mode)
            yield from self.autopilot.switch(f"enter {name}", request, lambda: settled_in(mode))

    def enter_either(self, first: str, second: str) -> Task[None]:
        try:
            yield from self.enter(first)
        except Silence:
            raise
        except Refusal:
            yield from self.enter(second)

    def arm(self, mode: str = "") -> Task[None]:
        autopilot = self.autopilot
        yield from self.enter(mode or self.guided)
        if not autopilot.armed:
            request = long_command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            yield from autopilot.switch("arm", request, lambda: autopilot.armed)

    def disarm(self) -> Task[None]:
        """Never forced, so the autopilot refuses it in flight."""
        authority = self.autopilot.authority
        if authority.may_be_armed:
            request = long_command(mav.MAV_CMD_COMPONENT_ARM_DISARM)
            yield from self.autopilot.switch("disarm", request, lambda: not authority.may_be_armed)

    def move(self, wanted: Vec3, yaw_rate: float | None) -> Task[None]:
        while self.autopilot.armed:
            yield from self.await_setpoint()
            self.autopilot.send(self.velocity_setpoint(wanted, yaw_rate))
            yield from self.autopilot.wait(_REPEAT_VELOCITY)

    def limited(self, wanted: Vec3) -> Vec3:
        """Autopilots do not hold a velocity to their own limits, as they do a target."""
        can = self.abilities()
        share = min(1.0, can.top_speed / max(math.hypot(*wanted[:2]), 1e-9))
        up = 0.0 if can.planar else min(max(wanted.up, -can.descent), can.climb)
        return Vec3(wanted.east * share, wanted.north * share, up)

    def velocity_setpoint(self, wanted: Vec3, yaw_rate: float | None) -> Message:
        east, north, up = self._within_fence(self.limited(wanted))
        mask = _VELOCITY_ONLY if yaw_rate is None else _VELOCITY_AND_YAW_RATE
        setpoint = (0, 0, 0, north, east, -up, 0, 0, 0, 0, yaw_rate or 0)
        return mav.MAVLink_set_position_target_local_ned_message(
            0, 0, 0, mav.MAV_FRAME_LOCAL_NED, mask, *setpoint
        )

    def hold(self) -> Task[None]:
        yield from self.move(Vec3(), 0)

    def await_setpoint(self) -> Task[None]:
        autopilot = self.autopilot
        while (
            not autopilot.authority.allows(Effect.ACTS, autopilot.now)
            or autopilot.now < self._setpoint_at + self.setpoint_period
        ):
            yield
        self._setpoint_at = autopilot.now

    def _within_fence(self, wanted: Vec3) -> Vec3:
        if self.fence == Fence():
            return wanted
        state = self.position, self.velocity, self.braking, self.position_age
        allowed = self.fence.limit(wanted, *state, self.velocity_lasts)
        self.slowed_by_fence |= allowed.distance(wanted) > 0.1
        return allowed
