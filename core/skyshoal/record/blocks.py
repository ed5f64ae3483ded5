"""Turns bus messages into the recording's columns, and columns into bytes and back."""

import struct
import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend.states import COLUMNS
from skyshoal.messages import Outcomes, Readings, Routed, Send, StateBatch, Traffic

Columns = dict[str, NDArray[Any]]

_TEXT = "text"
_ROUTED_REASONS = np.array(["", "loss", "out_of_range"], object)
_ROUTED_ROW = np.dtype(
    {
        "names": ["sent_ns", "packet", "time_ns", "size", "crc", "bytes", "destination"],
        "formats": ["i8", "i8", "i8", "u4", "u4", "u4", "u2"],
    }
)


def pack(columns: Columns) -> bytes:
    """A MessagePack map from each name to its numpy type and raw bytes, or to "text" and a list."""
    return msgspec.msgpack.encode(
        {
            name: (_TEXT, values.tolist())
            if values.dtype.hasobject
            else (values.dtype.str, np.ascontiguousarray(values).data)
            for name, values in columns.items()
        }
    )


def unpack(data: bytes) -> Columns:
    return {
        name: np.array(values, object) if kind == _TEXT else np.frombuffer(values, kind)
        for name, (kind, values) in msgspec.msgpack.decode(data).items()
    }


def stack(batches: Sequence[StateBatch] | Sequence[Readings]) -> tuple[Columns, NDArray[Any]]:
    """For batches of the same vehicles: their time and id columns, and one table of the rest."""
    vehicles = np.frombuffer(batches[0].vehicles * len(batches), np.uint16)
    times = np.array([batch.time_ns for batch in batches]).repeat(len(vehicles) // len(batches))
    table = np.frombuffer(b"".join([batch.table for batch in batches])).reshape(len(vehicles), -1)
    return {"time_ns": times, "vehicle": vehicles}, table


def state_columns(table: NDArray[Any]) -> Columns:
    return dict(zip(COLUMNS, table.T.astype(np.float32, order="C"), strict=True))


def traffic(network: str, sends: Sequence[Send], outcomes: Sequence[Outcomes]) -> Traffic:
    crcs = _integers([zlib.crc32(packet.data) for packet in sends], np.uint32)
    return Traffic(
        network,
        pack(send_columns(sends) if sends else {}),
        crcs.tobytes(),
        pack(outcome_columns(outcomes) if outcomes else {}),
    )


def routed_columns(routed: Routed) -> tuple[Columns, NDArray[np.uint32], Columns]:
    """The sends, their payloads' CRCs, and the outcomes."""
    rows = np.frombuffer(routed.rows, _ROUTED_ROW)
    sends = {name: rows[name].copy() for name in ("sent_ns", "packet", "destination", "size")}
    count = rows["bytes"] >> 1
    outcomes = sends | {"time_ns": rows["time_ns"].copy(), "count": count}
    attempts: Columns = {"receiver": np.frombuffer(routed.receivers, np.uint16)}
    if routed.later_ns:
        attempts["later_ns"] = np.frombuffer(routed.later_ns, np.int64)
    if routed.lost:
        attempts["reason"] = np.frombuffer(routed.lost, np.uint8)
    if np.count_nonzero(count) < len(count):  # a packet that reached nobody is one attempt
        unheard = count == 0
        count += unheard
        missed = unheard.repeat(count)
        whole = {"receiver": sends["destination"].repeat(count), "reason": missed * np.uint8(2)}
        for name, values in attempts.items():
            whole.setdefault(name, np.zeros(len(missed), values.dtype))[~missed] = values
        attempts = whole
    if "reason" in attempts:
        attempts["reasons"] = _ROUTED_REASONS
    return sends, rows["crc"], outcomes | attempts


def _integers(values: list[int], kind: type[np.integer]) -> NDArray[Any]:
    """struct converts Python's integers several times faster than numpy does."""
    return np.frombuffer(struct.pack(f"{len(values)}{np.dtype(kind).char}", *values), kind)


def send_columns(packets: Sequence[Send]) -> Columns:
    return {
        "sent_ns": _integers([packet.time_ns for packet in packets], np.int64),
        "packet": _integers([packet.id for packet in packets], np.int64),
        "destination": _integers([packet.destination for packet in packets], np.uint16),
        "size": _integers([len(packet.data) for packet in packets], np.uint32),
    }


def outcome_columns(batches: Sequence[Outcomes]) -> Columns:
    """A row a packet, and shorter columns with an entry an attempt: most of a swarm's traffic is
    broadcast, and repeating the packet for each receiver would make the recording ten times as
    large."""
    fates = [fate for batch in batches for fate in batch.fates]
    receivers = [fate.receivers for fate in fates]
    columns = send_columns([fate.packet for fate in fates])
    columns["time_ns"] = _integers([fate.time_ns for fate in fates], np.int64)
    columns["count"] = _integers(list(map(len, receivers)), np.uint32) >> 1
    columns["receiver"] = np.frombuffer(b"".join(receivers), np.uint16)
    for name, blank in _OPTIONAL.items():
        parts = [getattr(batch, name) for batch in batches]
        if any(parts):
            parts = [
                part or blank.tobytes() * (sum([len(f.receivers) for f in batch.fates]) >> 1)
                for part, batch in zip(parts, batches, strict=True)
            ]
            columns[name] = np.frombuffer(b"".join(parts), blank.dtype)
    if "reason" in columns:
        columns["reasons"] = np.array(max([batch.reasons for batch in batches], key=len), object)
    return columns


_OPTIONAL: dict[str, np.generic] = {
    "later_ns": np.int64(0),
    "reason": np.uint8(0),
    "rssi_dbm": np.float32("nan"),
}


def expand(columns: Columns) -> Columns:
    """An "outcomes" block as a row an attempt. `reason` indexes the block's `reasons`."""
    count, total = columns["count"], len(columns["receiver"])
    rows = {
        name: columns[name].repeat(count)
        for name in ("sent_ns", "time_ns", "packet", "destination", "size")
    }
    rows["source"] = (columns["packet"] >> 32).astype(np.uint16).repeat(count)
    rows["receiver"] = columns["receiver"]
    for name, blank in _OPTIONAL.items():
        rows[name] = columns[name] if name in columns else np.full(total, blank)
    rows["time_ns"] += rows.pop("later_ns")
    return rows


def row_columns(rows: Sequence[tuple[Any, ...]], **types: Any) -> Columns:
    values = zip(*rows, strict=True) if rows else [()] * len(types)
    return {name: np.array(v, kind) for (name, kind), v in zip(types.items(), values, strict=True)}
