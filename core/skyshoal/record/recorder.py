"""The component that hears everything: it writes `run.mcap`, keeps totals and feeds observers."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skyshoal.backend import Block, Component, Observer, Role, RunInfo, Stage
from skyshoal.columns import Columns, unpack
from skyshoal.json_values import to_json_value
from skyshoal.messages import Notes, Readings, Report, StateBatch, Stop, TimedEvent, Traffic
from skyshoal.record import blocks
from skyshoal.record.folder import RECORDING, write_copies, write_scenario
from skyshoal.record.mcap_file import McapFile
from skyshoal.record.totals import Totals

_MOST_WARNINGS = 20


class Recorder(Component):
    stage = Stage.RECORDING

    def __init__(self, run: RunInfo, observers: Sequence[Observer], to_file: bool) -> None:
        super().__init__(Role("recorder", self.stage, "recorder", "the recorder"), run)
        self.waiting: list[str] = []
        self.live_events: list[dict[str, Any]] = []
        self.not_reproducible: list[str] = []
        self.file: McapFile | None = None
        if to_file:
            write_scenario(run)
            for warning in write_copies(run):
                self.context.log(warning, level="WARNING")
            self.file = McapFile(run.folder / RECORDING)
        self._observers = observers
        self._added_entries: dict[str, Any] = {}
        self._totals = Totals(run.plan)
        self._entries: dict[int, dict[str, Any]] = {}
        self._warnings: list[str] = []
        self._states: defaultdict[bytes, list[StateBatch]] = defaultdict(list)
        self._readings: defaultdict[tuple[str, bytes], list[Readings]] = defaultdict(list)
        self._traffic: list[Traffic] = []
        self._notes = Notes()
        self._events: list[tuple[int, str]] = []
        if not run.plan.replicas:
            self.on("states", StateBatch, lambda batch: self._states[batch.vehicles].append(batch))
            self.on("readings", Readings, lambda r: self._readings[r.sensor, r.vehicles].append(r))
        self.on("traffic", Traffic, self._traffic.append)
        self.on("notes", Notes, self._on_notes)
        self.on("event", TimedEvent, self._on_event)
        self.on("report", Report, self._on_report)

    def start(self) -> None:
        # An empty block of each table, so that a reader knows its columns without its plugin.
        for table in self.context.plan.registry.recorded_tables.values():
            self.context.write(table.name, time_ns=[], **{name: [] for name in table.columns})

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        written = [Block(topic, until_ns, columns) for topic, columns in self._take()]
        self._totals.update(until_ns)
        if written and self.file:
            self.file.write(written)
        for observer in self._observers:
            observer.observe(until_ns, written)
        return until_ns

    def stop(self, stop: Stop) -> None:
        self.step(stop.time_ns, 0)

    def close(self) -> None:
        if self.file:
            self.file.close()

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
            **to_json_value(self._added_entries),
            "vehicles": dict(sorted(vehicles.items())),
        }

    def _take(self) -> Iterator[tuple[str, Columns]]:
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
            for field in readings[0].lists:
                topic, items = f"tables/{sensor}.{field}", blocks.list_items(readings, field)
                if len(items["time_ns"]):
                    totals.digest.add_rows(topic, items)
                yield topic, items
        for traffic in self._traffic:
            network, sends, outcomes = (
                traffic.network,
                unpack(traffic.sends),
                unpack(traffic.outcomes),
            )
            crcs = np.frombuffer(traffic.payload_crcs, np.uint32)
            if sends:
                totals.add(f"sends/{network}", sends | {"crc": crcs}, 8 * crcs.nbytes)
                yield f"sends/{network}", sends
            if outcomes:
                totals.add(f"outcomes/{network}", outcomes, outcomes["receiver"].nbytes)
                yield f"outcomes/{network}", outcomes
        self._traffic.clear()
        notes, events, self._notes, self._events = self._notes, self._events, Notes(), []
        tables: defaultdict[str, list[Columns]] = defaultdict(list)
        for name, packed in notes.rows:
            tables[f"tables/{name}"].append(unpack(packed))
        for topic, parts in tables.items():
            rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            if len(rows["time_ns"]):
                totals.digest.add_rows(topic, rows)
            yield topic, rows
        keyed = {"time_ns": np.int64, "vehicle": np.uint16}
        if notes.logs:
            notes.logs.sort(key=lambda row: row[:2])
            yield "logs", blocks.row_columns(notes.logs, **keyed, level=object, text=object)
        if notes.series:
            notes.series.sort(key=lambda row: row[:2])
            yield "series", blocks.row_columns(notes.series, **keyed, name=object, value=float)
        if events:
            yield "events", blocks.row_columns(events, time_ns=np.int64, event=object)

    def _on_notes(self, notes: Notes) -> None:
        self._notes.logs += notes.logs
        self._notes.series += notes.series
        self._notes.rows += notes.rows
        for reason in notes.not_reproducible:
            if reason not in self.not_reproducible[:_MOST_WARNINGS]:
                self.not_reproducible[_MOST_WARNINGS:] = [reason]
        for _, vehicle, level, text in notes.logs:
            if level not in ("DEBUG", "INFO") and len(self._warnings) < _MOST_WARNINGS:
                self._warnings.append(f"vehicle {vehicle}: {text}" if vehicle else text)

    def _on_event(self, timed: TimedEvent) -> None:
        event = {key: value for key, value in timed.event.items() if value or key == "at"}
        reason = {"reason": timed.reason} if timed.reason else {}
        self._events.append((timed.time_ns, json.dumps(event | reason)))
        if timed.live:
            self.live_events.append(event)

    def _on_report(self, report: Report) -> None:
        for vehicle, entry in report.vehicles.items():
            self._entries.setdefault(vehicle, {}).update(entry)
        self._added_entries |= report.entries
        self.waiting += report.waiting
        for name, entry in report.networks.items():
            self._totals.networks[name].reported = entry
