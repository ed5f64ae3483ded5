"""Reads an area, from GeoJSON, a QGC WPL file or a text grid, and divides it into cells."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from skyshoal import ScenarioError
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_local
from skyshoal_planner import files, geojson, waypoints
from skyshoal_planner.grid import Cell

MOST_CELLS = 20_000
_MOST_IN_BOUNDS = 1_000_000
_SLACK = 0.005
"""The part of a cell that may stick out, so that rounding in a file's degrees costs no row."""

Ring = Sequence[Sequence[float]]
"""Longitudes and latitudes."""


class Area(NamedTuple):
    cells: list[Cell]
    starts: list[Cell]
    origin: Origin
    offset: tuple[float, float] = (0.0, 0.0)
    """Metres east and north from the origin to the centre of cell (0, 0)."""


def read_area(path: Path, size: float) -> Area:
    try:
        text = files.read_text(path)
        if waypoints.is_wpl(text):
            area = _from_wpl(text, size)
        elif files.is_json(text):
            area = _from_geojson(text, size)
        else:
            area = _from_text(text)
        if not area.cells:
            raise ScenarioError("no free cell fits in the area. Check it, or lower --cell.")
        _limit(len(area.cells), MOST_CELLS)
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from None
    return area


def _limit(count: float, most: int) -> None:
    if count > most:
        raise ScenarioError(
            f"about {count:,.0f} cells is past the limit of {MOST_CELLS:,} free cells "
            f"({_MOST_IN_BOUNDS:,} in the bounding box). Raise --cell, or split the area."
        )


def _from_text(text: str) -> Area:
    rows = [(n, "".join(line.split())) for n, line in enumerate(text.splitlines(), 1)]
    rows = [(line, row) for line, row in rows if row]
    for line, row in rows:
        if strange := row.lstrip(".#Ss"):
            raise ScenarioError(
                f"line {line}: {strange[0]!r} has no meaning. An area is GeoJSON, a QGC WPL "
                "file, or a grid of . (free), # (blocked) and S (a start)."
            )
    _limit(sum(len(row) - row.count("#") for _, row in rows), MOST_CELLS)
    cells, starts = [], []
    for down, (line, row) in enumerate(rows):
        if len(row) != len(rows[0][1]):
            raise ScenarioError(
                f"line {line}: has {len(row)} cells, and the first has {len(rows[0][1])}"
            )
        north = len(rows) - 1 - down
        cells += [(east, north) for east, mark in enumerate(row) if mark != "#"]
        starts += [(east, north) for east, mark in enumerate(row) if mark in "Ss"]
    return Area(cells, starts, Origin())


def _from_wpl(text: str, size: float) -> Area:
    """A polygon runs from a TAKEOFF to a LAND. The first is the area, and the rest obstacles."""
    rings: list[list[tuple[float, float]]] = []
    starts, inside = [], False
    for item in waypoints.parse_wpl(text):
        if item.command == waypoints.RETURN:
            starts += [(item.lon, item.lat)] if item.lon or item.lat else []
        elif inside or item.command == waypoints.TAKEOFF:
            rings += [] if inside else [[]]
            rings[-1].append((item.lon, item.lat))
            inside = item.command != waypoints.LAND
    if inside or not rings:
        raise ScenarioError("each polygon must run from a TAKEOFF item (22) to a LAND item (21)")
    return _divide([rings], starts, size)


def _from_geojson(text: str, size: float) -> Area:
    shapes = geojson.read_shapes(text)
    polygons = [
        [[place[:2] for place in ring] for ring in shape.coordinates]
        for shape in shapes
        if isinstance(shape, geojson.Polygon) and shape.coordinates
    ]
    if not polygons:
        raise ScenarioError("it holds no Polygon. Draw the area as one, and not as a line.")
    starts = [shape.coordinates[:2] for shape in shapes if isinstance(shape, geojson.Point)]
    return _divide(polygons, starts, size)


def _divide(polygons: Sequence[Sequence[Ring]], starts: Ring, size: float) -> Area:
    """Each polygon is an outline and its obstacles. A cell stays if it lies wholly in the clear."""
    corners = [point for rings in polygons for ring in rings for point in ring]
    for lon, lat in [*corners, *starts]:
        if not (abs(lon) <= 180 and abs(lat) <= 90):
            raise ScenarioError(
                f"[{lon}, {lat}] is not WGS84 degrees, longitude first. Reproject the file."
            )
    if any(len(set(map(tuple, ring))) < 3 for rings in polygons for ring in rings):
        raise ScenarioError("a polygon has fewer than three corners")
    anchor = Origin(lat=corners[0][1], lon=corners[0][0])

    def local(points: Ring) -> Any:
        lon, lat = np.array(points, float).reshape(-1, 2).T
        return np.column_stack(to_local(anchor, lat, lon, 0)[:2]) / size

    shapes = [[shapely.Polygon(local(ring)) for ring in rings] for rings in polygons]
    for number, shape in enumerate((shape for rings in shapes for shape in rings), 1):
        if not shape.is_valid:
            raise ScenarioError(f"polygon {number} crosses itself. Put its corners in order.")
    outlines = [rings[0] for rings in shapes]
    # An island in a hole is fine; a polygon on open ground was probably meant as an obstacle.
    for outer, inner in shapely.STRtree(outlines).query(outlines, predicate="contains_properly").T:
        if not any(hole.covers(outlines[inner]) for hole in shapes[outer][1:]):
            raise ScenarioError("a polygon lies inside another. Make an obstacle a hole.")
    clear = shapely.union_all(
        [rings[0].difference(shapely.union_all(rings[1:])) for rings in shapes]
    )
    west, south, east, north = shapely.total_bounds(outlines)
    _limit((east - west + 1) * (north - south + 1), _MOST_IN_BOUNDS)
    _limit(clear.area - clear.length, MOST_CELLS)
    x, y = np.mgrid[: math.ceil(east - west), : math.ceil(north - south)].reshape(2, -1)
    shapely.prepare(clear)
    centred = shapely.contains_xy(clear, west + x + 0.5, south + y + 0.5)
    x, y = x[centred], y[centred]
    boxes = shapely.box(
        west + x + _SLACK, south + y + _SLACK, west + x + 1 - _SLACK, south + y + 1 - _SLACK
    )
    obstacles = shapely.union_all([hole for rings in shapes for hole in rings[1:]]).difference(
        clear
    )
    # Even a fence thinner than the slack, on the line between two cells, must block them.
    fences = obstacles.difference(obstacles.buffer(-2 * _SLACK).buffer(4 * _SLACK))
    fits = shapely.covers(clear, boxes) & ~shapely.dwithin(boxes, fences, 2 * _SLACK)
    cells = list(zip(x[fits].tolist(), y[fits].tolist(), strict=True))
    start_cells = []
    for number, place in enumerate(local(starts) if cells and starts else (), 1):
        if obstacles.contains(shapely.Point(place)):
            raise ScenarioError(f"start {number} is inside an obstacle. Move it to open ground.")
        offsets = np.array(cells) + 0.5 + np.array([west, south]) - place
        start_cells.append(cells[int(np.hypot(*offsets.T).argmin())])
    return Area(cells, start_cells, anchor, ((west + 0.5) * size, (south + 0.5) * size))
