"""Everything that the report says about one run, read from its recording."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal import Result
from skyshoal.backend import SECOND
from skyshoal_common.groups import vehicle_groups
from skyshoal_viewer.recording import Columns, described_events, vehicle_backends
from skyshoal_viewer.report.traffic import Traffic
from skyshoal_viewer.tracks import Tracks

MOST_SERIES = 24
_MOST_POINTS = 600_000
_MOST_LOG_LINES = 200


class Series:
    """One name's points. Past a limit, every other point of each vehicle is let go."""

    def __init__(self, columns: int) -> None:
        self._parts: list[NDArray[np.float64]] = []
        self._seen = np.zeros(columns, np.int64)
        self._kept, self._stride = 0, 1

    def add(self, times: NDArray[Any], vehicles: NDArray[Any], values: NDArray[Any]) -> None:
        order = vehicles.argsort(kind="stable")
        vehicles = vehicles[order]
        number = self._seen[vehicles] + np.arange(len(order)) - vehicles.searchsorted(vehicles)
        self._seen += np.bincount(vehicles, minlength=len(self._seen))
        points = np.transpose([times[order], values[order], vehicles, number])
        self._parts.append(points[number % self._stride == 0])
        self._kept += len(self._parts[-1])
        if self._kept > _MOST_POINTS:
            self._stride *= 2
            points = np.vstack(self._parts)
            self._parts = [points[points[:, 3] % self._stride == 0]]
            self._kept = len(self._parts[0])

    def curves(self) -> dict[int, NDArray[np.float64]]:
        """By vehicle, a row of time and value for each point."""
        points = np.vstack(self._parts)
        points = points[np.lexsort((points[:, 0], points[:, 2]))]
        vehicles, starts = np.unique(points[:, 2].astype(int), return_index=True)
        return dict(zip(vehicles.tolist(), np.split(points[:, :2], starts[1:]), strict=True))


class Study:
    def __init__(self, result: Result, label: str) -> None:
        self.result, self.label = result, label
        self.backends = vehicle_backends(result.scenario)
        self.groups = vehicle_groups(result.scenario)
        """By vehicle, from id 1."""
        self.tracks = tracks = Tracks(result)
        self.networks = {name: Traffic(name, result, tracks) for name in result.networks}
        self.flows: list[dict[str, Any]] = result.summary.get("flows", [])
        self.series: defaultdict[str, Series] = defaultdict(lambda: Series(len(tracks.turning)))
        self.series_left_out: set[str] = set()
        self.events = list(described_events(result))
        self.log: list[tuple[float, int, str, str]] = []
        self.log_lines = 0
        for block in result.blocks("sends/", "outcomes/", "series", "logs"):
            kind, _, network = block.topic.partition("/")
            if kind == "sends":
                self.networks[network].add_sends(block.columns)
            elif kind == "outcomes":
                self.networks[network].add_outcomes(block)
            elif kind == "series":
                self._add_series(block.columns)
            else:
                self._add_log(block.columns)
        for traffic in self.networks.values():
            traffic.finish()
        entries = result.vehicles
        self.totals = {
            "distance": np.array([entries[v]["distance"] for v in tracks.ids], float),
            "energy": np.array([entries[v]["energy"] for v in tracks.ids], float) / 1000,
            "turning": np.degrees(tracks.turning[tracks.ids]),
        }
        """Metres, kilojoules and degrees, in the order of `tracks.ids`. NaN where unknown."""

    def group_means(self) -> dict[str, tuple[int, list[float]]]:
        """By group: how many vehicles, and the mean of each total over those where it is known."""
        groups = np.array([self.groups[vehicle - 1] for vehicle in self.tracks.ids])
        means = {}
        for group in dict.fromkeys(groups.tolist()):
            own = groups == group
            known = [values[own & ~np.isnan(values)] for values in self.totals.values()]
            means[group] = int(own.sum()), [v.mean() if len(v) else math.nan for v in known]
        return means

    def _add_series(self, columns: Columns) -> None:
        for name in dict.fromkeys(columns["name"]):
            if name in self.series or len(self.series) < MOST_SERIES:
                own = columns["name"] == name
                times = columns["time_ns"][own] / SECOND
                self.series[name].add(times, columns["vehicle"][own], columns["value"][own])
            else:
                self.series_left_out.add(name)

    def _add_log(self, columns: Columns) -> None:
        self.log_lines += len(columns["text"])
        lines = columns["time_ns"] / SECOND, columns["vehicle"], columns["level"], columns["text"]
        room = _MOST_LOG_LINES - len(self.log)
        self.log += zip(*[values[:room].tolist() for values in lines], strict=True)
