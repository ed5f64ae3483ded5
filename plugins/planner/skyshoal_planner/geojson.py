"""The polygons and points of a GeoJSON file. Other shapes, and all properties, are ignored."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from skyshoal_planner.files import parse_json

Position = Annotated[list[float], msgspec.Meta(min_length=2)]
"""Longitude, latitude, and perhaps an altitude."""


class _Node(msgspec.Struct, tag=True):
    """The name of each subclass is its `type` in the file."""


class Point(_Node):
    coordinates: Position


class MultiPoint(_Node):
    coordinates: list[Position]


class Polygon(_Node):
    coordinates: list[list[Position]]


class MultiPolygon(_Node):
    coordinates: list[list[list[Position]]]


class LineString(_Node):
    pass


class MultiLineString(_Node):
    pass


class GeometryCollection(_Node):
    geometries: "list[_Geometry]"


class Feature(_Node):
    geometry: "_Geometry | None"


class FeatureCollection(_Node):
    features: list[Feature]


_Geometry = (
    Point | MultiPoint | Polygon | MultiPolygon | LineString | MultiLineString | GeometryCollection
)


def read_shapes(text: str) -> list[Point | Polygon]:
    return list(_shapes(parse_json(text, FeatureCollection | Feature | _Geometry, "GeoJSON")))


def _shapes(node: Any) -> Iterator[Point | Polygon]:
    match node:
        case FeatureCollection(parts) | GeometryCollection(parts):
            for part in parts:
                yield from _shapes(part)
        case Feature(geometry):
            yield from _shapes(geometry)
        case MultiPoint(places):
            yield from map(Point, places)
        case MultiPolygon(polygons):
            yield from map(Polygon, polygons)
        case Point() | Polygon():
            yield node
