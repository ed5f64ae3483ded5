"""What the page shows at one instant: vehicles, trails, links, and one vehicle in detail."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import SECOND, nanoseconds
from skyshoal_viewer.history import (
    History,
    Stretch,
    attempt_times,
    pick_attempts,
    step_at,
    totals_at,
)
from skyshoal_viewer.recording import AXES, Columns, outcome_names, vehicle_backends

# A frame's cost is bounded by these, whatever the size of the swarm.
_TRAIL_POINTS = 6_000
_ATTEMPTS_TO_DRAW = 40_000
_ATTEMPTS_TO_SEARCH = 1_000_000
_BLOCKS_TO_SEARCH = 400
_MOST_LINKS = 2_000
_MOST_ROWS = 40

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Query(msgspec.Struct, frozen=True):
    time: _Seconds = 0.0
    vehicle: Annotated[int, msgspec.Meta(ge=0, le=65_535)] = 0
    trail: _Seconds = 30.0
    window: _Seconds = 1.0
    """Links and drops are those of this many seconds."""
    lost: bool = False
    """Whether the vehicle's packet list holds drops alone."""


class Scene:
    def __init__(self, scenario: Mapping[str, Any], history: History) -> None:
        self._scenario, self._history = scenario, history
        self._backends = vehicle_backends(scenario)

    def frame(self, time_ns: int, query: Query) -> dict[str, Any]:
        fleets = [shelf for _, shelf in self._history.shelves("states")]
        state = _gather(fleets, time_ns, ("vehicle", *AXES, "heading", "phase"))
        places = np.full((len(self._backends) + 1, 3), np.nan, np.float32)
        places[state["vehicle"]] = np.transpose([state[axis] for axis in AXES])
        events = [event for event in self._history.events if nanoseconds(event["at"]) <= time_ns]
        outcomes = dict(self._history.shelves("outcomes/"))
        since_ns = time_ns - nanoseconds(query.window)
        frame = {
            "time": time_ns / SECOND,
            "vehicles": {name: _listed(values) for name, values in state.items()},
            "trails": self._trails(fleets, time_ns, nanoseconds(query.trail)),
            "networks": [
                self._network(name, events)
                | {"totals": totals_at(outcomes[name], time_ns) if name in outcomes else {}}
                | _links(outcomes.get(name, []), since_ns, time_ns, places, query.vehicle)
                for name in self._scenario["networks"]
            ],
            "events": events[-_MOST_ROWS:],
            "log": [
                {"time": row["time_ns"] / SECOND} | row
                for row in self._notes("logs", time_ns, query.vehicle, _MOST_ROWS)
            ],
            "lag": next((row["value"] for row in self._lags(time_ns)), None),
        }
        if query.vehicle in state["vehicle"]:
            frame["detail"] = self._detail(fleets, outcomes, time_ns, query)
        return frame

    def _trails(self, fleets: list[list[Stretch]], time_ns: int, span_ns: int) -> dict[str, Any]:
        """For each axis, a list of points for each vehicle."""
        span_ns = min(span_ns, time_ns)
        count = min(200, _TRAIL_POINTS // len(self._backends))
        if not span_ns or count < 2:
            return {axis: [] for axis in AXES}
        # On multiples of a power of two, so that a trail's corners stay put from frame to frame.
        every_ns = 1 << (span_ns // count).bit_length()
        start_ns = time_ns - span_ns
        times = [start_ns, *range(start_ns + -start_ns % every_ns, time_ns, every_ns), time_ns]
        steps = [_gather(fleets, when, AXES) for when in times]
        return {axis: _listed(np.transpose([step[axis] for step in steps])) for axis in AXES}

    def _network(self, name: str, events: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Its settings and its silent radios, after the events so far."""
        table = self._scenario["networks"][name]
        settings = table | table.get(table["backend"], {})
        silent: set[int] = set()
        for event in events:
            if event.get("network", name) != name:
                continue
            if event["action"] == "set":
                settings |= event["values"]
            elif event["action"] == "radio_off":
                silent.update(event["vehicles"])
            elif event["action"] == "radio_on":
                silent.difference_update(event["vehicles"])
        shown = {key: settings.get(key) for key in ("range", "delay", "jitter", "loss", "topology")}
        return {"name": name, "backend": table["backend"], "settings": shown, "silent": silent}

    def _notes(self, topic: str, time_ns: int, vehicle: int, most: int) -> list[dict[str, Any]]:
        """The latest rows of logs or series, newest first. Vehicle 0 stands for any."""
        rows: list[dict[str, Any]] = []
        for columns in self._back_from(topic, time_ns):
            wanted = columns["time_ns"] <= time_ns
            if vehicle:
                wanted &= columns["vehicle"] == vehicle
            if wanted.any():
                rows += _rows(columns, np.flatnonzero(wanted)[::-1][: most - len(rows)])
            if len(rows) == most:
                break
        return rows

    def _lags(self, time_ns: int) -> Iterator[dict[str, Any]]:
        for columns in self._back_from("series", time_ns):
            own = np.flatnonzero((columns["vehicle"] == 0) & (columns["time_ns"] <= time_ns))
            yield from (row for row in _rows(columns, own[::-1]) if row["name"] == "lag")

    def _back_from(self, topic: str, time_ns: int) -> Iterator[Columns]:
        for _, shelf in self._history.shelves(topic):
            begun = [each.columns for each in shelf if each.first_ns <= time_ns]
            yield from begun[::-1][: None if topic == "logs" else _BLOCKS_TO_SEARCH]

    def _detail(
        self,
        fleets: list[list[Stretch]],
        outcomes: Mapping[str, list[Stretch]],
        time_ns: int,
        query: Query,
    ) -> dict[str, Any]:
        vehicle = query.vehicle
        packets: list[dict[str, Any]] = [
            row | {"network": name}
            for name, shelf in outcomes.items()
            for row in _packets(shelf, time_ns, vehicle, query.lost)
        ]
        packets = _newest(packets)
        for row in packets:
            ends = [_own_row(fleets, row["sent_ns"], row[end]) for end in ("source", "receiver")]
            if all(ends):
                row["distance"] = sum((ends[0][a] - ends[1][a]) ** 2 for a in AXES) ** 0.5
        series = self._notes("series", time_ns, vehicle, 5 * _MOST_ROWS)
        return {
            "id": vehicle,
            "backend": self._backends[vehicle - 1],
            "state": _own_row(fleets, time_ns, vehicle),
            "sensors": {
                name: reading
                for name, shelf in self._history.shelves("sensors/")
                if (reading := _own_row([shelf], time_ns, vehicle))
            },
            "series": dict(sorted({row["name"]: row["value"] for row in series[::-1]}.items())),
            "packets": packets,
        }


def _gather(fleets: list[list[Stretch]], time_ns: int, names: Sequence[str]) -> Columns:
    steps = [step_at(shelf, time_ns) for shelf in fleets]
    nothing = np.zeros(0, np.uint16)
    return {
        name: np.concatenate([nothing, *[columns[name][rows] for columns, rows in steps]])
        for name in names
    }


def _own_row(shelves: list[list[Stretch]], time_ns: int, vehicle: int) -> dict[str, Any]:
    for shelf in shelves:
        columns, rows = step_at(shelf, time_ns)
        for row in _rows(columns, rows.start + np.flatnonzero(columns["vehicle"][rows] == vehicle)):
            return {name: row[name] for name in row if name not in ("time_ns", "vehicle")}
    return {}


def _rows(columns: Columns, index: NDArray[np.intp] | slice) -> list[dict[str, Any]]:
    lists = [values[index].tolist() for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _listed(values: NDArray[Any]) -> Any:
    return (values.astype(float).round(2) if values.dtype.kind == "f" else values).tolist()


def _involving(columns: Columns, vehicle: int) -> NDArray[np.bool_]:
    sent = (columns["packet"] >> 32 == vehicle).repeat(columns["count"])
    involved: NDArray[np.bool_] = sent | (columns["receiver"] == vehicle)
    return involved


def _packets(shelf: list[Stretch], time_ns: int, vehicle: int, lost: bool) -> list[dict[str, Any]]:
    """A vehicle's latest attempts, sent or received."""
    rows: list[dict[str, Any]] = []
    searched = 0
    begun = [s for s in shelf if s.first_ns <= time_ns and (not lost or "reason" in s.columns)]
    for _, last_ns, columns, _ in begun[::-1][:_BLOCKS_TO_SEARCH]:
        # Blocks overlap in time, since the network and each host write their own.
        if len(rows) == _MOST_ROWS and last_ns <= rows[-1]["time_ns"]:
            continue
        wanted = _involving(columns, vehicle)
        found = pick_attempts(
            columns, np.flatnonzero(wanted & (columns["reason"] > 0) if lost else wanted)
        )
        order = found["time_ns"].argsort(kind="stable")
        names = outcome_names(columns)
        for row in _rows(found, order[found["time_ns"][order] <= time_ns][-_MOST_ROWS:]):
            rows.append(row | {"outcome": names[row["reason"]]})
        rows = _newest(rows)
        searched += len(wanted)
        if searched > _ATTEMPTS_TO_SEARCH:
            break
    return rows


def _newest(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: -row["time_ns"])[:_MOST_ROWS]


class _LatestPairs:
    """The ends of the latest attempts, from blocks that may overlap in time."""

    def __init__(self, since_ns: int) -> None:
        self.since_ns = since_ns
        """An attempt up to this time has no chance of being kept."""
        self.pairs = self._times = np.zeros(0, np.int64)

    def add(
        self, times: NDArray[np.int64], pairs: NDArray[np.int64], wanted: NDArray[np.bool_]
    ) -> None:
        rows = np.flatnonzero(wanted & (times > self.since_ns))[-_ATTEMPTS_TO_DRAW:]
        times, pairs = np.append(self._times, times[rows]), np.append(self.pairs, pairs[rows])
        if (excess := len(times) - _ATTEMPTS_TO_DRAW) >= 0:
            kept = times.argpartition(excess)[excess:]
            times, pairs, self.since_ns = times[kept], pairs[kept], int(times[kept[0]])
        self._times, self.pairs = times, pairs


def _links(
    shelf: list[Stretch], since_ns: int, time_ns: int, places: NDArray[np.float32], vehicle: int
) -> dict[str, Any]:
    """Pairs that heard each other, and [sender, receiver] pairs that lost a packet.

    A busy network shows the shortest of its latest links. The chosen vehicle's come first.
    """
    links, drops = _LatestPairs(since_ns), _LatestPairs(since_ns)
    found: dict[str, list[NDArray[np.int64]]] = {"links": [], "drops": []}
    for first_ns, last_ns, columns, _ in reversed(shelf):
        if last_ns <= since_ns or first_ns > time_ns:
            continue
        may_drop = "reason" in columns and last_ns > drops.since_ns
        if not (vehicle or last_ns > links.since_ns or may_drop):
            continue
        times = attempt_times(columns)
        recent = (times > since_ns) & (times <= time_ns)
        lost = columns.get("reason", np.uint8(0)) > 0
        pairs = (columns["packet"] >> 32 << 16).repeat(columns["count"]) | columns["receiver"]
        links.add(times, pairs, recent & ~lost)
        drops.add(times, pairs, recent & lost)
        if vehicle:
            own = recent & _involving(columns, vehicle)
            found["links"].append(pairs[own & ~lost])
            found["drops"].append(pairs[own & lost])
    drawn: dict[str, Any] = {"partial": max(links.since_ns, drops.since_ns) > since_ns}
    for kind, latest in (("links", links), ("drops", drops)):
        pairs = np.concatenate([latest.pairs, *found[kind]])
        if kind == "links":
            pairs = np.minimum(pairs, (pairs & 0xFFFF) << 16 | pairs >> 16)
        pairs.sort()
        ends = np.transpose(np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], 1 << 16))
        if len(ends) > _MOST_LINKS:
            offset = places[ends[:, 0]] - places[ends[:, 1]]
            length = np.nan_to_num(np.einsum("ij,ij->i", offset, offset))
            if vehicle:
                length[(ends == vehicle).any(axis=1)] = -1
            ends, drawn["partial"] = ends[length.argpartition(_MOST_LINKS)[:_MOST_LINKS]], True
        drawn[kind] = ends.tolist()
    return drawn
