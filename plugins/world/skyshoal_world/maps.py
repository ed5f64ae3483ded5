"""Builds the shapes that a `[world]` table describes."""

import contextlib
import math
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from skyshoal.errors import ScenarioError
from skyshoal.scenario import Origin, Plan
from skyshoal_world import generated, geometry
from skyshoal_world.files import MapError
from skyshoal_world.settings import WorldSettings
from skyshoal_world.shapes import Footprint, Prisms, Terrain
from skyshoal_world.terrain_files import Elevation, read_terrain


class Map(NamedTuple):
    terrain: Terrain
    buildings: Prisms
    zones: Prisms
    warnings: list[str]


def map_of(plan: Plan) -> Map:
    """Checking a scenario asks many times, so the latest maps are kept."""
    settings: WorldSettings = plan.tables["world"]
    stamps = _stamp(settings.terrain), _stamp(settings.buildings)
    return _build(settings, plan.origin, plan.seed, stamps)


def elevation_of(settings: WorldSettings, origin: Origin) -> Elevation:
    path = settings.terrain
    assert path
    with _blaming("terrain", path):
        return _read_terrain(
            _stamp(path), path, settings.terrain_crs, origin.lat, origin.lon, settings.reach
        )


def is_at_sea(plan: Plan) -> bool:
    settings: WorldSettings = plan.tables["world"]
    if settings.water is not None:
        return settings.water
    return bool(settings.sea_depth) or any(each.backend.name == "auv" for each in plan.vehicles)


@lru_cache(maxsize=2)
def _build(settings: WorldSettings, origin: Origin, seed: int, _stamps: object) -> Map:
    terrain, warnings = geometry.NO_TERRAIN, []
    if settings.terrain:
        elevation = elevation_of(settings, origin)
        terrain = elevation.seen_from(origin.alt)
        if elevation.gaps:
            warnings.append(
                f"{settings.terrain.name} has gaps in {100 * elevation.gaps:.2g}% of the area. "
                "They were filled from the heights round them."
            )
    elif settings.hills:
        terrain = generated.hills(settings.hills, seed).raised(-(settings.sea_depth or 0))
    elif settings.sea_depth:
        terrain = Terrain.level(-settings.sea_depth)
    footprints = generated.town(settings.town, seed) if settings.town else []
    if settings.buildings:
        from skyshoal_world.building_files import read_buildings

        with _blaming("buildings", settings.buildings):
            found, broken = read_buildings(settings.buildings, origin, settings.reach)
        if broken:
            warnings.append(
                f"{broken:,} of the buildings in {settings.buildings.name} were left out, because "
                "their outlines lack nodes, do not close or cross themselves."
            )
        height = settings.building_height
        if untagged := sum(math.isnan(each.height) for each in found):
            warnings.append(
                f"{untagged:,} of the {len(found):,} buildings in {settings.buildings.name} have "
                f"no readable height. They were given `world.building_height`, {height:g} m."
            )
        footprints += [x._replace(height=height) if math.isnan(x.height) else x for x in found]
    footprints += [Footprint([each.corners()], each.height) for each in settings.obstacles]
    zones = [Footprint([each.corners()], each.height) for each in settings.no_fly]
    ground = partial(geometry.ground, terrain)
    return Map(terrain, Prisms.of(footprints, ground), Prisms.of(zones, ground), warnings)


@lru_cache(maxsize=2)
def _read_terrain(
    _stamp: object, path: Path, crs: str | None, lat: float, lon: float, reach: float
) -> Elevation:
    return read_terrain(path, crs, lat, lon, reach)


def _stamp(path: Path | None) -> object:
    """Changes when the file does."""
    return (path.stat().st_mtime_ns, path.stat().st_size) if path and path.is_file() else None


@contextlib.contextmanager
def _blaming(key: str, path: Path) -> Iterator[None]:
    try:
        yield
    except MapError as error:
        raise ScenarioError(f"world.{key}: {path} {error}") from None
    except OSError as error:
        raise ScenarioError(f"world.{key}: cannot read {path}: {error.strerror}") from None
    except ModuleNotFoundError as error:
        raise ScenarioError(
            f"world.{key}: reading {path.name} needs {error.name}: pip install {error.name}"
        ) from None
