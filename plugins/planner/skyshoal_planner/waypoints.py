"""Mission files: QGC WPL text, and QGroundControl's JSON `.plan`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from skyshoal import ScenarioError
from skyshoal_planner import files

WAYPOINT, RETURN, LAND, TAKEOFF = 16, 20, 21, 22
ABOVE_SEA, ABOVE_HOME = 0, 3


class Item(NamedTuple):
    command: int
    lat: float = 0.0
    lon: float = 0.0
    alt: float = 0.0
    params: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    frame: int = ABOVE_HOME
    number: int = 0
    """What a jump calls it."""


class _SimpleItem(msgspec.Struct, tag="SimpleItem", rename="camel"):
    command: int
    frame: int
    params: list[float | None]
    coordinate: list[float | None] = []
    """Older files keep the position apart from the first four parameters."""
    do_jump_id: int = 0


class _Survey(msgspec.Struct, rename="pascal"):
    items: list[_SimpleItem]


class _ComplexItem(msgspec.Struct, tag="ComplexItem", rename="camel"):
    complex_item_type: str
    survey: _Survey | None = msgspec.field(default=None, name="TransectStyleComplexItem")


class _Mission(msgspec.Struct):
    items: list[_SimpleItem | _ComplexItem]


class _Plan(msgspec.Struct):
    mission: _Mission


def is_wpl(text: str) -> bool:
    return text.lstrip().upper().startswith("QGC WPL")


def parse_wpl(text: str) -> list[Item]:
    lines = [(n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    items = []
    for line, fields in lines[1:]:
        if fields[0].startswith("#"):
            continue
        try:
            if len(fields) != 12:
                raise ValueError(f"needs 12 numbers with tabs between them, and has {len(fields)}")
            number, _, frame, command, *values, _ = map(_number, fields)
            items.append(_item(command, frame, values, number))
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


def read_mission(path: Path) -> list[Item]:
    """The items to fly, without the home position."""
    try:
        text = files.read_text(path)
        if is_wpl(text):
            return [item for item in parse_wpl(text) if item.number or item.command != WAYPOINT]
        if not files.is_json(text):
            raise ScenarioError(
                f"it starts with {text.lstrip()[:20]!r}. A mission starts with `QGC WPL 110`, "
                "or is a QGroundControl .plan."
            )
        plan = files.parse_json(text, _Plan, "as a QGroundControl .plan")
        return list(_plan_items(plan.mission.items))
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from None


def _plan_items(entries: Iterable[_SimpleItem | _ComplexItem]) -> Iterator[Item]:
    for entry in entries:
        if isinstance(entry, _SimpleItem):
            values = [*entry.params, *entry.coordinate]
            try:
                yield _item(entry.command, entry.frame, values, entry.do_jump_id)
            except ValueError as error:
                raise ScenarioError(f"item {entry.do_jump_id}: {error}") from None
        elif entry.survey:
            yield from _plan_items(entry.survey.items)
        else:
            raise ScenarioError(
                f"a {entry.complex_item_type!r} item holds no waypoints. Upload the plan "
                "and download it again, which turns it into waypoints."
            )


def _number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        raise ValueError(f"{field!r:.40} is not a number. Write it like -12.5.") from None


def _item(command: float, frame: float, values: Sequence[float | None], number: float) -> Item:
    if len(values) != 7:
        raise ValueError(f"needs 7 `params`, and has {len(values)}")
    # Ground stations write null or NaN for "leave as it is", which zero means too.
    *params, lat, lon, alt = (0.0 if v is None or v != v else v for v in values)
    if not all(map(math.isfinite, [*params, alt])):
        raise ValueError(f"a value is infinite in {values}")
    positioned = command < 100
    if positioned and (abs(lat) > 90 or abs(lon) > 180):
        raise ValueError(f"{lat}, {lon} is not a latitude and then a longitude, in degrees")
    return Item(int(command), lat, lon, alt, tuple(params), int(frame), int(number))
