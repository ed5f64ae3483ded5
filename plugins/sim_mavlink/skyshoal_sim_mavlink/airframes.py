"""How Copter, Plane, Rover and Sub differ."""

import math
from collections.abc import Sequence
from typing import ClassVar

import attrs

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command
from skyshoal_common.geo import to_geodetic
from skyshoal_sim_mavlink.ardupilot_firmware import TARGET_REPORT, ArduPilotFirmware, apart
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Task, long_command
from skyshoal_sim_mavlink.firmware import Firmware
from skyshoal_sim_mavlink.link import Message, mav
from skyshoal_sim_mavlink.multicopter import Multicopter
from skyshoal_sim_mavlink.px4_firmware import Px4Copter

_CLIMB_OUT_WITHIN = 60.0
_WAYPOINT_LIMITS = {
    # ArduPilot 4.7 renamed these, and went from centimetres to metres.
    "speed": {"WPNAV_SPEED": 0.01, "WP_SPD": 1.0},
    "climb": {"WPNAV_SPEED_UP": 0.01, "WP_SPD_UP": 1.0},
    "descent": {"WPNAV_SPEED_DN": 0.01, "WP_SPD_DN": 1.0},
    "acceleration": {"WPNAV_ACCEL": 0.01, "WP_ACC": 1.0},
    "vertical_acceleration": {"WPNAV_ACCEL_Z": 0.01, "WP_ACC_Z": 1.0},
}


def _waypoint_abilities(limits: dict[str, float]) -> Abilities:
    return Abilities(
        cruise_speed=limits["speed"],
        climb=limits["climb"],
        descent=abs(limits["descent"]),
        # ArduPilot's own reading of a zero.
        acceleration=limits["acceleration"] or 2.5,
        vertical_acceleration=limits["vertical_acceleration"] or 1.0,
    )


class Copter(Multicopter, ArduPilotFirmware):
    name = "ArduCopter"
    mode_channel = "FLTMODE_CH"
    modes: ClassVar = {
        **{"STABILIZE": 0, "ACRO": 1, "ALT_HOLD": 2, "AUTO": 3, "GUIDED": 4, "LOITER": 5},
        **{"RTL": 6, "LAND": 9, "POSHOLD": 16, "BRAKE": 17, "SMART_RTL": 21, "AUTO_RTL": 27},
    }
    parameters: ClassVar = {**_WAYPOINT_LIMITS, "velocity_lasts": {"GUID_TIMEOUT": 1.0}}
    returning = "RTL"
    sets_vertical_speeds = True
    _knows_all_targets = True
    _judged: Message | None = None

    def read_limits(self) -> Task[None]:
        yield from super().read_limits()
        self.velocity_lasts = self.limits["velocity_lasts"]

    def abilities(self) -> Abilities:
        top_speed = max(self.limits["speed"], 20.0)
        return attrs.evolve(_waypoint_abilities(self.limits), top_speed=top_speed)

    @property
    def on_ground(self) -> bool:
        latest = self.autopilot.latest
        # The heartbeat's age is watched, but during a failsafe it says neither.
        if (status := latest["HEARTBEAT"].system_status) != mav.MAV_STATE_CRITICAL:
            return bool(status != mav.MAV_STATE_ACTIVE)
        state = latest.get("EXTENDED_SYS_STATE")
        return state is not None and state.landed_state == mav.MAV_LANDED_STATE_ON_GROUND

    def mode_asked(self, message: Message) -> int | None:
        if getattr(message, "command", None) == mav.MAV_CMD_DO_LAND_START:
            return int(self.modes["AUTO_RTL"])
        return super().mode_asked(message)

    def note_raw(self, message: Message) -> None:
        self._knows_all_targets = False

    def sent_elsewhere(self) -> bool:
        report = self.autopilot.latest.get(TARGET_REPORT)
        if report is self._judged:
            return False
        self._judged = report
        # On the ground it may still report a target from an earlier flight.
        if self.on_ground or not (self._knows_all_targets and self.is_guided):
            return False
        return all(apart(report, ours) > 2 for ours in reversed(self.targets))

    def steer(self, command: Command) -> Task[None]:
        autopilot = self.autopilot
        while True:
            yield from super().steer(command)
            # An earlier command of ours that was held up on the link may yet replace the target.
            yield from autopilot.wait(1)
            while self.heads_for(self.targets[-1], since=autopilot.now - 3):
                yield from autopilot.wait(1)

    def takeoff(self, up: float) -> Task[None]:
        autopilot, began = self.autopilot, self.autopilot.now
        if self.on_uneven_ground:  # arming moves its home to where it stands
            up -= self.height
        yield from self.arm()
        request = long_command(mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, up)
        try:
            yield from autopilot.command("take off", request)
        except Refusal:
            # If only the acknowledgement was lost, it is the repeat that was refused.
            if not (yield from autopilot.wait(5, lambda: not self.on_ground)):
                raise
        yield from self.await_lift_off(began)


class Rover(ArduPilotFirmware):
    name = "ArduRover"
    mode_channel = "MODE_CH"
    modes: ClassVar = {"MANUAL": 0, "HOLD": 4, "LOITER": 5, "AUTO": 10, "RTL": 11, "GUIDED": 15}
    parameters: ClassVar = {
        "speed": {"WP_SPEED": 1.0},
        "cruise": {"CRUISE_SPEED": 1.0},
        "radius": {"WP_RADIUS": 1.0},
        "acceleration": {"ATC_ACCEL_MAX": 1.0},
    }

    @property
    def height(self) -> float:
        # Rover can keep a home from before it knew its altitude, which spoils `relative_alt`.
        altitude = self.autopilot.latest["GLOBAL_POSITION_INT"].alt
        return float(altitude - self.first_fix.alt) / 1000

    def abilities(self) -> Abilities:
        return Abilities(
            takes_off=False,
            planar=True,
            floor=-math.inf,
            cruise_speed=self.limits["speed"] or self.limits["cruise"],
            acceleration=self.limits["acceleration"] or 1.0,  # zero is no limit
            arrival_radius=self.limits["radius"] + 0.3,
        )

    def land(self) -> Task[None]:
        autopilot = self.autopilot
        yield from self.enter("HOLD")
        yield from autopilot.wait(20, lambda: math.hypot(*self.velocity[:2]) < 0.1)
        yield from self.disarm()

    def retreat(self, home: bool) -> Task[None]:
        yield from self.enter_either("RTL", "HOLD") if home else self.enter("HOLD")


class Sub(ArduPilotFirmware):
    name = "ArduSub"
    modes: ClassVar = {
        **{"STABILIZE": 0, "ALT_HOLD": 2, "AUTO": 3, "GUIDED": 4},
        **{"SURFACE": 9, "POSHOLD": 16, "MANUAL": 19},
    }
    parameters: ClassVar = _WAYPOINT_LIMITS

    def abilities(self) -> Abilities:
        can = _waypoint_abilities(self.limits)
        return attrs.evolve(can, takes_off=False, floor=-math.inf, ceiling=0.3, arrival_radius=0.5)

    def land(self) -> Task[None]:
        yield from self.send_target((*self.position[:2], 0))
        yield from self.autopilot.wait(math.inf, lambda: self.height > -0.3)
        yield from self.disarm()

    def retreat(self, home: bool) -> Task[None]:
        # At the surface it would leave SURFACE at once, to hold its depth.
        yield from self.disarm() if self.height > -0.3 else self.enter("SURFACE")


class Plane(ArduPilotFirmware):
    name = "ArduPlane"
    mode_channel = "FLTMODE_CH"
    modes: ClassVar = {
        **{"MANUAL": 0, "CIRCLE": 1, "FBWA": 5, "CRUISE": 7, "AUTO": 10},
        **{"RTL": 11, "LOITER": 12, "TAKEOFF": 13, "GUIDED": 15},
    }
    parameters: ClassVar = {
        "speed": {"AIRSPEED_CRUISE": 1.0},
        "least_speed": {"AIRSPEED_MIN": 1.0},
        "top_speed": {"AIRSPEED_MAX": 1.0},
        "radius": {"WP_LOITER_RAD": 1.0},
        "climb": {"TECS_CLMB_MAX": 1.0},
        "descent": {"TECS_SINK_MAX": 1.0},
    }
    speed_type = mav.SPEED_TYPE_AIRSPEED
    _SAFE_HEIGHT = 15.0
    _runway: tuple[Vec3, float] | None = None
    _LOOK_AHEAD = 20.0
    """Seconds. It takes no velocities, so it chases a point this far along one."""

    def abilities(self) -> Abilities:
        radius = abs(self.limits["radius"])
        return Abilities(
            cruise_speed=self.limits["speed"],
            least_speed=self.limits["least_speed"],
            top_speed=self.limits["top_speed"],
            climb=self.limits["climb"],
            descent=self.limits["descent"],
            turn_radius=radius,
            arrival_radius=1.5 * radius,
            arrival_height=3.0,
            lands_on_runway=True,
            arrival_speed=math.inf,
        )

    @property
    def on_ground(self) -> bool:
        return self.height < 2 and math.hypot(*self.velocity[:2]) < 3

    def takeoff(self, up: float) -> Task[None]:
        autopilot, began = self.autopilot, self.autopilot.now
        self._runway = self.position, autopilot.latest["ATTITUDE"].yaw
        yield from self.arm("TAKEOFF")
        clear = min(up, self._SAFE_HEIGHT)
        if not (yield from autopilot.wait(_CLIMB_OUT_WITHIN, lambda: self.height > clear)):
            raise Refusal(f"it armed, but did not climb to {clear:g} m{autopilot.said(began)}")
        yield from self.enter("GUIDED")
        yield from self._circle((*self.position[:2], up))

    def steer(self, command: Command) -> Task[None]:
        # It circles a target that it nears, so on a path it heads past each.
        yield from self._circle(Vec3(*command.target) + command.overrun, command.rate)

    def move(self, velocity: Vec3, yaw_rate: float | None) -> Task[None]:
        can, speed = self.abilities(), math.hypot(*velocity[:2])
        if not can.least_speed <= speed <= can.top_speed:
            raise Refusal(
                f"cannot move at {speed:g} m/s: it does {can.least_speed:g} to {can.top_speed:g}"
            )
        if yaw_rate:
            raise Refusal("a plane points where it flies, so it takes no yaw rate")
        start, began = self.position, self.autopilot.now
        lowest = max(min(start.up, self._SAFE_HEIGHT), self.fence.floor)
        while True:
            east, north, _ = self.position + velocity * self._LOOK_AHEAD
            up = start.up + velocity[2] * (self.autopilot.now - began + 2)
            yield from self._circle((east, north, max(up, lowest)), speed)

    def hold(self) -> Task[None]:
        east, north, up = self.position
        yield from self._circle((east, north, max(up, self._SAFE_HEIGHT)))

    def land(self) -> Task[None]:
        # Only its owner knows where a real one can land, so that one flies its stored approach.
        if self.simulated and self._runway:
            yield from self._upload(self._approach(*self._runway))
        request = long_command(mav.MAV_CMD_DO_LAND_START)
        yield from self.autopilot.command("fly its mission's DO_LAND_START sequence", request)

    def retreat(self, home: bool) -> Task[None]:
        if self.on_ground:
            yield from self.disarm()
        elif not self.landing:
            yield from self.enter("RTL")

    def _circle(self, centre: Sequence[float], speed: float | None = None) -> Task[None]:
        """The whole circle is kept inside the fence."""
        yield from self.send_target(self.fence.clip(centre, self.abilities().turn_radius), speed)

    def _approach(self, start: Vec3, heading: float) -> list[Message]:
        """A straight glide onto the place it took off from, in the same direction."""
        along, items = Vec3(math.sin(heading), math.cos(heading)), []
        for number, (command, before, up) in enumerate(
            [
                (mav.MAV_CMD_NAV_WAYPOINT, 0, 0),  # item 0 stands for home
                (mav.MAV_CMD_DO_LAND_START, 0, 0),
                (mav.MAV_CMD_NAV_LOITER_TO_ALT, 600, 30),
                (mav.MAV_CMD_NAV_WAYPOINT, 350, 30),
                (mav.MAV_CMD_NAV_LAND, 0, 0),
            ]
        ):
            lat, lon, _ = to_geodetic(self.origin, *(start - along * before))
            frame, place = mav.MAV_FRAME_GLOBAL_RELATIVE_ALT, (round(lat * 1e7), round(lon * 1e7))
            items.append(
                mav.MAVLink_mission_item_int_message(
                    0, 0, number, frame, command, 0, 1, 0, 0, 0, 0, *place, up
                )
            )
        return items

    def _upload(self, items: list[Message]) -> Task[None]:
        latest = self.autopilot.latest
        for message in (mav.MAVLink_mission_count_message(0, 0, len(items)), *items):
            latest.pop("MISSION_REQUEST", None)
            latest.pop("MISSION_ACK", None)
            yield from self.autopilot.ask(
                "store a landing approach",
                lambda: "MISSION_REQUEST" in latest or "MISSION_ACK" in latest,
                message,
            )


class QuadPlane(Firmware):
    """It would obey Plane's commands with a runway takeoff, so it is given none."""

    name = "a QuadPlane"


_BY_TYPE: dict[int, type[Firmware]] = {
    mav.MAV_TYPE_FIXED_WING: Plane,
    mav.MAV_TYPE_GROUND_ROVER: Rover,
    mav.MAV_TYPE_SURFACE_BOAT: Rover,
    mav.MAV_TYPE_SUBMARINE: Sub,
    **dict.fromkeys(
        (
            *(mav.MAV_TYPE_GENERIC, mav.MAV_TYPE_QUADROTOR, mav.MAV_TYPE_COAXIAL),
            *(mav.MAV_TYPE_HELICOPTER, mav.MAV_TYPE_HEXAROTOR, mav.MAV_TYPE_OCTOROTOR),
            *(mav.MAV_TYPE_TRICOPTER, mav.MAV_TYPE_DODECAROTOR, mav.MAV_TYPE_DECAROTOR),
        ),
        Copter,
    ),
}


def identify(autopilot: Autopilot) -> Task[type[Firmware]]:
    heartbeat = autopilot.latest["HEARTBEAT"]
    kind = _BY_TYPE.get(heartbeat.type, Firmware)
    # To PX4, a generic type is an airframe that has not been set up.
    if heartbeat.autopilot == mav.MAV_AUTOPILOT_PX4 and heartbeat.type != mav.MAV_TYPE_GENERIC:
        return Px4Copter if kind is Copter else Firmware
    if heartbeat.autopilot != mav.MAV_AUTOPILOT_ARDUPILOTMEGA:
        return Firmware
    # A QuadPlane reports as a fixed wing unless Q_MAV_TYPE is set. Small builds lack Q_ENABLE.
    if kind is Plane and (found := (yield from autopilot.read("Q_ENABLE"))) and found[1]:
        return QuadPlane
    return kind
