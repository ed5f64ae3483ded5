"""Who is within reach of whom, for a swarm that keeps moving."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_FEW = 400
"""Up to this many members, comparing all pairs costs less than importing scipy."""
_MOST_PAIRS = 20_000_000
_SCANS = 8
_MARGIN = 0.1


class Neighbours:
    """Answers `of(vehicle)` with the ids in its reach, ascending, as uint16 bytes.

    A few questions between moves are answered by scanning. For more, one table is made from a
    list of candidate pairs, which is renewed only when vehicles have used up its margin.
    """

    def __init__(
        self, members: Sequence[int], positions: NDArray[np.float64], reach: NDArray[np.float64]
    ) -> None:
        """`positions` has a row for each vehicle id, and is read after each `moved`. `reach` has
        an entry for each member, and may be infinite."""
        self._ids = np.array(members, np.uint16)
        self._index = {vehicle: index for index, vehicle in enumerate(members)}
        self._positions, self._reach = positions, reach
        self._reach_squared = reach * reach
        self._everyone: bytes | None = self._ids.tobytes() if np.isinf(reach).all() else None
        self._margin = (_MARGIN if len(members) > _FEW else 2 * _MARGIN) * reach.max(initial=0.0)
        self._anchor: NDArray[np.float64] | None = None
        self._too_dense = bool(np.isinf(self._margin))
        self._asked = 0
        self._table: bytes = b""
        self.moved()

    def moved(self) -> None:
        self._scans_left = _SCANS if self._asked <= _SCANS and len(self._ids) > 30 else 0
        self._asked = 0
        self._starts: list[int] = []
        self._points: NDArray[np.float64] | None = None

    def of(self, vehicle: int) -> bytes:
        index = self._index[vehicle]
        self._asked += 1
        if self._starts:
            return self._table[self._starts[index] : self._starts[index + 1]]
        if self._everyone is not None:
            return self._everyone[: 2 * index] + self._everyone[2 * index + 2 :]
        if self._points is None:
            self._points = self._positions[self._ids].T.copy()
        if not self._scans_left and not self._too_dense:
            self._tabulate(self._points)
            return self.of(vehicle)
        self._scans_left -= 1
        near = _squared(self._points - self._points[:, index, None]) <= self._reach_squared[index]
        near[index] = False
        found: bytes = self._ids[near].tobytes()
        return found

    def _tabulate(self, points: NDArray[np.float64]) -> None:
        if self._anchor is None or self._outgrown(points - self._anchor):
            self._find_candidates(points)
        if not self._too_dense:
            offsets = points.take(self._others, axis=1)
            offsets -= points.repeat(self._counts, axis=1)
            (near,) = (_squared(offsets) <= self._limits).nonzero()
            self._table = self._other_ids.take(near).tobytes()
            self._starts = (2 * near.searchsorted(self._bounds)).tolist()

    def _outgrown(self, drift: NDArray[np.float64]) -> bool:
        return len(self._ids) > 30 and bool(4 * _squared(drift).max() > self._margin**2)

    def _find_candidates(self, points: NDArray[np.float64]) -> None:
        size = len(self._ids)
        radius = (self._reach.max() + self._margin) * (1 + 1e-9) if size > 30 else np.inf
        if size <= _FEW:
            close = _squared(points[:, :, None] - points[:, None, :]) <= radius * radius
            np.fill_diagonal(close, False)
            ones, self._others = close.nonzero()
        else:
            from scipy.spatial import cKDTree

            tree = cKDTree(points.T)
            if self._anchor is None and size * size > _MOST_PAIRS:
                self._too_dense = tree.count_neighbors(tree, radius) > _MOST_PAIRS
                if self._too_dense:
                    return
            low, high = tree.query_pairs(radius, output_type="ndarray").T.astype(np.uint32)
            pairs = np.concatenate([low << 16 | high, high << 16 | low])
            pairs.sort()
            ones, self._others = pairs >> 16, (pairs & 0xFFFF).astype(np.intp)
            self._too_dense = len(pairs) > _MOST_PAIRS
        self._anchor = points
        self._bounds = ones.searchsorted(np.arange(size + 1, dtype=ones.dtype))
        self._counts = np.diff(self._bounds)
        self._other_ids = self._ids[self._others]
        self._limits = self._reach_squared.repeat(self._counts)


def _squared(offsets: NDArray[np.float64]) -> NDArray[np.float64]:
    offsets *= offsets
    squared: NDArray[np.float64] = offsets[0] + offsets[1] + offsets[2]
    return squared
