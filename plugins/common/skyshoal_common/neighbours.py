"""Who is within reach of whom, for a swarm that keeps moving."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

_HANDFUL = 30
"""Up to this many members, watching every pair costs less than choosing which to watch."""
_FEW = 400
"""Up to this many members, comparing all pairs costs less than importing scipy."""
_MOST_PAIRS = 20_000_000
_SCANS = 8
_MOVES_BETWEEN_SCANS = 32
_MARGIN = 0.1


class Neighbours(dict[int, bytes]):
    """Maps a vehicle to the ids in its reach, ascending, as uint16 bytes. Filled as it is asked.

    A few questions between moves are answered by scanning. For more, all answers are made at once
    from the pairs near the edge of reach, a list that is renewed when vehicles use up its margin.
    """

    def __init__(
        self, members: Sequence[int], positions: NDArray[np.float64], reach: NDArray[np.float64]
    ) -> None:
        """`positions` has a row for each vehicle id, and is read after each `moved`. `reach` has
        an entry for each member, and may be infinite."""
        self._rows, self._ids = np.array(members, np.intp), np.array(members, np.uint16)
        self._index = {vehicle: index for index, vehicle in enumerate(members)}
        self._axes, self._reach = positions.T, reach
        self._limits = reach * reach
        self._everyone: bytes | None = self._ids.tobytes() if np.isinf(reach).all() else None
        self._margin = (_MARGIN if len(members) > _FEW else 2 * _MARGIN) * reach.max(initial=0.0)
        self._anchor: NDArray[np.float64] | None = None
        self._too_dense = bool(np.isinf(self._margin))
        self._moves = 0
        self._answers: list[bytes] = []
        self._verdicts: bytes | None = None
        """On the edge pairs, when the answers were made."""
        self.moved()

    def moved(self) -> None:
        self._moves += 1
        # Once all answers are there, questions cannot be counted, so scanning gets a new try.
        still_many = len(self) > _SCANS and self._moves % _MOVES_BETWEEN_SCANS
        self._scans_left = 0 if still_many or len(self._ids) <= _HANDFUL else _SCANS
        self._points: NDArray[np.float64] | None = None
        self.clear()

    def __missing__(self, vehicle: int) -> bytes:
        index = self._index[vehicle]
        if self._everyone is not None:
            return self._everyone[: 2 * index] + self._everyone[2 * index + 2 :]
        if self._points is None:
            self._points = self._axes.take(self._rows, 1)
        if not self._scans_left and not self._too_dense:
            self._answer_all(self._points)
            return self[vehicle]
        self._scans_left -= 1
        near = _squared(self._points - self._points[:, index, None]) <= self._limits[index]
        near[index] = False
        found: bytes = self._ids[near].tobytes()
        return found

    def _answer_all(self, points: NDArray[np.float64]) -> None:
        if self._anchor is None or (
            len(self._ids) > _HANDFUL
            and 4 * _squared(points - self._anchor).max() > self._margin**2
        ):
            self._find_candidates(points)
            if self._too_dense:
                return
        offsets = points.take(self._edge_others, 1)
        offsets -= points.take(self._edge_ones, 1)
        inside = _squared(offsets) <= self._edge_limits
        if (verdicts := inside.tobytes()) != self._verdicts:
            self._verdicts, self._near[self._edge] = verdicts, inside
            (near,) = self._near.nonzero()
            table = self._other_ids.take(near).tobytes()
            starts = (2 * near.searchsorted(self._bounds)).tolist()
            self._answers = [table[start:end] for start, end in pairwise(starts)]
        self.update(zip(self._index, self._answers, strict=True))

    def _find_candidates(self, points: NDArray[np.float64]) -> None:
        size = len(self._ids)
        margin = self._margin * (1 + 1e-6) if size > _HANDFUL else np.inf
        radius = self._reach.max() + margin
        if size <= _FEW:
            close = _squared(points[:, :, None] - points[:, None, :]) <= radius * radius
            np.fill_diagonal(close, False)
            ones, others = close.nonzero()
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
            ones, others = (pairs >> 16).astype(np.intp), (pairs & 0xFFFF).astype(np.intp)
            self._too_dense = len(pairs) > _MOST_PAIRS
        self._anchor, self._other_ids = points, self._ids[others]
        self._bounds = ones.searchsorted(np.arange(size + 1))
        distance = np.sqrt(_squared(points.take(others, 1) - points.take(ones, 1)))
        self._near = distance < self._reach[ones] - margin
        (self._edge,) = (~self._near).nonzero()
        self._edge_ones, self._edge_others = ones[self._edge], others[self._edge]
        self._edge_limits = self._limits[self._edge_ones]
        self._verdicts = None


def _squared(offsets: NDArray[np.float64]) -> NDArray[np.float64]:
    offsets *= offsets
    squared: NDArray[np.float64] = offsets[0] + offsets[1] + offsets[2]
    return squared
