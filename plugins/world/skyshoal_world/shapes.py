"""The two shapes that a world is made of: a grid of heights, and upright prisms."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_MARGIN = 1e-6
"""Metres. A prism on the border of two cells is listed in both, whatever the rounding."""
_MOST_CELLS_A_SIDE = 2048
_MOST_LISTINGS = 20_000_000


class Terrain(NamedTuple):
    """Bilinear between its points. Beyond its edges it keeps their heights."""

    heights: Floats
    """A row for each north, rising, and a column for each east. At least 2 x 2."""
    west: float
    south: float
    spacing: float
    highest: float

    @classmethod
    def of(cls, heights: ArrayLike, west: float, south: float, spacing: float) -> "Terrain":
        grid = np.ascontiguousarray(heights, float)
        return cls(grid, float(west), float(south), float(spacing), float(grid.max()))

    @classmethod
    def level(cls, up: float) -> "Terrain":
        return cls.of(np.full((2, 2), up), 0, 0, 1)

    def raised(self, metres: float) -> "Terrain":
        return self.of(self.heights + metres, self.west, self.south, self.spacing)

    def axes(self) -> tuple[Floats, Floats]:
        """The east of each column, and the north of each row."""
        rows, columns = (np.arange(size) * self.spacing for size in self.heights.shape)
        return self.west + columns, self.south + rows


class Footprint(NamedTuple):
    rings: Sequence[ArrayLike]
    """The outline and then any courtyards: rows of east and north, the first not repeated."""
    height: float


class Prisms(NamedTuple):
    """Footprints that are solid from the ground to their tops, filed in a grid of square cells."""

    walls: Floats
    """A row a wall, in order round each ring: east and north of one end, and of the other."""
    rings: Integers
    """For each wall: 0 on an outline, and from 1 on courtyards."""
    first_walls: Integers
    """The walls of prism `i` are `first_walls[i]:first_walls[i + 1]`."""
    boxes: Floats
    """West, south, east and north of each prism."""
    bases: Floats
    tops: Floats
    listed: Integers
    first_listed: Integers
    """The prisms in a cell are `listed[first_listed[cell]:first_listed[cell + 1]]`."""
    west: float
    south: float
    spacing: float
    columns: int
    rows: int
    highest: float

    @classmethod
    def of(cls, footprints: Sequence[Footprint], ground: Callable[[Floats], Floats]) -> "Prisms":
        """A height counts from the mean of the ground at the corners."""
        rings = [np.asarray(ring, float) for each in footprints for ring in each.rings]
        sizes = np.array([len(ring) for ring in rings], np.int64)
        numbers = np.array([n for each in footprints for n in range(len(each.rings))], np.int64)
        corners = np.concatenate([np.empty((0, 2)), *rings])
        ring_starts = np.cumsum(sizes) - sizes
        following = np.arange(1, len(corners) + 1)
        following[ring_starts + sizes - 1] = ring_starts
        starts = ring_starts[numbers == 0]
        first_walls = np.append(starts, len(corners))
        boxes = np.hstack([f.reduceat(corners, starts) for f in (np.minimum, np.maximum)])
        beneath = ground(corners)
        tops = np.add.reduceat(beneath, starts) / np.diff(first_walls)
        tops += [each.height for each in footprints]
        return cls(
            np.hstack([corners, corners[following]]),
            np.repeat(numbers, sizes),
            first_walls,
            boxes,
            np.minimum.reduceat(beneath, starts),
            tops,
            *_file_in_cells(boxes),
            float(tops.max(initial=-math.inf)),
        )

    def outline(self, prism: int) -> Floats:
        """The corners of one prism, without its courtyards."""
        own = slice(self.first_walls[prism], self.first_walls[prism + 1])
        return self.walls[own][self.rings[own] == 0, :2]


def expand(counts: Integers) -> tuple[Integers, Integers]:
    """For counts of 2 and 3: the owners 0, 0, 1, 1, 1 and the places 0, 1, 0, 1, 2."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def _file_in_cells(boxes: Floats) -> tuple[Integers, Integers, float, float, float, int, int]:
    if not len(boxes):
        return np.zeros(0, np.int64), np.zeros(2, np.int64), 0.0, 0.0, 1.0, 1, 1
    lows, highs = boxes[:, :2] - _MARGIN, boxes[:, 2:] + _MARGIN
    corner = lows.min(axis=0)
    size = highs.max(axis=0) - corner
    spacing = max(
        min(math.sqrt(size.prod() / len(boxes)), 3 * float(np.median(highs - lows))),
        float(size.max()) / _MOST_CELLS_A_SIDE,
        math.sqrt((highs - lows).prod(axis=1).sum() / _MOST_LISTINGS),
    )
    first, last = (((ends - corner) / spacing).astype(np.int64) for ends in (lows, highs))
    columns, rows = (last.max(axis=0) + 1).tolist()
    spans = last - first + 1
    owners, places = expand(spans.prod(axis=1))
    north, east = np.divmod(places, spans[owners, 0])
    cells = (first[owners, 1] + north) * columns + first[owners, 0] + east
    order = cells.argsort(kind="stable")
    first_listed = cells[order].searchsorted(np.arange(columns * rows + 1))
    return owners[order], first_listed, float(corner[0]), float(corner[1]), spacing, columns, rows
