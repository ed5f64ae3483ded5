"""What every format of area comes to: named polygons and points on the Earth."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from skyshoal import ScenarioError
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_geodetic
from skyshoal_planner.missions.items import Zone

Ring = Sequence[Sequence[float]]
"""Longitudes and latitudes."""

_SIDES_OF_A_CIRCLE = 180


class Shape(NamedTuple):
    name: str
    """How a message points to it in its file."""
    role: Literal["field", "obstacle", "fence", "start"]
    """A fence keeps the drones in. Where there is no field, it is the field too."""
    rings: Sequence[Ring]
    """An outline and its holes. A start is a ring of one point."""


def label(kind: str, number: int, name: object = None) -> str:
    return f"{kind} {number}" + (f" ({str(name)[:60]!r})" if name else "")


def check_degrees(name: str, ring: Ring) -> None:
    for lon, lat in ring:
        if not (abs(lon) <= 180 and abs(lat) <= 90):
            raise ScenarioError(
                f"{name}: longitude {lon} and latitude {lat} are not WGS84 degrees. "
                "Check their order, or reproject the file."
            )


def from_zone(zone: Zone) -> Shape:
    ring: Ring = [(lon, lat) for lat, lon in zone.corners]
    check_degrees(zone.name, ring)
    if zone.radius:
        angles = np.linspace(0, 2 * np.pi, _SIDES_OF_A_CIRCLE, endpoint=False)
        # The polygon errs on the safe side: inside an inclusion, and outside an exclusion.
        radius = zone.radius / (1 if zone.inclusion else np.cos(np.pi / _SIDES_OF_A_CIRCLE))
        centre = Origin(lat=ring[0][1], lon=ring[0][0])
        lat, lon, _ = to_geodetic(centre, radius * np.sin(angles), radius * np.cos(angles), 0)
        ring = np.column_stack([lon, lat]).tolist()
    return Shape(zone.name, "fence" if zone.inclusion else "obstacle", [ring])


def reprojected(shapes: list[Shape], projection: str, source: str) -> list[Shape]:
    """In longitude and latitude. `source` is the part of the file that names the projection."""
    import pyproj

    try:
        transformer: Any = pyproj.Transformer.from_crs(projection, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise ScenarioError(
            f"its {source} names no known projection. Export it in WGS84."
        ) from None
    return [
        shape._replace(rings=[list(transformer.itransform(ring)) for ring in shape.rings])
        for shape in shapes
    ]
