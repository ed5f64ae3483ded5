"""The observer between a run and its ground stations.

It talks from a thread of its own, so that heartbeats go on while the run is paused or busy.
"""

import queue
import re
import selectors
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from skyshoal import ScenarioError
from skyshoal.backend import Block, Control, Observer, RunInfo
from skyshoal_common.telemetry import MOST_SYSTEMS, State, system_id
from skyshoal_gcs.stations import Station
from skyshoal_gcs.system import System

_TICK = 0.02
_UPDATES_A_SECOND = 500
"""Of position, over all vehicles. None gets more than 10, unless a station asks."""
_SEVERITIES = {"INFO": mavlink.MAV_SEVERITY_INFO, "WARNING": mavlink.MAV_SEVERITY_WARNING}


class Gateway(Observer):
    interactive = True

    def __init__(self, run: RunInfo, control: Control) -> None:
        super().__init__(run, control)
        self._stations = [Station(url) for url in str(run.options["gcs"]).split(",")]
        self._vehicles = _chosen(run)
        self._period = max(0.1, len(self._vehicles) / _UPDATES_A_SECOND)
        self._states: dict[int, State] = {}
        """The latest of each vehicle, kept because one at rest gets no new rows."""
        self._lines: queue.SimpleQueue[tuple[int, str, str]] = queue.SimpleQueue()
        self._systems: dict[int, System] = {}
        self._closing = threading.Event()
        self._cleanup = ExitStack()

    def start(self) -> None:
        enter = self._cleanup.enter_context
        self._selector = enter(selectors.DefaultSelector())
        for station in self._stations:
            self._selector.register(enter(station.open()), selectors.EVENT_READ, station)
        self._serving: Future[None] = enter(ThreadPoolExecutor(1, "gcs")).submit(self._serve)

    def observe(self, time_ns: int, blocks: Sequence[Block]) -> None:
        if self._serving.done():
            self._serving.result()
        for topic, _, columns in blocks:
            if topic == "states":
                last_step = columns["time_ns"] == columns["time_ns"][-1]
                self._states.update({row["vehicle"]: row for row in self._rows(columns, last_step)})
            elif topic == "logs":
                for row in self._rows(columns, columns["level"] != "DEBUG"):
                    self._lines.put((row["vehicle"], row["level"], row["text"]))

    def close(self) -> None:
        self._closing.set()
        self._cleanup.close()

    def _rows(self, columns: dict[str, Any], wanted: Any) -> list[dict[str, Any]]:
        wanted &= np.isin(columns["vehicle"], self._vehicles)
        rows = zip(*(column[wanted].tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _serve(self) -> None:
        next_tick = 0.0
        while not self._closing.is_set():
            for key, _ in self._selector.select(next_tick - time.monotonic()):
                for message in key.data.receive():
                    self._route(message)
            if (now := time.monotonic()) >= next_tick:
                next_tick = now + _TICK
                self._tick(now)
        self._tick(time.monotonic())

    def _route(self, message: Any) -> None:
        target = getattr(message, "target_system", None)
        for system in self._systems.values():
            if target in (0, system.id):
                system.hear(message)
                self._flush(system)

    def _tick(self, now: float) -> None:
        for vehicle, state in self._states.copy().items():
            if vehicle not in self._systems:
                self._systems[vehicle] = System(
                    vehicle, self.run, self.control, state, self._period
                )
            system = self._systems[vehicle]
            system.remote.state = state
            system.tick(now)
            self._flush(system)
        while not self._lines.empty():
            vehicle, level, text = self._lines.get()
            if vehicle in self._systems:
                self._systems[vehicle].say(text, _SEVERITIES.get(level, mavlink.MAV_SEVERITY_ERROR))
                self._flush(self._systems[vehicle])

    def _flush(self, system: System) -> None:
        if data := b"".join(system.take_output()):
            for station in self._stations:
                station.send(data)


def _chosen(run: RunInfo) -> list[int]:
    wanted = run.options.get("gcs_vehicles")
    vehicles = sorted(run.local if wanted is None else _parse_ids(str(wanted), run))
    if len(set(map(system_id, vehicles))) < len(vehicles):
        raise ScenarioError(
            f"--gcs: a MAVLink link has {MOST_SYSTEMS} system ids, and vehicles whose ids differ "
            f"by {MOST_SYSTEMS} would share one. Choose some, as in --gcs-vehicles 1-{MOST_SYSTEMS}"
        )
    return vehicles


def _parse_ids(text: str, run: RunInfo) -> set[int]:
    vehicles: set[int] = set()
    for part in text.strip("[]()").split(","):
        match = re.fullmatch(r"\s*(\d{1,5})\s*(?:-\s*(\d{1,5})\s*)?", part)
        ids = range(int(match[1]), int(match[2] or match[1]) + 1) if match else ()
        if not ids or not run.local.issuperset(ids):
            raise ScenarioError(
                f"--gcs-vehicles: {part.strip()!r} is not an id or a range of this run's "
                f"vehicles, {min(run.local)}-{max(run.local)}"
            )
        vehicles.update(ids)
    return vehicles
