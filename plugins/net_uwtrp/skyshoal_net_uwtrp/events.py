"""The queue of things that are about to happen in the water."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any

from skyshoal.messages import NEVER


class Events:
    """Events of one instant run in the order in which they were added."""

    def __init__(self) -> None:
        self.now = 0
        self._heap: list[tuple[int, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count()

    def at(self, time_ns: int, action: Callable[..., None], *arguments: Any) -> None:
        heappush(self._heap, (time_ns, next(self._order), action, arguments))

    def run(self, until_ns: int) -> int | None:
        """Returns the time of the next event."""
        heap = self._heap
        while heap and heap[0][0] <= until_ns:
            self.now, _, action, arguments = heappop(heap)
            action(*arguments)
        self.now = max(self.now, until_ns)
        return heap[0][0] if heap else None


class Alarm:
    """A timer that is cheap to postpone, because every frame that is heard postpones one."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._deadline = self._queued = NEVER
        self._action: Callable[[], None] = self.cancel

    def set(self, wait_ns: int, action: Callable[[], None]) -> None:
        self._deadline, self._action = self._events.now + wait_ns, action
        if self._deadline < self._queued:
            self._queue()

    def cancel(self) -> None:
        self._deadline = NEVER

    def _queue(self) -> None:
        self._queued = self._deadline
        if self._deadline != NEVER:
            self._events.at(self._deadline, self._ring)

    def _ring(self) -> None:
        now = self._events.now
        if now != self._queued:
            return
        if now < self._deadline:
            self._queue()
        else:
            self._deadline = self._queued = NEVER
            self._action()
