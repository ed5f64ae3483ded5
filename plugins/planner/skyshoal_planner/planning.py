"""From an area to a tour for each drone."""

import math
import random
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from skyshoal_planner import dls, exact, lkh
from skyshoal_planner.areas.cells import Area
from skyshoal_planner.depots import place_drones
from skyshoal_planner.grid import STEPS, Cell, Grid, measure
from skyshoal_planner.legs import Legs
from skyshoal_planner.shares import CUTS, share_out

_STEPS_A_CELL = 16_000
_MOST_STEPS = 12_000_000
_BALANCING_ROUNDS = 5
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
    depots, crossed = place_drones(area, grid, drones)
    if crossed:
        grid = Grid(area.cells, size, crossed)
    reachable = set(grid.hops(*depots)) - crossed
    # A step takes longer on a longer tour, which has further to shift its cells.
    steps = min(_STEPS_A_CELL * len(reachable), _MOST_STEPS / (1 + len(reachable) / drones / 500))
    steps_a_cell = effort * steps / len(reachable)
    shares = _balance(grid, depots, steps_a_cell / 20, seed, started + limit / 4)
    bounds: dict[tuple[Cell, ...], float | None] = {}
    cut_short = False

    def solve(legs: Legs, drones_left: int) -> list[int]:
        nonlocal cut_short
        if method == "dls":
            return dls.search(legs)
        deadline = time.monotonic() + (started + limit - time.monotonic()) / drones_left
        order = _search(legs, int(steps_a_cell * len(legs.cells)), random.Random(seed), deadline)
        cut_short |= time.monotonic() > deadline
        if method == "exact":
            order, bound = exact.solve(legs, order, max(deadline - time.monotonic(), 0.01), seed)
            bounds[tuple(legs.walk(order))] = bound
        return order

    tours = _tours(grid, shares, solve)
    unreachable = sorted(set(area.cells) - reachable)
    return Planned(tours, [bounds.get(tuple(tour)) for tour in tours], unreachable, cut_short)


def _tours(
    grid: Grid, shares: Sequence[list[Cell]], solve: Callable[[Legs, int], list[int]]
) -> list[list[Cell]]:
    """The farthest share goes first, since what it covers on its way need not be covered again."""
    trips = [min((math.dist(s[0], cell) for cell in s[1:]), default=0) for s in shares]
    tours: dict[int, list[Cell]] = {}
    covered: set[Cell] = set()
    for drone in sorted(range(len(shares)), key=lambda drone: -trips[drone]):
        depot, *cells = shares[drone]
        # Only at the border: holes within a share would break its sweeps.
        own = set(cells)
        spared = {
            c for c in own & covered if any((c[0] + x, c[1] + y) not in own for x, y in STEPS)
        }
        legs = Legs(grid, [depot, *(cell for cell in cells if cell not in spared)])
        tours[drone] = legs.walk(solve(legs, len(shares) - len(tours)))
        covered.update(tours[drone])
    return [tours[drone] for drone in range(len(shares))]


def _search(legs: Legs, steps: int, rng: random.Random, deadline: float) -> list[int]:
    """Looks for a tour with no revisits. Failing that, revisits cost only their energy."""
    grid = legs.grid
    if any(len(near) < 2 for near in legs.near):
        return lkh.search(legs, steps * 3 // 2, rng, deadline)
    penalty = 2 * grid.step_cost[0] + 5 * grid.turn_cost[0][2]
    order = lkh.search(Legs(grid, legs.cells, detour=penalty), steps, rng, deadline)
    if len(legs.walk(order)) > len(order) + 1:
        order = lkh.polish(legs, order, steps // 2, rng, deadline)
    return order


def _balance(
    grid: Grid, depots: Sequence[Cell], steps_a_cell: float, seed: int, deadline: float
) -> list[list[Cell]]:
    """Tries shares with a rough search, moving cells from the dearest tours to the cheapest."""
    even = [1.0] * len(depots)
    if len(depots) == 1:
        return share_out(grid, depots, even, CUTS[0])

    def rough(legs: Legs, _: int) -> list[int]:
        return lkh.search(legs, int(steps_a_cell * len(legs.cells)), random.Random(seed), deadline)

    tried = []
    for cut in CUTS:
        sizes = even
        for _ in range(_BALANCING_ROUNDS):
            shares = share_out(grid, depots, sizes, cut)
            costs = [measure(tour, grid.size)[0] for tour in _tours(grid, shares, rough)]
            tried.append((max(costs), shares))
            mean = sum(costs) / len(costs)
            if time.monotonic() > deadline or mean > min(tried)[0]:
                break
            sizes = [s * (mean + 1) / (cost + 1) for s, cost in zip(sizes, costs, strict=True)]
    return min(tried)[1]
