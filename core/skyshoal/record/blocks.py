"""Turns states, readings and notes into the recording's columns, and expands packets' outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Listing
from skyshoal.backend.states import COLUMNS
from skyshoal.columns import ATTEMPT_BLANKS, Columns
from skyshoal.messages import Readings, StateBatch, packet_source


def stack(batches: Sequence[StateBatch] | Sequence[Readings]) -> tuple[Columns, NDArray[Any]]:
    """For batches of the same vehicles: their time and id columns, and one table of the rest."""
    vehicles = np.frombuffer(batches[0].vehicles * len(batches), np.uint16)
    times = np.array([batch.time_ns for batch in batches]).repeat(len(vehicles) // len(batches))
    table = np.frombuffer(b"".join([batch.table for batch in batches])).reshape(len(vehicles), -1)
    return {"time_ns": times, "vehicle": vehicles}, table


def list_items(readings: Sequence[Readings], field: str) -> Columns:
    """For readings of the same vehicles: a row for each item of a field that is a list."""
    parts = [Listing.unpack(each.lists[field]) for each in readings]
    times = np.repeat([each.time_ns for each in readings], [len(part.rows) for part in parts])
    ids = np.frombuffer(readings[0].vehicles, np.uint16)
    keys = {"time_ns": times, "vehicle": ids[np.concatenate([part.rows for part in parts])]}
    # An empty list does not show the types of its columns.
    parts = [part for part in parts if len(part.rows)] or parts
    return keys | {key: np.concatenate([p.columns[key] for p in parts]) for key in parts[0].columns}


def state_columns(table: NDArray[Any]) -> Columns:
    return dict(zip(COLUMNS, table.T.astype(np.float32, order="C"), strict=True))


def expand(columns: Columns) -> Columns:
    """An "outcomes" block as a row an attempt. `reason` indexes the block's `reasons`."""
    count, total = columns["count"], len(columns["receiver"])
    rows = {
        name: columns[name].repeat(count)
        for name in ("sent_ns", "time_ns", "packet", "destination", "size")
    }
    rows["source"] = packet_source(columns["packet"]).astype(np.uint16).repeat(count)
    rows["receiver"] = columns["receiver"]
    for name, blank in ATTEMPT_BLANKS.items():
        rows[name] = columns[name] if name in columns else np.full(total, blank)
    rows["time_ns"] += rows.pop("later_ns")
    return rows


def row_columns(rows: Sequence[tuple[Any, ...]], **types: Any) -> Columns:
    values = zip(*rows, strict=True) if rows else [()] * len(types)
    return {name: np.array(v, kind) for (name, kind), v in zip(types.items(), values, strict=True)}
