"""The shortest way round polygons, seen from above: a search of their visibility graph."""

from collections.abc import Iterator

import numpy as np
import shapely
from numpy.typing import NDArray

# Not on first use: on a companion computer that lacks scipy, that would be in the air.
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from skyshoal_navigation.obstacles import Floats, Obstacles, Shape

_GAP = 0.01
"""Metres between a path and the margin that it skirts, so that rounding cannot make them meet."""
_PAIRS_AT_ONCE = 200_000


def detour(
    obstacles: Obstacles, barring: NDArray[np.bool_], ends: Floats, clearance: float
) -> Floats | None:
    """The corners of a path from one end to the other, both included. None if there is none.

    Obstacles join the search only once a path has met them, so the size of the map is no matter.
    """
    margins: dict[int, Shape] = {}
    sightlines = _Sightlines(ends)
    path: Floats | None = ends
    while path is not None:
        near = obstacles.near(shapely.LineString(path), clearance)
        met = [each for each in near[barring[near]].tolist() if each not in margins]
        if not met:
            break
        margins |= {each: _margin(obstacles.shapes[each], ends, clearance) for each in met}
        path = sightlines.shortest(shapely.union_all(list(margins.values())))
    return path


def widened(shape: Shape, metres: float) -> Shape:
    """With sharp corners, since each corner is a turn to fly."""
    return shapely.buffer(shape, metres, cap_style="square", join_style="mitre", mitre_limit=1.5)


def _margin(shape: Shape, ends: Floats, clearance: float) -> Shape:
    """The shape with its clearance, less a way out for an end that is already too near."""
    margin = widened(shape, clearance)
    for end in shapely.points(ends):
        if margin.distance(end) < 2 * _GAP:
            kept = widened(shape, min(shape.distance(end) / 2, clearance) - 2 * _GAP)
            margin = margin - (end.buffer(2 * clearance, quad_segs=2) - kept)
    return margin


class _Sightlines:
    """The visibility graph. What is barred only grows, so a blocked line is not tried again."""

    def __init__(self, ends: Floats) -> None:
        self._ends = ends
        self._keys: list[bytes] = []
        self._free = np.empty((2, 0), np.intp)

    def shortest(self, barred: Shape) -> Floats | None:
        corners = _outer_corners(widened(barred, _GAP))
        ends = np.stack([self._ends, np.zeros((2, 2)), np.zeros((2, 2))], axis=1)
        nodes = np.concatenate([ends, corners])
        points, count = nodes[:, 0], len(nodes)
        shapely.prepare(barred)
        free = []
        for pairs in self._candidates(nodes):
            free.append(pairs[:, ~shapely.intersects(barred, shapely.linestrings(points[pairs.T]))])
        ones, others = self._free = np.sort(np.concatenate(free, axis=1), axis=0)
        lengths = np.hypot(*(points[others] - points[ones]).T) + 1e-9  # 0 would mean no edge
        graph = coo_array((lengths, (ones, others)), (count, count))
        _, following = dijkstra(graph, directed=False, indices=1, return_predecessors=True)
        order = [0]
        while order[-1] > 1 or len(order) == 1:
            order.append(following[order[-1]])
        return points[order] if order[-1] == 1 else None

    def _candidates(self, nodes: Floats) -> Iterator[NDArray[np.intp]]:
        """Batches of pairs: those that were free, and then those that have a new node."""
        keys = [node.tobytes() for node in nodes]
        places = {key: place for place, key in enumerate(keys)}
        moved = np.array([places.pop(key, -1) for key in self._keys], np.intp)
        self._keys = keys
        kept = moved[self._free]
        yield kept[:, (kept >= 0).all(axis=0)]

        every = np.arange(len(nodes))
        is_old = np.isin(every, moved)
        new, batch = every[~is_old], max(1, _PAIRS_AT_ONCE // len(nodes))
        for start in range(0, len(new), batch):
            ones = new[start : start + batch, None]
            rows, others = (_grazes(nodes[ones], nodes) & (is_old | (every > ones))).nonzero()
            pairs = np.array([ones[rows, 0], others])
            yield pairs[:, _grazes(nodes[others], nodes[pairs[0]])]


def _grazes(nodes: Floats, targets: Floats) -> NDArray[np.bool_]:
    """A shortest path only ever grazes a corner: both of its sides are to one hand."""
    offsets = targets[..., 0, :] - nodes[..., 0, :]
    return _cross(offsets, nodes[..., 1, :]) * _cross(offsets, nodes[..., 2, :]) >= -1e-9


def _outer_corners(shape: Shape) -> Floats:
    """For each corner that points outwards: its place, and its sides backwards and forwards."""
    rings, polygons = shapely.get_rings(shapely.get_parts(shape), return_index=True)
    solid_on_left = shapely.is_ccw(rings) == (np.diff(polygons, prepend=-1) != 0)
    points, owners = shapely.get_coordinates(rings, return_index=True)
    # A ring ends with its first point again, which is no corner of its own.
    (closing,) = np.diff(owners, append=-1).nonzero()
    previous = np.arange(len(points)) - 1
    previous[np.diff(owners, prepend=-1) != 0] = closing - 1
    at = np.delete(np.arange(len(points)), closing)
    before, after = points[previous[at]] - points[at], points[at + 1] - points[at]
    outer = (_cross(after, before) > 0) == solid_on_left[owners[at]]
    return np.stack([points[at], before, after], axis=1).compress(outer, axis=0)


def _cross(one: Floats, other: Floats) -> Floats:
    return one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]
