"""The velocity that follows a path, for a vehicle that may be pushed off it."""

import math
from collections.abc import Sequence
from itertools import pairwise

from skyshoal import Vec3
from skyshoal.backend import Abilities

_BRAKING = 0.5
"""The share of its acceleration that a vehicle plans to brake with."""
_LAG = 0.7
"""Seconds by which its velocity trails the one asked for."""
_LOOK_AHEAD = 1.5
"""Seconds of travel to the point on the leg that it heads for."""
_CORNER_CUT = 1.0
"""Metres."""


class Pursuit:
    def __init__(self, points: Sequence[Vec3], speed: float, can: Abilities, slack: float) -> None:
        """`points` starts where the vehicle is. It passes within `slack` metres of each."""
        self._points, self._can, self._slack = points, can, slack
        self._legs = [other - one for one, other in pairwise(points)]
        self._speed, self._leg = speed, 0
        self._exit_speeds = [0.0] * len(self._legs)
        for index in reversed(range(len(self._legs) - 1)):
            leg, following = self._legs[index : index + 2]
            turn = following.unit() - leg.unit()
            cornering = math.sqrt(self._acceleration(turn) * _CORNER_CUT) / max(abs(turn), 1e-9)
            stopping = self._approach(following, abs(following), self._exit_speeds[index + 1])
            self._exit_speeds[index] = min(cornering, stopping)

    @property
    def on_last_leg(self) -> bool:
        return self._leg == len(self._legs) - 1

    def velocity(self, position: Vec3, speed: float) -> Vec3:
        """The one to ask for, given the present position and speed."""
        while True:
            end, leg = self._points[self._leg + 1], self._legs[self._leg]
            left = (end - position).dot(leg.unit())
            passed = left < _LAG * speed + 0.3 and abs(end - position) < max(left, 0) + self._slack
            if self.on_last_leg or not passed:
                break
            self._leg += 1
        aim = end - leg.unit() * min(max(left - 2 - _LOOK_AHEAD * speed, 0), abs(leg))
        heading = aim - position
        exit_speed = self._exit_speeds[self._leg] if left > 0 else 0.0
        return heading.unit() * self._approach(heading, abs(end - position), exit_speed)

    def _approach(self, direction: Vec3, distance: float, exit_speed: float) -> float:
        """The fastest along `direction` from which it can slow to `exit_speed` in `distance`."""
        braking = _BRAKING * self._acceleration(direction)
        lost = braking * 2 * _LAG
        speed = math.sqrt((exit_speed + lost) ** 2 + 2 * braking * distance) - lost
        vertical = self._can.climb if direction.up > 0 else self._can.descent
        return min(speed, _most_along(direction, self._speed, vertical))

    def _acceleration(self, direction: Vec3) -> float:
        return _most_along(direction, self._can.acceleration, self._can.vertical_acceleration)


def _most_along(direction: Vec3, level: float, vertical: float) -> float:
    """The greatest length along a direction whose level and vertical parts are within limits."""
    east, north, up = direction.unit()
    need = max(math.hypot(east, north) / level, abs(up) / vertical)
    return 1 / need if need else level
