"""The world of a scenario that has a `[world]` table."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.backend import Skyline, World
from skyshoal.scenario import Plan
from skyshoal_world import generated, geometry
from skyshoal_world.settings import WorldSettings
from skyshoal_world.shapes import Floats, Footprint, Prisms


class Landscape(World):
    """What agents get as `me.world`: the map, without the targets on it."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        settings: WorldSettings = plan.tables["world"]
        self.terrain = geometry.NO_TERRAIN
        if settings.hills:
            self.terrain = generated.hills(settings.hills, plan.seed)
        footprints = generated.town(settings.town, plan.seed) if settings.town else []
        footprints += [Footprint([each.corners()], each.height) for each in settings.obstacles]
        self.buildings = Prisms.of(footprints, self.ground)
        zones = [Footprint([each.corners()], each.height) for each in settings.no_fly]
        self.zones = Prisms.of(zones, self.ground)
        self.empty = self.terrain is geometry.NO_TERRAIN and not footprints

    def ground(self, points: ArrayLike) -> Floats:
        return geometry.ground(self.terrain, points)

    def surface(self, points: ArrayLike) -> Floats:
        return np.maximum(self.ground(points), geometry.top(self.buildings, points))

    def first_hit(self, starts: ArrayLike, ends: ArrayLike) -> Floats:
        return geometry.first_hit(self.terrain, self.buildings, starts, ends)

    def blocked(self, starts: ArrayLike, ends: ArrayLike) -> NDArray[np.bool_]:
        return self.first_hit(starts, ends) <= 1

    def skyline(self, starts: ArrayLike, ends: ArrayLike) -> Skyline:
        found = geometry.skyline(self.terrain, self.buildings, starts, ends)
        return Skyline(*np.moveaxis(found, -1, 0))

    def forbidden(self, points: ArrayLike) -> NDArray[np.bool_]:
        return np.less(np.asarray(points)[..., 2], geometry.top(self.zones, points))

    def first_forbidden(self, starts: ArrayLike, ends: ArrayLike) -> Floats:
        """As `first_hit`, for no-fly zones."""
        return geometry.first_hit(geometry.NO_TERRAIN, self.zones, starts, ends)
