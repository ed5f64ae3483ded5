"""The latest packet that each vehicle of a host has heard from each sender."""

import math
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Outcomes
from skyshoal_common.compiled import Runner
from skyshoal_swarm import tables

_FIRST_WIDTH = 8
_NO_DELAYS, _NO_REASONS, _NO_LEVELS = (np.frombuffer(b"", kind) for kind in ("i8", "u1", "f4"))


class Entries(NamedTuple):
    """Some entries of a `Latest`. The last three are its store, which `packet` indexes."""

    row: NDArray[np.int32]
    packet: NDArray[np.uint32]
    levels: NDArray[np.float32]
    """Empty if no packet had one."""
    ids: NDArray[np.int64]
    sent_ns: NDArray[np.int64]
    data: NDArray[np.uint8]


@attrs.define
class _Batch:
    """Outcomes of which some have yet to be entered."""

    first_stored: int
    count: int
    outcomes: tuple[Any, ...]
    """As `tables.enter` takes them."""
    entered_ns: int = -1
    next_ns: int = 0


class Latest:
    """For the packets of one size, whose payloads so fit one array."""

    def __init__(self, is_hosted: NDArray[np.bool_], size: int, runner: Runner) -> None:
        """`is_hosted` has an entry for each vehicle id."""
        self._enter, self._select = runner.on_arrays(tables.enter), runner.on_arrays(tables.select)
        ids = len(is_hosted)
        self._lengths = np.zeros(ids, np.uint32)
        self._receivers = np.zeros((ids, _FIRST_WIDTH), np.uint16)
        self._packets = np.zeros((ids, _FIRST_WIDTH), np.uint32)
        """Rows of the store, which holds each packet once for all who heard it."""
        self._levels = np.zeros((0, _FIRST_WIDTH), np.float32)
        """It has rows from the first packet with a level on."""
        self._by_id = np.zeros(ids, np.int64), np.zeros(ids, np.uint16), is_hosted
        """Each sender's newest packet, room for the loop's notes, and who is hosted."""
        self._stored = 1  # the first is a blank
        self._ids, self._sent_ns = np.zeros((2, 1), np.int64)
        self._data = np.zeros((1, size), np.uint8)
        self._waiting: list[_Batch] = []
        self._room = 16
        """For the entries that `since` lists."""

    def add(self, outcomes: Outcomes) -> None:
        packets = outcomes.packets
        rows = packets.table()
        if self._stored + len(rows) > len(self._ids):
            self._make_room(len(rows))
        first, last = self._stored, self._stored + len(rows)
        self._ids[first:last], self._sent_ns[first:last] = rows["id"], rows["sent_ns"]
        self._data[first:last].data.cast("B")[:] = packets.block or b"".join(packets.data)
        self._stored = last
        if outcomes.rssi_dbm and not len(self._levels):
            self._levels = np.full(self._packets.shape, np.nan, np.float32)
        columns = (
            outcomes.delay_ns,
            rows["time_ns"].copy(),
            outcomes.attempts_each(),
            np.frombuffer(outcomes.receivers, np.uint16),
            np.frombuffer(outcomes.later_ns, np.int64) if outcomes.later_ns else _NO_DELAYS,
            np.frombuffer(outcomes.reason, np.uint8) if outcomes.reason else _NO_REASONS,
            np.frombuffer(outcomes.rssi_dbm, np.float32) if outcomes.rssi_dbm else _NO_LEVELS,
        )
        self._waiting.append(_Batch(first, len(rows), columns))

    def advance(self, now_ns: int) -> None:
        """Enters the packets that have arrived by then."""
        for batch in self._waiting:
            if batch.next_ns <= now_ns:
                while (next_ns := self._enter_batch(batch, now_ns)) == tables.NO_ROOM:
                    self._widen()
                batch.entered_ns, batch.next_ns = now_ns, max(next_ns, now_ns + 1)
        self._waiting = [batch for batch in self._waiting if batch.next_ns != tables.ALL_ENTERED]

    def since(self, sent_ns: int, row_of: NDArray[np.int32]) -> Entries:
        """The entries sent at or after a time, whose receivers have a row."""
        table = self._lengths, self._receivers, self._packets, self._levels, self._sent_ns
        while True:
            rows, packets = np.empty(self._room, np.int32), np.empty(self._room, np.uint32)
            levels = np.empty(self._room if len(self._levels) else 0, np.float32)
            found = self._select(*table, sent_ns, row_of, rows, packets, levels)
            if found != tables.NO_ROOM:
                store = self._ids, self._sent_ns, self._data
                return Entries(rows[:found], packets[:found], levels[:found], *store)
            self._room = int(self._lengths.sum()) * 5 // 4 + 1

    def _enter_batch(self, batch: _Batch, now_ns: int) -> int:
        return self._enter(
            self._lengths,
            self._receivers,
            self._packets,
            self._levels,
            *self._by_id,
            self._ids,
            self._sent_ns,
            batch.first_stored,
            batch.entered_ns,
            now_ns,
            *batch.outcomes,
        )

    def _widen(self) -> None:
        more = ((0, 0), (0, math.ceil(self._receivers.shape[1] / 2)))
        self._receivers, self._packets = np.pad(self._receivers, more), np.pad(self._packets, more)
        self._levels = np.pad(self._levels, more, constant_values=np.nan)

    def _make_room(self, count: int) -> None:
        """Moves the packets that are on their way or someone's latest into a new store."""
        is_live = np.zeros(len(self._ids), bool)
        is_live[0] = is_live[self._packets] = True  # unused places hold the blank
        for batch in self._waiting:
            is_live[batch.first_stored : batch.first_stored + batch.count] = True
        new_place = is_live.cumsum(dtype=np.uint32) - np.uint32(1)
        self._packets = new_place.take(self._packets)
        for batch in self._waiting:
            batch.first_stored = new_place.item(batch.first_stored)
        (live,) = is_live.nonzero()
        # Going through the table should cost little beside the packets that fill the new room.
        spare = max(16 * count, 8 * self._packets.nbytes // (16 + self._data.shape[1]))
        self._stored, size = len(live), 2 * len(live) + spare + 256

        def moved(column: NDArray[Any]) -> NDArray[Any]:
            new = np.empty((size, *column.shape[1:]), column.dtype)
            new[: len(live)] = column.take(live, axis=0)
            return new

        self._ids, self._sent_ns = moved(self._ids), moved(self._sent_ns)
        self._data = moved(self._data)
