"""The velocity nearest to a wanted one that keeps clear of others, in three dimensions.

Each neighbour rules out a half-space of velocities by ORCA (van den Berg, Guy, Lin and Manocha,
"Reciprocal n-body collision avoidance"). ORCA assumes that velocity can change at once, so each
also rules out closing faster than the two could brake. In a crowd not every limit can hold, so
all are penalties, of which braking weighs most.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

Floats = NDArray[np.float64]

FIRM, _SOFT = 30.0, 3.0
"""What 1 m/s past a limit costs, as metres a second off the wanted velocity."""
_BRAKING = 0.35
"""The share of its acceleration that a vehicle counts on for one neighbour."""
_TRUST, _TRUSTED_SPEED = 0.5, 1.0
"""It follows another at up to this share of their speed, and this many m/s more."""
_TINY = 1e-9


class Limits(NamedTuple):
    """Each row asks for `normal @ velocity >= least`."""

    normal: Floats
    least: Floats
    weight: Floats


class Neighbours(NamedTuple):
    offset: Floats
    """From this vehicle to each."""
    velocity: Floats
    share: Floats
    """Of the avoiding, what falls to this vehicle: a half, or all if the other does none."""


def orca_limits(velocity: Floats, others: Neighbours, separation: float, horizon: float) -> Limits:
    """Velocities that bring nobody within `separation` in the next `horizon` seconds."""
    offset, closing = others.offset, velocity - others.velocity
    distance = _length(offset)
    axis = offset / distance[:, None]
    # The velocities that collide form a cone round the axis, with a ball at its narrow end.
    sine = np.minimum(separation / distance, 1.0)
    from_ball = closing - offset / horizon
    reach = _length(from_ball)
    along = _dot(from_ball, axis)
    aside = from_ball - along[:, None] * axis
    # Two that are exactly head-on would have no side to choose.
    aside += 1e-6 * _right_of(axis)
    flank = aside * (np.sqrt(1 - sine * sine) / _length(aside))[:, None] - sine[:, None] * axis
    at_ball = -along > sine * reach
    normal = np.where(at_ball[:, None], from_ball / reach[:, None], flank)
    change = np.where(at_ball, separation / horizon - reach, -_dot(closing, flank))
    return Limits(normal, _dot(normal, velocity) + others.share * change, np.full(len(sine), _SOFT))


def braking_limits(
    velocity: Floats, others: Neighbours, separation: float, acceleration: Floats, lag: float
) -> Limits:
    """`acceleration` is this vehicle's along each axis. `lag` seconds pass before it brakes."""
    distance = _length(others.offset)
    away = -others.offset / distance[:, None]
    braking = _BRAKING / others.share / _length(away / acceleration)
    gap = distance - separation
    allowed = np.sqrt(2 * braking * np.maximum(gap, 0) + (braking * lag) ** 2) - braking * lag
    allowed += np.minimum(gap, 0)
    own = _dot(away, velocity)
    together = own + others.share * (_dot(away, others.velocity) - own)
    # One that is drawing away may be brought up short by a third, so that is only partly trusted.
    least = np.maximum(together, _TRUST * together - _TRUSTED_SPEED) - others.share * allowed
    return Limits(away, least, np.full(len(gap), FIRM))


def best_velocity(wanted: Floats, *limits: Limits) -> Floats:
    """The one with the least sum of squared penalties and squared distance from `wanted`."""
    normal, least, weight = map(np.concatenate, zip(*limits, strict=True))
    shortfall = least - _dot(normal, wanted)
    if not (shortfall > 0).any():
        return wanted
    # The dual of that problem is least squares in multipliers that are not negative.
    matrix = np.concatenate([normal.T, np.diag(1 / weight)])
    target = np.concatenate([np.zeros(3), weight * shortfall])
    multipliers, _ = nnls(matrix, target, maxiter=50 * len(weight))
    return np.asarray(wanted + (normal * multipliers[:, None]).sum(axis=0))


def _right_of(axis: Floats) -> Floats:
    """Square to each axis, and opposite for opposite axes."""
    east, north, up = axis.T
    return np.column_stack([north + 1e-3 * up, -east, -1e-3 * east])


def _dot(one: Floats, other: Floats) -> Floats:
    return np.asarray((one * other).sum(axis=1))


def _length(rows: Floats) -> Floats:
    return np.maximum(np.sqrt(_dot(rows, rows)), _TINY)
