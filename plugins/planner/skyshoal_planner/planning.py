"""From an area to a tour for each drone."""

import math
import random
import time
from collections.abc import Sequence
from typing import NamedTuple

from skyshoal_planner import dls, exact, lkh
from skyshoal_planner.area import Area
from skyshoal_planner.grid import Cell, Grid, measure
from skyshoal_planner.legs import Legs
from skyshoal_planner.shares import share_out

_STEPS_A_CELL = 16_000
_MOST_STEPS = 12_000_000
_BALANCING_ROUNDS = 6
_EXACT_SECONDS = 30.0


class Planned(NamedTuple):
    tours: list[list[Cell]]
    bounds: list[float | None]
    unreachable: list[Cell]
    cut_short: bool


def plan_tours(
    area: Area,
    size: float,
    drones: int,
    method: str = "lkh-d",
    seed: int = 0,
    time_limit: float | None = None,
    effort: float = 1.0,
) -> Planned:
    """The search is budgeted in steps, so that a seed gives the same plan on any machine."""
    started = time.monotonic()
    limit = time_limit or (_EXACT_SECONDS if method == "exact" else math.inf)
    grid = Grid(area.cells, size)
    starts = area.starts or [max(area.cells, key=lambda cell: cell[::-1])]
    depots = [starts[drone % len(starts)] for drone in range(drones)]
    reachable = grid.hops(*depots)
    # A step takes longer on a longer tour, which has further to shift its cells.
    steps = min(_STEPS_A_CELL * len(reachable), _MOST_STEPS / (1 + len(reachable) / drones / 500))
    steps_a_cell = effort * steps / len(reachable)
    shares = _balance(grid, depots, steps_a_cell / 25, seed, started + limit / 4)
    tours, bounds, cut_short = [], [], False
    for drone, share in enumerate(shares):
        deadline = time.monotonic() + (started + limit - time.monotonic()) / (drones - drone)
        legs, bound = Legs(grid, share), None
        if method == "dls":
            order = dls.search(legs)
        else:
            order = _search(legs, int(steps_a_cell * len(share)), random.Random(seed), deadline)
            cut_short |= time.monotonic() > deadline
        if method == "exact":
            order, bound = exact.solve(legs, order, max(deadline - time.monotonic(), 0.01), seed)
        tours.append(legs.walk(order))
        bounds.append(bound)
    return Planned(tours, bounds, sorted(set(area.cells) - set(reachable)), cut_short)


def _search(legs: Legs, steps: int, rng: random.Random, deadline: float) -> list[int]:
    """Looks for a tour with no revisits. Failing that, revisits cost only their energy."""
    grid = legs.grid
    penalty = 2 * grid.step_cost[0] + 5 * grid.turn_cost[0][2]
    order = lkh.search(Legs(grid, legs.cells, detour=penalty), steps, rng, deadline)
    if len(legs.walk(order)) > len(order) + 1:
        order = lkh.polish(legs, order, steps // 2, rng, deadline)
    return order


def _balance(
    grid: Grid, depots: Sequence[Cell], steps_a_cell: float, seed: int, deadline: float
) -> list[list[Cell]]:
    """Tries shares with a rough search, moving cells from the dearest tours to the cheapest."""
    sizes = [1.0] * len(depots)
    best, least = share_out(grid, depots, sizes), math.inf
    for _ in range(_BALANCING_ROUNDS * (len(depots) > 1)):
        if time.monotonic() > deadline:
            break
        shares, costs = share_out(grid, depots, sizes), []
        for share in shares:
            legs = Legs(grid, share)
            order = lkh.search(legs, int(steps_a_cell * len(share)), random.Random(seed), deadline)
            costs.append(measure(legs.walk(order), grid.size)[0])
        if max(costs) < least:
            best, least = shares, max(costs)
        mean = sum(costs) / len(costs)
        sizes = [
            size * ((mean + 1) / (cost + 1)) ** 0.8 for size, cost in zip(sizes, costs, strict=True)
        ]
    return best
