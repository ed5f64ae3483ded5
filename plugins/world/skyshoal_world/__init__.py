"""A world: terrain, buildings, targets and chargers, and the collisions of every run."""

from skyshoal.hooks import (
    Backend,
    ComponentKind,
    RecordedTable,
    ScenarioKey,
    SummaryEntry,
    WorldModel,
    hookimpl,
)

SKYSHOAL_API = 1


@hookimpl
def skyshoal_tables() -> list[ScenarioKey]:
    summary = "Terrain, buildings, targets, chargers and no-fly zones."
    return [
        ScenarioKey(
            "world", summary, f"{__name__}.settings:WorldSettings", f"{__name__}.starts:fit"
        )
    ]


@hookimpl
def skyshoal_worlds() -> list[WorldModel]:
    return [WorldModel("world", f"{__name__}.landscape:Landscape")]


@hookimpl
def skyshoal_group_keys() -> list[ScenarioKey]:
    summary = "Metres from a vehicle's centre within which it collides. Default: 0.5."
    return [ScenarioKey("radius", summary, float, f"{__name__}.starts:check_radii")]


@hookimpl
def skyshoal_components() -> list[ComponentKind]:
    return [
        ComponentKind("world_scenery", f"{__name__}.scenery:Scenery"),
        ComponentKind("world_watch", f"{__name__}.watch:Watch"),
    ]


@hookimpl
def skyshoal_sensors() -> list[Backend]:
    return [
        Backend(name, summary, f"{__name__}.sensors:{kind}", f"{__name__}.sensors:{kind}Settings")
        for name, kind, summary in [
            ("camera", "Camera", "The targets and vehicles that are in view beneath."),
            ("range_bearing", "RangeBearing", "Range and direction to each vehicle in sight."),
            ("lidar", "Lidar", "Ranges along a fan of beams, or along one."),
        ]
    ]


@hookimpl
def skyshoal_summary_entries() -> list[SummaryEntry]:
    summary = "Collisions, near misses, crashes, entries into no-fly zones and targets found."
    return [SummaryEntry("world", summary, f"{__name__}.watch:describe")]


@hookimpl
def skyshoal_recorded_tables() -> list[RecordedTable]:
    point = {"east": float, "north": float, "up": float}
    corner = {"ring": int, "east": float, "north": float, "base": float, "top": float}
    encounter = {"kind": str, "vehicle": int, "other": int, **point, "distance": float}
    sighting = {"vehicle": int, "kind": str, "id": int}
    return [
        RecordedTable("encounters", "Collisions, near misses and crashes.", encounter),
        RecordedTable("no_fly_entries", "Entries into no-fly zones.", {"vehicle": int, **point}),
        RecordedTable("detections", "When each vehicle first saw each target.", sighting),
        RecordedTable("targets", "Where the targets were.", {"target": int, **point}),
        RecordedTable("terrain", "A grid of the ground's heights.", point),
        RecordedTable("buildings", "The corners of buildings.", {"building": int, **corner}),
        RecordedTable("zones", "The corners of no-fly zones.", {"zone": int, **corner}),
        RecordedTable("chargers", "Where the chargers stand.", point),
        RecordedTable("sea", "The water's surface, if there is any.", {"up": float}),
    ]
