"""A seeded town and seeded hills, for those with no map."""

import math

import numpy as np

from skyshoal.backend import Dice
from skyshoal.errors import ScenarioError
from skyshoal_world.settings import MOST_BUILDINGS, Hills, Town
from skyshoal_world.shapes import Footprint, Terrain

_BUILDINGS_A_SQUARE_METRE = 400e-6
_SHARE_BUILT = 0.85
_HEIGHT_SPREAD = 0.5
"""The standard deviation of the logarithm of a height."""
_WAVES = 48
_POINTS_A_HILL = 32
_MOST_POINTS_A_SIDE = 1025


def town(settings: Town, seed: int) -> list[Footprint]:
    """Rectangles on a square grid of lots, with a street between any two."""
    dice = Dice(seed if settings.seed is None else settings.seed, "town")
    count = settings.count or math.ceil(settings.size**2 * _BUILDINGS_A_SQUARE_METRE)
    if count > MOST_BUILDINGS:
        raise ScenarioError(
            f"world.town.size: it would hold {count:,} buildings, and the limit is "
            f"{MOST_BUILDINGS:,}. Lower it, or set `count`."
        )
    least_side = math.ceil(math.sqrt(count / _SHARE_BUILT))
    for side in range(least_side, 2 * least_side + 8):
        lot = settings.size / side
        centres = (np.indices((side, side)).reshape(2, -1).T + 0.5) * lot - settings.size / 2
        gaps = np.maximum(abs(centres) - 0.4 * lot, 0)
        (free,) = np.nonzero(np.hypot(*gaps.T) >= settings.clearing)
        if len(free) >= count:
            break
    else:
        raise ScenarioError("world.town.clearing: it leaves no room for the buildings. Lower it.")
    lots = np.sort(free[dice.uniform(free, 0).argsort()[:count]])
    halves = lot * (0.22 + 0.18 * dice.uniform(lots[:, None], [1, 2]))
    corners = centres[lots, None] + halves[:, None] * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    heights = settings.height * np.exp(_HEIGHT_SPREAD * dice.normal(lots, 3))
    heights = np.minimum(heights, settings.tallest or 3 * settings.height)
    return [
        Footprint([ring], height)
        for ring, height in zip(corners.round(2), heights.round(2).tolist(), strict=True)
    ]


def hills(settings: Hills, seed: int) -> Terrain:
    """A sum of waves in random directions, the shorter ones lower. The origin is at height 0."""
    dice, waves = Dice(seed if settings.seed is None else settings.seed, "hills"), range(_WAVES)
    half = math.ceil(settings.size / settings.width * _POINTS_A_HILL / 2)
    half = min(max(half, _POINTS_A_HILL), _MOST_POINTS_A_SIDE // 2)
    axis = np.linspace(-settings.size / 2, settings.size / 2, 2 * half + 1)
    lengths = settings.width * 2 ** (1 - 3 * dice.uniform(waves, 0))
    turns, phases = math.tau * dice.uniform(waves, [[1], [2]])
    east = math.tau * np.outer(np.cos(turns) / lengths, axis) + phases[:, None]
    north = math.tau * np.outer(np.sin(turns) / lengths, axis)
    heights = np.zeros((len(axis), len(axis)))
    for length, x, y in zip(lengths, east, north, strict=True):
        heights += length * (np.outer(np.cos(y), np.cos(x)) - np.outer(np.sin(y), np.sin(x)))
    heights = (heights - heights[half, half]) * (settings.height / np.ptp(heights))
    return Terrain.of(heights.round(3), axis[0], axis[0], axis[1] - axis[0])
