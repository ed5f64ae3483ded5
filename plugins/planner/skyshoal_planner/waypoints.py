"""Mission files: QGC WPL text, and QGroundControl's JSON `.plan`."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skyshoal import ScenarioError

WAYPOINT, RETURN, LAND, TAKEOFF = 16, 20, 21, 22
ABOVE_SEA, ABOVE_HOME = 0, 3
MOST_BYTES = 10_000_000


class Item(NamedTuple):
    command: int
    lat: float = 0.0
    lon: float = 0.0
    alt: float = 0.0
    params: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    frame: int = ABOVE_HOME
    number: int = 0
    """What a jump calls it."""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ScenarioError(f"{path}: over the limit of 10 MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ScenarioError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ScenarioError(f"{path}: {error.strerror}") from None


def is_wpl(text: str) -> bool:
    return text.lstrip().upper().startswith("QGC WPL")


def parse_wpl(text: str) -> list[Item]:
    lines = [(n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    items = []
    for line, fields in lines[1:]:
        if fields[0].startswith("#"):
            continue
        try:
            number, _, frame, command, *params, lat, lon, alt, _ = map(float, fields)
            if len(params) != 4:
                raise ValueError
            items.append(_item(command, frame, [*params, lat, lon, alt], number))
        except (ValueError, OverflowError):
            raise ScenarioError(
                f"line {line}: needs 12 numbers with tabs between them, decimal points, and "
                "latitude before longitude"
            ) from None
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
    text = read_text(path)
    try:
        if is_wpl(text):
            return [item for item in parse_wpl(text) if item.number or item.command != WAYPOINT]
        return list(_plan_items(json.loads(text)["mission"]["items"]))
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise ScenarioError(
            f"{path}: neither a `QGC WPL 110` file nor a QGroundControl .plan ({error!r})"
        ) from None


def _plan_items(entries: Any) -> Iterator[Item]:
    for entry in entries:
        if entry["type"] == "SimpleItem":
            values = [*entry["params"], *entry.get("coordinate", ())]
            yield _item(entry["command"], entry["frame"], values, entry.get("doJumpId", 0))
        elif "TransectStyleComplexItem" in entry:
            yield from _plan_items(entry["TransectStyleComplexItem"]["Items"])
        else:
            raise ScenarioError(
                f"a {entry.get('complexItemType')!r} item holds no waypoints. Upload the plan "
                "and download it again, which turns it into waypoints."
            )


def _item(command: float, frame: float, values: list[Any], number: float) -> Item:
    # Ground stations write null or NaN for "leave as it is", which zero means too.
    *params, lat, lon, alt = (0.0 if v is None or v != v else float(v) for v in values)
    positioned = command < 100
    if (
        len(params) != 4
        or not math.isfinite(sum(params) + alt)
        or (positioned and (abs(lat) > 90 or abs(lon) > 180))
    ):
        raise ValueError(f"a value is out of range in {values}")
    return Item(int(command), lat, lon, alt, tuple(params), int(frame), int(number))
