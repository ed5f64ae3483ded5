"""The interface of the world that vehicles, radios and sensors share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.hooks import resolve
from skyshoal.scenario import Plan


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

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def ground(self, points: ArrayLike) -> NDArray[np.float64]:
        """The `up` of the terrain at each point. It is below 0 where that is a sea floor."""
        return np.zeros(np.shape(points)[:-1])

    def surface(self, points: ArrayLike) -> NDArray[np.float64]:
        """The `up` of the highest solid thing at each point: a roof, or else the terrain."""
        return self.ground(points)

    def blocked(self, starts: ArrayLike, ends: ArrayLike) -> NDArray[np.bool_]:
        """Whether anything solid lies on each straight line."""
        return np.zeros(np.shape(starts)[:-1], bool)

    def skyline(self, starts: ArrayLike, ends: ArrayLike) -> Skyline:
        """By default, whatever blocks a line is two walls with no way over them."""
        blocked = self.blocked(starts, ends)
        height = np.where(blocked, np.inf, -np.inf)
        return Skyline(height, height, 2.0 * blocked, height)


def world_of(plan: Plan) -> World:
    """The world of the plugin whose table the scenario has, or else the empty one."""
    for name, model in plan.registry.worlds.items():
        if name in plan.tables:
            world: World = resolve(model.factory)(plan)
            return world
    return World(plan)
