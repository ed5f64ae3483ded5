"""Reads buildings from GeoJSON or an OpenStreetMap extract."""

import json
import math
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from skyshoal.scenario import Origin
from skyshoal_common.geo import to_local
from skyshoal_world.files import MapError, check_file, origin_remedy
from skyshoal_world.settings import MOST_BUILDINGS
from skyshoal_world.shapes import Floats, Footprint

_GEOJSON, _OSM = (".geojson", ".json"), (".osm", ".pbf")
_BUILDING_TAGS = ("building", "building:part")
_OSM_KEYS = (*_BUILDING_TAGS, "man_made")
_LEVEL_HEIGHT = 3.0
_LENGTH = re.compile(r"""(\d+[.,]?\d*) *(?:m|met(?:er|re)s?|(ft|feet|')(?: *(\d+) *")?)?""")
_HEIGHT_TAGS = ("height", "building:height")
_LEVEL_TAGS = ("building:levels", "building_levels", "levels", "num_floors")

Building = tuple[list[Floats], float]
"""Its rings as the file has them, and its height or NaN."""


def read_buildings(path: Path, origin: Origin, reach: float) -> tuple[list[Footprint], int]:
    """Those within reach, and how many of the file's have no whole outline.

    A height is NaN where the file has none.
    """
    check_file(path, (*_GEOJSON, *_OSM))
    crs, broken = None, 0
    if path.suffix.lower() in _GEOJSON:
        found, crs = _geojson(path)
    else:
        found, broken = _osm(path)
    if broken and not found:
        raise MapError("has no building with a whole outline. Export the ways' nodes too.")
    if not found:
        raise MapError("holds no building. It needs polygons, or ways tagged `building`.")
    rings = [ring for own, _ in found for ring in own]
    lon, lat = _degrees(np.concatenate(rings), crs)
    east, north, _ = to_local(origin, lat, lon, 0.0)
    # East and north are small on the far side of the Earth too.
    near = (np.maximum(abs(east), abs(north)) <= reach) & (abs(lat - origin.lat) < 2)
    near &= np.cos(np.radians(lon - origin.lon)) > 0
    corners, footprints, first = np.column_stack([east, north]).round(3), [], 0
    for own, height in found:
        ends = np.cumsum([len(ring) for ring in own]).tolist()
        if near[first : first + ends[0]].any():
            footprints.append(
                Footprint(np.split(corners[first : first + ends[-1]], ends[:-1]), height)
            )
        first += ends[-1]
    if not footprints:
        raise MapError(origin_remedy(origin, float(np.median(lat)), float(np.median(lon))))
    if len(footprints) > MOST_BUILDINGS:
        raise MapError(
            f"has {len(footprints):,} buildings within `world.reach`, and the limit is "
            f"{MOST_BUILDINGS:,}. Lower `reach`."
        )
    return footprints, broken


def _degrees(corners: Floats, crs: str | None) -> tuple[Floats, Floats]:
    x, y = corners.T
    if crs:
        import pyproj

        pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
        try:
            x, y = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
        except pyproj.exceptions.ProjError:
            raise MapError(f"has the unknown `crs` {crs!r}. Export it in EPSG:4326.") from None
    if not ((abs(x) <= 360) & (abs(y) <= 90)).all():
        raise MapError(
            "has coordinates that are not longitude and latitude, and names no projection that "
            "fits them. Export it in EPSG:4326. For metres from the origin, use `world.obstacles`."
        )
    return x, y


def _geojson(path: Path) -> tuple[list[Building], str | None]:
    try:
        document = json.loads(path.read_bytes())
        features = document.get("features", [document])
        tagged = [(_tags(each), each.get("geometry", each)) for each in features]
        # An export from OpenStreetMap also has parks and car parks.
        is_mixed = any(key in tags for tags, _ in tagged for key in _BUILDING_TAGS)
        found = [
            building
            for tags, shape in tagged
            if (_is_building(tags) if is_mixed else not _is_underground(tags))
            for polygon in _polygons(shape)
            for building in _building(polygon, tags)
        ]
        crs = (document.get("crs") or {}).get("properties", {}).get("name")
    except (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError) as error:
        raise MapError(f"is not valid GeoJSON ({error}). Export it again.") from None
    return found, crs


def _tags(feature: Mapping[str, Any]) -> dict[str, Any]:
    properties = feature.get("properties") or {}
    if isinstance(properties.get("tags"), dict):
        properties = properties | properties["tags"]
    return {key.lower(): value for key, value in properties.items() if value is not None}


def _is_building(tags: Mapping[str, Any]) -> bool:
    if _is_underground(tags):
        return False
    if kinds := [tags[key] for key in _BUILDING_TAGS if key in tags]:
        return any(kind != "no" for kind in kinds)
    # The height of a fenced field is its fence's.
    return "barrier" not in tags and not math.isnan(_height(tags))


def _is_underground(tags: Mapping[str, Any]) -> bool:
    if tags.get("location") == "underground" or tags.get("is_underground") is True:
        return True
    only_cellars = "building:levels:underground" in tags and tags.get("building:levels") in (0, "0")
    return only_cellars and math.isnan(_height(tags))


def _polygons(shape: Mapping[str, Any] | None) -> Iterator[Any]:
    match shape:
        case {"type": "Polygon", "coordinates": rings}:
            yield rings
        case {"type": "MultiPolygon", "coordinates": polygons}:
            yield from polygons
        case {"type": "GeometryCollection", "geometries": parts}:
            for part in parts:
                yield from _polygons(part)


def _building(polygon: Any, tags: Mapping[str, Any]) -> Iterator[Building]:
    """Nothing, if it has no area."""
    rings = [np.array([(x, y) for x, y, *_ in ring], float) for ring in polygon]
    rings = [ring[:-1] if len(ring) and (ring[0] == ring[-1]).all() else ring for ring in rings]
    if rings and len(rings[0]) >= 3:
        yield [ring for ring in rings if len(ring) >= 3], _height(tags)


def _height(tags: Mapping[str, Any]) -> float:
    for names, unit in ((_HEIGHT_TAGS, 1.0), (_LEVEL_TAGS, _LEVEL_HEIGHT)):
        for name in filter(tags.__contains__, names):
            tallest = max(_metres(text, unit) for text in str(tags[name]).split(";"))
            if tallest > 0:  # data sets write 0 for an unknown height
                return tallest
    return math.nan


def _metres(text: str, unit: float) -> float:
    """0, if it is no length."""
    if not (match := _LENGTH.fullmatch(text.strip().lower())):
        return 0
    number, feet, inches = match.groups()
    if feet:  # 1,200 ft is a tower, whereas 1,200 m has a decimal comma
        number = re.sub(r",(?=\d{3}$)", "", number)
    value = float(number.replace(",", ".")) + int(inches or 0) / 12
    return value * (0.3048 if feet else unit)


def _osm(path: Path) -> tuple[list[Building], int]:
    """The buildings, and how many more have no whole outline."""
    import osmium

    from skyshoal_world.osm_xml import sort_osm

    try:
        if path.suffix.lower() == ".pbf":
            return _areas(path)
        with tempfile.TemporaryDirectory() as folder:
            sort_osm(path, in_order := Path(folder, "sorted.pbf"), _OSM_KEYS)
            return _areas(in_order)
    except (RuntimeError, ParseError, KeyError, ValueError, osmium.InvalidLocationError) as error:
        raise MapError(f"is not a valid OpenStreetMap file ({error}). Export it again.") from None


def _areas(path: Path) -> tuple[list[Building], int]:
    import osmium

    wanted = osmium.filter.KeyFilter(*_OSM_KEYS)
    things = osmium.FileProcessor(osmium.io.File(str(path), "pbf")).with_areas(wanted)
    found: list[Building] = []
    listed, whole = 0, 0
    for thing in things.with_filter(wanted):
        if not _is_building(tags := dict(thing.tags)):
            continue
        if isinstance(thing, osmium.osm.Area):
            whole += thing.num_rings()[0] > 0
            for outer in thing.outer_rings():
                rings = [outer, *thing.inner_rings(outer)]
                found += _building([[(n.lon, n.lat) for n in ring] for ring in rings], tags)
        elif isinstance(thing, osmium.osm.Way) or tags.get("type") == "multipolygon":
            listed += 1
    return found, max(listed - whole, 0)
