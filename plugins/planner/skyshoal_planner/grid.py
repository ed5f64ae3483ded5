"""Cells, the moves between them, and what a tour of them costs."""

import math
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import pairwise

Cell = tuple[int, int]
"""East and north, in cells."""

KJ_PER_METRE = 0.1164
KJ_PER_DEGREE = 0.0173

STEPS: tuple[Cell, ...] = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1))
"""A direction is an index into this."""


def eighths(one: int, other: int) -> int:
    """The turn between two directions, in steps of 45°."""
    return min((one - other) % 8, (other - one) % 8)


def measure(tour: Sequence[Cell], size: float) -> tuple[float, float, float]:
    """Cost in kJ, metres and degrees of turn. A tour is not charged for turning at its start."""
    steps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(tour)]
    metres = size * sum(math.hypot(*step) for step in steps)
    degrees = 45.0 * sum(eighths(*pair) for pair in pairwise(map(STEPS.index, steps)))
    return KJ_PER_METRE * metres + KJ_PER_DEGREE * degrees, metres, degrees


class Grid:
    def __init__(self, cells: Iterable[Cell], size: float, crossed: Iterable[Cell] = ()) -> None:
        self.size = size
        self.crossed = set(crossed)
        """Cells between fields, which may be flown over and need not be covered."""
        free = set(cells) | self.crossed
        self.moves = {
            (x, y): [
                (direction, (x + dx, y + dy))
                for direction, (dx, dy) in enumerate(STEPS)
                # A diagonal may not touch the corner of a blocked cell.
                if {(x + dx, y + dy), (x + dx, y), (x, y + dy)} <= free
            ]
            for x, y in sorted(free)
        }
        self.step_cost = [KJ_PER_METRE * size * math.hypot(*step) for step in STEPS]
        self.turn_cost = [[45 * KJ_PER_DEGREE * eighths(a, b) for b in range(8)] for a in range(8)]

    def hops(self, *starts: Cell) -> dict[Cell, int]:
        """Every cell that can be reached, with the number of moves to it."""
        found = dict.fromkeys(starts, 0)
        queue = list(found)
        for cell in queue:
            for _, near in self.moves[cell]:
                if near not in found:
                    found[near] = found[cell] + 1
                    queue.append(near)
        return found

    def beeline(self, one: Cell, other: Cell) -> float:
        """A lower bound on the cost of a route."""
        short, long = sorted((abs(one[0] - other[0]), abs(one[1] - other[1])))
        return self.step_cost[1] * short + self.step_cost[0] * (long - short)

    def route(self, start: Cell, goal: Cell) -> tuple[float, list[Cell]]:
        """The cheapest way, turns included, by A*."""
        came: dict[tuple[Cell, int], tuple[Cell, int]] = {}
        heap = [(0.0, 0.0, (start, -1), (start, -1))]
        while True:
            _, behind, state, previous = heappop(heap)
            if state in came:
                continue
            came[state] = previous
            cell, heading = state
            if cell == goal:
                break
            for direction, near in self.moves[cell]:
                cost = self.step_cost[direction] - behind
                cost += self.turn_cost[heading][direction] if heading >= 0 else 0
                # Negated, so that among equals the longest way so far goes first.
                heappush(
                    heap,
                    (round(cost + self.beeline(near, goal), 9), -cost, (near, direction), state),
                )
        way = [goal]
        while state[1] >= 0:
            state = came[state]
            way.append(state[0])
        return -behind, way[::-1]
