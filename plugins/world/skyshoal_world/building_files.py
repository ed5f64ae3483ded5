"""Reads buildings from GeoJSON or an OpenStreetMap extract."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from skyshoal.scenario import Origin
from skyshoal_common.geo import to_local
from skyshoal_world.files import MapError, check_file, origin_remedy
from skyshoal_world.settings import MOST_BUILDINGS
from skyshoal_world.shapes import Floats, Footprint

_GEOJSON, _OSM = (".geojson", ".json"), (".osm", ".pbf")
_LEVEL_HEIGHT = 3.0
_LENGTH = re.compile(r"""(\d+[.,]?\d*) *(?:m|met(?:er|re)s?|(ft|feet|')(?: *(\d+) *")?)?""")
_HEIGHT_TAGS = ("height", "building:height")
_LEVEL_TAGS = ("building:levels", "building_levels", "levels", "num_floors")

Building = tuple[list[Floats], float]
"""Its rings as the file has them, and its height or NaN."""


def read_buildings(path: Path, origin: Origin, reach: float) -> list[Footprint]:
    """Those within reach. A height is NaN where the file has none."""
    check_file(path, (*_GEOJSON, *_OSM))
    found, crs = _geojson(path) if path.suffix.lower() in _GEOJSON else (list(_osm(path)), None)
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
    return footprints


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
        is_mixed = any("building" in tags for tags, _ in tagged)
        found = [
            building
            for tags, shape in tagged
            if _is_building(tags) or not is_mixed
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
    if "building" in tags or "building:part" in tags:
        return bool(tags.get("building", tags.get("building:part")) != "no")
    return not math.isnan(_height(tags))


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
            if match := _LENGTH.fullmatch(str(tags[name]).split(";")[0].strip().lower()):
                number, feet, inches = match.groups()
                value = float(number.replace(",", ".")) + int(inches or 0) / 12
                if value > 0:  # data sets write 0 for an unknown height
                    return value * (0.3048 if feet else unit)
    return math.nan


def _osm(path: Path) -> Iterator[Building]:
    import osmium

    keys = ("building", "building:part")
    file = osmium.io.File(str(path), path.suffix[1:].lower())
    areas = osmium.FileProcessor(file).with_areas(osmium.filter.KeyFilter(*keys))
    try:
        for area in areas.with_filter(osmium.filter.KeyFilter(*keys)):
            if isinstance(area, osmium.osm.Area) and _is_building(tags := dict(area.tags)):
                for outer in area.outer_rings():
                    rings = [outer, *area.inner_rings(outer)]
                    yield from _building([[(n.lon, n.lat) for n in ring] for ring in rings], tags)
    except (RuntimeError, osmium.InvalidLocationError) as error:
        raise MapError(f"is not a valid OpenStreetMap file ({error}). Export it again.") from None
