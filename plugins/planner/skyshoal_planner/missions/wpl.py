"""QGC WPL: the text format of missions and fences that Mission Planner and MAVProxy save."""

from collections.abc import Iterable, Sequence

from skyshoal import ScenarioError
from skyshoal_planner import files
from skyshoal_planner.missions.items import Item, Zone, make_item

_POLYGONS, _CIRCLES, _INCLUSIONS = (5001, 5002), (5003, 5004), (5001, 5003)


def is_wpl(text: str) -> bool:
    return text.lstrip().upper().startswith("QGC WPL")


def parse_wpl(text: str) -> list[Item]:
    """As in a ground station, rows are numbered in their order, on from the first one's number."""
    items: list[Item] = []
    for line, fields in files.rows(text)[1:]:
        try:
            if len(fields) != 12:
                raise ValueError(f"needs 12 numbers with tabs between them, and has {len(fields)}")
            number, _, frame, command, *values, _ = map(files.number, fields)
            items.append(
                make_item(command, frame, values, items[-1].number + 1 if items else number)
            )
        except (ValueError, OverflowError) as error:
            raise ScenarioError(f"line {line}: {error}") from None
    return items


def format_wpl(items: Iterable[Item]) -> str:
    lines = ["QGC WPL 110"]
    for number, item in enumerate(items):
        fields = [
            number,
            int(number == 0),
            item.frame,
            item.command,
            *(f"{p:g}" for p in item.params),
        ]
        fields += [f"{item.lat:.8f}", f"{item.lon:.8f}", f"{item.alt:.2f}", 1]
        lines.append("\t".join(map(str, fields)))
    return "\r\n".join(lines) + "\r\n"


def fence_zones(items: Sequence[Item]) -> list[Zone]:
    """A polygon is a run of items, each of which gives the number of its corners."""
    zones, index = [], 0
    while index < len(items):
        first = items[index]
        name, inclusion = f"the fence at item {first.number}", first.command in _INCLUSIONS
        count = max(int(first.params[0]), 1) if first.command in _POLYGONS else 1
        run, index = items[index : index + count], index + count
        corners = [(item.lat, item.lon) for item in run if item.command == first.command]
        if len(corners) < count:
            raise ScenarioError(f"{name} has {len(corners)} of its {count} corners")
        if first.command in _POLYGONS:
            zones.append(Zone(name, inclusion, corners))
        elif first.command in _CIRCLES:
            zones.append(Zone(name, inclusion, corners, first.params[0]))
    return zones
