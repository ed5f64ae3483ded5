"""A MAVLink telemetry log for each vehicle, for ground stations and log analysers."""

import math
import struct
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from skyshoal import Result
from skyshoal_common.telemetry import State, Telemetry, system_id
from skyshoal_viewer.recording import AXES, EPOCH, located_states, origin_of, vehicle_backends

_FLUSH_BYTES = 16_384
_TEXT_BYTES = 50
_SEVERITIES = {"DEBUG": 7, "INFO": 6, "WARNING": 4, "ERROR": 3, "CRITICAL": 2}

_Line = tuple[float, str, str]


def write_tlogs(result: Result, out: Path) -> list[Path]:
    backends, origin = vehicle_backends(result.scenario), origin_of(result)
    lines: defaultdict[int, list[_Line]] = defaultdict(list)
    for part in result.table_parts("logs"):
        for time, vehicle, level, text in zip(*part.values(), strict=True):
            lines[int(vehicle)].append((float(time), level, text))
    logs: dict[int, _VehicleLog] = {}
    for part in located_states(result):
        for row in zip(*(values.tolist() for values in part.values()), strict=True):
            state = dict(zip(part, row, strict=True))
            if (vehicle := state["vehicle"]) not in logs:
                telemetry = Telemetry(origin, [state[axis] for axis in AXES], backends[vehicle - 1])
                path = out / f"vehicle-{vehicle}.tlog"
                logs[vehicle] = _VehicleLog(path, telemetry, state, lines[vehicle])
            logs[vehicle].add(state)
    for log in logs.values():
        log.finish(result.sim_time)
    return [logs[vehicle].path for vehicle in sorted(logs)]


class _VehicleLog:
    """A tlog is packets, each after its time in big-endian microseconds."""

    def __init__(self, path: Path, telemetry: Telemetry, first: State, lines: list[_Line]) -> None:
        self.path, self._telemetry, self._state = path, telemetry, first
        self._lines = deque(sorted(lines, key=lambda line: line[0]))
        self._link = mavlink.MAVLink(self, system_id(int(first["vehicle"])), 1)
        self._buffer = bytearray()
        self._status_due = first["time"]
        path.write_bytes(b"")

    def write(self, packet: bytes) -> None:
        self._buffer += packet

    def add(self, state: State) -> None:
        time = state["time"]
        self._catch_up(time)
        if time >= self._status_due or state["phase"] != self._state["phase"]:
            self._send(time, self._telemetry.status(time, state))
            self._status_due = math.floor(time) + 1
        self._send(time, self._telemetry.motion(time, state))
        self._state = state

    def finish(self, end: float) -> None:
        self._catch_up(math.nextafter(end, math.inf))
        self._flush()

    def _catch_up(self, until: float) -> None:
        """Log lines, and heartbeats for a vehicle at rest: a station would think it lost."""
        while True:
            if self._lines and self._lines[0][0] < min(until, self._status_due):
                time, level, text = self._lines.popleft()
                cut = text.encode()[:_TEXT_BYTES].decode(errors="ignore").encode()
                self._send(
                    time, [mavlink.MAVLink_statustext_message(_SEVERITIES.get(level, 6), cut)]
                )
            elif (time := self._status_due) < until:
                self._send(time, self._telemetry.status(time, self._state))
                if time - self._state["time"] >= 1:
                    self._send(time, self._telemetry.motion(time, self._state))
                self._status_due += 1
            else:
                return

    def _send(self, time: float, messages: Iterable[Any]) -> None:
        stamp = struct.pack(">Q", round((EPOCH.timestamp() + time) * 1e6))
        for message in messages:
            self._buffer += stamp
            self._link.send(message)
        if len(self._buffer) > _FLUSH_BYTES:
            self._flush()

    def _flush(self) -> None:
        # Opened each time, since a swarm has more vehicles than a process may have open files.
        with self.path.open("ab") as file:
            file.write(self._buffer)
        self._buffer.clear()
