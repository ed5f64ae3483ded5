"""Whether a route keeps to its plan's fence."""

from collections.abc import Sequence

import shapely

from skyshoal import ScenarioError, Vec3
from skyshoal_planner.missions.items import Zone
from skyshoal_planner.missions.site import Site


class Fence:
    """As on the autopilot, it must be inside every inclusion and outside every exclusion."""

    def __init__(self, zones: Sequence[Zone], site: Site) -> None:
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
        for zone, shape in self._zones:
            leg = shapely.MultiPoint([start[:2], end[:2]]).convex_hull  # a point if it is vertical
            if zone.inclusion and not shape.covers(leg):
                raise ScenarioError(f"the route leaves {zone.name}, an inclusion. Move one of them")
            if not zone.inclusion and shape.intersects(leg):
                raise ScenarioError(
                    f"the route crosses {zone.name}, an exclusion. Move one of them"
                )
