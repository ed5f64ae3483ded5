"""The compiled loops of `Neighbours`. Tables have a row for each vehicle id."""

from math import floor, sqrt

import numpy as np

from skyshoal_common.compiled import Table, kernel

_BITS = 60


@kernel
def copy_points(positions: Table, members: Table, anchors: Table, points: Table) -> float:
    """Returns the square of the farthest that a member is from its anchor."""
    farthest = 0.0
    for one in members:
        for axis in range(3):
            points[one, axis] = positions[one, axis]
        farthest = max(farthest, _squared(points, one, anchors, one))
    return farthest


@kernel
def list_candidates(
    points: Table, members: Table, radius: float, spans: Table, candidates: Table
) -> bool:
    """Lists, for each member, those within `radius`, ascending. Returns False for lack of room.

    `spans` gets where each member's list starts and ends in `candidates`.
    """
    # The grid wraps round, so that its size follows the swarm's number and not its extent.
    side = int(sqrt(len(members))) + 3
    cells, width = side * side + 1, max(radius * (1 + 1e-6), 1e-3)
    cell_of, starts = np.empty(len(points), np.int64), np.zeros(cells + 1, np.int64)
    for one in members:
        cell = floor(points[one, 0] / width) + floor(points[one, 1] / width) * side
        cell_of[one] = cell % cells
        starts[cell_of[one] + 1] += 1
    starts = starts.cumsum()
    free, filed = starts.copy(), np.empty(len(members), np.uint16)
    for one in members:
        filed[free[cell_of[one]]] = one
        free[cell_of[one]] += 1

    unsorted, found = np.empty(len(candidates), np.uint16), 0
    for one in members:
        if found + len(members) > len(unsorted):
            return False
        spans[one, 0] = found
        for row in (-side, 0, side):
            for column in (-1, 0, 1):
                cell = (cell_of[one] + row + column) % cells
                start, end = starts[cell], starts[cell + 1]
                found = _add_close(points, one, radius * radius, filed, start, end, unsorted, found)
        spans[one, 1] = found

    # Being close is mutual, so entering each member into its candidates' lists sorts them all.
    free = spans[:, 0].copy()
    for one in members:
        for place in range(spans[one, 0], spans[one, 1]):
            other = unsorted[place]
            candidates[free[other]] = one
            free[other] += 1
    return True


@kernel
def list_receivers(
    points: Table,
    limits: Table,
    spans: Table,
    candidates: Table,
    flows: Table,
    counts: Table,
    receivers: Table,
    unheard: Table,
) -> int:
    """Lists each flow's receivers. Returns how many there are in all, or -1 for lack of room.

    `limits` has the squares of a sender's reach for a broadcast and for a unicast. If there is
    an `unheard` to say so, a flow that reaches nobody gets its destination as its one receiver.
    """
    found = 0
    for index in range(len(flows)):
        source, to, first = flows[index] & 0xFFFF, flows[index] >> 16, found
        start, end = spans[source, 0], spans[source, 1]
        if found + end - start >= len(receivers):
            return -1
        if to:
            receivers[found] = to
            found += _squared(points, source, points, to) <= limits[source, 1]
        else:
            limit = limits[source, 0]
            found = _add_close(points, source, limit, candidates, start, end, receivers, found)
        if len(unheard):
            unheard[index] = found == first
            if found == first:
                receivers[found] = to
                found += 1
        counts[index] = found - first
    return found


@kernel
def measure(points: Table, senders: Table, counts: Table, receivers: Table, out: Table) -> None:
    end = 0
    for index in range(len(senders)):
        start, end = end, end + counts[index]
        for place in range(start, end):
            out[place] = sqrt(_squared(points, senders[index], points, receivers[place]))


@kernel
def _add_close(
    points: Table, one: int, limit: float, ids: Table, start: int, end: int, out: Table, found: int
) -> int:
    """Writes those of `ids[start:end]` that are close to `one` from `out[found]` on.

    A branch on each distance would be hard to foresee, and a store that waited for it would hold
    up the loads behind it. So verdicts are gathered as bits, and then every id is written, to be
    kept or overwritten.
    """
    for first in range(start, end, _BITS):
        some, verdicts = ids[first : min(first + _BITS, end)], 0
        for place in range(len(some)):
            other = some[place]
            is_close = (_squared(points, one, points, other) <= limit) & (other != one)
            verdicts |= is_close << place
        for place in range(len(some)):
            out[np.uint64(found)] = some[place]
            found += verdicts >> place & 1
    return found


@kernel
def _squared(ones: Table, one: int, others: Table, other: int) -> float:
    east = others[other, 0] - ones[one, 0]
    north = others[other, 1] - ones[one, 1]
    up = others[other, 2] - ones[one, 2]
    squared: float = east * east + north * north + up * up
    return squared
