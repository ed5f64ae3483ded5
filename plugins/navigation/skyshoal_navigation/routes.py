"""A path through the known map: round what is tall or forbidden, and over the rest."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import shapely

from skyshoal import CommandError, Node, Vec3
from skyshoal.backend import World
from skyshoal_navigation.detours import detour, widened
from skyshoal_navigation.obstacles import Floats, Obstacles

CLEARANCE = 5.0
_UNDER, _DEEPEST = 0.5, 11_000.0
_MOST_SAMPLES = 100_000
_SAG = 0.05
"""The share of the clearance that a path may give up over rough ground, to have fewer corners."""


class NoPath(CommandError):
    """The map leaves no way to the goal."""


async def navigate(
    me: Node,
    goal: Sequence[float],
    speed: float | None = None,
    *,
    clearance: float = CLEARANCE,
    ceiling: float | None = None,
) -> None:
    """As `me.goto`, but by the path that `find_path` gives."""
    await me.follow_path(path_for(me, goal, clearance, ceiling), speed)


def path_for(
    me: Node, goal: Sequence[float], clearance: float, ceiling: float | None
) -> list[Vec3]:
    ceiling = 0 if me.abilities.planar else ceiling
    return find_path(me.world, me.position, goal, clearance=clearance, ceiling=ceiling)


def find_path(
    world: World,
    start: Sequence[float],
    goal: Sequence[float],
    *,
    clearance: float = CLEARANCE,
    ceiling: float | None = None,
) -> list[Vec3]:
    """Points to pass through, without `start` and ending in `goal`. Raises `NoPath`.

    It goes over what it can clear within `ceiling` metres of the ground, by default the height of
    the higher end, and round the rest. With a ceiling of 0 it stays on the ground.
    """
    ends = np.array([start, goal], float)
    if ends.shape != (2, 3) or not abs(ends).max() < 1e12:
        raise ValueError(f"need two points of three finite numbers, not {start!r} and {goal!r}")
    if not 0.1 <= clearance < math.inf:
        raise ValueError(f"the clearance must be at least 0.1 m, not {clearance}")
    if ceiling is not None and not ceiling >= 0:
        raise ValueError(f"the ceiling must be at least 0 m, not {ceiling}")
    obstacles, ground = Obstacles.of(world), _ground_for(world, ends)
    _refuse_solid_ends(obstacles, ends)
    way_out = _way_out_of_zones(world, obstacles, ends[0], clearance)
    ends[0] = way_out[-1]

    if ceiling != 0 and ends[1, 2] < ground(ends[1]) - _UNDER:
        up = float(ground(ends[1]))
        raise NoPath(f"the goal {_text(goal)} is under the ground, which is at up = {up:.6g}")

    # An end that is just above a roof, or the ground, is left and reached from above.
    beneath = [obstacles.beneath(end) for end in ends]
    roofs = [obstacles.tops[each].max(initial=-math.inf) for each in beneath]
    lifted = np.maximum(ends[:, 2], np.maximum(ground(ends), roofs) + clearance)
    barring = np.ones(len(obstacles.tops), bool)
    if ceiling != 0:
        height = (
            max(lifted - np.maximum(ground(ends), world.ground(ends)))
            if ceiling is None
            else ceiling
        )
        barring = obstacles.tops + clearance > np.maximum(obstacles.bases + height, min(lifted))
        barring |= np.isinf(obstacles.tops)
    barring[np.concatenate(beneath)] = False
    corners = detour(obstacles, barring, ends[:, :2], clearance)
    if corners is None:
        raise NoPath(
            f"no way from {_text(start)} to {_text(goal)} keeps {clearance:g} m from buildings and "
            "no-fly zones. Lower `clearance`, or raise `ceiling`."
        )
    if ceiling == 0:
        points = np.column_stack([corners, np.full(len(corners), ends[0, 2])])[:-1]
    else:
        points = _with_heights(ground, obstacles, barring, corners, lifted, clearance)
    path = np.concatenate([way_out, points, ends[1:]])
    moves = np.linalg.norm(np.diff(path, axis=0), axis=1) > 1e-6
    return [*(Vec3(*point) for point in path[1:][moves][:-1].tolist()), Vec3(*ends[1].tolist())]


def _ground_for(world: World, ends: Floats) -> Callable[[Floats], Floats]:
    """What the path keeps above. For an aircraft that is also water."""
    submerged = ends[0, 2] < -_UNDER
    if submerged and world.lowest == 0 and not world.water:  # a sea with no floor
        return lambda points: np.full(points.shape[:-1], -_DEEPEST)
    if world.water and not submerged and ends[1, 2] >= -_UNDER:
        return lambda points: world.ground(points).clip(0)
    return world.ground


def _refuse_solid_ends(obstacles: Obstacles, ends: Floats) -> None:
    start, goal = ends
    if not obstacles.is_zone[obstacles.around(start)].all():
        raise NoPath(f"the start {_text(start)} is inside a building")
    if len(around := obstacles.around(goal)):
        kind = "no-fly zone" if obstacles.is_zone[around[0]] else "building"
        raise NoPath(f"the goal {_text(goal)} is inside a {kind}")


def _way_out_of_zones(
    world: World, obstacles: Obstacles, start: Floats, clearance: float
) -> Floats:
    """The start, and if that is in a no-fly zone, the nearest place outside that is in sight."""
    zones = obstacles.around(start)
    if not len(zones):
        return start[None].copy()
    zones = np.flatnonzero(obstacles.is_zone & (obstacles.tops > start[2]))
    border = widened(shapely.union_all(obstacles.shapes[zones]), clearance).boundary
    exits = shapely.get_coordinates(border.segmentize(max(clearance, border.length / 10_000)))
    exits = np.column_stack([exits, np.full(len(exits), start[2])])
    exits = exits[~world.blocked(np.broadcast_to(start, exits.shape), exits)]
    if not len(exits):
        raise NoPath(f"the start {_text(start)} is in a no-fly zone, with no straight way out")
    return np.array([start, exits[np.linalg.norm(exits - start, axis=1).argmin()]])


def _with_heights(
    ground: Callable[[Floats], Floats],
    obstacles: Obstacles,
    barring: np.ndarray,
    corners: Floats,
    end_heights: Floats,
    clearance: float,
) -> Floats:
    """The path as a string pulled tight over all that is beneath it."""
    along = np.concatenate([[0], np.hypot(*np.diff(corners, axis=0).T).cumsum()])

    def place(distances: Floats) -> Floats:
        return np.column_stack([np.interp(distances, along, axis) for axis in corners.T])

    samples = np.linspace(
        0, along[-1], min(math.ceil(2 * along[-1] / clearance) + 1, _MOST_SAMPLES)
    )
    beneath = ground(np.column_stack([place(samples), np.zeros(len(samples))]))
    floor = [
        np.column_stack([samples, beneath + clearance]),
        np.column_stack([along[[0, -1]], end_heights]),
    ]
    for start, (one, other) in zip(along[:-1], pairwise(corners), strict=True):
        leg = shapely.LineString([one, other])
        near = obstacles.near(leg, clearance)
        near = near[~barring[near] & (obstacles.tops[near] + clearance > min(end_heights))]
        crossed = shapely.intersection(widened(obstacles.shapes[near], clearance), leg)
        points, owners = shapely.get_coordinates(crossed, return_index=True)
        distances = start + np.hypot(*(points - one).T)
        floor.append(np.column_stack([distances, obstacles.tops[near[owners]] + clearance]))
    hull = _upper_hull(np.concatenate(floor))
    if len(hull) > 2:
        hull = shapely.get_coordinates(shapely.LineString(hull).simplify(_SAG * clearance))
    stations = np.union1d(along, hull[:, 0])
    return np.column_stack([place(stations), np.interp(stations, *hull.T)])


def _upper_hull(points: Floats) -> Floats:
    """Of rows of distance and height, in order of distance."""
    points = points[np.lexsort((-points[:, 1], points[:, 0].round(6)))]
    hull: list[list[float]] = []
    for x, y in points.tolist():
        if hull and x - hull[-1][0] < 1e-6:
            hull[-1][1] = max(hull[-1][1], y)
            continue
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x0) > (y - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append([x, y])
    return np.array(hull)


def _text(point: Sequence[float] | Floats) -> str:
    return f"({', '.join(f'{value:.6g}' for value in point)})"
