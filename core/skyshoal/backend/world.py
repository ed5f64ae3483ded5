"""The interface of the world that vehicles, radios and sensors share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.hooks import resolve
from skyshoal.scenario import Plan
from skyshoal.vec import Vec3

_HALVINGS = 24


class Skyline(NamedTuple):
    """What stands in, or just under, each of some straight lines. Radios bend over it."""

    rise: NDArray[np.float64]
    """The steepest slope from the start to anything solid, in metres above the line for each
    horizontal metre. Below 0 if the line is clear."""
    fall: NDArray[np.float64]
    """The same from the end."""
    walls: NDArray[np.float64]
    """How many walls and roofs it passes through; infinite if it passes through terrain."""
    nearest: NDArray[np.float64]
    """The greatest h / sqrt(s (1 - s)) of any edge that is h above the line at the share s."""


class World:
    """What stands still. This one is level and empty; a plugin's subclass has a shape.

    Points are rows of east, north and up. Each process builds its own, so it must follow from the
    plan alone.
    """

    empty = True
    """True if the ground is level at 0 and nothing stands on it, so that nobody need ask."""
    water = False
    """True if water fills all below up = 0, so that the terrain there is a sea floor."""
    lowest = 0.0
    """The least `support` anywhere."""
    chargers: Sequence[Vec3] = ()

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def ground(self, points: ArrayLike) -> NDArray[np.float64]:
        """The `up` of the terrain at each point. It is below 0 where that is a sea floor."""
        return np.zeros(np.shape(points)[:-1])

    def surface(self, points: ArrayLike) -> NDArray[np.float64]:
        """The `up` of the highest solid thing at each point: a roof, or else the terrain."""
        return self.ground(points)

    def support(self, points: ArrayLike) -> NDArray[np.float64]:
        """The `up` at which an aircraft, rover or boat rests: on the surface, or on the water."""
        return np.maximum(self.surface(points), 0.0) if self.water else self.surface(points)

    def blocked(self, starts: ArrayLike, ends: ArrayLike) -> NDArray[np.bool_]:
        """Whether anything solid lies on each straight line."""
        return np.zeros(np.shape(starts)[:-1], bool)

    def first_hit(self, starts: ArrayLike, ends: ArrayLike) -> NDArray[np.float64]:
        """The share of each line, from 0 to 1, at which it is blocked. Infinite if it is clear."""
        step = np.subtract(ends, starts)
        starts = np.broadcast_to(starts, step.shape)
        shares = np.ones(step.shape[:-1])
        if (blocked := self.blocked(starts, starts + step)).any():
            for halving in range(1, _HALVINGS):
                shorter = shares - 0.5**halving
                still = self.blocked(starts, starts + step * shorter[..., None])
                shares = np.where(still, shorter, shares)
        return np.where(blocked, shares, np.inf)

    def charging_power(self, point: Sequence[float]) -> float:
        """The watts that a vehicle gets which rests there; 0 away from the chargers."""
        return 0.0

    def target_tracks(self) -> Callable[[float], NDArray[np.float64]]:
        """A function from seconds, which must never go back, to a row for each target.

        Target 1 has the first row. This is the truth, for sensors and rewards but not for agents.
        """
        return lambda _: np.zeros((0, 3))

    def skyline(self, starts: ArrayLike, ends: ArrayLike) -> Skyline:
        """By default, whatever blocks a line is two walls with no way over them."""
        blocked = self.blocked(starts, ends)
        height = np.where(blocked, np.inf, -np.inf)
        return Skyline(height, height, np.where(blocked, 2.0, 0.0), height)


def world_of(plan: Plan) -> World:
    """The world of the plugin whose table the scenario has, or else the empty one."""
    for name, model in plan.registry.worlds.items():
        if name in plan.tables:
            world: World = resolve(model.factory)(plan)
            return world
    return World(plan)
