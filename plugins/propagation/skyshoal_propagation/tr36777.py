"""3GPP TR 36.777, annex B: line of sight (table B-1) and path loss (table B-2) for aerial radios.

For a terminal near the ground, those tables refer to TR 38.901's 7.4.2-1 and 7.4.1-1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import log10

from skyshoal_common.paths import Floats, Paths

_LOWEST, _HIGHEST = 1.5, 300.0
_LIGHT = 0.3
"""Metres a nanosecond, rounded as in the reports."""
_MAST_TOLERANCE = 0.5
_SIGHT_CORRELATION = 50.0
"""Metres over which the draw for line of sight stays alike."""
_RURAL_MAST, _MACRO_MAST, _MICRO_MAST = 35.0, 25.0, 10.0
_RURAL_ROOFS, _RURAL_STREETS = 5.0, 20.0


class Geometry(NamedTuple):
    level: Floats
    """The horizontal distance."""
    slant: Floats
    height: Floats
    """The terminal's."""
    ghz: float


class Losses(NamedTuple):
    chance_of_sight: Floats
    in_sight_db: Floats
    hidden_db: Floats


def rma_av(paths: Paths) -> Floats:
    return _loss_db(paths, rural_macro, _RURAL_MAST)


def uma_av(paths: Paths) -> Floats:
    return _loss_db(paths, urban_macro, _MACRO_MAST)


def umi_av(paths: Paths) -> Floats:
    return _loss_db(paths, urban_micro, _MICRO_MAST)


def _loss_db(paths: Paths, area: Callable[[Geometry], Losses], mast: float) -> Floats:
    """The higher end is the terminal, unless it is low enough to be the base station's mast."""
    higher = np.maximum(paths.start_height, paths.end_height)
    lower = np.minimum(paths.start_height, paths.end_height)
    height = np.where(higher > mast + _MAST_TOLERANCE, higher, lower).clip(_LOWEST, _HIGHEST)
    level, slant = np.maximum(paths.level_distance, 1.0), np.maximum(paths.distance, 1.0)
    losses = area(Geometry(level, slant, height, paths.frequency / 1e9))
    if paths.world.empty:
        from scipy.special import ndtr

        in_sight = ndtr(paths.normal("line of sight", _SIGHT_CORRELATION)) <= losses.chance_of_sight
    else:
        in_sight = ~paths.blocked
    return np.where(in_sight, losses.in_sight_db, losses.hidden_db)


def rural_macro(geometry: Geometry) -> Losses:
    level, slant, height, ghz = geometry
    mast, roofs = _RURAL_MAST, _RURAL_ROOFS
    first_metre = 20 * log10(40 * np.pi * ghz / 3)
    breakpoint = 2 * np.pi * mast * height * ghz / _LIGHT
    near = np.where(level <= breakpoint, slant, breakpoint)
    in_sight = first_metre + (20 + 0.03 * roofs**1.72) * log10(near) - 0.044 * roofs**1.72
    in_sight += 0.002 * log10(roofs) * near + 40 * log10(slant / near)
    hidden = 161.04 - 7.1 * log10(_RURAL_STREETS) + 7.5 * log10(roofs) + 20 * log10(ghz)
    hidden -= (24.37 - 3.7 * (roofs / mast) ** 2) * log10(mast)
    hidden += (43.42 - 3.1 * log10(mast)) * (log10(slant) - 3)
    hidden -= 3.2 * log10(11.75 * height) ** 2 - 4.97
    low = Losses(np.minimum(np.exp((10 - level) / 1000), 1), in_sight, hidden)

    chance = _chance(
        level,
        certain=np.maximum(1350.8 * log10(height) - 1602, 18),
        decay=np.maximum(15021 * log10(height) - 16053, 1000),
    )
    aerial = Losses(
        np.where(height > 40, 1, chance),
        np.maximum(23.9 - 1.8 * log10(height), 20) * log10(slant) + first_metre,
        -12 + (35 - 5.3 * log10(height)) * log10(slant) + first_metre,
    )
    return _choose(height > 10, aerial, low)


def urban_macro(geometry: Geometry) -> Losses:
    level, slant, height, ghz = geometry
    carrier = 20 * log10(ghz)
    near = 28 + 22 * log10(slant) + carrier
    lift = (np.maximum(height - 13, 0) / 10) ** 1.5 * 1.25 * (level / 100) ** 3
    low = Losses(
        np.minimum(_chance(level, 18, 63) * (1 + lift * np.exp(-level / 150)), 1),
        near + _past_breakpoint_db(geometry, _MACRO_MAST, 18),
        13.54 + 39.08 * log10(slant) + carrier - 0.6 * (height - 1.5),
    )
    # Above 100 m the report knows only line of sight, but a world may still hide the path.
    within = height.clip(22.5, 100)
    chance = _chance(
        level, certain=np.maximum(460 * log10(within) - 700, 18), decay=4300 * log10(within) - 3800
    )
    aerial = Losses(
        np.where(height > 100, 1, chance),
        near,
        -17.5 + (46 - 7 * log10(within)) * log10(slant) + 20 * log10(40 * np.pi * ghz / 3),
    )
    return _choose(height > 22.5, aerial, low)


def urban_micro(geometry: Geometry) -> Losses:
    level, slant, height, ghz = geometry
    carrier = 20 * log10(ghz)
    low = Losses(
        _chance(level, 18, 36),
        32.4 + 21 * log10(slant) + carrier + _past_breakpoint_db(geometry, _MICRO_MAST, 19),
        22.4 + 35.3 * log10(slant) + 21.3 * log10(ghz) - 0.3 * (height - 1.5),
    )
    free_space = 20 * log10(40 * np.pi * ghz * slant / 3)
    aerial = Losses(
        _chance(
            level,
            certain=np.maximum(294.05 * log10(height) - 432.94, 18),
            decay=233.98 * log10(height) - 0.95,
        ),
        np.maximum(free_space, 30.9 + (22.25 - 0.5 * log10(height)) * log10(slant) + carrier),
        32.4 + (43.2 - 7.6 * log10(height)) * log10(slant) + carrier,
    )
    return _choose(height > 22.5, aerial, low)


def _chance(level: Floats, certain: Floats | float, decay: Floats | float) -> Floats:
    """Of line of sight, which is certain up to a distance."""
    share = np.minimum(certain / level, 1)
    return np.asarray(share + (1 - share) * np.exp(-level / decay))


def _past_breakpoint_db(geometry: Geometry, mast: float, db_a_decade: float) -> Floats:
    """In a town, the ground adds this. Heights count from 1 m, for the clutter upon it."""
    level, slant, height, ghz = geometry
    breakpoint = 4 * (mast - 1) * (height - 1) * ghz / _LIGHT
    added = db_a_decade * log10(slant / np.hypot(breakpoint, mast - height))
    return np.where(level > breakpoint, added, 0)


def _choose(is_aerial: np.ndarray, aerial: Losses, low: Losses) -> Losses:
    chance, in_sight, hidden = (
        np.where(is_aerial, *both) for both in zip(aerial, low, strict=True)
    )
    return Losses(chance, in_sight, np.maximum(in_sight, hidden))
