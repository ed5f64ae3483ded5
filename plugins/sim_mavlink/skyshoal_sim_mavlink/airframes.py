"""How Copter, Plane, Rover and Sub differ."""

import math
from typing import ClassVar

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command
from skyshoal.messages import Point
from skyshoal_common.geo import to_geodetic
from skyshoal_sim_mavlink.autopilot import Refusal, Task, long_command
from skyshoal_sim_mavlink.craft import ANY_MODE, Craft
from skyshoal_sim_mavlink.link import Message, mav

_LIFT_OFF_WITHIN = 30.0


class Copter(Craft):
    modes: ClassVar = {
        **{"STABILIZE": 0, "ACRO": 1, "ALT_HOLD": 2, "AUTO": 3, "GUIDED": 4, "LOITER": 5},
        **{"RTL": 6, "LAND": 9, "POSHOLD": 16, "BRAKE": 17, "SMART_RTL": 21},
    }
    limits: ClassVar = {"WPNAV_SPEED": 1000.0, "WPNAV_ACCEL": 250.0}

    def abilities(self) -> Abilities:
        cruise = self.parameters["WPNAV_SPEED"] / 100
        return Abilities(
            cruise_speed=cruise,
            top_speed=max(cruise, 20.0),
            acceleration=self.parameters["WPNAV_ACCEL"] / 100,
        )

    @property
    def on_ground(self) -> bool:
        state = self.autopilot.latest.get("EXTENDED_SYS_STATE")
        return state is not None and state.landed_state == mav.MAV_LANDED_STATE_ON_GROUND

    def takeoff(self, up: float) -> Task[None]:
        autopilot, began = self.autopilot, self.autopilot.now
        yield from self.arm()
        request = long_command(mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, up)
        try:
            yield from autopilot.command("take off", request)
        except Refusal:
            # If only the acknowledgement was lost, it is the repeat that was refused.
            if not (yield from autopilot.wait(5, lambda: not self.on_ground)):
                raise
        yield from autopilot.wait(
            _LIFT_OFF_WITHIN, lambda: not self.on_ground or not autopilot.armed
        )
        if self.on_ground:
            raise Refusal(f"it armed, but did not leave the ground{autopilot.said(began)}")

    def land(self) -> Task[None]:
        yield from self.enter("LAND")

    def retreat(self, home: bool) -> Task[None]:
        if self.on_ground:
            try:
                yield from self.disarm()
            except Refusal:  # it has just lifted off
                yield from self.enter("LAND")
        elif home and not self.landing:
            yield from self.enter_either("RTL", "LAND")
        else:
            yield from self.enter("LAND")


class Rover(Craft):
    modes: ClassVar = {"MANUAL": 0, "HOLD": 4, "LOITER": 5, "AUTO": 10, "RTL": 11, "GUIDED": 15}
    limits: ClassVar = {"WP_SPEED": 2.0, "WP_RADIUS": 2.0, "ATC_ACCEL_MAX": 1.0}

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
            cruise_speed=self.parameters["WP_SPEED"] or 2.0,
            acceleration=self.parameters["ATC_ACCEL_MAX"] or 1.0,
            arrival_radius=self.parameters["WP_RADIUS"] + 0.3,
        )

    def land(self) -> Task[None]:
        autopilot = self.autopilot
        yield from self.enter("HOLD")
        yield from autopilot.wait(20, lambda: _ground_speed(autopilot.latest) < 0.1)
        yield from self.disarm()

    def retreat(self, home: bool) -> Task[None]:
        yield from self.enter_either("RTL", "HOLD") if home else self.enter("HOLD")


class Sub(Craft):
    modes: ClassVar = {
        **{"STABILIZE": 0, "ALT_HOLD": 2, "AUTO": 3, "GUIDED": 4},
        **{"SURFACE": 9, "POSHOLD": 16, "MANUAL": 19},
    }
    limits: ClassVar = {"WPNAV_SPEED": 100.0, "WPNAV_ACCEL": 250.0}

    def abilities(self) -> Abilities:
        return Abilities(
            takes_off=False,
            floor=-math.inf,
            ceiling=0.3,
            cruise_speed=self.parameters["WPNAV_SPEED"] / 100,
            acceleration=self.parameters["WPNAV_ACCEL"] / 100,
            arrival_radius=0.5,
        )

    def land(self) -> Task[None]:
        yield from self.steer((*self.position[:2], 0), None)
        yield from self.autopilot.wait(math.inf, lambda: self.height > -0.3)
        yield from self.disarm()

    def retreat(self, home: bool) -> Task[None]:
        # At the surface it would leave SURFACE at once, to hold its depth.
        yield from self.disarm() if self.height > -0.3 else self.enter("SURFACE")


class Plane(Craft):
    modes: ClassVar = {
        **{"MANUAL": 0, "CIRCLE": 1, "FBWA": 5, "CRUISE": 7, "AUTO": 10},
        **{"RTL": 11, "LOITER": 12, "TAKEOFF": 13, "GUIDED": 15},
    }
    limits: ClassVar = {
        **{"AIRSPEED_CRUISE": 12.0, "AIRSPEED_MIN": 9.0, "AIRSPEED_MAX": 22.0},
        "WP_LOITER_RAD": 60.0,
    }
    speed_type = mav.SPEED_TYPE_AIRSPEED
    _SAFE_HEIGHT = 15.0
    _runway: tuple[Vec3, float] | None = None
    _LOOK_AHEAD = 20.0
    """Seconds. It takes no velocities, so it chases a point this far along one."""

    def abilities(self) -> Abilities:
        radius = abs(self.parameters["WP_LOITER_RAD"])
        return Abilities(
            cruise_speed=self.parameters["AIRSPEED_CRUISE"],
            least_speed=self.parameters["AIRSPEED_MIN"],
            top_speed=self.parameters["AIRSPEED_MAX"],
            turn_radius=radius,
            arrival_radius=1.5 * radius,
            arrival_height=3.0,
            arrival_speed=math.inf,
        )

    @property
    def on_ground(self) -> bool:
        return self.height < 2 and _ground_speed(self.autopilot.latest) < 3

    def takeoff(self, up: float) -> Task[None]:
        autopilot, began = self.autopilot, self.autopilot.now
        self._runway = Vec3(*self.position), autopilot.latest["ATTITUDE"].yaw
        yield from self.arm("TAKEOFF")
        clear = min(up, self._SAFE_HEIGHT)
        if not (yield from autopilot.wait(2 * _LIFT_OFF_WITHIN, lambda: self.height > clear)):
            raise Refusal(f"it armed, but did not climb to {clear:g} m{autopilot.said(began)}")
        yield from self.enter("GUIDED")
        yield from self.steer((*self.position[:2], up), None)

    def move(self, velocity: Point, yaw_rate: float | None) -> Task[None]:
        can, speed = self.abilities(), math.hypot(*velocity[:2])
        if not can.least_speed <= speed <= can.top_speed:
            raise Refusal(
                f"cannot move at {speed:g} m/s: it does {can.least_speed:g} to {can.top_speed:g}"
            )
        start, began = Vec3(*self.position), self.autopilot.now
        while True:
            east, north, _ = Vec3(*self.position) + Vec3(*velocity) * self._LOOK_AHEAD
            up = start.up + velocity[2] * (self.autopilot.now - began + 2)
            yield from self.steer((east, north, max(up, min(start.up, self._SAFE_HEIGHT))), speed)
            yield from self.autopilot.wait(1)

    def hold(self) -> Task[None]:
        east, north, up = self.position
        yield from self.steer((east, north, max(up, self._SAFE_HEIGHT)), None)

    def land(self) -> Task[None]:
        # Only its owner knows where a real one can land, so that one flies its stored approach.
        if self.simulated and self._runway:
            yield from self._upload(self._approach(*self._runway))
        self.expect(self.modes["AUTO"])
        request = long_command(mav.MAV_CMD_DO_LAND_START)
        yield from self.autopilot.command("fly its mission's DO_LAND_START sequence", request)

    def retreat(self, home: bool) -> Task[None]:
        if self.on_ground:
            yield from self.disarm()
        elif not self.landing:
            yield from self.enter("RTL")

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


class Foreign(Craft):
    """Firmware whose modes we do not know. It gives telemetry and takes raw MAVLink."""

    def abilities(self) -> Abilities:
        return Abilities()

    def obey(self, command: Command) -> Task[None]:
        if command.action != "hold":
            raise Refusal(
                f"cannot obey {command.action}: only ArduPilot's Copter, Plane, Rover and Sub "
                "take commands. Others give telemetry and take raw MAVLink."
            )
        yield from ()

    def expect(self, mode: int) -> None:
        super().expect(ANY_MODE)

    def retreat(self, home: bool) -> Task[None]:
        command = mav.MAV_CMD_NAV_RETURN_TO_LAUNCH if home else mav.MAV_CMD_NAV_LAND
        self.expect(ANY_MODE)
        request = long_command(command, 0, 0, 0, *[math.nan] * 4)
        yield from self.autopilot.command("return" if home else "land", request)


_BY_TYPE: dict[int, type[Craft]] = {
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


def airframe(heartbeat: Message) -> type[Craft]:
    if heartbeat.autopilot != mav.MAV_AUTOPILOT_ARDUPILOTMEGA:
        return Foreign
    return _BY_TYPE.get(heartbeat.type, Foreign)


def _ground_speed(latest: dict[str, Message]) -> float:
    position = latest["GLOBAL_POSITION_INT"]
    return math.hypot(position.vx, position.vy) / 100
