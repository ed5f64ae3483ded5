"""What terrain and buildings take from a signal: it bends over them, or passes through walls."""

import numpy as np

from skyshoal_common.paths import Floats, Paths

_CLEAR = -0.78
"""With a lower diffraction parameter, the first Fresnel zone is clear enough to lose nothing."""


def knife_edge_db(parameter: Floats) -> Floats:
    """The loss J(ν) over a single edge, by the approximation in ITU-R P.526."""
    shifted = parameter.clip(_CLEAR, 1e9) - 0.1
    loss = 6.9 + 20 * np.log10(np.sqrt(shifted * shifted + 1) + shifted)
    return np.where(parameter > _CLEAR, loss, 0.0)


def obstruction_db(paths: Paths, wall_loss_db: float, terrain_only: bool = False) -> Floats:
    """Over the top or through the walls, whichever loses less."""
    world, (start, end) = paths.world, paths.antennas
    rise, fall, walls, nearest = world.skyline(start, end)
    # Several edges act as one, where the two ends' horizons meet (Bullington's construction).
    hidden = (rise > 0) & (fall > 0)
    level = np.maximum(paths.level_distance, 1e-6)
    intrusion = np.array(nearest)
    intrusion[hidden] = level[hidden] * np.sqrt(rise[hidden] * fall[hidden])
    distance = paths.distance
    # The intrusion is upright, and the formula wants it square to the path.
    tilt = level / distance
    over = knife_edge_db(intrusion * tilt * np.sqrt(2 / (paths.wavelength * distance)))
    behind_terrain = np.isinf(walls)
    if terrain_only:
        return np.where(behind_terrain, over, 0.0)
    (rows,) = np.nonzero((walls > 0) & ~behind_terrain)
    if len(rows):
        start, end, through = start[rows], end[rows], walls[rows] * wall_loss_db
        indoors = (world.surface(start) > start[:, 2]) | (world.surface(end) > end[:, 2])
        over[rows] = np.where(indoors, through, np.minimum(over[rows], through))
    return over
