"""The component that hears everything: it writes `run.mcap`, keeps totals and feeds observers."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import zstandard
from mcap.writer import IndexType, Writer
from numpy.typing import NDArray

from skyshoal.backend import Block, Context, Observer, RunInfo
from skyshoal.kernel.component import Component
from skyshoal.messages import Notes, Readings, Report, Routed, StateBatch, Stop, TimedEvent, Traffic
from skyshoal.record import blocks
from skyshoal.record.folder import FORMAT, RECORDING, Unwritable
from skyshoal.record.totals import Totals

_MOST_WARNINGS = 20


class Recorder(Component):
    def __init__(self, run: RunInfo, observers: Sequence[Observer]) -> None:
        super().__init__(Context(run, "recorder"))
        self.waiting: list[str] = []
        self.live_events: list[dict[str, Any]] = []
        self.unwritable: Unwritable | None = None
        self._observers = observers
        self._path = run.folder / RECORDING
        self._file = self._path.open("wb")
        # No chunks and no index: they would grow in memory with the run, and a crash would lose
        # them. Blocks are compressed one by one, which also lets a reader skip topics cheaply.
        self._writer = Writer(self._file, use_chunking=False, index_types=IndexType.NONE)
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self._writer.start(profile=f"skyshoal/{FORMAT}")
        self._channels: dict[str, int] = {}
        self._totals = Totals(run.plan)
        self._entries: dict[int, dict[str, Any]] = {}
        self._warnings: list[str] = []
        self._states: defaultdict[bytes, list[StateBatch]] = defaultdict(list)
        self._readings: defaultdict[tuple[str, bytes], list[Readings]] = defaultdict(list)
        self._traffic: list[tuple[str, blocks.Columns, NDArray[np.uint32], blocks.Columns]] = []
        self._notes = Notes()
        self._events: list[tuple[int, str]] = []
        self.on("states", StateBatch, lambda batch: self._states[batch.vehicles].append(batch))
        self.on("readings", Readings, lambda r: self._readings[r.sensor, r.vehicles].append(r))
        self.on("traffic", Traffic, self._on_traffic)
        self.on("routed", Routed, self._on_routed)
        self.on("notes", Notes, self._on_notes)
        self.on("event", TimedEvent, self._on_event)
        self.on("report", Report, self._on_report)

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        written = [Block(topic, until_ns, columns) for topic, columns in self._take()]
        self._totals.update(until_ns)
        if written and not self.unwritable:
            self._write(written)
        for observer in self._observers:
            observer.observe(until_ns, written)
        return until_ns

    def stop(self, stop: Stop) -> None:
        self.step(stop.time_ns, 0)

    def close(self) -> None:
        try:
            with self._file:
                if not self.unwritable:
                    self._writer.finish()  # type: ignore[no-untyped-call]
        except OSError as error:
            self.unwritable = Unwritable(self._path, error)

    def summary(self, end_ns: int) -> dict[str, Any]:
        totals = self._totals
        totals.update(end_ns, final=True)
        vehicles: dict[int, dict[str, Any]] = {}
        for fleet in totals.fleets.values():
            for vehicle, entry in fleet.summary().items():
                vehicles[vehicle] = entry | {"result": None} | self._entries.get(vehicle, {})
        if overflow := sum(entry.get("inbox_overflow", 0) for entry in vehicles.values()):
            self._warnings.append(
                f"{overflow:,} packets were delivered but pushed out of full inboxes unread. "
                "Read them sooner, or raise `inbox`."
            )
        results = {vehicle: entry["result"] for vehicle, entry in sorted(vehicles.items())}
        return {
            "digest": totals.digest.finish(end_ns, results),
            "warnings": self._warnings,
            "networks": {name: tally.summary(end_ns) for name, tally in totals.networks.items()},
            "vehicles": dict(sorted(vehicles.items())),
        }

    def _take(self) -> Iterator[tuple[str, blocks.Columns]]:
        totals = self._totals
        for vehicles in list(self._states):
            keys, table = blocks.stack(self._states.pop(vehicles))
            totals.add("states", keys | {"table": table}, table.nbytes, vehicles)
            yield "states", keys | blocks.state_columns(table)
        for sensor, vehicles in list(self._readings):
            readings = self._readings.pop((sensor, vehicles))
            keys, table = blocks.stack(readings)
            totals.add(f"sensors/{sensor}", keys | {"table": table}, table.nbytes)
            yield f"sensors/{sensor}", keys | dict(zip(readings[0].fields, table.T, strict=True))
        traffic, self._traffic = self._traffic, []
        for network, sends, crcs, outcomes in traffic:
            if sends:
                totals.add(f"sends/{network}", sends | {"crc": crcs}, 8 * crcs.nbytes)
                yield f"sends/{network}", sends
            if outcomes:
                totals.add(f"outcomes/{network}", outcomes, outcomes["receiver"].nbytes)
                yield f"outcomes/{network}", outcomes
        notes, events, self._notes, self._events = self._notes, self._events, Notes(), []
        keyed = {"time_ns": np.int64, "vehicle": np.uint16}
        if notes.logs:
            notes.logs.sort(key=lambda row: row[:2])
            yield "logs", blocks.row_columns(notes.logs, **keyed, level=object, text=object)
        if notes.series:
            notes.series.sort(key=lambda row: row[:2])
            yield "series", blocks.row_columns(notes.series, **keyed, name=object, value=float)
        if events:
            yield "events", blocks.row_columns(events, time_ns=np.int64, event=object)

    def _write(self, written: Sequence[Block]) -> None:
        writer = self._writer
        try:
            for topic, time_ns, columns in written:
                if topic not in self._channels:
                    self._channels[topic] = writer.register_channel(topic, "msgpack+zstd", 0)
                data = self._compressor.compress(blocks.pack(columns))
                writer.add_message(self._channels[topic], time_ns, data, time_ns)
            writer.flush()  # type: ignore[no-untyped-call]
        except OSError as error:
            self.unwritable = Unwritable(self._path, error)
            raise self.unwritable from None

    def _on_traffic(self, traffic: Traffic) -> None:
        sends, outcomes = blocks.unpack(traffic.sends), blocks.unpack(traffic.outcomes)
        crcs = np.frombuffer(traffic.payload_crcs, np.uint32)
        self._traffic.append((traffic.network, sends, crcs, outcomes))

    def _on_routed(self, routed: Routed) -> None:
        self._traffic.append((routed.network, *blocks.routed_columns(routed)))

    def _on_notes(self, notes: Notes) -> None:
        self._notes.logs += notes.logs
        self._notes.series += notes.series
        for _, vehicle, level, text in notes.logs:
            if level not in ("DEBUG", "INFO") and len(self._warnings) < _MOST_WARNINGS:
                self._warnings.append(f"vehicle {vehicle}: {text}" if vehicle else text)

    def _on_event(self, timed: TimedEvent) -> None:
        event = {key: value for key, value in timed.event.items() if value or key == "at"}
        self._events.append((timed.time_ns, json.dumps(event)))
        if timed.live:
            self.live_events.append(event)

    def _on_report(self, report: Report) -> None:
        self._entries |= report.vehicles
        self.waiting += report.waiting
        for name, entry in report.networks.items():
            self._totals.networks[name].reported = entry
