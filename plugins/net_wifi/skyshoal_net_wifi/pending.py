"""Packets that have yet to reach their radios, in a heap by time and id."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Packets
from skyshoal_net_wifi.jit import compiled, entry
from skyshoal_net_wifi.state import NEVER, Table


class Pending:
    def __init__(self) -> None:
        self.next_ns = NEVER
        self._heap, self._size = np.empty((64, 3), np.int64), 0
        """A row is a time, a packet's id, and its destination and size as one number."""
        self.add(Packets())  # compiles now, and not once a paced run's clock has started

    def add(self, packets: Packets) -> None:
        rows = packets.table()
        if self._size + len(rows) > len(self._heap):
            self._heap = np.resize(self._heap, (2 * (self._size + len(rows)), 3))
        self.next_ns = _add(self._heap, self._size, rows)
        self._size += len(rows)

    def take(self, until_ns: int) -> NDArray[np.int64]:
        """Those that are due by then, in order, as `events.run` takes them."""
        sends = np.empty((self._size, 5), np.int64)
        taken, self.next_ns = _take(self._heap, self._size, until_ns, sends)
        self._size -= taken
        return sends[:taken]


@entry
def _add(heap: Table, size: int, packets: Table) -> int:
    for packet in packets:
        # The fields are unsigned, and numba makes a float of their mix with signed numbers.
        rest: Any = np.int64(packet.flow >> 16) << 32 | np.int64(packet.size)
        _rise(heap, size, packet.time_ns, packet.id, rest)
        size += 1
    return heap[0, 0] if size else NEVER


@entry
def _take(heap: Table, size: int, until_ns: int, sends: Table) -> tuple[int, int]:
    """Returns how many `sends` it has filled, and the time of the next."""
    taken = 0
    while size and heap[0, 0] <= until_ns:
        time_ns, packet, rest = heap[0]
        sends[taken] = time_ns, packet, packet >> 32, rest >> 32, rest & 0xFFFF_FFFF
        taken, size = taken + 1, size - 1
        _sink(heap, size, heap[size, 0], heap[size, 1], heap[size, 2])
    return taken, heap[0, 0] if size else NEVER


@compiled
def _rise(heap: Table, place: int, time_ns: int, packet: int, rest: int) -> None:
    """Adds a row to a heap that ends at `place`."""
    while place:
        above = (place - 1) >> 1
        if (heap[above, 0], heap[above, 1]) < (time_ns, packet):
            break
        heap[place] = heap[above, 0], heap[above, 1], heap[above, 2]
        place = above
    heap[place] = time_ns, packet, rest


@compiled
def _sink(heap: Table, size: int, time_ns: int, packet: int, rest: int) -> None:
    """Replaces the first row."""
    place = 0
    while 2 * place + 1 < size:
        below, other = 2 * place + 1, min(2 * place + 2, size - 1)
        if (heap[other, 0], heap[other, 1]) < (heap[below, 0], heap[below, 1]):
            below = other
        if (time_ns, packet) < (heap[below, 0], heap[below, 1]):
            break
        heap[place] = heap[below, 0], heap[below, 1], heap[below, 2]
        place = below
    heap[place] = time_ns, packet, rest
