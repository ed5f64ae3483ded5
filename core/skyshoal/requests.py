"""Carries out what operators ask for through `Control`, between two windows."""

import time
from typing import Any

from skyshoal.backend import Control
from skyshoal.components.events import timed_event
from skyshoal.kernel.bus import Bus
from skyshoal.kernel.clock import Clock
from skyshoal.messages import NEVER, SECOND, Commands, Notes, nanoseconds


class Requests:
    def __init__(self, control: Control, clock: Clock, bus: Bus) -> None:
        self.status = ""
        """Set once someone has asked for the run to stop."""
        self._control, self._clock, self._bus = control, clock, bus
        self._pause_at = NEVER
        self._begun_ns = -1
        """The latest instant whose vehicles were stepped ahead of its window."""
        bus.taps["record"] = self._report

    def advance(self, until_ns: int) -> None:
        """Runs the clock to `until_ns`, its end or a stop, and stays here while it is paused."""
        control, clock = self._control, self._clock
        while clock.now < until_ns and not clock.ended:
            if not control.requests.empty():
                self._take(*control.requests.get())
                if self.status:
                    return
            elif clock.now >= self._pause_at:
                clock.record()
                control.paused = True
                time.sleep(0.02)
            else:
                if control.paused or control.speed != clock.pacer.speed:
                    clock.pacer.anchor(clock.now, control.speed)
                control.paused = False
                clock.advance(min(until_ns, self._pause_at), control.requests.empty)
        if not clock.ended:
            clock.begin_instant()  # so that the caller sees the states of this instant
            self._begun_ns = clock.now

    def _report(self, _: bytes) -> None:
        self._control.time, self._control.lag = self._clock.now / SECOND, self._clock.pacer.lag

    def _take(self, request: str, value: Any) -> None:
        control, now = self._control, self._clock.now
        if request == "pause" and not control.wall_clock:
            self._pause_at = now
        elif request == "step" and not control.wall_clock:
            # Steps add up, even if the one before has not finished.
            start = now if self._pause_at == NEVER else self._pause_at
            self._pause_at = start + nanoseconds(value)
        elif request == "resume":
            self._pause_at = NEVER
        elif request == "speed" and not control.wall_clock:
            control.speed = value
        elif request == "stop":
            self.status = value
        elif request == "event":
            # In a repeat, an event comes before the vehicles' step of its instant.
            when = now + (now == self._begun_ns)
            self._bus.publish("live_event", timed_event(value, when, live=True), when)
            self._clock.fire_events()
        elif request == "command":
            self._command(*value)

    def _command(self, command: Any, operator: str) -> None:
        clock, bus = self._clock, self._bus
        clock.held_open = clock.steerable = True
        bus.publish("notes", Notes(not_reproducible=[f"{operator} commanded a vehicle"]))
        for peer in bus.peers:
            if command.vehicle in peer.role.vehicles:
                bus.publish(f"commands/{peer.role.name}", Commands([command], operator), clock.now)
