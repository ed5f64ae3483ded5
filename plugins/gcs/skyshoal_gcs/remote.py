"""What a ground station can make a vehicle do, checked against what the vehicle can."""

import math
from collections.abc import Sequence

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, Control, Phase
from skyshoal.messages import Action
from skyshoal_common.telemetry import State, is_armed

_VELOCITY_LASTS = 3.0
"""Seconds, as on ArduPilot, so that a station that falls silent leaves nothing flying away."""
_FARTHEST = 1e6
"""Metres. Beyond it lie mistakes, such as latitude and longitude swapped."""


class Refusal(Exception):
    """Its text goes to the station."""


class RemoteControl:
    def __init__(self, vehicle: int, control: Control, state: State) -> None:
        self._vehicle, self._control, self.state = vehicle, control, state
        self.can: Abilities = control.abilities[vehicle]
        self.home = Vec3(state["east"], state["north"], self.can.ground)
        self.speed = self.can.cruise_speed
        self._target: Vec3 | None = None
        self._returning = False
        self._stop_at = math.inf

    @property
    def position(self) -> Vec3:
        return Vec3(self.state["east"], self.state["north"], self.state["up"])

    @property
    def under_way(self) -> bool:
        return self.state["phase"] in (Phase.ACTIVE, Phase.LANDING)

    def arm(self) -> None:
        if not is_armed(self.state):
            self._give("arm")

    def disarm(self) -> None:
        if self.can.takes_off and self.under_way:
            raise Refusal("cannot disarm in the air: land first")
        if is_armed(self.state):
            self._give("disarm")

    def take_off(self, height: float) -> None:
        self._need_arming()
        if not self.can.takes_off:
            raise Refusal("this vehicle does not take off")
        if self.under_way:
            raise Refusal("already in the air")
        if not height > 0:
            raise Refusal("takeoff needs a height above 0")
        east, north, _ = self.position
        self._give("takeoff", self._reachable(Vec3(east, north, self.can.ground + height)))

    def go_to(self, target: Vec3, speed: float | None = None) -> None:
        self._need_to_be_under_way()
        if self.can.planar:  # stations send their usual altitude to a rover too
            target = Vec3(target.east, target.north, self.position.up)
        target = self._reachable(target)
        self.speed = self.speed if speed is None else self._possible(speed)
        self._give("steer", target, self.speed)
        self._target = target

    def set_speed(self, speed: float) -> None:
        self.speed = self._possible(speed)
        if self._returning:
            self.return_home()
        elif self._target is not None and self.under_way:
            self.go_to(self._target)

    def set_velocity(self, velocity: Vec3, yaw_rate: float | None) -> None:
        self._need_to_be_under_way()
        if not math.isfinite(velocity.norm() + (yaw_rate or 0)):
            raise Refusal("the velocity is not a number")
        self._give("velocity", velocity, yaw_rate)
        self._stop_at = self._control.time + _VELOCITY_LASTS

    def hold(self) -> None:
        if self.under_way:
            self._give("hold")

    def land(self) -> None:
        if is_armed(self.state):
            self._give("land")

    def return_home(self) -> None:
        """At its present height, and then down."""
        if not self.under_way:
            self.land()
            return
        self.go_to(Vec3(self.home.east, self.home.north, self.position.up))
        self._returning = True

    def carry_on(self) -> None:
        """Takes the later steps of earlier commands."""
        if not self.under_way:
            self._returning, self._stop_at = False, math.inf
        elif self._control.time >= self._stop_at:
            self.hold()
        elif self._returning:
            offset = self.position - self.home
            speed = math.hypot(self.state["v_east"], self.state["v_north"])
            near = math.hypot(offset.east, offset.north) <= self.can.arrival_radius
            if near and speed <= self.can.arrival_speed:
                self.land()

    def _need_arming(self) -> None:
        if not is_armed(self.state):
            raise Refusal("arm first")

    def _need_to_be_under_way(self) -> None:
        self._need_arming()
        if not self.under_way and self.can.takes_off:
            raise Refusal("take off first")

    def _reachable(self, target: Vec3) -> Vec3:
        if not target.distance(self.position) < _FARTHEST:
            raise Refusal("the target is not within 1,000 km")
        if not self.can.floor <= target.up <= self.can.ceiling:
            raise Refusal(f"up must be from {self.can.floor:g} to {self.can.ceiling:g} m")
        return target

    def _possible(self, speed: float) -> float:
        least, top = self.can.least_speed, self.can.top_speed
        if not (0 < speed < math.inf and least <= speed <= top):
            raise Refusal(f"the speed must be from {least:g} to {top:g} m/s")
        return speed

    def _give(
        self, action: Action, target: Sequence[float] = (0, 0, 0), rate: float | None = None
    ) -> None:
        if not self.can.moves:
            raise Refusal("this vehicle stays in place")
        if self.state["phase"] == Phase.DEAD:
            raise Refusal("this vehicle is out of action")
        self._target, self._returning, self._stop_at = None, False, math.inf
        east, north, up = map(float, target)
        command = Command(self._vehicle, action, (east, north, up), rate)
        self._control.command(command, "a ground station")
