"""Shares the cells among drones, so that the one that works hardest works least."""

from collections.abc import Sequence

import numpy as np

from skyshoal_planner.grid import Cell, Grid


def share_out(grid: Grid, depots: Sequence[Cell], sizes: Sequence[float]) -> list[list[Cell]]:
    """Compact shares, in proportion to `sizes`, each listed from its depot.

    The area is halved again and again along rows or columns, since a straight border lets both
    sides sweep in long lines. A depot that lies outside its share is reached by a leg.
    """
    shares: list[list[Cell]] = [[] for _ in depots]

    def split(cells: list[Cell], drones: list[int]) -> None:
        if len(drones) == 1 or not cells:
            shares[drones[0]] = cells
            return
        places = np.array([depots[drone] for drone in drones])
        extent = np.ptp(cells, axis=0)
        # Cut between the depots where they are spread out, and otherwise across the long side.
        spread = np.ptp(places, axis=0)
        axis = int((spread if 4 * spread.max() > extent.max() else extent).argmax())
        drones = sorted(drones, key=lambda drone: (depots[drone][axis], depots[drone], drone))
        cells = sorted(cells, key=lambda cell: (cell[axis], cell))
        first, second = drones[: len(drones) // 2], drones[len(drones) // 2 :]
        cut = round(len(cells) * sum(sizes[d] for d in first) / sum(sizes[d] for d in drones))
        split(cells[:cut], first)
        split(cells[cut:], second)

    for group in _parts(grid, depots):
        reach = grid.hops(depots[group[0]])
        split(sorted(set(reach) - set(depots)), group)
    return [[depot, *share] for depot, share in zip(depots, shares, strict=True)]


def _parts(grid: Grid, depots: Sequence[Cell]) -> list[list[int]]:
    """The drones, grouped by the connected part of the area that they start in."""
    groups, left = [], list(range(len(depots)))
    while left:
        reach = grid.hops(depots[left[0]])
        groups.append([drone for drone in left if depots[drone] in reach])
        left = [drone for drone in left if depots[drone] not in reach]
    return groups
