"""Puts a mission's latitudes, longitudes and heights into the scenario's frame."""

import math
from collections.abc import Iterator
from functools import cache

import shapely

from skyshoal import ScenarioError, Vec3
from skyshoal.backend import Abilities, World
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_local
from skyshoal_planner.missions import curves
from skyshoal_planner.missions.items import ABOVE_HOME, ABOVE_SEA, FRAMES, Item, Mission

_FARTHEST = 100_000
_TERRAIN_STEP = 10.0
_TERRAIN_TOLERANCE = 0.3


class Site:
    def __init__(
        self, mission: Mission, origin: Origin, start: Vec3, world: World, can: Abilities
    ) -> None:
        # An underwater vehicle's heights count from the surface, not from the sea floor.
        is_level = world.empty or not (can.takes_off or can.planar)
        self._world, self._level = None if is_level else world, can.ground
        if not is_level:  # the world lifts a start onto the ground
            start = start._replace(up=max(start.up, self.resting(start).up))
        self.start, self._origin = start, origin
        self.home = self.resting(start)
        self.east_north = cache(
            lambda lat, lon: Vec3(*map(float, to_local(origin, lat, lon, 0)[:2]))
        )
        self._sea_level = -origin.alt
        # The file's altitudes were chosen for the ground at its own home, whatever the origin's is.
        home = mission.home
        if home and home.alt and home.has_place and FRAMES.get(home.frame) == ABOVE_SEA:
            self._sea_level = self.resting(self.east_north(home.lat, home.lon)).up - home.alt
        self.sea_level_moved = self._sea_level + origin.alt

    def ground(self, east: float, north: float) -> float:
        """The terrain, or the water over it."""
        if not self._world:
            return self._level
        up = float(self._world.ground([(east, north, 0.0)])[0])
        return max(up, 0.0) if self._world.water else up

    def resting(self, point: Vec3) -> Vec3:
        """Where a vehicle that came straight down would rest, which may be a roof or water."""
        up = float(self._world.support([point])[0]) if self._world else self._level
        return point._replace(up=up)

    def clearance(self, point: Vec3) -> float:
        return point.up - self.resting(point).up

    def beneath(self, item: Item, here: Vec3) -> Vec3:
        """The item's place, at the height of `here`."""
        if not item.has_place:
            return here
        self._frame(item)
        place = self.east_north(item.lat, item.lon)._replace(up=here.up)
        if place.distance(self.start) > _FARTHEST or self._is_on_the_far_side(item):
            raise ScenarioError(
                "it is over 100 km away. Set the scenario's `origin` near the mission"
            )
        return place

    def up(self, item: Item, place: Vec3) -> float:
        frame = self._frame(item)
        if frame == ABOVE_SEA:
            return self._sea_level + item.alt
        return (self.home.up if frame == ABOVE_HOME else self.ground(*place[:2])) + item.alt

    def height(self, point: Vec3) -> float:
        return point.up - self.ground(point.east, point.north)

    def at_height(self, point: Vec3, height: float) -> Vec3:
        return point._replace(up=self.ground(point.east, point.north) + height)

    def is_blocked(self, start: Vec3, end: Vec3) -> bool:
        """Whether a hill or a building stands on the line, more than grazing it."""
        if not self._world or math.dist(start[:2], end[:2]) < 0.1:
            return False
        lift = Vec3(0, 0, _TERRAIN_TOLERANCE)
        return bool(self._world.blocked([start + lift], [end + lift])[0])

    def over_terrain(self, start: Vec3, end: Vec3) -> Iterator[Vec3]:
        """The corners after `start` of a leg whose height above the ground changes evenly."""
        steps = int(start.distance(end) / _TERRAIN_STEP) + 1
        first, last = self.height(start), self.height(end)
        profile = []
        for step in range(steps + 1):
            east, north, _ = start + (end - start) * (step / steps)
            up = self.ground(east, north) + first + (last - first) * step / steps
            profile.append((step * _TERRAIN_STEP, up))
        for along, up in shapely.LineString(profile).simplify(_TERRAIN_TOLERANCE).coords[1:]:
            yield (start + (end - start) * (along / _TERRAIN_STEP / steps))._replace(up=up)

    def spline(
        self, start: Vec3, end: Vec3, leaving: Vec3, arriving: Vec3
    ) -> Iterator[tuple[Vec3, float]]:
        """A spline in heights above the ground."""
        start, end = (point._replace(up=self.height(point)) for point in (start, end))
        leaving, arriving = leaving._replace(up=0), arriving._replace(up=0)
        for point, radius in curves.spline(start, end, leaving, arriving):
            yield self.at_height(point, point.up), radius

    def _is_on_the_far_side(self, item: Item) -> bool:
        """Which projects onto the same east and north as the near side."""
        here, there, apart = map(
            math.radians, (self._origin.lat, item.lat, item.lon - self._origin.lon)
        )
        return math.tan(here) * math.tan(there) + math.cos(apart) < 0

    def _frame(self, item: Item) -> int:
        if item.frame not in FRAMES:
            raise ScenarioError(f"frame {item.frame} is not latitude and longitude. Use frame 3")
        return FRAMES[item.frame]
