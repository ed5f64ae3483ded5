"""A world: terrain, buildings, targets and chargers, and the collisions of every run."""

from skyshoal.hooks import ScenarioKey, WorldModel, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_tables() -> list[ScenarioKey]:
    summary = "Terrain, buildings, targets, chargers and no-fly zones."
    return [ScenarioKey("world", summary, f"{__name__}.settings:WorldSettings")]


@hookimpl
def skyshoal_worlds() -> list[WorldModel]:
    return [WorldModel("world", f"{__name__}.landscape:Landscape")]
