"""A point that flies to a target within a vehicle's limits, for an autopilot to follow.

In OFFBOARD, PX4 plans nothing: given a far target, it rushes there at its greatest tilt and speed.
"""

import math
from typing import NamedTuple

from skyshoal import Vec3
from skyshoal.backend import Abilities

_LEASH = 1.5
"""Metres by which the point may lead a vehicle that is held back, as by wind or its takeoff."""
_SETTLE = 0.4
"""Seconds. Near the target, the speed is the distance over this, so that it cannot overshoot."""
_EASE = 0.4
"""Seconds over which speeding up tails off. A vehicle levels out late, and would go too fast."""
_TURN_FROM = 2.0
"""Metres. It does not turn to face a nearer target."""


class Limits(NamedTuple):
    speed: float
    climb: float
    descent: float


class Guidance:
    def __init__(
        self, position: Vec3, velocity: Vec3, heading: float, can: Abilities, turn_rate: float
    ) -> None:
        self.position, self.velocity, self.acceleration = position, velocity, Vec3()
        self.heading = heading
        self.target: Vec3 | None = None
        """With none, it stops where it can."""
        self.limits = Limits(can.cruise_speed, can.climb, can.descent)
        self._can, self._turn_rate = can, turn_rate

    def advance(self, seconds: float, vehicle: Vec3) -> None:
        """`vehicle` is where the vehicle is now."""
        if (lead := self.position.distance(vehicle)) > _LEASH:
            self.position = vehicle + (self.position - vehicle) * (_LEASH / lead)
        change = self._wanted_velocity() - self.velocity
        soonest = max(_EASE, seconds) if change.dot(self.velocity) > 0 else seconds
        change *= seconds / max(self._seconds_to_gain(change), soonest)
        self.position += (self.velocity + change * 0.5) * seconds
        self.velocity += change
        self.acceleration = change * (1 / seconds)
        self._turn(seconds)

    def _wanted_velocity(self) -> Vec3:
        if self.target is None or (distance := self.target.distance(self.position)) < 1e-3:
            return Vec3()
        way = (self.target - self.position) * (1 / distance)
        speed, climb, descent = self.limits
        slowness = max(math.hypot(way.east, way.north) / speed, way.up / climb, -way.up / descent)
        # It brakes at half its acceleration, as paths are planned.
        stoppable = math.sqrt(distance / self._seconds_to_gain(way))
        return way * min(1 / slowness, stoppable, distance / _SETTLE)

    def _seconds_to_gain(self, velocity: Vec3) -> float:
        level = math.hypot(velocity.east, velocity.north) / self._can.acceleration
        return max(level, abs(velocity.up) / self._can.vertical_acceleration)

    def _turn(self, seconds: float) -> None:
        east, north, _ = Vec3() if self.target is None else self.target - self.position
        if math.hypot(east, north) > _TURN_FROM:
            turn = math.remainder(math.atan2(east, north) - self.heading, math.tau)
            most = self._turn_rate * seconds
            self.heading = math.remainder(self.heading + min(max(turn, -most), most), math.tau)
