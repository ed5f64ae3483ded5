"""Reads a mission in whichever format its file has."""

from pathlib import Path

from skyshoal import ScenarioError
from skyshoal_planner import files
from skyshoal_planner.missions import qgc, wpl
from skyshoal_planner.missions.items import Mission


def read_mission(path: Path) -> Mission:
    """Errors leave it to the caller to name the file."""
    text = files.decode(files.read_bytes(path))
    if wpl.is_wpl(text):
        items = wpl.parse_wpl(text)
        # Row 0 is home, whatever its command.
        has_home = items and items[0].number == 0
        mission = Mission(items[1:], items[0]) if has_home else Mission(items)
    elif files.is_json(text):
        mission = qgc.parse_plan(text).to_mission()
    else:
        raise ScenarioError(
            f"it starts with {text.lstrip()[:20]!r}. A mission starts with `QGC WPL 110`, "
            "or is a QGroundControl .plan."
        )
    if not any(item.navigates for item in mission.items):
        raise ScenarioError(
            "it has nothing to fly. Add waypoints; row 0 is only the home position."
        )
    return mission
