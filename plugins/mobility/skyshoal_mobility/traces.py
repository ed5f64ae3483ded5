"""Reads recorded movement: CSV tables, and the ns-2 files of setdest, BonnMotion and SUMO."""

import csv
import math
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import numpy as np

from skyshoal.backend import SettingError
from skyshoal_mobility.tracks import Route

Fix = tuple[float, float, float, float]
"""Time, east, north and up."""

_COLUMNS = {
    "vehicle": ("vehicle", "node", "id"),
    "time": ("time", "t"),
    "east": ("east", "x"),
    "north": ("north", "y"),
    "up": ("up", "z"),
}
_LOOKALIKES = {
    "vehicle": {"vehicle", "node", "id", "uav", "drone", "robot", "agent", "name", "track"},
    "up": {"up", "z", "alt", "altitude", "height", "elevation", "depth", "down"},
}
"""Words in the name of a column that was probably meant as one of the optional two."""
_NS2_LINE = re.compile(
    r'(?:\$ns_?\s+at\s+(?P<time>\S+)\s+")?\s*\$node_?\((?P<node>\d+)\)\s+'
    r'(?:set\s+(?P<axis>[XYZ])_\s+(?P<value>[^\s"]+)|setdest\s+(?P<goal>[^"]+))\s*"?\s*(?:;.*)?'
)
_MOST_SECONDS = 1e9


def read_trace(file: Path) -> dict[str, Route]:
    """Each mover's route, by its name in the file, in order. Raises `SettingError` for `file`."""
    try:
        return _read(file, file.stat().st_mtime_ns)
    except OSError as error:
        raise SettingError("file", f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError("file", f"{file} is not UTF-8 text. Save it as such.") from None
    except (ValueError, csv.Error) as error:
        raise SettingError("file", f"{file}: {error}") from None


@lru_cache(maxsize=8)
def _read(file: Path, changed_ns: int) -> dict[str, Route]:
    text = file.read_text(encoding="utf-8-sig")
    lines = [
        (number, line.strip())
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(" \t,;") and not line.lstrip().startswith("#")
    ]
    fixes = _ns2(lines) if "$node" in text else _csv(lines)
    if not fixes:
        raise ValueError("it has no positions")
    names = sorted(fixes, key=lambda name: [int(digits) for digits in re.findall(r"\d+", name)])
    tables = {name: np.array(sorted(fixes[name], key=lambda fix: fix[0])) for name in names}
    return {name: Route(table[:, 0], table[:, 1:]) for name, table in tables.items()}


def _number(text: str, line: int) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(f"line {line}: {text!r:.40} is not a number such as 12.5")


def _time(text: str, line: int) -> float:
    if not 0 <= (time := _number(text, line)) <= _MOST_SECONDS:
        raise ValueError(f"line {line}: the time {text} must be seconds from the run's start")
    return time


def track_name(text: str) -> str:
    """Programs also write the number 7 as 07, 7.0 or 7.000e+00."""
    try:
        return str(int(value)) if (value := float(text)).is_integer() and value < 2**53 else text
    except ValueError:
        return text


def _places(header: list[str]) -> dict[str, int]:
    """Where in a row each of our columns is."""
    places = {
        column: header.index(name)
        for column, names in _COLUMNS.items()
        for name in reversed(names)
        if name in header
    }
    if missing := [column for column in ("time", "east", "north") if column not in places]:
        raise ValueError(
            f"it has no column {missing[0]!r}. The first line must name them, with commas "
            "between: time,vehicle,east,north,up"
        )
    for column, words in _LOOKALIKES.items():
        for name in header:
            if column not in places and words.intersection(re.findall("[a-z]+", name)):
                raise ValueError(
                    f"it has a column {name!r}, and no {column!r}. Rename it to that, or delete it."
                )
    return places


def _csv(lines: list[tuple[int, str]]) -> dict[str, list[Fix]]:
    rows = csv.reader((line for _, line in lines), skipinitialspace=True)
    header = [name.strip().lower() for name in next(rows, [])]
    places = _places(header)
    fixes: dict[str, list[Fix]] = defaultdict(list)
    seen: dict[tuple[str, float], Fix] = {}
    for (line, _), row in zip(lines[1:], rows, strict=False):
        if len(row) != len(header):
            raise ValueError(f"line {line} has {len(row)} cells, and the first has {len(header)}")
        cells = {"vehicle": "1", "up": "0"} | {name: row[at].strip() for name, at in places.items()}
        east, north, up = (_number(cells[axis], line) for axis in ("east", "north", "up"))
        vehicle, fix = track_name(cells["vehicle"]), (_time(cells["time"], line), east, north, up)
        if seen.setdefault((vehicle, fix[0]), fix) != fix:
            raise ValueError(
                f"line {line} puts a vehicle in a second place at {fix[0]:g} s. Each vehicle "
                "needs its own value in the column `vehicle`."
            )
        fixes[vehicle].append(fix)
    return fixes


def _ns2(lines: list[tuple[int, str]]) -> dict[str, list[Fix]]:
    orders = []
    for number, line in lines:
        if match := _NS2_LINE.fullmatch(line):
            # Untimed lines give the start, wherever in the file they stand.
            orders.append((_time(match["time"], number) if match["time"] else -1, number, match))
        elif "$node" in line.lower():
            raise ValueError(f"line {number} is neither `set X_`, `Y_` or `Z_`, nor `setdest`")
    movers: dict[str, _Mover] = defaultdict(_Mover)
    for time, number, match in sorted(orders, key=lambda order: order[:2]):
        mover = movers[str(int(match["node"]))]
        mover.stop(max(time, 0))
        if match["axis"]:
            mover.jump("XYZ".index(match["axis"]), _number(match["value"], number))
            continue
        *goal, speed = [_number(word, number) for word in match["goal"].split()] or [0.0]
        if len(goal) not in (2, 3) or speed < 0:
            raise ValueError(f"line {number}: `setdest` takes x, y, perhaps z, and a speed from 0")
        mover.head_for(goal, speed)
    return {name: mover.fixes for name, mover in movers.items()}


class _Mover:
    """A node of ns-2, where each order cuts short the leg that is under way."""

    def __init__(self) -> None:
        self.fixes: list[Fix] = [(0.0, 0.0, 0.0, 0.0)]

    def stop(self, time: float) -> None:
        end = np.array(self.fixes[-1])
        if end[0] > time:
            self.fixes.pop()
            start = np.array(self.fixes[-1])
            end = start + (end - start) * (time - start[0]) / (end[0] - start[0])
        self.fixes.append((time, end[1], end[2], end[3]))

    def jump(self, axis: int, value: float) -> None:
        time, *point = self.fixes[-1]
        point[axis] = value
        if time == 0:
            self.fixes.clear()
        self.fixes.append((time, point[0], point[1], point[2]))

    def head_for(self, goal: list[float], speed: float) -> None:
        time, *here = self.fixes[-1]
        east, north, up = (*goal, here[2])[:3]
        if speed > 0:
            self.fixes.append((time + math.dist(here, (east, north, up)) / speed, east, north, up))
