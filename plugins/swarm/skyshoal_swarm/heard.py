"""What the vehicles of a swarm have heard, as arrays."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.backend import SECOND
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
        # These tables are rewritten as packets arrive, so they are read at once.
        self._packet = entries.packets.take(entries.place)
        self.rssi_dbm = entries.levels.take(entries.place)
        """NaN on a network that gives none."""

    def __len__(self) -> int:
        return len(self.receiver)

    @cached_property
    def source(self) -> NDArray[np.int64]:
        """The sender's id."""
        return self._entries.place // int(self._entries.packets.shape[1])

    @cached_property
    def age(self) -> NDArray[np.float64]:
        """Seconds since the packet was sent."""
        return (self._now_ns - self._entries.sent_ns.take(self._packet)) / SECOND

    @cached_property
    def data(self) -> NDArray[Any]:
        """The payloads, a row an entry."""
        raw = self._entries.data.take(self._packet, axis=0)
        return raw.view(self._like.dtype).reshape(len(raw), *self._like.shape)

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
        or any other ranking, for each entry.
        """
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}")
        distance = self._distance() if distance is None else np.asarray(distance, float)
        if distance.shape != (len(self),):
            raise ValueError(f"need {len(self)} distances, one an entry, not {distance.shape}")
        chosen = np.full((len(self._position), k), -1)
        self._runner.function(tables.choose_nearest)(self.receiver, distance, chosen)
        known = chosen >= 0
        entry = chosen[known]

        def arranged(column: NDArray[Any]) -> NDArray[Any]:
            table = np.zeros((*known.shape, *column.shape[1:]), column.dtype)
            table[known] = column.take(entry, axis=0)
            return table

        return Nearest(known, *map(arranged, (self.source, self.age, distance, self.data)))

    def _distance(self) -> NDArray[np.float64]:
        if self._like.ndim != 1 or len(self._like) < 3 or self._like.dtype.kind != "f":
            raise ValueError("these payloads do not begin with a position, so give `distance`")
        offset = self.data[:, :3] - self._position.take(self.receiver, axis=0)
        distance: NDArray[np.float64] = np.sqrt(np.einsum("ij,ij->i", offset, offset))
        return distance
