"""Finds which of many upright boxes overlap, without comparing them all."""

import numpy as np

from skyshoal_world.shapes import Floats, Integers, expand

_FEW_PAIRS = 4000
_MOST_CELLS_A_BOX = 16


class TooCrowded(Exception):
    pass


Boxes = tuple[Floats, Floats]
"""The lowest and the highest corners: a row for each of east, north and up, a column a box."""


def overlapping(ones: Boxes, others: Boxes, most: float = np.inf) -> tuple[Integers, Integers]:
    """The indices of each overlapping pair, in no order.

    Raises `TooCrowded` if over `most` pairs would have to be compared.
    """
    (lows, highs), (other_lows, other_highs) = ones, others
    if lows.shape[1] * other_lows.shape[1] <= _FEW_PAIRS:
        meet = (lows[:, :, None] <= other_highs[:, None]) & (
            highs[:, :, None] >= other_lows[:, None]
        )
        one, other = np.nonzero(meet.all(axis=0))
        return one, other
    size = max(_cell_size(ones), _cell_size(others))
    owners, cells, edges = filed = _file(ones, size)
    other_owners, other_cells, other_edges = filed if others is ones else _file(others, size)
    first = other_cells.searchsorted(cells)
    counts = other_cells.searchsorted(cells, "right") - first
    if counts.sum() > most:
        raise TooCrowded
    left, places = expand(counts)
    right = first[left] + places
    # A pair that shares several cells counts in the south-western one.
    once = (edges[left] | other_edges[right]) == 3
    one, other = owners[left[once]], other_owners[right[once]]
    for axis in range(3):
        meet = (lows[axis][one] <= other_highs[axis][other]) & (
            highs[axis][one] >= other_lows[axis][other]
        )
        one, other = one[meet], other[meet]
    return one, other


def _cell_size(boxes: Boxes) -> float:
    """About a typical box, but large enough that a few huge ones do not fill too many cells."""
    sizes = (boxes[1][:2] - boxes[0][:2]).max(axis=0)
    return max(
        1.5 * float(sizes.mean()), float(np.sqrt((sizes**2).mean() / _MOST_CELLS_A_BOX)), 0.01
    )


def _file(boxes: Boxes, size: float) -> tuple[Integers, Integers, Integers]:
    """For each cell that a box touches, in the cells' order: the box, the cell, and two bits that
    say whether this is the box's first column and its first row."""
    first, last = (np.floor(corner[:2] / size).astype(np.int64) for corner in boxes)
    columns, rows = last - first + 1
    owners, places = expand(columns * rows)
    north, east = np.divmod(places, columns[owners])
    cells = ((first[0][owners] + east) << 28) + first[1][owners] + north
    order = cells.argsort()
    return owners[order], cells[order], ((east == 0) + 2 * (north == 0))[order]
