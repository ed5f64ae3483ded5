"""Timers that the caller advances: by scenario time for simulated air, else by the wall clock."""

import itertools
from collections.abc import Callable
from heapq import heappop, heappush


class Agenda:
    def __init__(self) -> None:
        self.now = 0.0
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    @property
    def due(self) -> "float | None":
        return self._timers[0][0] if self._timers else None

    def after(self, delay: float, action: Callable[[], None]) -> None:
        heappush(self._timers, (self.now + delay, next(self._order), action))

    def run(self, until: float) -> None:
        """Runs each timer that is due, with `now` at that timer's own time."""
        while self._timers and self._timers[0][0] <= until:
            self.now, _, action = heappop(self._timers)
            action()
        self.now = max(self.now, until)

    def jump(self, now: float) -> None:
        """Runs each timer that is due, with `now` at the present, as real radios need."""
        self.now = now
        while self._timers and self._timers[0][0] <= now:
            heappop(self._timers)[2]()
