"""What the page shows at one instant: vehicles, trails, links, and one vehicle in detail."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import SECOND, nanoseconds
from skyshoal_viewer.history import History, Stretch, row_at, step_at
from skyshoal_viewer.links import recent_links
from skyshoal_viewer.packets import MOST_ROWS, hops_of, latest_packets, newest, totals_at
from skyshoal_viewer.recording import AXES, Columns, vehicle_backends
from skyshoal_viewer.surroundings import Surroundings

# A frame's cost is bounded by these, whatever the size of the swarm.
_TRAIL_POINTS = 6_000
_MOST_ENCOUNTERS = 200
_SERIES_ROWS = 200
_BLOCKS_WITH_LAG = 50

_WINDOWS = (1.0, 5.0, 20.0)
_STATE = ("vehicle", *AXES, "heading", "roll", "pitch", "phase")
_SETTINGS = ("range", "delay", "jitter", "loss", "topology")

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Query(msgspec.Struct, frozen=True):
    time: _Seconds = 0.0
    vehicle: Annotated[int, msgspec.Meta(ge=0, le=65_535)] = 0
    trail: _Seconds = 30.0
    window: _Seconds | None = None
    """Links and drops are those of this many seconds. By default, it suits each network's pace."""
    lost: bool = False
    """Whether the vehicle's packet list holds drops alone."""
    network: str = ""
    packet: Annotated[int, msgspec.Meta(ge=0, lt=1 << 48)] = 0
    """With `network`: the packet whose hops are shown."""


def encode(value: object) -> bytes:
    """JSON, with each array as {"float32": its values in base64}: lists cost ten times as much."""
    return msgspec.json.encode(
        value, enc_hook=lambda array: {"float32": array.astype("<f4").tobytes()}
    )


class Scene:
    def __init__(self, scenario: Mapping[str, Any], history: History) -> None:
        self._scenario, self._history = scenario, history
        self.backends = vehicle_backends(scenario)
        self._surroundings = Surroundings(scenario, [])
        self._busy_links: dict[tuple[str, float, int], dict[str, Any]] = {}

    @property
    def surroundings(self) -> Surroundings:
        if self._surroundings.version != len(self._history.map_blocks):
            self._surroundings = Surroundings(self._scenario, list(self._history.map_blocks))
        return self._surroundings

    def frame(self, time_ns: int, query: Query, reuse_links: bool = False) -> dict[str, Any]:
        """`reuse_links` keeps a busy network's last sample of links, most of a frame's cost."""
        if not reuse_links:
            self._busy_links = {}
        history = self._history
        fleets = [shelf for _, shelf in history.shelves("states")]
        state = _gather(fleets, time_ns, _STATE)
        places = np.full((len(self.backends) + 1, 3), np.nan, np.float32)
        places[state["vehicle"]] = np.transpose([state[axis] for axis in AXES])
        events = [event for event in history.events if nanoseconds(event["at"]) <= time_ns]
        frame = {
            "time": time_ns / SECOND,
            "surroundings": self.surroundings.version,
            "vehicles": state | self.surroundings.beneath(state),
            "trails": self._trails(fleets, time_ns, nanoseconds(query.trail)),
            "networks": [
                self._settings(name, events) | self._traffic(name, time_ns, places, query)
                for name in self._scenario["networks"]
            ],
            "targets": self._targets(time_ns),
            "encounters": history.latest_rows("tables/encounters", time_ns, _MOST_ENCOUNTERS),
            "hops": hops_of(history, query.network, query.packet, time_ns) if query.packet else [],
            "events": events[-MOST_ROWS:],
            "log": history.latest_rows("logs", time_ns, MOST_ROWS, query.vehicle),
            "lag": self._lag(time_ns),
        }
        if query.vehicle and query.vehicle in state["vehicle"]:
            frame["detail"] = self._detail(fleets, time_ns, query)
        return frame

    def last_frame(self, summary: Mapping[str, Any], query: Query) -> dict[str, Any]:
        """The end, with the summary's totals: only it knows what the networks still held."""
        frame = self.frame(nanoseconds(summary["sim_time"]), query)
        for network in frame["networks"]:
            entry = summary["networks"][network["name"]]
            network["totals"] = {key: entry[key] for key in ("delivered", "in_flight", "dropped")}
        return frame

    def _trails(self, fleets: list[list[Stretch]], time_ns: int, span_ns: int) -> dict[str, Any]:
        """For each axis, a row a moment and a column a vehicle."""
        span_ns = min(span_ns, time_ns)
        count = min(200, _TRAIL_POINTS // len(self.backends))
        if not span_ns or count < 2 or not fleets:
            return {axis: np.zeros(0) for axis in AXES}
        # On multiples of a power of two, so that a trail's corners stay put from frame to frame.
        every_ns = 1 << (span_ns // count).bit_length()
        start_ns = time_ns - span_ns
        times = [start_ns, *range(start_ns + -start_ns % every_ns, time_ns, every_ns), time_ns]
        steps = [step_at(shelf, when) for when in times for shelf in fleets]
        return {
            axis: np.concatenate([columns[axis][rows] for columns, rows in steps]) for axis in AXES
        }

    def _settings(self, name: str, events: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """A network's settings and its silent radios, after the events so far."""
        table = self._scenario["networks"][name]
        settings = table | table.get(table["backend"], {})
        cuts: set[tuple[int, str]] = set()  # a radio comes back only when every cause is undone
        for event in events:
            if event.get("network", name) != name:
                continue
            if event["action"] == "set":
                settings |= event["values"]
            elif event["action"] == "radio_off":
                cuts.update(_causes(event))
            elif event["action"] == "radio_on":
                cuts.difference_update(_causes(event))
        silent = {vehicle for vehicle, _ in cuts}
        shown = {key: settings.get(key) for key in _SETTINGS}
        return {"name": name, "backend": table["backend"], "settings": shown, "silent": silent}

    def _traffic(
        self, name: str, time_ns: int, places: NDArray[np.float32], query: Query
    ) -> dict[str, Any]:
        shelf, sends = self._history.shelf(f"outcomes/{name}"), self._history.sends.get(name)
        window = query.window
        if window is None:  # long enough that a link which is in use does not blink
            least = 1.5 * sends.interval_ns / SECOND if sends else 0
            window = next((each for each in _WINDOWS if each >= least), _WINDOWS[-1])
        counts = totals_at(shelf, time_ns)
        totals = {
            "delivered": counts.pop("delivered", 0),
            "in_flight": counts.pop("in_flight", 0) + (sends.undecided_at(time_ns) if sends else 0),
            "dropped": dict(sorted((+counts).items())),
        }
        key, since_ns = (name, window, query.vehicle), time_ns - nanoseconds(window)
        links = self._busy_links.get(key)
        links = links or recent_links(shelf, since_ns, time_ns, places, query.vehicle)
        if links["partial"]:
            self._busy_links[key] = links
        return {"totals": totals, "window": window} | links

    def _targets(self, time_ns: int) -> Columns:
        shelf, found_ns = self._history.shelf("tables/targets"), self._history.found_ns
        targets = _gather([shelf] if shelf else [], time_ns, ("target", *AXES))
        found = [found_ns.get(each, math.inf) <= time_ns for each in targets["target"].tolist()]
        return targets | {"found": np.array(found)}

    def _lag(self, time_ns: int) -> float | None:
        begun = [each.columns for each in self._history.shelf("series") if each.first_ns <= time_ns]
        for columns in reversed(begun[-_BLOCKS_WITH_LAG:]):
            own = np.flatnonzero((columns["vehicle"] == 0) & (columns["time_ns"] <= time_ns))
            if len(lags := columns["value"][own[columns["name"][own] == "lag"]]):
                return float(lags[-1])
        return None

    def _detail(self, fleets: list[list[Stretch]], time_ns: int, query: Query) -> dict[str, Any]:
        history, vehicle = self._history, query.vehicle
        packets = newest(
            [
                row | {"network": name}
                for name, shelf in history.shelves("outcomes/")
                for row in latest_packets(shelf, time_ns, vehicle, query.lost)
            ]
        )
        for row in packets:
            ends = [_place(fleets, row["sent_ns"], row[end]) for end in ("source", "receiver")]
            if all(ends):
                row["distance"] = math.dist(*ends)
        series = history.latest_rows("series", time_ns, _SERIES_ROWS, vehicle)
        return {
            "id": vehicle,
            "backend": self.backends[vehicle - 1],
            "state": row_at(fleets, time_ns, vehicle),
            "sensors": {
                name: reading
                for name, shelf in history.shelves("sensors/")
                if (reading := row_at([shelf], time_ns, vehicle))
            },
            "series": dict(sorted({row["name"]: row["value"] for row in series[::-1]}.items())),
            "packets": packets,
            "forgotten": history.forgotten_ns / SECOND if len(packets) < MOST_ROWS else 0,
        }


def _causes(event: Mapping[str, Any]) -> list[tuple[int, str]]:
    return [(vehicle, event.get("reason", "")) for vehicle in event["vehicles"]]


def _gather(shelves: list[list[Stretch]], time_ns: int, names: Sequence[str]) -> Columns:
    steps = [step_at(shelf, time_ns) for shelf in shelves]
    nothing = np.zeros(0, np.uint16)
    return {
        name: np.concatenate([nothing, *[columns[name][rows] for columns, rows in steps]])
        for name in names
    }


def _place(fleets: list[list[Stretch]], time_ns: int, vehicle: int) -> list[float]:
    """Empty for an id that no vehicle has, such as the receiver of an unheard broadcast."""
    for shelf in fleets:
        columns, rows = step_at(shelf, time_ns)
        for row in (columns["vehicle"][rows] == vehicle).nonzero()[0]:
            return [float(columns[axis][rows.start + row]) for axis in AXES]
    return []
