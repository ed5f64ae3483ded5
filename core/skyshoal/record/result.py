"""`Result`: a run's folder, opened."""

import json
import os
import struct
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from mcap.exceptions import McapError
from mcap.records import Channel, Header, Message
from mcap.stream_reader import StreamReader

from skyshoal.backend import Block
from skyshoal.backend.states import COLUMNS
from skyshoal.columns import Columns, unpack
from skyshoal.errors import ScenarioError, suggest
from skyshoal.json_values import with_floats
from skyshoal.messages import SECOND, packet_source
from skyshoal.record.blocks import expand
from skyshoal.record.folder import FORMAT, RECORDING, SCENARIO, SUMMARY
from skyshoal.record.tally import FleetTally, NetworkTally

_SEND = ["network", "packet", "source", "destination", "size", "sent_at"]
_COLUMNS = {
    "states": ["time", "vehicle", *COLUMNS],
    "packets": [*_SEND, "receiver", "time", "outcome", "rssi_dbm", "hops"],
    "sends": _SEND,
    "logs": ["time", "vehicle", "level", "text"],
    "series": ["time", "vehicle", "name", "value"],
    "events": ["time", "event"],
}
_TEXTS = ("network", "outcome", "level", "text", "name", "event")


class Result:
    """What `skyshoal.run` returns. `Result(folder)` opens an earlier run, even a crashed one."""

    def __init__(
        self, folder: str | os.PathLike[str], summary: dict[str, Any] | None = None
    ) -> None:
        self.folder = Path(folder)
        if summary is not None:
            self.summary = with_floats(summary)
        elif os.path.isfile(self.folder / SUMMARY) and not os.path.isfile(self.folder / RECORDING):
            raise ScenarioError(
                f"{folder} has a summary but no {RECORDING}. If a sweep made it, "
                "give the sweep's command again without --no-recordings."
            )
        elif not all(os.path.isfile(self.folder / name) for name in (RECORDING, SCENARIO)):
            raise ScenarioError(
                f"{folder} is not a run's folder: it needs {RECORDING} and {SCENARIO}. "
                "Name the folder that `skyshoal run` printed."
            )
        else:
            next(self.blocks(), None)
            self._check_format(self.summary["format"])

    @cached_property
    def summary(self) -> dict[str, Any]:
        """`summary.json`. For a crashed run it is worked out from the recording."""
        if not (self.folder / SUMMARY).exists():
            return self._salvage()
        return dict(with_floats(self._parse(SUMMARY, json.loads, "format", "status", "sim_time")))

    @cached_property
    def scenario(self) -> dict[str, Any]:
        """The scenario's tables, with defaults filled in."""
        return self._parse(SCENARIO, tomllib.loads, "networks", "sensors")

    @property
    def status(self) -> str:
        """One of ok, failed, interrupted and crashed."""
        return str(self.summary["status"])

    @property
    def digest(self) -> str | None:
        return self.summary["digest"]  # type: ignore[no-any-return]

    @property
    def sim_time(self) -> float:
        return float(self.summary["sim_time"])

    @property
    def networks(self) -> dict[str, dict[str, Any]]:
        return dict(self.summary["networks"])

    @property
    def vehicles(self) -> dict[int, dict[str, Any]]:
        return {int(vehicle): entry for vehicle, entry in self.summary["vehicles"].items()}

    @property
    def results(self) -> dict[int, Any]:
        """What each agent returned, by vehicle id."""
        return {vehicle: entry["result"] for vehicle, entry in self.vehicles.items()}

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return [
            *_COLUMNS,
            *(f"sensors/{sensor}" for sensor in self.scenario["sensors"]),
            *self._added_tables,
        ]

    def __repr__(self) -> str:
        return f"<Result {self.status}, {self.sim_time:g} s, in {self.folder}>"

    def blocks(self, *topics: str) -> Iterator[Block]:
        """Streams the recording as stored: all of it, or the topics with these beginnings."""
        names: dict[int, str] = {}
        with (self.folder / RECORDING).open("rb") as file:
            try:
                for record in StreamReader(file).records:
                    if isinstance(record, Header):
                        self._check_format(record.profile.removeprefix("skyshoal/"))
                    elif isinstance(record, Channel):
                        names[record.id] = record.topic
                    elif isinstance(record, Message):
                        topic = names[record.channel_id]
                        if not topics or topic.startswith(topics):
                            yield Block(
                                topic, record.log_time, unpack(zstandard.decompress(record.data))
                            )
            except ScenarioError:
                raise
            except (McapError, KeyError, ValueError, struct.error, zstandard.ZstdError) as error:
                if file.read(1):  # a crash cuts the end off; anything else is damage
                    raise ScenarioError(f"{file.name} is damaged: {error}") from None

    def table(self, name: str, columns: Sequence[str] | None = None) -> Columns:
        """Columns that go straight into `pandas.DataFrame` or `polars.DataFrame`.

        The names are states, packets, sends, logs, series, events, sensors/NAME and those of
        plugins. To save memory, list the `columns` that you need.
        """
        if table := _join(_chosen(part, columns) for part in self.table_parts(name)):
            return table
        keys = columns or _COLUMNS.get(name, ["time", "vehicle"])
        return {key: np.empty(0, object if key in _TEXTS else float) for key in keys}

    def table_parts(self, name: str) -> Iterator[Columns]:
        """`table`, about a simulated second at a time, for runs too large to hold."""
        if name not in self.tables:
            raise ScenarioError(f"no table {name!r}. {suggest(name, self.tables)}")
        if name in self._added_tables:
            name = f"tables/{name}"
        if prefix := {"packets": "outcomes/", "sends": "sends/"}.get(name):
            # Networks and hosts each write their own blocks of the same stretch of time.
            for _, stretch in groupby(self.blocks(prefix), lambda block: block.time_ns):
                parts = [
                    self._packet_rows(b.topic.removeprefix(prefix), b.columns) for b in stretch
                ]
                rows = _join(parts)
                order = np.lexsort((rows["packet"], rows["sent_at"]))
                yield {key: values[order] for key, values in rows.items()}
            return
        for topic, _, columns in self.blocks(name):
            if topic == name:
                if name == "states" and "battery" not in columns:  # stored by 0.2.0
                    columns["battery"] = np.full_like(columns["energy"], np.nan)
                yield {"time": columns.pop("time_ns") / SECOND, **columns}

    @staticmethod
    def attempts(block: Block) -> Columns:
        """An "outcomes" block as a row an attempt, with `reason` an index into its `reasons`."""
        return expand(block.columns)

    @cached_property
    def _added_tables(self) -> list[str]:
        """Plugins' tables. The first blocks to be written have one of each."""
        blocks = self.blocks()
        first = next(groupby(blocks, lambda block: block.time_ns), (0, ()))[1]
        return [b.topic.removeprefix("tables/") for b in first if b.topic.startswith("tables/")]

    def _packet_rows(self, network: str, stored: Columns) -> Columns:
        columns = expand(stored) if "count" in stored else stored
        rows = {
            # Not `np.full`, which would make a new string for each row.
            "network": np.array([network], object).repeat(len(columns["packet"])),
            "packet": columns["packet"],
            "source": packet_source(columns["packet"]).astype(np.uint16),
            "destination": columns["destination"],
            "size": columns["size"],
            "sent_at": columns["sent_ns"] / SECOND,
        }
        if "count" in stored:
            time = columns["time_ns"] / SECOND
            outcome = np.array(["delivered", *stored.get("reasons", [""])[1:]], object)
            outcome = outcome[columns["reason"]]
            outcome[(columns["reason"] == 0) & (time > self.sim_time)] = "in_flight"
            rows |= {"receiver": columns["receiver"], "time": time, "outcome": outcome}
            rows["rssi_dbm"] = columns["rssi_dbm"]
            rows["hops"] = columns["hops"] * (columns["reason"] == 0)
        return rows

    def _parse(self, name: str, parse: Any, *needed: str) -> dict[str, Any]:
        try:
            table = dict(parse((self.folder / name).read_text(encoding="utf-8-sig")))
        except (ValueError, TypeError, RecursionError) as error:
            raise ScenarioError(f"{self.folder / name} is damaged: {error}") from None
        if missing := [key for key in needed if key not in table]:
            raise ScenarioError(f"{self.folder / name} is damaged: it has no `{missing[0]}`")
        return table

    def _check_format(self, found: object) -> None:
        if str(found) != str(FORMAT):
            remedy = "Upgrade Skyshoal." if str(found).isdecimal() else "It is not a Skyshoal run."
            raise ScenarioError(
                f"{self.folder} has format {found!r}, and this Skyshoal reads {FORMAT}. {remedy}"
            )

    def _salvage(self) -> dict[str, Any]:
        networks = {k: NetworkTally(n["backend"]) for k, n in self.scenario["networks"].items()}
        fleets: dict[bytes, FleetTally] = {}
        end_ns = 0
        for topic, end_ns, columns in self.blocks():
            kind, _, name = topic.partition("/")
            if kind == "sends":
                networks[name].add_sends(columns)
            elif kind == "outcomes":
                networks[name].add(columns, end_ns)
            elif kind == "states":
                ids = columns["vehicle"]
                # Older recordings lack the newer columns.
                values = [columns.get(key, np.full(len(ids), np.nan)) for key in COLUMNS]
                vehicles = np.unique(ids).tobytes()
                fleets.setdefault(vehicles, FleetTally(vehicles)).add(np.array(values, float).T)
        entries = {v: entry for fleet in fleets.values() for v, entry in fleet.summary().items()}
        return {
            "format": FORMAT,
            "status": "crashed",
            "sim_time": end_ns / SECOND,
            "wall_time": None,
            "reproducible": False,
            "digest": None,
            "warnings": [],
            "networks": {name: tally.summary(end_ns) for name, tally in networks.items()},
            "vehicles": {str(v): entries[v] | {"result": None} for v in sorted(entries)},
        }


def _chosen(part: Columns, names: Sequence[str] | None) -> Columns:
    for name in names or ():
        if name not in part:
            raise ScenarioError(f"no column {name!r}. {suggest(name, list(part))}")
    return {name: part[name] for name in names or part}


def _join(parts: Iterable[Columns]) -> Columns:
    """Grows the columns in place, since holding every part until the end would double the peak."""
    table: Columns = {}
    rows = 0
    for part in parts:
        table = table or {key: np.empty(0, values.dtype) for key, values in part.items()}
        start, rows = rows, rows + len(next(iter(part.values())))
        for key, column in table.items():
            if len(column) < rows:
                column.resize(rows + start // 16, refcheck=False)
            column[start:rows] = part[key]
    for column in table.values():
        column.resize(rows, refcheck=False)
    return table
