"""Who is within reach of whom, for a swarm that keeps moving."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.packets import count_ids
from skyshoal_common import compiled, neighbour_search

Floats = NDArray[np.float64]

_HANDFUL = 12
"""Up to this many members, numpy compares all pairs as fast as anything."""
_FEW = 400
"""Up to this many members, comparing all pairs costs less than loading numba."""
_MOST_CANDIDATES = 40_000_000
_SCANS = 8
_MOVES_BETWEEN_SCANS = 32
_MARGIN = 0.2
_NO_FLAGS = np.zeros(0, bool)


class Neighbours(dict[int, bytes]):
    """Maps a vehicle to the ids in its reach, ascending, as uint16 bytes. Filled as it is asked.

    A few questions between moves are answered one by one. For more, all answers are made at once.
    """

    def __init__(
        self,
        members: Sequence[int],
        positions: Floats,
        reach: Floats,
        unicast_reach: Floats | None = None,
        replicas: NDArray[np.int64] | None = None,
    ) -> None:
        """The arrays have an entry for each vehicle id, and the last two are those of `Index`.

        `positions` is read after each `moved`. A reach may be infinite.
        """
        self._members, self._ids = sorted(members), np.array(sorted(members), np.uint16)
        self._places = {vehicle: place for place, vehicle in enumerate(self._members)}
        self._axes, self._limits = positions.T, np.square(reach.take(self._ids))[:, None]
        self._everyone = self._ids.tobytes() if np.isinf(self._limits).all() else None
        many = len(members) > (_HANDFUL if compiled.is_loaded() else _FEW)
        runner = compiled.Runner(compile=many or replicas is not None)
        self.index: Index | None = None
        """Where numba is worth its start."""
        if runner.compiles:
            self.index = Index(self._ids, positions, reach, unicast_reach, replicas)
        self._moves = 0
        self._answers: list[bytes] = []
        self._verdicts = b""
        """On all pairs, when the answers were made."""
        self.moved()

    def moved(self) -> None:
        self._moves += 1
        # Once all answers are there, questions cannot be counted, so scanning gets a new try.
        still_many = len(self) > _SCANS and self._moves % _MOVES_BETWEEN_SCANS
        self._scans_left = 0 if still_many or len(self._ids) <= _HANDFUL else _SCANS
        if self.index:
            self.index.is_stale = True
        self.clear()

    def __missing__(self, vehicle: int) -> bytes:
        place = self._places[vehicle]
        if self._everyone is not None:
            return self._everyone[: 2 * place] + self._everyone[2 * place + 2 :]
        if self._scans_left or (self.index and self.index.too_dense):
            self._scans_left = max(self._scans_left - 1, 0)
            return self._answer(place, place + 1)[0]
        self.update(zip(self._members, self._answer(0, len(self._ids)), strict=True))
        return self[vehicle]

    def of(self, senders: NDArray[np.uint32]) -> tuple[NDArray[np.int64], bytes]:
        """How many each of these vehicles has in its reach, and all their ids."""
        if self.index:
            return self.index.receivers(senders)
        answers = list(map(self.__getitem__, senders.tolist()))
        return np.frombuffer(count_ids(answers), np.int64).copy(), b"".join(answers)

    def distances(
        self, senders: NDArray[Any], counts: NDArray[np.int64], receivers: NDArray[np.uint16]
    ) -> Floats:
        """From each sender to each of its `counts` receivers."""
        if self.index:
            return self.index.distances(senders, counts, receivers)
        offsets = self._axes.take(receivers, 1) - self._axes.take(senders, 1).repeat(counts, 1)
        return np.sqrt(_squared(offsets))

    def _answer(self, first: int, last: int) -> list[bytes]:
        """For the members between two places."""
        if self.index:
            counts, receivers = self.index.receivers(self._ids[first:last].astype(np.uint32))
            return _split(receivers, counts)
        points = self._axes.take(self._ids, 1)
        near = _squared(points[:, None] - points[:, first:last, None]) <= self._limits[first:last]
        near.flat[first :: len(self._ids) + 1] = False
        if (verdicts := near.tobytes()) != self._verdicts:
            receivers = self._ids.take(near.nonzero()[1]).tobytes()
            self._verdicts, self._answers = verdicts, _split(receivers, near.sum(axis=1))
        return self._answers


def _squared(offsets: Floats) -> Floats:
    offsets *= offsets
    squared: Floats = offsets[0] + offsets[1] + offsets[2]
    return squared


def _split(receivers: bytes, counts: NDArray[np.int64]) -> list[bytes]:
    ends = accumulate((2 * counts).tolist(), initial=0)
    return [receivers[start:end] for start, end in pairwise(ends)]


class Index:
    """Keeps a list of candidates for each member, which is renewed when they use up its margin."""

    def __init__(
        self,
        members: NDArray[np.uint16],
        positions: Floats,
        reach: Floats,
        unicast_reach: Floats | None,
        replicas: NDArray[np.int64] | None,
    ) -> None:
        """With no `unicast_reach`, every unicast arrives. `replicas` has each vehicle's: those of
        one are each other's candidates for good, and meet no others."""
        self._list_candidates = compiled.Runner(True).function(neighbour_search.list_candidates)
        runner = compiled.Runner(True, makes_arrays=False)
        self._copy_points = runner.function(neighbour_search.copy_points)
        self._list_receivers = runner.function(neighbour_search.list_receivers)
        self._measure = runner.function(neighbour_search.measure)
        self._members, self._positions = members, positions
        self._points, self._anchors = np.zeros((2, len(positions), 3))
        self._limits = np.full((len(positions), 2), np.inf)
        self._limits[:, 0] = reach * reach
        if unicast_reach is not None:
            self._limits[:, 1] = unicast_reach * unicast_reach
        self._radius = (1 + _MARGIN) * reach.take(members).max()
        # Two vehicles may each use half of the margin. A little is left for rounding.
        self._slack = (0.499 * _MARGIN * reach.take(members).max()) ** 2
        self._spans = np.zeros((len(positions), 2), np.uint32)
        self._candidates, self._receivers = np.empty((2, 64 * len(members)), np.uint16)
        self.is_stale = self.too_dense = False
        self._copy_points(positions, members, self._anchors, self._points)
        if replicas is None:
            self._renew()
        else:
            self._keep_to(replicas.take(members))
        # This loads the code before the clock starts.
        counts, receivers = self.receivers(nobody := np.zeros(0, np.uint32))
        self.distances(nobody, counts, np.frombuffer(receivers, np.uint16))

    def receivers(
        self, flows: NDArray[np.uint32], unheard: NDArray[np.bool_] = _NO_FLAGS
    ) -> tuple[NDArray[np.int64], bytes]:
        """How many receivers each flow has, and all of them. See `list_receivers`."""
        if self.is_stale:
            self._follow()
        counts = np.empty(len(flows), np.int64)
        known = self._points, self._limits, self._spans, self._candidates
        while (found := self._list_receivers(*known, flows, counts, self._receivers, unheard)) < 0:
            self._receivers = np.empty(2 * len(self._receivers), np.uint16)
        return counts, self._receivers[:found].tobytes()

    def distances(
        self, senders: NDArray[Any], counts: NDArray[np.int64], receivers: NDArray[np.uint16]
    ) -> Floats:
        if self.is_stale:
            self._follow()
        distances = np.empty(len(receivers))
        self._measure(self._points, senders.astype(np.uint16), counts.copy(), receivers, distances)
        return distances

    def _follow(self) -> None:
        self.is_stale = False
        moved = self._copy_points(self._positions, self._members, self._anchors, self._points)
        if moved > self._slack:
            self._renew()

    def _renew(self) -> None:
        self._anchors[...] = self._points
        while self._radius < np.inf and len(self._candidates) <= _MOST_CANDIDATES:
            lists = self._spans, self._candidates
            if self._list_candidates(self._points, self._members, self._radius, *lists):
                return
            self._candidates = np.empty(2 * len(self._candidates), np.uint16)
        self.too_dense = True
        self._keep_to(np.zeros(len(self._members), np.int64))

    def _keep_to(self, groups: NDArray[np.int64]) -> None:
        """From now on, a member's candidates are all those of its group."""
        order = groups.argsort(kind="stable")
        self._candidates, self._slack = self._members.take(order), np.inf
        for column, side in enumerate(("left", "right")):
            ends = groups.take(order).searchsorted(groups, side)  # type: ignore[call-overload]
            self._spans[self._members, column] = ends
