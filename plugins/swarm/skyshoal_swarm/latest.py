"""The latest packet that each vehicle of a host has heard from each sender."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Outcomes, packet_source
from skyshoal_common.compiled import Runner
from skyshoal_swarm import tables

_NO_LEVELS = np.zeros(0, np.float32)
_FIRST_WIDTH = 8


class Entries(NamedTuple):
    """Some entries of a `Latest`. The last three are its own arrays, which `packet` indexes."""

    row: NDArray[np.int32]
    place: NDArray[np.int64]
    packets: NDArray[np.int32]
    levels: NDArray[np.float32]
    sent_ns: NDArray[np.int64]
    data: NDArray[np.uint8]


class _Batch(NamedTuple):
    """Outcomes of which some have not yet arrived."""

    ids: NDArray[np.int64]
    sent_ns: NDArray[np.int64]
    data: NDArray[np.uint8]
    counts: NDArray[np.int64]
    receivers: NDArray[np.uint16]
    levels: NDArray[np.float32]
    waiting: NDArray[np.bool_]
    """For each attempt."""
    arrival_ns: NDArray[np.int64]
    """For each attempt if they differ within a packet, or else for each packet."""


class Latest:
    """For the packets of one size, whose payloads so fit one array."""

    def __init__(self, ids: int, size: int, runner: Runner) -> None:
        self._enter, self._select = runner.function(tables.enter), runner.function(tables.select)
        self._lengths = np.zeros(ids, np.int32)
        self._receivers = np.zeros((ids, _FIRST_WIDTH), np.uint16)
        self._packets = np.zeros((ids, _FIRST_WIDTH), np.int32)
        """Rows of the store, which holds each packet once for all who heard it."""
        self._levels = np.full((ids, _FIRST_WIDTH), np.nan, np.float32)
        self._stored = 0
        self._ids, self._sent_ns = np.zeros((2, 0), np.int64)
        self._data = np.zeros((0, size), np.uint8)
        self._waiting: list[_Batch] = []

    def add(self, outcomes: Outcomes, is_hosted: NDArray[np.bool_] | None) -> None:
        """`is_hosted` is None if every vehicle is."""
        rows, counts = outcomes.packets.table(), np.array(outcomes.counts)
        receivers = np.frombuffer(outcomes.receivers, np.uint16)
        waiting = np.ones(len(receivers), bool) if is_hosted is None else is_hosted.take(receivers)
        if outcomes.reason:
            waiting &= np.frombuffer(outcomes.reason, np.uint8) == 0
        arrival_ns, sent_ns = rows["time_ns"] + outcomes.delay_ns, rows["sent_ns"]
        if outcomes.later_ns:
            arrival_ns = arrival_ns.repeat(counts) + np.frombuffer(outcomes.later_ns, np.int64)
            sent_ns = sent_ns.repeat(counts)
        data = np.frombuffer(b"".join(outcomes.packets.data), np.uint8)
        self._waiting.append(
            _Batch(
                rows["id"],
                rows["sent_ns"],
                data.reshape(len(rows), self._data.shape[1]),
                counts,
                receivers,
                np.frombuffer(outcomes.rssi_dbm, np.float32) if outcomes.rssi_dbm else _NO_LEVELS,
                waiting,
                np.maximum(arrival_ns, sent_ns + 1),
            )
        )

    def advance(self, now_ns: int) -> None:
        """Enters the packets that have arrived by then."""
        batches, self._waiting = self._waiting, []
        for batch in batches:
            arrived = batch.arrival_ns <= now_ns
            if arrived.all():
                self._store_and_enter(batch, batch.waiting)
            elif not arrived.any():
                self._waiting.append(batch)
            else:
                self._enter_some(batch, arrived)

    def since(self, sent_ns: float, row_of: NDArray[np.int32]) -> Entries:
        """The entries sent at or after a time, whose receivers have a row."""
        room = int(self._lengths.sum()) + 1
        rows, places = np.empty(room, np.int32), np.empty(room, np.int64)
        fresh = self._sent_ns[: self._stored] >= sent_ns
        table = self._lengths, self._receivers, self._packets
        found = self._select(*table, fresh, row_of, rows, places)
        return Entries(
            rows[:found], places[:found], self._packets, self._levels, self._sent_ns, self._data
        )

    def _enter_some(self, batch: _Batch, arrived: NDArray[np.bool_]) -> None:
        """Keeps just the packets that are still on their way to someone."""
        by_attempt = len(arrived) != len(batch.counts)
        if by_attempt:
            unfinished = ~np.logical_and.reduceat(arrived, batch.counts.cumsum() - batch.counts)
        else:
            unfinished, arrived = ~arrived, arrived.repeat(batch.counts)
        self._store_and_enter(batch, batch.waiting & arrived)
        (kept,) = unfinished.nonzero()
        (attempts,) = unfinished.repeat(batch.counts).nonzero()
        self._waiting.append(
            _Batch(
                batch.ids.take(kept),
                batch.sent_ns.take(kept),
                batch.data.take(kept, axis=0),
                batch.counts.take(kept),
                batch.receivers.take(attempts),
                batch.levels.take(attempts) if len(batch.levels) else _NO_LEVELS,
                batch.waiting.take(attempts),
                batch.arrival_ns.take(attempts if by_attempt else kept),
            )
        )

    def _store_and_enter(self, batch: _Batch, due: NDArray[np.bool_]) -> None:
        count = len(batch.ids)
        if self._stored + count > len(self._ids):
            self._make_room(count)
        first, self._stored = self._stored, self._stored + count
        self._ids[first : self._stored] = batch.ids
        self._sent_ns[first : self._stored] = batch.sent_ns
        self._data[first : self._stored] = batch.data
        attempts = packet_source(batch.ids), batch.counts, batch.receivers, batch.levels, due
        while not self._enter(
            self._lengths, self._receivers, self._packets, self._levels, self._ids, first, *attempts
        ):
            self._widen()

    def _widen(self) -> None:
        more = ((0, 0), (0, math.ceil(self._receivers.shape[1] / 2)))
        self._receivers, self._packets = np.pad(self._receivers, more), np.pad(self._packets, more)
        self._levels = np.pad(self._levels, more, constant_values=np.nan)

    def _make_room(self, count: int) -> None:
        """Moves the packets that are still someone's latest into a new store."""
        in_use = np.arange(self._packets.shape[1]) < self._lengths[:, None]
        is_live = np.zeros(len(self._ids) + 1, bool)
        is_live[self._packets[in_use]] = True
        self._packets = (is_live.cumsum(dtype=np.int32) - is_live).take(self._packets) * in_use
        (live,) = is_live.nonzero()
        self._stored, size = len(live), 2 * len(live) + 16 * count + 256

        def moved(column: NDArray[Any]) -> NDArray[Any]:
            new = np.empty((size, *column.shape[1:]), column.dtype)
            new[: len(live)] = column.take(live, axis=0)
            return new

        self._ids, self._sent_ns, self._data = (
            moved(self._ids),
            moved(self._sent_ns),
            moved(self._data),
        )
