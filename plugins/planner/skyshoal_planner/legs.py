"""One drone's share as a travelling-salesman problem with turn costs.

Its cells are numbered from 0, the depot. A leg between two that are not neighbours takes the
cheapest route, over cells that are visited twice or belong to another drone.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

from skyshoal_planner.grid import STEPS, Cell, Grid

T = TypeVar("T")


class _Lazy(dict[int, T]):
    def __init__(self, find: Callable[[int], None]) -> None:
        self._find = find

    def __missing__(self, other: int) -> T:
        self._find(other)
        return self[other]


class Legs:
    def __init__(self, grid: Grid, cells: Sequence[Cell], detour: float = 0.0) -> None:
        """`detour` is a penalty on each leg that passes over other cells."""
        self.grid, self.cells, self.detour = grid, cells, detour
        finders = [partial(self._find, one) for one in range(len(cells))]
        self.cost: list[dict[int, float]] = [_Lazy(find) for find in finders]
        self.way: list[dict[int, int]] = [_Lazy(find) for find in finders]
        """`way[a][b]` is the direction in which the leg to b leaves a."""
        bend = [grid.turn_cost[(direction + 4) % 8] for direction in range(8)]
        self.bend = [[[0.0] * 8] * 8] + [bend] * (len(cells) - 1)
        """`bend[a][way[a][b]][way[a][c]]` is the cost of the turn at a, between b and c."""
        self._routes: dict[tuple[int, int], list[Cell]] = {}
        number = {cell: index for index, cell in enumerate(cells)}
        self.near: list[list[int]] = []
        self.two_away: list[list[int]] = []
        for one, cell in enumerate(cells):
            around = [near for _, near in grid.moves[cell]]
            beyond = {far for near in around for _, far in grid.moves[near]} - {cell, *around}
            self.near.append([number[near] for near in around if near in number])
            self.two_away.append(sorted(number[far] for far in beyond if far in number))
            for direction, near in grid.moves[cell]:
                if near in number:
                    self.cost[one][number[near]] = grid.step_cost[direction]
                    self.way[one][number[near]] = direction

    def turn(self, before: int, at: int, after: int) -> float:
        return self.bend[at][self.way[at][before]][self.way[at][after]]

    def total(self, order: Sequence[int]) -> float:
        ring = [*order, *order[:2]]
        return sum(
            self.cost[a][b] + self.turn(a, b, c)
            for a, b, c in zip(ring, ring[1:], ring[2:], strict=False)
        )

    def walk(self, order: Sequence[int]) -> list[Cell]:
        """Every cell flown over, from the depot and back to it."""
        start = order.index(0)
        walk = [self.cells[0]]
        for one, other in pairwise([*order[start:], *order[: start + 1]] if order[1:] else []):
            self.cost[one][other]
            walk += self._routes.get((one, other), [self.cells[other]] * 2)[1:]
        return walk

    def _find(self, one: int, other: int) -> None:
        one, other = sorted((one, other))
        cost, route = self.grid.route(self.cells[one], self.cells[other])
        for a, b, way in ((one, other, route), (other, one, route[::-1])):
            self._routes[a, b], self.cost[a][b] = way, cost + self.detour
            self.way[a][b] = STEPS.index((way[1][0] - way[0][0], way[1][1] - way[0][1]))
