"""Models of free space and of level ground. The first four are ns-3's of the same names."""

import numpy as np

from skyshoal_common.pathloss import path_loss_db
from skyshoal_common.paths import ANTENNA_HEIGHT, Floats, Paths

_GROUND_PERMITTIVITY = 15.0
"""Relative, for ground of medium dryness."""


def friis(paths: Paths) -> Floats:
    return np.asarray(path_loss_db(paths.distance, paths.frequency))


def log_distance(paths: Paths) -> Floats:
    return np.asarray(path_loss_db(paths.distance, paths.frequency, paths.exponent))


def three_log_distance(paths: Paths) -> Floats:
    beyond_db = 19 * np.log10(np.maximum(paths.distance / 200, 1))
    return np.asarray(path_loss_db(paths.distance, paths.frequency, 1.9) + beyond_db)


def two_ray(paths: Paths) -> Floats:
    heights = (paths.start_height + ANTENNA_HEIGHT) * (paths.end_height + ANTENNA_HEIGHT)
    over_ground_db = 20 * np.log10(np.maximum(paths.distance, 0.5) ** 2 / heights)
    return np.asarray(np.maximum(friis(paths), over_ground_db))


def two_ray_phase(paths: Paths) -> Floats:
    """For upright antennas, and so for vertical polarisation."""
    one, other = paths.start_height + ANTENNA_HEIGHT, paths.end_height + ANTENNA_HEIGHT
    direct = np.maximum(paths.distance, 1.0)
    reflected = np.sqrt(direct**2 + 4 * one * other)
    sine = np.minimum((one + other) / reflected, 1.0)
    root = np.sqrt(_GROUND_PERMITTIVITY - 1 + sine**2)
    reflection = (_GROUND_PERMITTIVITY * sine - root) / (_GROUND_PERMITTIVITY * sine + root)
    lag = 2 * np.pi * (reflected - direct) / paths.wavelength
    field = 1 + reflection * direct / reflected * np.exp(-1j * lag)
    return np.asarray(friis(paths) - 20 * np.log10(abs(field)))
