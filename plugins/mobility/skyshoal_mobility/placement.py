"""Seeded starting points in a box."""

import itertools
import math

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal import Vec3
from skyshoal.backend import REQUIRED, Dice, SettingError, setting

Box = tuple[Vec3, ...]
Points = NDArray[np.float64]

_MOST_TRIES = 200


def check_box(box: Box) -> None:
    if len(box) != 2:
        raise SettingError("box", "must be two opposite corners: [[0, 0, 30], [500, 500, 30]]")


def bounds(box: Box) -> tuple[Points, Points]:
    """The lowest and the highest east, north and up."""
    return np.min(box, axis=0), np.max(box, axis=0)


def uniform_points(box: Box, dice: Dice, keys: NDArray[np.int64], draw: ArrayLike = 0) -> Points:
    """A point for each key. Another `draw`, a number or one for each key, gives other points."""
    low, high = bounds(box)
    return low + (high - low) * dice.uniform(keys[:, None], np.reshape(draw, (-1, 1)), range(3))


@attrs.frozen
class Placement:
    box: Box = setting(REQUIRED, "Two opposite corners, each [east, north, up].")
    separation: float = setting(3.0, "The least metres between two starts.", least=0)

    def __attrs_post_init__(self) -> None:
        check_box(self.box)

    def points(self, count: int, seed: int) -> Points:
        """Uniformly random points, a row each. A larger `count` keeps those of a smaller one.

        Raises `SettingError` if they do not fit.
        """
        dice, keys = Dice(seed, "placement"), np.arange(count)
        points = uniform_points(self.box, dice, keys)
        if self.separation:
            taken = _Grid(self.separation)
            for row in range(count):
                draws = iter(range(1, _MOST_TRIES))
                while not taken.add(points[row].tolist()):
                    if (draw := next(draws, None)) is None:
                        raise SettingError(
                            "separation",
                            f"only {row:,} of {count:,} found room {self.separation:g} m apart. "
                            "Lower it, or enlarge the `box`.",
                        )
                    points[row] = uniform_points(self.box, dice, keys[row : row + 1], draw)[0]
        return points


class _Grid:
    """Points that keep a distance from each other, filed in cubes of twice that size."""

    def __init__(self, distance: float) -> None:
        self._distance = distance
        self._cubes: dict[tuple[float, ...], list[list[float]]] = {}

    def add(self, point: list[float]) -> bool:
        """Refuses a point that is too near another."""
        reach, size = self._distance, 2 * self._distance
        near = [{(value - reach) // size, (value + reach) // size} for value in point]
        for cube in itertools.product(*near):
            if any(math.dist(point, other) < reach for other in self._cubes.get(cube, ())):
                return False
        self._cubes.setdefault(tuple(value // size for value in point), []).append(point)
        return True
