"""The component that makes a scenario's events happen, and those that operators add."""

from bisect import insort

import attrs

from skyshoal.backend import Component, Role, RunInfo, Stage
from skyshoal.messages import SECOND, TimedEvent, nanoseconds
from skyshoal.scenario import Event
from skyshoal.settings import dump


def timed_event(event: Event, time_ns: int, live: bool = False) -> TimedEvent:
    return TimedEvent(time_ns, dump(attrs.evolve(event, at=time_ns / SECOND)), live)


class EventScheduler(Component):
    stage = Stage.EVENTS

    def __init__(self, role: Role, run: RunInfo) -> None:
        super().__init__(role, run)
        events = sorted(run.plan.events, key=lambda event: event.at)
        self._coming = [timed_event(event, nanoseconds(event.at)) for event in events]
        self.due = 0
        self.on("live_event", TimedEvent, self._add)

    def advance(self, time_ns: int) -> int | None:
        while self._coming and self._coming[0].time_ns <= time_ns:
            self.publish("event", self._coming.pop(0), time_ns)
        self.busy = bool(self._coming)
        return self._coming[0].time_ns if self._coming else None

    def _add(self, event: TimedEvent) -> None:
        """After the scenario's own events of that instant, where it will stand in a repeat."""
        insort(self._coming, event, key=lambda each: each.time_ns)
