"""The shortest way round polygons, seen from above: a search of their visibility graph."""

import numpy as np
import shapely
from numpy.typing import NDArray

# Not on first use: on a companion computer that lacks scipy, that would be in the air.
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from skyshoal_navigation.obstacles import Floats, Obstacles, Shape

_GAP = 0.01
"""Metres between a path and the margin that it skirts, so that rounding cannot make them meet."""


def detour(
    obstacles: Obstacles, barring: NDArray[np.bool_], ends: Floats, clearance: float
) -> Floats | None:
    """The corners of a path from one end to the other, both included. None if there is none.

    Obstacles join the search only once a path has met them, so the size of the map is no matter.
    """
    margins: dict[int, Shape] = {}
    path: Floats | None = ends
    while path is not None:
        near = obstacles.near(shapely.LineString(path), clearance)
        met = [each for each in near[barring[near]].tolist() if each not in margins]
        if not met:
            break
        margins |= {each: _margin(obstacles.shapes[each], ends, clearance) for each in met}
        path = _shortest(shapely.union_all(list(margins.values())), ends)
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


def _shortest(barred: Shape, ends: Floats) -> Floats | None:
    corners, before, after = _outer_corners(widened(barred, _GAP))
    points = np.concatenate([ends, corners])
    before, after = (np.concatenate([np.zeros((2, 2)), sides]) for sides in (before, after))
    # A shortest path only ever grazes a corner: both of its sides are to one hand.
    offsets = points - points[:, None]
    grazes = _cross(offsets, before[:, None]) * _cross(offsets, after[:, None]) >= -1e-9
    ones, others = np.triu(grazes & grazes.T, 1).nonzero()
    shapely.prepare(barred)
    lines = shapely.linestrings(np.stack([points[ones], points[others]], axis=1))
    free = ~shapely.intersects(barred, lines)
    ones, others = ones[free], others[free]
    lengths = np.hypot(*offsets[ones, others].T) + 1e-9  # a length of 0 would mean no edge
    graph = coo_array((lengths, (ones, others)), (len(points), len(points)))
    _, following = dijkstra(graph, directed=False, indices=1, return_predecessors=True)
    order = [0]
    while order[-1] > 1 or len(order) == 1:
        order.append(following[order[-1]])
    return points[order] if order[-1] == 1 else None


def _outer_corners(shape: Shape) -> tuple[Floats, Floats, Floats]:
    """The corners that point outwards, and the sides that leave each backwards and forwards."""
    found = [np.empty((3, 0, 2))]
    for polygon in shapely.get_parts(shape):
        for index, ring in enumerate(shapely.get_rings(polygon)):
            corners = shapely.get_coordinates(ring)[:-1]
            before, after = (np.roll(corners, step, axis=0) - corners for step in (1, -1))
            solid_on_left = ring.is_ccw == (index == 0)
            outer = (_cross(after, before) > 0) == solid_on_left
            found.append(np.array([corners, before, after])[:, outer])
    corners, before, after = np.concatenate(found, axis=1)
    return corners, before, after


def _cross(one: Floats, other: Floats) -> Floats:
    return one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]
