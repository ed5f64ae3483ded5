"""Skyshoal's own fence: a cylinder around the origin."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from skyshoal import Vec3

_REACTION = 0.7
"""Seconds from a command arriving to the vehicle braking in full."""
_NEAR = 2.0
"""Metres from the side or the ceiling at which a vehicle has met it."""


class Braking(NamedTuple):
    """In m/s²."""

    level: float
    vertical: float

    def distance(self, velocity: Vec3) -> Vec3:
        """How far it goes while it sheds this velocity."""
        east, north, up = velocity
        seconds = math.hypot(east, north) / (2 * self.level)
        return Vec3(east * seconds, north * seconds, up * abs(up) / (2 * self.vertical))


class Fence(NamedTuple):
    radius: float = math.inf
    ceiling: float = math.inf
    floor: float = -math.inf

    def breach(self, place: Sequence[float], margin: float = 0.0) -> str:
        """Through the side or the ceiling. Every takeoff and landing passes the floor."""
        east, north, up = place
        if math.hypot(east, north) > self.radius + margin:
            return f"outside the geofence, `fence_radius` = {self.radius:g} m from the origin"
        if up > self.ceiling + margin:
            return f"above the geofence, `ceiling` = {self.ceiling:g} m"
        return ""

    def breach_ahead(self, place: Vec3, velocity: Vec3, braking: Braking, age: float) -> str:
        """Judges where it would stop if told to now, from a report that is `age` seconds old."""
        return self.breach(place + velocity * (age + _REACTION) + braking.distance(velocity))

    def met(self, place: Vec3, wanted: Vec3) -> str:
        """Whether it is at the side or the ceiling, and `wanted` would take it through."""
        near = min(_NEAR, self.radius / 4, self.ceiling / 4)
        east, north, up = place
        outward = (east * wanted.east + north * wanted.north) / max(math.hypot(east, north), 1e-9)
        beside = self.breach((east, north, 0), -near) if outward > 0.2 else ""
        return beside or (self.breach((0, 0, up), -near) if wanted.up > 0.2 else "")

    def clip(self, place: Sequence[float], margin: float = 0.0) -> Vec3:
        """The nearest place under the ceiling that is `margin` inside the side."""
        east, north, up = place
        share = min(1.0, max(self.radius - margin, 0) / max(math.hypot(east, north), 1e-9))
        return Vec3(east * share, north * share, min(up, self.ceiling))

    def limit(
        self, wanted: Vec3, place: Vec3, velocity: Vec3, braking: Braking, age: float, lasts: float
    ) -> Vec3:
        """As much of `wanted` as leaves it inside, should no later command ever arrive.

        The autopilot gives a velocity up after `lasts` seconds. A link that stalls can spend that
        twice: on the last command before the stall, and on the last that was queued in it.
        """
        start, seconds = place + velocity * (age + _REACTION), 2 * lasts + age

        def end(share: float) -> Vec3:
            sent = wanted * share
            return (
                start + braking.distance(velocity - sent) + sent * seconds + braking.distance(sent)
            )

        # Where stopping leaves it outside already, whatever makes that no worse is allowed.
        stop = start + braking.distance(velocity)
        radius = max(self.radius, math.hypot(*stop[:2]))
        level = _most(lambda share: math.hypot(*end(share)[:2]) <= radius)
        vertical = _most(
            lambda share: (
                end(share).up <= self.ceiling if wanted.up > 0 else end(share).up >= self.floor
            )
        )
        return Vec3(wanted.east * level, wanted.north * level, wanted.up * vertical)


def _most(fits: Callable[[float], bool]) -> float:
    """The largest share from 0 to 1 that fits, by bisection. 0 if none does."""
    if fits(1.0):
        return 1.0
    low, high = 0.0, 1.0
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
