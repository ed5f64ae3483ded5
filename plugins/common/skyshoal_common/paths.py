"""What a propagation model is given: many paths from a sender to a receiver, as arrays."""

import math
from functools import cached_property, lru_cache
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Dice, World
from skyshoal_common.pathloss import SPEED_OF_LIGHT

Floats = NDArray[np.float64]
Ids = NDArray[np.integer[Any]]

ANTENNA_HEIGHT = 0.2
"""Metres, for a vehicle on the ground. An antenna right on it would be heard by nobody."""

_WAVES = 128
_PATHS_AT_ONCE = 2048


@attrs.frozen(slots=False, eq=False)
class Paths:
    """Each array has an entry, or a row, for each path. Metres and hertz."""

    sender: Ids
    """The vehicle's id, or 0 for an interferer."""
    receiver: Ids
    start: Floats
    """East, north and up of the sender."""
    end: Floats
    frequency: float
    exponent: float
    world: World

    @property
    def wavelength(self) -> float:
        return SPEED_OF_LIGHT / self.frequency

    @cached_property
    def distance(self) -> Floats:
        """At least a millimetre, so that its logarithm is finite."""
        east, north, up = (self.end - self.start).T
        return np.asarray(np.sqrt(east * east + north * north + up * up).clip(1e-3))

    @cached_property
    def level_distance(self) -> Floats:
        east, north, _ = (self.end - self.start).T
        return np.asarray(np.sqrt(east * east + north * north))

    @cached_property
    def start_height(self) -> Floats:
        """Above the ground, or the water."""
        return self._height(self.start)

    @cached_property
    def end_height(self) -> Floats:
        return self._height(self.end)

    @cached_property
    def antennas(self) -> tuple[Floats, Floats]:
        return antennas(self.world, self.start), antennas(self.world, self.end)

    @cached_property
    def blocked(self) -> NDArray[np.bool_]:
        """Whether terrain or a building lies between the antennas."""
        return self.world.blocked(*self.antennas)

    def _height(self, points: Floats) -> Floats:
        ground = self.world.ground(points)
        return np.maximum(points[:, 2] - (ground.clip(0) if self.world.water else ground), 0.0)

    def normal(self, name: str, correlation_distance: float) -> Floats:
        """A draw with mean 0 and deviation 1 that follows from the seed, `name` and the places.

        It is the same both ways. As either end moves by r, the correlation falls as
        exp(-r / correlation_distance).
        """
        waves, phases = _waves(self.world.plan.seed, name)
        vehicles = np.concatenate([self.sender, self.receiver])
        _, first, rows = np.unique(vehicles, return_index=True, return_inverse=True)
        places = np.concatenate([self.start, self.end])[first] / correlation_distance
        # Not a matrix product, whose rounding would depend on which paths come together.
        values = np.cos(sum(places[:, [axis]] * waves[axis] for axis in range(3)) + phases)
        # Each term is one wave at one end times another at the other, taken both ways round.
        left, right = np.hsplit(values, 2)
        ones, others = rows.reshape(2, -1)
        sums = np.empty(len(ones))
        for start in range(0, len(sums), _PATHS_AT_ONCE):
            part = slice(start, start + _PATHS_AT_ONCE)
            one, other = ones[part], others[part]
            sums[part] = (left[one] * right[other] + right[one] * left[other]).sum(axis=1)
        variance = _WAVES / 4 * (1 + np.exp(-2 * self.distance / correlation_distance))
        return np.asarray(sums / np.sqrt(variance))


def antennas(world: World, positions: Floats) -> Floats:
    """The positions, but lifted clear of the ground, where any bump would hide them."""
    lifted = np.array(positions)
    lifted[:, 2] = np.maximum(positions[:, 2], world.ground(positions) + ANTENNA_HEIGHT)
    return lifted


@lru_cache(maxsize=16)
def _waves(seed: int, name: str) -> tuple[Floats, Floats]:
    """Plane waves whose vectors have a Cauchy distribution: the spectrum of exp(-r)."""
    dice, each = Dice(seed, "paths", name), np.arange(_WAVES)
    waves = dice.normal(each, np.arange(3)[:, None]) / abs(dice.normal(each, 3))
    return waves, math.tau * dice.uniform(each, 4)
