"""Whether a route keeps above the ground, within the vehicle's reach, and to its fences."""

import math
from collections.abc import Sequence

import shapely

from skyshoal import ScenarioError, Vec3
from skyshoal.backend import Abilities
from skyshoal_planner.missions.items import Zone
from skyshoal_planner.missions.site import Site


class Limits:
    def __init__(self, zones: Sequence[Zone], site: Site, can: Abilities) -> None:
        self._site, self._can = site, can
        self._zones = []
        for zone in zones:
            corners = [site.east_north(*corner)[:2] for corner in zone.corners]
            if zone.radius:
                shape = shapely.Point(corners[0]).buffer(zone.radius, quad_segs=128)
            else:
                shape = shapely.make_valid(shapely.Polygon(corners))
            shapely.prepare(shape)
            self._zones.append((zone, shape))

    def check(self, start: Vec3, end: Vec3) -> None:
        can, height = self._can, self._site.height(end)
        if can.takes_off and height < -0.3:
            raise ScenarioError(
                f"it is {-height:.1f} m below the ground. Check its height and frame"
            )
        floor = -math.inf if can.takes_off else can.floor
        if not (can.planar or floor <= end.up <= can.ceiling):
            side, limit = ("below", floor) if end.up < floor else ("above", can.ceiling)
            raise ScenarioError(
                f"it is at up = {end.up:g}, and this vehicle cannot go {side} {limit:g}. "
                "Check its height and frame"
            )
        if (distance := math.hypot(end.east, end.north)) > can.fence_radius:
            raise ScenarioError(f"it is {distance:.0f} m from the origin. Raise `fence_radius`")
        if can.takes_off and self._site.is_blocked(start, end):
            raise ScenarioError(
                "the way there runs into a hill or a building. Raise it or the return's height, "
                "or use the terrain frame"
            )
        self._check_zones(start, end)

    def allow(self, start: Vec3, end: Vec3) -> bool:
        try:
            self.check(start, end)
        except ScenarioError:
            return False
        return True

    def check_floor(self, end: Vec3) -> None:
        """For a leg. Takeoffs and landings may pass the floor."""
        if end.up < self._can.fence_floor:
            raise ScenarioError(f"it is at up = {end.up:g}, under the fence. Lower `floor`")

    def _check_zones(self, start: Vec3, end: Vec3) -> None:
        """As on the autopilot, it must be inside every inclusion and outside every exclusion."""
        for zone, shape in self._zones:
            leg = shapely.MultiPoint([start[:2], end[:2]]).convex_hull  # a point if it is vertical
            if zone.inclusion and not shape.covers(leg):
                raise ScenarioError(f"the route leaves {zone.name}, an inclusion. Move one of them")
            if not zone.inclusion and shape.intersects(leg):
                raise ScenarioError(
                    f"the route crosses {zone.name}, an exclusion. Move one of them"
                )
