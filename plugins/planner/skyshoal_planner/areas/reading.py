"""Reads an area in whichever format its file has."""

import re
from pathlib import Path

from skyshoal import ScenarioError
from skyshoal.scenario import Origin
from skyshoal_planner import files
from skyshoal_planner.areas import geojson, gis, stations
from skyshoal_planner.areas.cells import MOST_CELLS, Area, check_count, divide
from skyshoal_planner.missions.wpl import is_wpl

FORMATS = "GeoJSON, KML, KMZ, a shapefile, a .poly, a fence, a .plan, a QGC WPL file"


def read_area(path: Path, size: float) -> Area:
    try:
        area = _read(path, size)
        if not area.cells:
            raise ScenarioError("no free cell fits in the area. Check it, or lower --cell.")
        check_count(len(area.cells), MOST_CELLS)
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from None
    return area


def _read(path: Path, size: float) -> Area:
    data = files.read_bytes(path)
    if path.suffix.lower() == ".shp":
        return divide(gis.read_shapefile(path), size)
    if data.startswith(b"PK"):
        return divide(gis.read_zip(data), size)
    if path.suffix.lower() == ".kml" or data.lstrip().startswith(b"<"):
        return divide(gis.read_kml(data), size)
    text = files.decode(data)
    if is_wpl(text):
        return divide(stations.read_wpl(text), size)
    if files.is_json(text):
        is_plan = "mission" in files.parse_json(text, dict, "GeoJSON, nor a .plan")
        return divide(stations.read_plan(text) if is_plan else geojson.read_shapes(text), size)
    if text.split()[-1].upper() == "END":
        return divide(stations.read_osmosis(text), size)
    if any(re.match(r"[-+]?\d", words[0]) for _, words in files.rows(text)):
        return divide(stations.read_corners(text), size)
    return _from_grid(text)


def _from_grid(text: str) -> Area:
    rows = [(n, "".join(line.split())) for n, line in enumerate(text.splitlines(), 1)]
    rows = [(line, row) for line, row in rows if row]
    for line, row in rows:
        if strange := row.lstrip(".#Ss"):
            raise ScenarioError(
                f"line {line}: {strange[0]!r} has no meaning. An area is {FORMATS}, "
                "or a grid of . (free), # (blocked) and S (a start)."
            )
    check_count(sum(len(row) - row.count("#") for _, row in rows), MOST_CELLS)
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
