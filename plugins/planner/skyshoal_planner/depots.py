"""Where each drone starts, and how drones get to the fields in which none does."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from skyshoal_planner.areas.cells import Area
from skyshoal_planner.grid import STEPS, Cell, Grid

_MARGIN = 3
"""Cells beyond the area's bounds, through which a crossing may go round an obstacle."""


def place_drones(area: Area, grid: Grid, drones: int) -> tuple[list[Cell], set[Cell]]:
    """Each drone's depot, and the cells outside the fields that drones may cross."""
    fields = [_largest_part(grid, field) for field in area.fields] or [area.cells]
    fields.sort(key=len, reverse=True)
    if area.starts:
        depots = [area.starts[drone % len(area.starts)] for drone in range(drones)]
    else:
        crews = [int(number < drones) for number in range(len(fields))]
        while sum(crews) < drones:
            crews[max(range(len(fields)), key=lambda n: len(fields[n]) / crews[n])] += 1
        corners = [max(field, key=lambda cell: cell[::-1]) for field in fields]
        depots = [corner for corner, crew in zip(corners, crews, strict=True) for _ in range(crew)]
    reached = set(grid.hops(*depots))
    waiting = [_largest_part(grid, field) for field in area.fields if reached.isdisjoint(field)]
    return depots, _crossings(area, reached, waiting) if waiting else set()


def _largest_part(grid: Grid, field: list[Cell]) -> list[Cell]:
    parts, left = [], set(field)
    while left:
        parts.append(sorted(left.intersection(grid.hops(min(left)))))
        left.difference_update(parts[-1])
    return max(parts, key=len)


def _crossings(area: Area, reached: set[Cell], waiting: list[list[Cell]]) -> set[Cell]:
    """The cells under the shortest ways that join the waiting fields to those reached."""
    width, height = shape = np.max(area.cells, axis=0) + 1 + 2 * _MARGIN
    x, y = np.mgrid[:width, :height] - _MARGIN
    # A cell's corners are within 0.71 of its centre.
    clear = ~shapely.contains_xy(area.obstacles.buffer(0.72), x + 0.5, y + 0.5)

    def numbers(cells: Any) -> Any:
        return np.ravel_multi_index(tuple(np.transpose(cells) + _MARGIN), shape)

    clear.flat[numbers(area.cells)] = True
    field_of = np.full(clear.size, -1)
    for number, field in enumerate([sorted(reached), *waiting]):
        field_of[numbers(field)] = number
    crossed: set[Cell] = set()
    for way in _spanning_ways(_graph(clear), field_of):
        cells = zip(x.flat[way].tolist(), y.flat[way].tolist(), strict=True)
        for (x0, y0), (x1, y1) in pairwise(cells):
            crossed |= {(x0, y0), (x0, y1), (x1, y0)}  # a diagonal move needs the cells beside it
    return crossed - set(area.cells)


def _spanning_ways(graph: Any, field_of: Any) -> Iterator[list[int]]:
    """A minimum spanning tree of the fields, from one search that spreads from them all."""
    from scipy.cluster.hierarchy import DisjointSet
    from scipy.sparse.csgraph import dijkstra

    sources = np.flatnonzero(field_of >= 0)
    cost, before, source = dijkstra(graph, False, sources, return_predecessors=True, min_only=True)
    nearest = np.where(source >= 0, field_of[np.maximum(source, 0)], -1)

    def back(node: int) -> list[int]:
        way = [node]
        while before[way[-1]] >= 0:
            way.append(before[way[-1]])
        return way

    # Each way between two fields has a move from where one is nearest to where the other is.
    moves = graph.tocoo()
    border = nearest[moves.row] != nearest[moves.col]
    starts, ends = moves.row[border], moves.col[border]
    order = np.argsort(cost[starts] + moves.data[border] + cost[ends], kind="stable")
    joined = DisjointSet(range(field_of.max() + 1))
    for start, end in zip(starts[order], ends[order], strict=True):
        if joined.merge(nearest[start], nearest[end]):
            yield back(start)[::-1] + back(end)


def _graph(clear: Any) -> Any:
    """The moves between clear cells, as a sparse matrix of their lengths."""
    from scipy.sparse import csr_array

    padded, (width, height) = np.pad(clear, 1), clear.shape

    def shifted(east: int, north: int) -> Any:
        return padded[1 + east : 1 + east + width, 1 + north : 1 + north + height]

    moves = []
    for east, north in STEPS[:4]:
        start = np.flatnonzero(clear & shifted(east, north) & shifted(east, 0) & shifted(0, north))
        length = np.full(len(start), np.hypot(east, north))
        moves.append((length, start, start + east * height + north))
    lengths, starts, ends = map(np.concatenate, zip(*moves, strict=True))
    return csr_array((lengths, (starts, ends)), shape=(clear.size, clear.size))
