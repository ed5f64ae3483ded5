"""Small facts about a recording that the page, the report and the exports share."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal import Result
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_geodetic

Columns = dict[str, NDArray[Any]]

AXES = ("east", "north", "up")
EPOCH = datetime(2020, 1, 1, tzinfo=UTC)
"""Time zero, in formats that need a date. A recording has none."""
_ACTIONS = {
    "radio_off": "Radio cut",
    "radio_on": "Radio restored",
    "kill": "Killed",
    "set": "Changed",
}


def vehicle_backends(scenario: Mapping[str, Any]) -> list[str]:
    """In order of id, from 1."""
    return [group["backend"] for group in scenario["vehicles"] for _ in range(group["count"])]


def origin_of(result: Result) -> Origin:
    return Origin(**result.scenario.get("origin", {}))


def located_states(result: Result) -> Iterator[Columns]:
    """The parts of the `states` table, with `lat`, `lon` and `alt`."""
    origin = origin_of(result)
    for part in result.table_parts("states"):
        place = to_geodetic(origin, *(part[axis].astype(float) for axis in AXES))
        yield part | dict(zip(("lat", "lon", "alt"), place, strict=True))


def run_name(result: Result) -> str:
    return result.folder.resolve().name


def outcome_names(columns: Columns) -> list[str]:
    """What each value of an outcomes block's `reason` stands for."""
    return ["delivered", *columns.get("reasons", [""])[1:]]


def as_steps(columns: Columns) -> Columns:
    """A block of states or readings with a row a step and a column a vehicle."""
    times = columns["time_ns"]
    count = np.searchsorted(times, times[0], "right")
    return {name: values.reshape(-1, count) for name, values in columns.items()}


def described_events(result: Result) -> Iterator[tuple[float, str]]:
    for part in result.table_parts("events"):
        for event in map(json.loads, part["event"]):
            yield event["at"], _in_words(event)


def _in_words(event: Mapping[str, Any]) -> str:
    action = _ACTIONS.get(event["action"]) or event["action"].replace("_", " ").capitalize()
    where = f" on {event['network']}" if "network" in event else ""
    ids = event.get("vehicles", ())
    details = [f"vehicle{'s' * (len(ids) > 1)} {', '.join(map(str, ids))}"] if ids else []
    for key, value in event.get("values", {}).items():
        details.append(f"{key} as by default" if value == "" else f"{key} = {json.dumps(value)}")
    return f"{action}{where}: {', '.join(details)}" if details else action + where
