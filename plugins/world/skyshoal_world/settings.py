"""The `[world]` table."""

import math
from pathlib import Path
from typing import Literal

import attrs

from skyshoal import Vec3
from skyshoal.backend import REQUIRED, SettingError, setting
from skyshoal_mobility.mobility import Mobility
from skyshoal_mobility.placement import Placement
from skyshoal_world.encounters import NEAR_MISS

MOST_BUILDINGS = 200_000
_CIRCLE_CORNERS = 32


@attrs.frozen
class Outline:
    footprint: tuple[tuple[float, ...], ...] | None = setting(
        None, "Its corners in order, each [east, north]."
    )
    center: tuple[float, ...] | None = setting(None, "For a round one: [east, north].")
    radius: float | None = setting(None, "For a round one, in metres.", above=0, most=1e7)

    def __attrs_post_init__(self) -> None:
        if self.footprint is None and (self.center is None or self.radius is None):
            raise SettingError("footprint", "is required, or else both `center` and `radius`")
        if self.footprint is not None and (self.center is not None or self.radius is not None):
            raise SettingError("footprint", "cannot go with `center` or `radius`. Remove one.")
        key = "center" if self.footprint is None else "footprint"
        for point in self.footprint or [self.center or ()]:
            if len(point) != 2 or not all(abs(value) <= 1e7 for value in point):
                raise SettingError(key, f"takes [east, north] within 1e7 m, not {list(point)}")
        if self.footprint and len(set(self.footprint)) < 3:
            raise SettingError("footprint", "needs at least three different corners")

    def corners(self) -> list[tuple[float, ...]]:
        """A circle becomes the polygon that just contains it."""
        if self.footprint:
            return list(self.footprint[: -1 if self.footprint[0] == self.footprint[-1] else None])
        assert self.center and self.radius
        reach = self.radius / math.cos(math.pi / _CIRCLE_CORNERS)
        angles = [(index + 0.5) * math.tau / _CIRCLE_CORNERS for index in range(_CIRCLE_CORNERS)]
        east, north = self.center
        return [(east + reach * math.cos(each), north + reach * math.sin(each)) for each in angles]


@attrs.frozen
class Obstacle(Outline):
    height: float = setting(REQUIRED, "Metres above the ground.", above=0, most=1e5)


@attrs.frozen
class Zone(Outline):
    height: float = setting(math.inf, "Metres above the ground.", above=0, infinite=True)


@attrs.frozen
class Town:
    size: float = setting(1000.0, "Metres a side, centred on the origin.", least=50, most=1e5)
    count: int | None = setting(
        None, "How many buildings. Default: 400 a square km.", least=1, most=MOST_BUILDINGS
    )
    height: float = setting(15.0, "The median height, in metres.", above=0, most=1000)
    tallest: float | None = setting(None, "The greatest height. Default: 3 x `height`.", above=0)
    clearing: float = setting(40.0, "Metres round the origin that stay empty.", least=0)
    seed: int | None = setting(None, "Default: the run's, so that each seed has its own town.")


@attrs.frozen
class Hills:
    size: float = setting(4000.0, "Metres a side, centred on the origin.", least=50, most=1e6)
    height: float = setting(80.0, "Metres from the lowest point to the highest.", above=0, most=1e4)
    width: float = setting(800.0, "Typical metres from one top to the next.", least=10)
    seed: int | None = setting(None, "Default: the run's, so that each seed has its own hills.")


@attrs.frozen
class Charger:
    position: Vec3 = setting(REQUIRED, "Where it stands.")
    power: float = setting(500.0, "Watts for each vehicle on it.", above=0, most=1e9)
    radius: float = setting(5.0, "Metres within which a landed vehicle can charge.", above=0)


@attrs.frozen
class TargetGroup:
    positions: tuple[Vec3, ...] | None = setting(None, "Where each target starts.")
    count: int | None = setting(None, "How many, with `placement`.", least=1, most=1_000_000)
    placement: Placement | None = setting(None, "Random starts, as for vehicles.")
    mobility: Mobility | None = setting(None, "How they move, as for vehicles.")

    def __attrs_post_init__(self) -> None:
        traced = self.mobility and self.mobility.file
        if not (self.positions or self.placement or traced):
            raise SettingError("positions", "is required, or else `count` and `placement`")
        if self.positions and self.placement:
            raise SettingError("positions", "cannot go with `placement`. Remove one.")
        if self.positions and self.count not in (None, len(self.positions)):
            raise SettingError(
                "positions", f"has {len(self.positions)} entries, and `count` is {self.count}"
            )


@attrs.frozen
class WorldSettings:
    terrain: Path | None = setting(
        None, "A GeoTIFF, SRTM .hgt or ESRI .asc file, in metres above sea level."
    )
    terrain_crs: str | None = setting(
        None, 'The projection of a terrain file that states none, such as "EPSG:32617".'
    )
    buildings: Path | None = setting(None, "GeoJSON, or an OpenStreetMap .osm or .pbf extract.")
    building_height: float = setting(
        9.0, "Metres, for a building with no height or levels in its file.", above=0, most=1000
    )
    reach: float = setting(
        10_000.0, "Metres each way from the origin that are read from files.", least=10, most=2e5
    )
    hills: Hills | None = setting(None, "Generated terrain.")
    town: Town | None = setting(None, "Generated buildings.")
    sea_depth: float | None = setting(None, "Metres of water over a level floor.", above=0)
    water: bool | None = setting(
        None, "Whether water fills all below up = 0. Default: with `sea_depth`, or an `auv`."
    )
    obstacles: tuple[Obstacle, ...] = setting((), "Buildings of your own.")
    no_fly: tuple[Zone, ...] = setting((), "Zones that vehicles should keep out of.")
    chargers: tuple[Charger, ...] = setting((), "Where vehicles can recharge.")
    targets: tuple[TargetGroup, ...] = setting((), "Groups of things for cameras to find.")
    near_miss: float = setting(
        NEAR_MISS,
        "Metres between two vehicles' centres that count as a near miss.",
        least=0,
        most=1e4,
    )
    on_collision: Literal["count", "kill"] = setting("count", "When two vehicles touch.")

    def __attrs_post_init__(self) -> None:
        if self.terrain and self.hills:
            raise SettingError("hills", "cannot go with `terrain`. Remove one.")
        if self.terrain and self.sea_depth:
            raise SettingError("sea_depth", "cannot go with `terrain`, which has its own floor")
