"""What the routers of one network have yet to handle, in order."""

import itertools
from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any

from skyshoal.backend import NEVER


class Agenda:
    """Routers act on multiples of the clock's resolution, as agents get their packets.

    So the network below is advanced once for many frames, however many hops are under way.
    """

    def __init__(self, resolution_ns: int) -> None:
        self.now = 0
        self.due = NEVER
        self.vehicle = 0
        """Whose router is running."""
        self._resolution = resolution_ns
        self._order = itertools.count()
        self._heap: list[tuple[int, int, int, Callable[..., object], Any]] = []

    def add(self, time_ns: int, callback: Callable[..., object], *args: object) -> None:
        tick = time_ns if time_ns > self.now else self.now
        tick += -tick % self._resolution
        heappush(self._heap, (tick, time_ns, next(self._order), callback, args))
        if tick < self.due:
            self.due = tick

    def run(self) -> None:
        """Does all that is due first."""
        heap = self._heap
        now = self.now = self.due
        while heap and heap[0][0] == now:
            _, _, _, callback, args = heappop(heap)
            callback(*args)
        self.due = heap[0][0] if heap else NEVER
