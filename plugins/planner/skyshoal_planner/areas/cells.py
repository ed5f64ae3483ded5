"""Divides polygons into square cells."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from skyshoal import ScenarioError
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_local
from skyshoal_planner.areas.shapes import Ring, Shape, check_degrees
from skyshoal_planner.grid import Cell

MOST_CELLS = 20_000
_MOST_IN_BOUNDS = 1_000_000
_SLACK = 0.005
"""The part of a cell that may stick out, so that rounding in a file's degrees costs no row."""


class Area(NamedTuple):
    cells: list[Cell]
    starts: list[Cell]
    origin: Origin
    offset: tuple[float, float] = (0.0, 0.0)
    """Metres east and north from the origin to the centre of cell (0, 0)."""
    fields: Sequence[list[Cell]] = ()
    """The cells of each separate field."""
    obstacles: Any = None
    """What a flight between fields must avoid. In it, cell (0, 0) is the unit square."""
    warnings: Sequence[str] = ()


class _Polygon(NamedTuple):
    name: str
    outline: Any
    holes: list[Any]


def check_count(count: float, most: int) -> None:
    if count > most:
        raise ScenarioError(
            f"about {count:,.0f} cells is past the limit of {MOST_CELLS:,} free cells "
            f"({_MOST_IN_BOUNDS:,} in the bounding box). Raise --cell, or split the area."
        )


def divide(shapes: Sequence[Shape], size: float) -> Area:
    """A cell stays if it lies wholly in a field, and clear of every obstacle."""
    for shape in shapes:
        for ring in shape.rings:
            check_degrees(shape.name, ring)
            if shape.role != "start" and len(set(map(tuple, ring))) < 3:
                raise ScenarioError(f"{shape.name} has a ring of fewer than three corners")
    field_role = "field" if any(shape.role == "field" for shape in shapes) else "fence"
    outlines = [shape.rings[0] for shape in shapes if shape.role == field_role]
    if not outlines:
        raise ScenarioError(
            "it holds no polygon to cover. Draw the area as one, and not as a line."
        )
    anchor = Origin(lat=outlines[0][0][1], lon=outlines[0][0][0])
    corners = _metres(anchor, [corner for outline in outlines for corner in outline])
    south_west, extent = corners.min(axis=0), np.ptp(corners, axis=0) / size
    check_count((extent + 1).prod(), _MOST_IN_BOUNDS)

    def in_cells(ring: Ring) -> Any:
        return (_metres(anchor, ring) - south_west) / size

    def polygons(role: str) -> list[_Polygon]:
        chosen = (shape for shape in shapes if shape.role == role)
        return [_polygon(shape.name, [in_cells(ring) for ring in shape.rings]) for shape in chosen]

    fields = polygons(field_role)
    land, holes, warnings = _merge(fields)
    blocked = [holes, *(obstacle.outline for obstacle in polygons("obstacle"))]
    if field_role == "field":
        surroundings = shapely.box(0, 0, *extent).buffer(10)
        blocked += [surroundings - fence.outline.buffer(_SLACK) for fence in polygons("fence")]
    obstacles = shapely.union_all(blocked)
    places = _free_cells(land - obstacles, obstacles, extent)
    cells: list[Cell] = [(x, y) for x, y in places.tolist()]
    centres = shapely.STRtree(shapely.points(places + 0.5))
    warnings += [
        f"no cell fits in {field.name}, so it is left out. Lower --cell."
        for field in fields
        if not len(centres.query(field.outline.buffer(0.5), "contains"))
    ]
    starts = []
    for shape in shapes:
        if shape.role == "start" and cells:
            start = shapely.Point(in_cells(shape.rings[0])[0])
            if obstacles.contains(start):
                raise ScenarioError(f"{shape.name} is inside an obstacle. Move it to open ground.")
            starts.append(cells[centres.query_nearest(start).min()])
    members = (sorted(centres.query(part, "contains")) for part in shapely.get_parts(land))
    parts = [[cells[index] for index in part] for part in members if part]
    east, north = (south_west + size / 2).tolist()
    return Area(cells, starts, anchor, (east, north), parts, obstacles, warnings)


def _metres(anchor: Origin, ring: Ring) -> Any:
    lon, lat = np.array(ring, float).T
    return np.column_stack(to_local(anchor, lat, lon, 0)[:2])


def _polygon(name: str, rings: Sequence[Any]) -> _Polygon:
    outline, *holes = polygons = [shapely.Polygon(ring) for ring in rings]
    for number, polygon in enumerate(polygons):
        if not polygon.is_valid:
            where = f"hole {number} of {name}" if number else name
            raise ScenarioError(f"{where} crosses itself. Put its corners in order.")
    return _Polygon(name, outline, holes)


def _merge(fields: Sequence[_Polygon]) -> tuple[Any, Any, list[str]]:
    """All the land, its holes, and warnings. Only a field that lies within a hole fills it."""
    solid = [field.outline - shapely.union_all(field.holes) for field in fields]
    index = shapely.STRtree([field.outline for field in fields])
    holes = [
        hole - shapely.union_all([solid[i] for i in index.query(hole.buffer(_SLACK), "covers")])
        for field in fields
        for hole in field.holes
    ]
    warnings = [
        f"{fields[inner].name} lies inside {fields[outer].name}, and is covered with it. "
        "If it is an obstacle, make it a hole."
        for outer, inner in index.query(solid, "contains_properly").T
    ]
    # Neighbours that share a border must merge, though their corners are rounded differently.
    grown = shapely.buffer(solid, _SLACK / 4, join_style="mitre")
    return shapely.union_all(grown), shapely.union_all(holes), warnings


def _free_cells(clear: Any, obstacles: Any, extent: Any) -> Any:
    check_count(clear.area - clear.length, MOST_CELLS)
    x, y = np.mgrid[: math.ceil(extent[0]), : math.ceil(extent[1])].reshape(2, -1)
    shapely.prepare(clear)
    centred = shapely.contains_xy(clear, x + 0.5, y + 0.5)
    x, y = x[centred], y[centred]
    boxes = shapely.box(x + _SLACK, y + _SLACK, x + 1 - _SLACK, y + 1 - _SLACK)
    # Even a wall thinner than the slack, on the line between two cells, must block them.
    walls = obstacles.difference(obstacles.buffer(-2 * _SLACK).buffer(4 * _SLACK))
    fits = shapely.covers(clear, boxes) & ~shapely.dwithin(boxes, walls, 2 * _SLACK)
    return np.column_stack([x[fits], y[fits]])
