"""Areas as ground stations save them: lists of corners, QGC WPL files and `.plan` files."""

import re

from skyshoal import ScenarioError
from skyshoal_planner import files
from skyshoal_planner.areas.shapes import Shape, from_zone, label
from skyshoal_planner.missions import qgc, wpl
from skyshoal_planner.missions.items import Cmd


def read_plan(text: str) -> list[Shape]:
    plan = qgc.parse_plan(text)
    surveys = [from_zone(zone)._replace(role="field") for zone in plan.surveys()]
    return surveys + [from_zone(zone) for zone in plan.fence()]


def read_wpl(text: str) -> list[Shape]:
    """A fence, or polygons that each run from a TAKEOFF to a LAND: the area, then obstacles."""
    items = wpl.parse_wpl(text)
    if zones := wpl.fence_zones(items):
        return [from_zone(zone) for zone in zones]
    rings: list[list[tuple[float, float]]] = []
    starts, inside = [], False
    for item in items:
        if item.command == Cmd.RETURN:
            starts += [(item.lon, item.lat)] if item.has_place else []
        elif inside or item.command == Cmd.TAKEOFF:
            rings += [] if inside else [[]]
            rings[-1].append((item.lon, item.lat))
            inside = item.command != Cmd.LAND
    if inside or not rings:
        raise ScenarioError("each polygon must run from a TAKEOFF item (22) to a LAND item (21)")
    return [
        *(
            Shape(label("polygon", number), "field" if number == 1 else "obstacle", [ring])
            for number, ring in enumerate(rings, 1)
        ),
        *(Shape(label("start", n), "start", [[start]]) for n, start in enumerate(starts, 1)),
    ]


def read_corners(text: str) -> list[Shape]:
    """A latitude and a longitude a line: Mission Planner's `.poly`, or a `.fen` fence."""
    corners = [_pair(line, words)[::-1] for line, words in files.rows(text)]
    # A fence starts with its return point, and closes on its second line.
    if len(corners) > 4 and corners[1] == corners[-1]:
        del corners[0]
    return [Shape("the polygon", "field", [corners])]


def read_osmosis(text: str) -> list[Shape]:
    """OpenStreetMap's `.poly`: a title, then named rings that each finish with END."""
    shapes: list[Shape] = []
    ring: list[tuple[float, float]] | None = None
    for line, words in files.rows(text)[1:]:
        if words[0].upper() == "END":
            ring = None
        elif ring is None:
            ring, name = [], label("ring", len(shapes) + 1, " ".join(words))
            shapes.append(Shape(name, "obstacle" if words[0].startswith("!") else "field", [ring]))
        else:
            ring.append(_pair(line, words))
    return shapes


def _pair(line: int, words: list[str]) -> tuple[float, float]:
    # Beside a decimal point, a comma can only be a separator.
    separators = "[ ;,]+" if "." in words[0] else "[ ;]+"
    numbers = re.split(separators, " ".join(words))
    try:
        if len(numbers) != 2:
            raise ValueError(f"needs the two numbers of a corner, and has {len(numbers)}")
        return files.number(numbers[0]), files.number(numbers[1])
    except ValueError as error:
        raise ScenarioError(f"line {line}: {error}") from None
