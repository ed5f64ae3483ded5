"""Turns a run's summary into numbers that can be compared between runs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skyshoal_sweep.tables import Row, columns

# The entries of a summary that say how the run went, or that are not taken as they stand.
_NOT_METRICS = {"format", "wall_time", "reproducible", "networks", "vehicles"}


def metrics(summary: Mapping[str, Any], groups: Sequence[str]) -> Row:
    """Every number in the summary, whichever plugin put it there. `groups` is by vehicle."""
    entries = {key: value for key, value in summary.items() if key not in _NOT_METRICS}
    for name, network in summary.get("networks", {}).items():
        entries[f"networks.{name}" if name in entries or name == "mean" else name] = network
    row = {key: value for name, entry in entries.items() for key, value in _numbers(name, entry)}
    vehicles = summary.get("vehicles", {})
    if len(set(groups)) > 1 or (groups and not groups[0].isdecimal()):
        members = defaultdict(list)
        for vehicle, entry in vehicles.items():
            members[groups[int(vehicle) - 1]].append(entry)
        for group, own in members.items():
            row |= _over_vehicles(f"{group}.", own)
    return row | _over_vehicles("", list(vehicles.values()))


def results(summary: Mapping[str, Any]) -> Row:
    returned = {vehicle: entry["result"] for vehicle, entry in summary.get("vehicles", {}).items()}
    return {key: value for key, value in _flatten("result", returned) if value is not None}


def fill_absent(rows: Sequence[Row]) -> None:
    """A summary leaves out what never arose, such as a drop reason. To a mean that is no gap."""
    for column in columns(rows):
        kind, _, rest = column.partition(".")
        if kind in ("finite_mean", "not_finite"):
            for row in rows:
                if math.isfinite(mean := row.get(f"mean.{rest}", math.nan)):
                    row.setdefault(column, mean if kind == "finite_mean" else 0)
        elif sibling := _always_beside(column):
            for row in rows:
                if sibling in row:
                    row.setdefault(column, 0)


def average(values: Sequence[float]) -> float:
    """Infinite if any value is, and NaN if any is or if both infinities are there."""
    try:
        return math.fsum(values) / len(values)
    except (ValueError, OverflowError):
        return sum(value / len(values) for value in values)


def _always_beside(column: str) -> str | None:
    """For a count that is left out when 0, a column that shows the run could have had it."""
    for count, sibling in (
        (".dropped.", "dropped"),
        (".ended.", "distance"),
        (".inbox_overflow", "distance"),
    ):
        if count in column:
            return f"{column.partition(count)[0]}.{sibling}"
    return None


def _over_vehicles(prefix: str, entries: Sequence[Mapping[str, Any]]) -> Row:
    values: defaultdict[str, list[float]] = defaultdict(list)
    for entry in entries:
        for name in sorted(entry.keys() - {"position", "inbox_overflow"}):
            for key, value in _flatten(prefix + name, entry[name]):
                if isinstance(value, int | float):  # so an unknown energy is left out
                    values[key].append(value)
    row = {}
    for key, each in values.items():
        row[f"mean.{key}"] = average(each)
        if len(finite := list(filter(math.isfinite, each))) < len(each):
            row[f"not_finite.{key}"] = 1 - len(finite) / len(each)
            row |= {f"finite_mean.{key}": average(finite)} if finite else {}
    counts = Counter(f"ended.{entry['ended']}" for entry in entries if "ended" in entry)
    counts["inbox_overflow"] = sum(entry.get("inbox_overflow", 0) for entry in entries)
    return row | {f"mean.{prefix}{key}": n / len(entries) for key, n in counts.items() if n}


def _numbers(name: str, value: Any) -> Iterator[tuple[str, float | None]]:
    """Goes into tables and lists. None stands for a number that this run does not have."""
    if isinstance(value, dict):
        tried, delivered = value.get("attempts", value.get("sent")), value.get("delivered")
        if isinstance(tried, int) and isinstance(delivered, int):
            yield f"{name}.delivery", delivered / tried if tried else None
        if name.endswith(".dropped") and all(isinstance(n, int) for n in value.values()):
            yield name, sum(value.values())
        for key, item in value.items():
            yield from _numbers(f"{name}.{key}", item)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _numbers(f"{name}.{number}", item)
    elif isinstance(value, int | float) or (value is None and "." in name):
        yield name, value


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}.{key}", item)
    else:
        yield name, value
