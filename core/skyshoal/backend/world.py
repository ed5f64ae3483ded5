"""The interface of the world that vehicles, radios and sensors share."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.hooks import resolve
from skyshoal.scenario import Plan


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


def world_of(plan: Plan) -> World:
    """The world of the plugin whose table the scenario has, or else the empty one."""
    for name, model in plan.registry.worlds.items():
        if name in plan.tables:
            world: World = resolve(model.factory)(plan)
            return world
    return World(plan)
