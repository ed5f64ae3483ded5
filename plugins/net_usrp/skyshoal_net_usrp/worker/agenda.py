"""Timers on a clock that the caller turns: the scenario's for simulated air, else the wall's."""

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
        """Runs each timer that is due, late. What it does to a real radio happens `now`."""
        self.now = now
        while self._timers and self._timers[0][0] <= now:
            heappop(self._timers)[2]()
