"""LKH-D: a Lin-Kernighan-style search whose gains count turns as well as distance.

A move opens the tour into a path and plays a chain of exchanges: join the loose end to a
neighbour, and cut the leg that this makes spare, which leaves a new loose end. The chain ends when
the path closes again. Turn costs make wide plateaus on which strict gains get stuck, so each link
is accepted by the Metropolis rule, at a temperature that falls as the search goes on.
"""

import math
import random
import time

from skyshoal_planner.grid import STEPS
from skyshoal_planner.legs import Legs

_LONGEST_CHAIN = 200
_HOT, _WARM, _COLD = 1.25, 0.5, 0.3
_PULL = 0.2
"""Draws the loose end towards the other one, a cell at a time, so that chains close."""
_STEPS_A_CELL_TO_MELT = 2500
"""With fewer, a hot start would lose more of the first tour's order than it could win back."""


def search(legs: Legs, steps: int, rng: random.Random, deadline: float) -> list[int]:
    """The same steps and seed give the same tour, unless the deadline cuts the search short."""
    count = len(legs.cells)
    if count < 4:
        return list(range(count))
    best = min((_sweep(legs, heading) for heading in (0, 2, 4, 6)), key=legs.total)
    melts = steps >= _STEPS_A_CELL_TO_MELT * count
    for heat, part in [(_WARM, 0.1), (_HOT, 0.45), (_HOT, 0.45)] if melts else [(_WARM, 1)]:
        best = _anneal(legs, best, int(steps * part), heat, rng, deadline)
    return best


def polish(
    legs: Legs, order: list[int], steps: int, rng: random.Random, deadline: float
) -> list[int]:
    return order if len(order) < 4 else _anneal(legs, order, steps, 1.5 * _WARM, rng, deadline)


def _sweep(legs: Legs, heading: int) -> list[int]:
    """Back and forth along one axis, as a mower would."""
    order, left = [0], set(range(1, len(legs.cells)))
    axis = STEPS[heading][0] == 0
    while left:
        here, way = legs.cells[order[-1]], legs.way[order[-1]]
        sideways = 1 if heading < 4 else -1
        options = [cell for cell in legs.near[order[-1]] if cell in left]
        if options:
            cell = min(
                options,
                key=lambda c: (
                    way[c] % 2,
                    way[c] % 4 != heading % 4,
                    sideways * legs.cells[c][not axis],
                ),
            )
        else:
            options = [cell for cell in legs.two_away[order[-1]] if cell in left]
            cell = min(options or left, key=lambda c: (math.dist(here, legs.cells[c]), c))
        order.append(cell)
        left.remove(cell)
    return order


def _anneal(
    legs: Legs, tour: list[int], steps: int, heat: float, rng: random.Random, deadline: float
) -> list[int]:
    cost, way, bend, grid = legs.cost, legs.way, legs.bend, legs.grid
    draw, log, count = rng.random, math.log, len(tour)
    # The least that a tour can worsen by: one turn, and a diagonal in place of a straight step.
    unit = grid.turn_cost[0][1] + grid.step_cost[1] - grid.step_cost[0]
    places = [complex(*cell) * _PULL * unit for cell in legs.cells]
    candidates = [_candidates(legs, cell) for cell in range(count)]
    best, best_cost = tour, (tour_cost := legs.total(tour))
    taken = 0
    while taken < steps and time.monotonic() < deadline:
        temperature = unit * heat * (_COLD / heat) ** (taken / steps)
        cut = int(draw() * count)
        path = tour[cut:] + tour[:cut]
        if draw() < 0.5:
            path.reverse()
        end, last = path[0], path[-1]
        path_cost = tour_cost - cost[end][last]
        path_cost -= legs.turn(last, end, path[1]) + legs.turn(end, last, path[-2])
        home = places[last]
        gap = abs(places[end] - home)
        for _ in range(_LONGEST_CHAIN):
            taken += 1
            options = candidates[end]
            joined = options[int(draw() * len(options))]
            if joined == path[1]:
                continue
            from_end, from_joined = way[end], way[joined]
            change = cost[end][joined] + bend[end][from_end[path[1]]][from_end[joined]]
            if joined == last:
                closed = path_cost + change + bend[last][from_joined[end]][from_joined[path[-2]]]
                if closed - tour_cost < -temperature * log(1 - draw()):
                    tour, tour_cost = path, closed
                    if closed < best_cost - 1e-6:
                        best, best_cost = tour, closed
                    break
                continue
            at = path.index(joined)
            freed = path[at - 1]
            from_freed, turns = way[freed], bend[joined][from_joined[path[at + 1]]]
            change += turns[from_joined[end]] - turns[from_joined[freed]] - cost[freed][joined]
            change -= bend[freed][from_freed[path[at - 2]]][from_freed[joined]]
            new_gap = abs(places[freed] - home)
            worse = change + new_gap - gap
            if worse <= 0 or worse < -temperature * log(1 - draw()):
                path[:at] = path[at - 1 :: -1]
                end, gap, path_cost = freed, new_gap, path_cost + change
    return best


def _candidates(legs: Legs, cell: int) -> list[int]:
    """Repeats set the odds: straight steps first, then diagonals, then hops over a cell."""
    near = legs.near[cell]
    straight = [other for other in near if legs.way[cell][other] % 2 == 0]
    here = legs.cells[cell]
    hops = [
        far for far in legs.two_away[cell] if len(near) < 5 or math.dist(here, legs.cells[far]) <= 2
    ]
    if not near:  # a depot away from its share, or a cell that the border cut off
        by_distance = sorted(
            range(len(legs.cells)), key=lambda far: math.dist(here, legs.cells[far])
        )
        hops = by_distance[1:13]
    return 3 * near + 3 * straight + hops
