"""A network's totals at one instant, a vehicle's latest packets, and one packet's hops."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal import Result
from skyshoal.backend import Block, packet_source
from skyshoal_viewer.history import History, Stretch, count_outcomes, rows_of
from skyshoal_viewer.recording import Columns, outcome_names

MOST_ROWS = 40
_MOST_HOPS = 2_000
_PER_ATTEMPT = ("receiver", "later_ns", "reason", "rssi_dbm")


def totals_at(shelf: Sequence[Stretch], time_ns: int) -> Counter[str]:
    """Attempts made up to that time: delivered, dropped by reason, and `in_flight`."""
    if not shelf:
        return Counter()
    start = next((i for i, each in enumerate(shelf) if each.last_ns > time_ns), len(shelf) - 1)
    totals = Counter(shelf[start].before)
    for stretch in shelf[start:]:
        columns = stretch.columns
        if stretch.last_ns <= time_ns:
            totals += count_outcomes(columns)
        elif stretch.first_ns <= time_ns:
            ended = count_outcomes(columns, _ended(columns, time_ns))
            made = int(columns["count"][columns["sent_ns"] <= time_ns].sum())
            totals += ended + Counter(in_flight=made - ended.total())
    return totals


def _ended(columns: Columns, time_ns: int) -> NDArray[np.bool_]:
    ended: NDArray[np.bool_]
    if "later_ns" in columns:
        ended = columns["later_ns"] <= (time_ns - columns["time_ns"]).repeat(columns["count"])
    else:
        ended = (columns["time_ns"] <= time_ns).repeat(columns["count"])
    return ended


def involving(columns: Columns, vehicle: int) -> NDArray[np.bool_]:
    sent = (packet_source(columns["packet"]) == vehicle).repeat(columns["count"])
    involved: NDArray[np.bool_] = sent | (columns["receiver"] == vehicle)
    return involved


def latest_packets(
    shelf: Sequence[Stretch], time_ns: int, vehicle: int, lost: bool
) -> list[dict[str, Any]]:
    """A vehicle's latest attempts, sent or received, however long ago they were."""
    rows: list[dict[str, Any]] = []
    for stretch in reversed(shelf):
        # Blocks overlap in time, since the network and each host write their own.
        too_old = len(rows) == MOST_ROWS and stretch.last_ns <= rows[-1]["time_ns"]
        if too_old or stretch.first_ns > time_ns:
            continue
        if not (stretch.vehicles_with_drops if lost else stretch.vehicles) >> vehicle & 1:
            continue
        wanted = involving(stretch.columns, vehicle)
        if lost:
            wanted &= stretch.columns["reason"] > 0
        rows = newest(rows + _attempts(stretch.columns, wanted, time_ns, MOST_ROWS))
    return rows


def newest(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=lambda row: -row["time_ns"])[:MOST_ROWS]


def hops_of(history: History, network: str, packet: int, time_ns: int) -> list[dict[str, Any]]:
    """A packet's hops so far, in order. Where none was recorded, its attempts from end to end."""
    hops: list[dict[str, Any]] = []
    for stretch in history.shelf("tables/hops"):
        columns = stretch.columns
        if len(own := np.flatnonzero(columns["packet"] == packet)):
            hops += rows_of(columns, own[columns["network"][own] == network])
    for stretch in () if hops else history.shelf(f"outcomes/{network}"):
        if (own_packet := stretch.columns["packet"] == packet).any():
            wanted = own_packet.repeat(stretch.columns["count"])
            attempts = _attempts(stretch.columns, wanted, time_ns, _MOST_HOPS)
            hops += [row | {"sender": row["source"]} for row in attempts]
    hops = sorted((hop for hop in hops if hop["time_ns"] <= time_ns), key=lambda h: h["time_ns"])
    keys = ("time_ns", "sender", "receiver", "outcome")
    return [{key: hop[key] for key in keys} for hop in hops[:_MOST_HOPS]]


def _attempts(
    columns: Columns, wanted: NDArray[np.bool_], time_ns: int, most: int
) -> list[dict[str, Any]]:
    """The last of the wanted attempts up to that time, without expanding all the others."""
    index = np.flatnonzero(wanted)
    packet = columns["count"].cumsum(dtype=np.intp).searchsorted(index, "right")
    picked = {
        name: values[index if name in _PER_ATTEMPT else packet]
        for name, values in columns.items()
        if name != "reasons"
    }
    found = Result.attempts(Block("", 0, picked | {"count": np.ones(len(index), np.intp)}))
    order = found["time_ns"].argsort(kind="stable")
    names = outcome_names(columns)
    rows = rows_of(found, order[found["time_ns"][order] <= time_ns][-most:])
    return [row | {"outcome": names[row["reason"]]} for row in rows]
