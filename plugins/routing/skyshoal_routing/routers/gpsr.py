"""The choice of a next hop by position (Karp and Kung's GPSR, 2000).

A packet goes to the neighbour nearest its goal. Where none is nearer than the vehicle itself, it
follows the face of the Gabriel graph that lies towards the goal, by the right-hand rule, until it
is nearer than where it began. In that graph the first face always has such a vehicle, if the goal
can be reached at all (Frey and Stojmenovic, 2006), so faces need never be changed.
"""

import math
import struct
from collections.abc import Mapping
from typing import NamedTuple

Point = tuple[float, float, float]

_DETOUR = struct.Struct("!dHHH2f")
DETOUR_BYTES = _DETOUR.size


class Detour(NamedTuple):
    """What a packet carries while it goes round a void."""

    distance: float
    """From the goal, where the detour began."""
    first_sender: int
    first_receiver: int
    last_sender: int
    east: float
    north: float
    """Of the last sender, for a vehicle that has not heard its beacon."""


def next_hop(
    me: int, here: Point, neighbours: Mapping[int, Point], goal: Point, detour: bytes
) -> tuple[int, bytes] | None:
    """The neighbour, and the detour to go with the packet. None if the goal cannot be reached."""
    distance = math.dist(here, goal)
    under_way = Detour(*_DETOUR.unpack(detour)) if detour else None
    if under_way and distance >= under_way.distance:
        back = neighbours.get(under_way.last_sender, (under_way.east, under_way.north))
        hop = _first_anticlockwise(here, neighbours, back[:2])
        if hop is None or (me, hop) == (under_way.first_sender, under_way.first_receiver):
            return None
        return hop, _DETOUR.pack(*under_way[:3], me, *here[:2])
    nearest, least = 0, distance
    for neighbour, there in neighbours.items():
        if (left := math.dist(there, goal)) < least:
            nearest, least = neighbour, left
    if nearest:
        return nearest, b""
    hop = _first_anticlockwise(here, neighbours, goal[:2])
    return None if hop is None else (hop, _DETOUR.pack(distance, me, hop, me, *here[:2]))


def _first_anticlockwise(
    here: Point, neighbours: Mapping[int, Point], start: tuple[float, float]
) -> int | None:
    """The first edge of the Gabriel graph, turning from the direction of `start`, seen from above.

    An edge in just that direction comes last.
    """
    east, north, _ = here
    offsets = {
        neighbour: (x - east, y - north)
        for neighbour, (x, y, _) in neighbours.items()
        if (x, y) != (east, north)
    }
    bearing = math.atan2(start[1] - north, start[0] - east)

    def turn(neighbour: int) -> tuple[float, int]:
        x, y = offsets[neighbour]
        return (math.atan2(y, x) - bearing) % math.tau or math.tau, neighbour

    for neighbour in sorted(offsets, key=turn):
        x, y = offsets[neighbour]
        # An edge stays if the circle that has it as a diameter holds nobody, even on its rim.
        if not any(
            u * (u - x) + v * (v - y) <= 0 and (u, v) != (x, y) for u, v in offsets.values()
        ):
            return neighbour
    return None
