"""Runs the kernels of `rays` on arrays of any shape."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skyshoal_common.compiled import Runner
from skyshoal_world import rays
from skyshoal_world.shapes import Floats, Integers, Prisms, Terrain

NO_TERRAIN = Terrain.level(0.0)._replace(highest=-math.inf)
"""Level ground that no line hits."""

_POINTS_A_LINE = 15
_MOST_PLAIN_POINTS = 60_000
"""Plain Python takes about as long over these as numba takes to load."""
_points_so_far = 0


def ground(terrain: Terrain, points: ArrayLike) -> Floats:
    if terrain.heights.size == 4 and not np.ptp(terrain.heights):
        return np.full(np.shape(points)[:-1], terrain.heights[0, 0])
    return _each(rays.grounds, [terrain], [points])


def highest_prism(prisms: Prisms, points: ArrayLike) -> Integers:
    """The index of the highest prism whose footprint holds each point, or -1."""
    return _each(rays.highest_prisms, [prisms], [points]).astype(np.int64)


def top(prisms: Prisms, points: ArrayLike) -> Floats:
    """The top of the highest prism whose footprint holds each point, or minus infinity."""
    if not len(prisms.tops):
        return np.full(np.shape(points)[:-1], -np.inf)
    found = highest_prism(prisms, points)
    return np.where(found < 0, -np.inf, prisms.tops[found])


def first_hit(terrain: Terrain, prisms: Prisms, starts: ArrayLike, ends: ArrayLike) -> Floats:
    return _each(rays.first_hits, [terrain, prisms], [starts, ends])


def skyline(terrain: Terrain, prisms: Prisms, starts: ArrayLike, ends: ArrayLike) -> Floats:
    return _each(rays.skylines, [terrain, prisms], [starts, ends], (4,))


def _each(
    function: Callable[..., None],
    shapes: list[Any],
    points: list[ArrayLike],
    columns: tuple[int, ...] = (),
) -> Floats:
    global _points_so_far
    arrays = np.broadcast_arrays(*(np.asarray(each, float) for each in points))
    *shape, width = arrays[0].shape
    if width != 3 and (width != 2 or len(points) > 1):
        raise ValueError(f"a point is east, north and up, not {width} numbers")
    rows = [np.array(each.reshape(-1, width), order="C") for each in arrays]
    if not all(math.isfinite(each.sum()) for each in rows):  # compiled code checks no index
        raise ValueError("a point must be finite")
    out = np.empty((len(rows[0]), *columns))
    _points_so_far += len(out) * (_POINTS_A_LINE if len(points) > 1 else 1)
    runner = Runner(compile=_points_so_far > _MOST_PLAIN_POINTS, makes_arrays=False)
    runner.function(function)(*shapes, *rows, out)
    return out.reshape((*shape, *columns))
