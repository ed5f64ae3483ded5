"""The world of a scenario that has a `[world]` table."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal import ScenarioError, Vec3
from skyshoal.backend import SettingError, Skyline, World, derive_seed
from skyshoal.scenario import Plan
from skyshoal_world import geometry, maps
from skyshoal_world.settings import TargetGroup, WorldSettings
from skyshoal_world.shapes import Floats


class Landscape(World):
    """What agents get as `me.world`, and radios, vehicles and sensors as `context.world`."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.settings: WorldSettings = plan.tables["world"]
        self.terrain, self.buildings, self.zones, self.warnings = maps.map_of(plan)
        has_terrain, self._at_sea = self.terrain is not geometry.NO_TERRAIN, maps.is_at_sea(plan)
        self.empty = not (has_terrain or len(self.buildings.tops))
        self.water = self._at_sea and has_terrain
        self.lowest = 0.0 if self.water else float(self.terrain.heights.min())
        places = self.place([charger.position for charger in self.settings.chargers])
        self.chargers = [Vec3(*place) for place in places.tolist()]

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
        return np.asarray(points, float)[..., 2] < geometry.top(self.zones, points)

    def first_forbidden(self, starts: ArrayLike, ends: ArrayLike) -> Floats:
        """As `first_hit`, for no-fly zones."""
        return geometry.first_hit(geometry.NO_TERRAIN, self.zones, starts, ends)

    def place(self, points: ArrayLike) -> Floats:
        """Puts down what is at up = 0, and lifts what is inside something onto it."""
        placed = np.array(points, float).reshape(-1, 3)
        up, surface = placed[:, 2], self.surface(placed)
        if self._at_sea and not self.water:  # with no sea floor, the water is deep
            surface[surface == 0] = -np.inf
        placed[:, 2] = np.where(up == 0, self.support(placed), np.maximum(up, surface))
        return placed

    def charging_power(self, point: Sequence[float]) -> float:
        chargers = zip(self.settings.chargers, self.chargers, strict=True)
        return max((x.power for x, at in chargers if math.dist(at, point) <= x.radius), default=0.0)

    def target_tracks(self) -> Callable[[float], Floats]:
        groups = []
        for index, group in enumerate(self.settings.targets):
            try:
                groups.append(self._tracks(group, derive_seed(self.plan.seed, "targets", index)))
            except SettingError as error:
                part = "placement" if error.key == "separation" else "mobility"
                raise ScenarioError(f"world.targets.{index}.{part}.{error.key}: {error}") from None
        return lambda seconds: np.concatenate([np.zeros((0, 3)), *(at(seconds) for at in groups)])

    def _tracks(self, group: TargetGroup, seed: int) -> Callable[[float], Floats]:
        starts = np.array(group.positions or np.zeros((group.count or 1, 3)))
        if group.placement:
            starts = group.placement.points(len(starts), seed)
        if group.mobility is None:
            placed = self.place(starts)
            return lambda _: placed
        tracks = group.mobility.tracks(starts, seed, group.placement)
        return lambda seconds: self.place(tracks.at(seconds)[0])
