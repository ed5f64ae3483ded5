"""Token orders that come from the table. Equal tables give equal orders at every station."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from skyshoal_net_uwtrp.frames import Row

_EXACT_UP_TO = 8
_NO_LINK = 1e7
"""Metres added to a leg that would need a relay."""


def clockwise(rows: Sequence[Row]) -> tuple[int, ...]:
    """By bearing from the middle of the formation."""
    east, north = (sum(row.position[axis] for row in rows) / len(rows) for axis in (0, 1))
    bearings = [math.atan2(row.position[0] - east, row.position[1] - north) for row in rows]
    return tuple(row.address for _, row in sorted(zip(bearings, rows, strict=True)))


@lru_cache(maxsize=16)
def shortest_tour(rows: tuple[Row, ...]) -> tuple[int, ...]:
    """Exact for a few stations. For more, no reversal of a stretch can shorten it (2-opt)."""
    place = np.array([row.position for row in rows], float)
    hears = np.array([[row.links >> other.address & 1 for other in rows] for row in rows], bool)
    cost = np.linalg.norm(place[:, None] - place, axis=2) + _NO_LINK * ~(hears | hears.T)
    if len(rows) <= _EXACT_UP_TO:
        tours = np.array([(0, *rest) for rest in permutations(range(1, len(rows)))])
        tour = tours[cost[tours, np.roll(tours, -1, axis=1)].sum(axis=1).argmin()]
    else:
        tour = _untangled(cost)
    return tuple(rows[index].address for index in tour)


def _untangled(cost: NDArray[np.float64]) -> NDArray[np.int64]:
    tour = np.arange(len(cost))
    while True:
        after = np.roll(tour, -1)
        legs = cost[tour, after]
        gain = legs[:, None] + legs - cost[np.ix_(tour, tour)] - cost[np.ix_(after, after)]
        first, last = divmod(int(np.triu(gain, 2).argmax()), len(tour))
        if last < first + 2 or gain[first, last] < 1e-3:
            return tour
        tour[first + 1 : last + 1] = tour[last:first:-1].copy()
