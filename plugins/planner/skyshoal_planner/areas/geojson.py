"""The polygons and points of a GeoJSON file. Other shapes are ignored."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from skyshoal_planner.areas.shapes import Shape, label, reprojected
from skyshoal_planner.files import parse_json

Position = Annotated[list[float], msgspec.Meta(min_length=2)]
"""Longitude, latitude, and perhaps an altitude."""


class _Projection(msgspec.Struct):
    properties: dict[str, Any] = {}


class _Node(msgspec.Struct, tag=True, kw_only=True):
    """The name of each subclass is its `type` in the file."""

    crs: _Projection | None = None
    """No longer in the standard, but QGIS and GDAL write it for a projected layer."""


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
    properties: Any = None
    id: Any = None


class FeatureCollection(_Node):
    features: list[Feature]


_Geometry = (
    Point | MultiPoint | Polygon | MultiPolygon | LineString | MultiLineString | GeometryCollection
)


def read_shapes(text: str) -> list[Shape]:
    root = parse_json(text, FeatureCollection | Feature | _Geometry, "GeoJSON")
    if isinstance(root, FeatureCollection):
        features = root.features
    else:
        features = [root if isinstance(root, Feature) else Feature(root)]
    shapes = [
        shape
        for number, feature in enumerate(features, 1)
        for shape in _shapes(
            feature.geometry, label("feature", number, name_in(feature.properties) or feature.id)
        )
    ]
    if root.crs and (name := root.crs.properties.get("name")):
        return reprojected(shapes, str(name), "`crs`")
    return shapes


def geometry_shapes(geometry: object, name: str) -> Iterator[Shape]:
    """Of one geometry that another library has parsed."""
    return _shapes(msgspec.convert(geometry, _Geometry), name)


def name_in(properties: object) -> object:
    if not isinstance(properties, dict):
        return None
    return next((value for key, value in properties.items() if "name" in key.lower()), None)


def _shapes(node: _Geometry | None, name: str) -> Iterator[Shape]:
    match node:
        case GeometryCollection(parts):
            for part in parts:
                yield from _shapes(part, name)
        case MultiPoint(places):
            for place in places:
                yield from _shapes(Point(place), name)
        case MultiPolygon(polygons):
            for number, rings in enumerate(polygons, 1):
                yield from _shapes(Polygon(rings), f"{name}, part {number}")
        case Point(place):
            yield Shape(name, "start", [[place[:2]]])
        case Polygon(rings) if rings:
            yield Shape(name, "field", [[place[:2] for place in ring] for ring in rings])
