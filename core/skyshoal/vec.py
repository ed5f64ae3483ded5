"""Points and velocities in the scenario's frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Vec3(NamedTuple):
    """East, north and up. A tuple, with vector arithmetic that takes any 3-sequence."""

    east: float = 0.0
    north: float = 0.0
    up: float = 0.0

    @property
    def x(self) -> float:
        return self[0]

    @property
    def y(self) -> float:
        return self[1]

    @property
    def z(self) -> float:
        return self[2]

    def __add__(self, other: Sequence[float]) -> "Vec3":  # type: ignore[override]
        east, north, up = other
        return _new(Vec3, (self[0] + east, self[1] + north, self[2] + up))

    def __radd__(self, other: Sequence[float]) -> "Vec3":
        return self + other

    def __sub__(self, other: Sequence[float]) -> "Vec3":
        east, north, up = other
        return _new(Vec3, (self[0] - east, self[1] - north, self[2] - up))

    def __rsub__(self, other: Sequence[float]) -> "Vec3":
        return -self + other

    def __mul__(self, factor: float) -> "Vec3":  # type: ignore[override]
        return _new(Vec3, (self[0] * factor, self[1] * factor, self[2] * factor))

    def __rmul__(self, factor: float) -> "Vec3":  # type: ignore[override]
        return self * factor

    def __truediv__(self, divisor: float) -> "Vec3":
        return _new(Vec3, (self[0] / divisor, self[1] / divisor, self[2] / divisor))

    def __neg__(self) -> "Vec3":
        return self * -1

    def __abs__(self) -> float:
        return math.hypot(*self)

    def norm(self) -> float:
        return math.hypot(*self)

    def dot(self, other: Sequence[float]) -> float:
        return self[0] * other[0] + self[1] * other[1] + self[2] * other[2]

    def distance(self, other: Sequence[float]) -> float:
        return math.dist(self, other)

    def unit(self) -> "Vec3":
        """The same direction at length 1. The zero vector stays zero."""
        return self / (math.hypot(*self) or 1.0)

    def toward(self, other: Sequence[float], distance: float) -> "Vec3":
        """The point `distance` metres from here in the direction of `other`."""
        e, n, u = self
        to_e, to_n, to_u = other
        part = distance / (math.dist(self, other) or 1.0)
        return _new(Vec3, (e + (to_e - e) * part, n + (to_n - n) * part, u + (to_u - u) * part))


# Twice as fast as calling the class, and agents make these on every packet.
_new = tuple.__new__
