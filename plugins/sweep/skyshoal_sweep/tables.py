"""Turns runs' summaries into rows, and rows into means."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple, TypeAlias

Row: TypeAlias = dict[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@")


class Mean(NamedTuple):
    """With the half-width of its 95% interval, which a single value does not have."""

    mean: float
    margin: float | None
    n: int


def metrics(summary: Mapping[str, Any]) -> Row:
    """What can be compared between runs, however many vehicles each has."""
    row = {"sim_time": summary.get("sim_time")}
    for name, network in summary.get("networks", {}).items():
        attempts = network["attempts"]
        row[f"{name}.delivery"] = network["delivered"] / attempts if attempts else None
        row |= _flatten(name, network)
        del row[f"{name}.backend"]
    values: dict[str, list[float]] = {}
    for vehicle in summary.get("vehicles", {}).values():
        own = {key: vehicle.get(key) for key in ("distance", "energy", "result")}
        for key, value in _flatten("mean", own):
            if _is_number(value):
                values.setdefault(key, []).append(value)
    return row | {key: fmean(each) for key, each in values.items()}


def results(summary: Mapping[str, Any]) -> Row:
    returned = {vehicle: entry["result"] for vehicle, entry in summary.get("vehicles", {}).items()}
    return {key: value for key, value in _flatten("result", returned) if value is not None}


def count_absent_drops(rows: Sequence[Row]) -> None:
    """A summary leaves out a reason that never arose. To a mean, that is 0 and not a gap."""
    for column in columns(rows):
        network, is_drop, _ = column.partition(".dropped.")
        for row in rows if is_drop else ():
            if f"{network}.attempts" in row:
                row.setdefault(column, 0)


def means(rows: Sequence[Row]) -> dict[str, Mean]:
    from scipy.special import stdtrit

    found = {}
    for column in columns(rows):
        if values := [float(row[column]) for row in rows if _is_number(row.get(column))]:
            n, margin = len(values), None
            if n > 1:
                margin = float(stdtrit(n - 1, 0.975)) * stdev(values) / math.sqrt(n)
            found[column] = Mean(fmean(values), margin, n)
    return found


def columns(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float):
        return str(value)
    return getattr(value, "__name__", None) or json.dumps(value, ensure_ascii=False)


def as_csv(rows: Sequence[Row], header: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [map(_cell, header), *([_cell(row.get(key)) for key in header] for row in rows)]
    )
    return text.getvalue()


def _cell(value: Any) -> str:
    """A spreadsheet would run text that looks like a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return "'" * risky + as_text(value)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}.{key}", item)
    else:
        yield name, value


def _is_number(value: Any) -> bool:
    # Beyond this, squares overflow. It also leaves out NaN.
    return isinstance(value, int | float) and abs(value) < 1e150
