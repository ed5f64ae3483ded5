"""Shares the cells among drones, so that the one that works hardest works least."""

from collections.abc import Sequence

import numpy as np

from skyshoal_planner.grid import Cell, Grid

CUTS = ("across", "along", "fan")


def share_out(
    grid: Grid, depots: Sequence[Cell], sizes: Sequence[float], cut: str
) -> list[list[Cell]]:
    """Shares in proportion to `sizes`, each listed from its depot.

    The area is halved again and again. Cuts `across` its long side give compact shares, cuts
    `along` it give long sweeps, and a `fan` from the depots spares drones the trip to their share.
    """
    shares: list[list[Cell]] = [[] for _ in depots]

    def split(cells: list[Cell], drones: list[int]) -> None:
        if len(drones) == 1 or not cells:
            shares[drones[0]] = cells
            return
        places = np.array([depots[drone] for drone in drones])
        extent, spread = np.ptp(cells, axis=0), np.ptp(places, axis=0)
        # Where the depots are spread out, cut between them.
        apart = 4 * spread.max() > extent.max()
        axis = int(spread.argmax() if apart else extent.argmax() ^ (cut == "along"))
        drones = sorted(drones, key=lambda drone: (depots[drone][axis], depots[drone], drone))
        if cut == "fan" and not apart:
            rays = (np.array(cells) - places.mean(axis=0)) @ np.array([1, 1j])
            cells = [cells[i] for i in np.angle(rays / (rays.mean() or 1)).argsort(kind="stable")]
        else:
            cells = sorted(cells, key=lambda cell: (cell[axis], cell))
        first, second = drones[: len(drones) // 2], drones[len(drones) // 2 :]
        border = round(len(cells) * sum(sizes[d] for d in first) / sum(sizes[d] for d in drones))
        split(cells[:border], first)
        split(cells[border:], second)

    for group in _parts(grid, depots):
        reach = grid.hops(depots[group[0]])
        split(sorted(set(reach) - set(depots) - grid.crossed), group)
    return [[depot, *share] for depot, share in zip(depots, shares, strict=True)]


def _parts(grid: Grid, depots: Sequence[Cell]) -> list[list[int]]:
    """The drones, grouped by the connected part of the area that they start in."""
    groups, left = [], list(range(len(depots)))
    while left:
        reach = grid.hops(depots[left[0]])
        groups.append([drone for drone in left if depots[drone] in reach])
        left = [drone for drone in left if depots[drone] not in reach]
    return groups
