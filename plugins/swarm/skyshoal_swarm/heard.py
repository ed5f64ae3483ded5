"""What the vehicles of a swarm have heard, as arrays."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal_common.compiled import Runner
from skyshoal_swarm import tables
from skyshoal_swarm.latest import Entries


class Nearest(NamedTuple):
    """For each row, its `k` nearest senders, nearest first. Unused places hold zeros."""

    known: NDArray[np.bool_]
    """(rows, k): which places are used."""
    source: NDArray[np.int64]
    age: NDArray[np.float64]
    distance: NDArray[np.float64]
    data: NDArray[Any]
    """(rows, k, ...)"""


class Heard:
    """An entry for each vehicle and each sender that it has heard, with the latest packet.

    The entries are in order of `source`, and then of `receiver`.
    """

    def __init__(
        self,
        entries: Entries,
        now_ns: int,
        like: NDArray[Any],
        position: NDArray[np.float64],
        runner: Runner,
    ) -> None:
        self.receiver = entries.row
        """The row of the vehicle that heard it."""
        self._entries, self._now_ns, self._like = entries, now_ns, like
        self._position, self._runner = position, runner

    def __len__(self) -> int:
        return len(self.receiver)

    @property
    def source(self) -> NDArray[np.int64]:
        """The sender's id."""
        return self._sources_and_ages[0]

    @cached_property
    def rssi_dbm(self) -> NDArray[np.float32]:
        """NaN on a network that gives none."""
        levels = self._entries.levels
        return levels if len(levels) else np.full(len(self), np.nan, np.float32)

    @property
    def age(self) -> NDArray[np.float64]:
        """Seconds since the packet was sent."""
        return self._sources_and_ages[1]

    @cached_property
    def data(self) -> NDArray[Any]:
        """The payloads, a row an entry."""
        return self._payloads(self._entries.packet)

    @cached_property
    def count(self) -> NDArray[np.int64]:
        """How many senders each row has heard."""
        return np.bincount(self.receiver, minlength=len(self._position))

    def sum(self, values: ArrayLike) -> NDArray[np.float64]:
        """Adds up, for each row, values that have an entry for each of these entries."""
        values, rows = np.asarray(values), len(self._position)
        if values.shape[:1] != (len(self),):
            raise ValueError(f"need {len(self)} values, one an entry, not shape {values.shape}")
        columns = values.reshape(len(self), int(np.prod(values.shape[1:]))).T
        sums = [np.bincount(self.receiver, column, rows) for column in columns]
        return np.stack(sums, axis=1, dtype=float).reshape(rows, *values.shape[1:])

    def nearest(self, k: int, distance: ArrayLike | None = None) -> Nearest:
        """Each row's `k` nearest senders, in arrays of a fixed shape.

        By default a payload must begin with its sender's position. Otherwise give a `distance`,
        or any other ranking, for each entry. NaN ranks last.
        """
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}")
        distance = self._distance() if distance is None else np.asarray(distance, float)
        if distance.shape != (len(self),):
            raise ValueError(f"need {len(self)} distances, one an entry, not {distance.shape}")
        shape, entries = (len(self._position), k), self._entries
        packets, distances = np.zeros(shape, np.uint32), np.zeros(shape)
        choose = self._runner.on_arrays(tables.choose_nearest)
        choose(entries.row, entries.packet, distance, packets, distances)
        sources, ages = self._describe(packets)
        return Nearest(packets.astype(bool), sources, ages, distances, self._payloads(packets))

    def _describe(self, packets: NDArray[np.uint32]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Their sources and ages."""
        sources, ages = np.empty(packets.shape, np.int64), np.empty(packets.shape)
        store = self._entries.ids, self._entries.sent_ns
        describe = self._runner.on_arrays(tables.describe)
        describe(*store, self._now_ns, packets.ravel(), sources.ravel(), ages.ravel())
        return sources, ages

    @cached_property
    def _sources_and_ages(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        return self._describe(self._entries.packet)

    def _payloads(self, packets: NDArray[np.uint32]) -> NDArray[Any]:
        raw = self._entries.data.take(packets, axis=0)
        return np.ndarray(packets.shape + self._like.shape, self._like.dtype, raw)

    def _distance(self) -> NDArray[np.float64]:
        if self._like.ndim != 1 or len(self._like) < 3 or self._like.dtype.kind != "f":
            raise ValueError("these payloads do not begin with a position, so give `distance`")
        said = self._payloads(self._entries.packet).astype(float, copy=False)
        distance = np.empty(len(said))
        self._runner.on_arrays(tables.measure)(self._entries.row, self._position, said, distance)
        return distance
