"""The clock authority: the one place that decides who may run, and up to when.

At any instant the order is: networks' own events, scenario events, vehicles, packets, timers.
Agents get the window [now, horizon), where the horizon is the first moment at which anything
else could affect them. They cut it short when they send, at the send plus the lookahead.
"""

import math
import time
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import msgspec

from skyshoal.backend import Control, RunInfo
from skyshoal.errors import ScenarioError
from skyshoal.kernel.bus import Bus, ComponentFailed, Peer
from skyshoal.kernel.component import Frame, encode
from skyshoal.kernel.pacing import Pacer
from skyshoal.messages import (
    NEVER,
    SECOND,
    Commands,
    Notes,
    Ready,
    Stop,
    TimedEvent,
    nanoseconds,
    round_up,
)
from skyshoal.scenario import Event
from skyshoal.settings import dump

_MOST_MAIL = 32
_LONGEST_WINDOW_NS = SECOND // 10
"""Where no vehicle's steps end windows: recording and Ctrl-C wait for the end of one."""
_MOST_UNRECORDED_BYTES = 16_000_000
_WINDOWS_FOR_A_STANDSTILL = 50_000
_LAG_TO_REPORT = 0.25


class Deadlock(Exception):
    pass


class Clock:
    def __init__(self, run: RunInfo, bus: Bus, control: Control, attended: bool) -> None:
        self._run, self._bus, self._control, self._attended = run, bus, control, attended
        self._vehicles, self._networks, self._hosts, (self._recorder,) = (
            [peer for peer in bus.peers if peer.role.kind == kind]
            for kind in ("vehicles", "network", "agents", "recorder")
        )
        plan = run.plan
        self.now = 0
        self.status = ""
        self.reproducible = True
        self.pacer = Pacer(math.inf)
        # Agents still run at the last instant, so that they see every packet counted as delivered.
        self._end = NEVER if plan.duration is None else nanoseconds(plan.duration) + 1
        self._events = deque(sorted(plan.events, key=lambda event: event.at))
        self._resolution = plan.clock.resolution_ns
        self._periods: set[int] = set()
        self._pause_at = NEVER
        self._held_open = False
        self._started: list[Peer] = []
        self._said_behind = False
        self._record_by_ns, self._record_by_wall = 0, 0.0

    def start(self, speed: float | None) -> None:
        """Time zero waits until every component is ready and has the first positions."""
        control = self._control
        for peer in (self._recorder, *self._vehicles, *self._networks, *self._hosts):
            self._started.append(peer)
            peer.mail.append(("start", 0, encode(0)))
            for ready in _readies(self._bus.serve(peer)[1]):
                control.wall_clock |= ready.wall_clock
                control.hardware |= ready.hardware
                control.abilities.update(ready.abilities)
                self.reproducible &= ready.reproducible and not ready.wall_clock
                if any(abilities.moves for _, abilities in ready.abilities):
                    self._periods.add(ready.period_ns)
                self._guard(ready, peer, speed)
        self._periods = self._periods or {_LONGEST_WINDOW_NS}
        if speed is None:
            speed = 1.0 if control.wall_clock or self._attended else math.inf
        self._bus.publish("go", 0)
        for peer in self._started:
            self._bus.serve(peer)
        control.speed = speed
        self.pacer.anchor(0, speed)

    def run(self) -> None:
        serve = self._bus.serve
        hosts, networks, requests = self._hosts, self._networks, self._control.requests
        windows, standstill_ns = 0, 0
        while True:
            now = self.now
            if not requests.empty() or now >= self._pause_at:
                self._obey()
                if self.status:
                    return
            horizon = self._begin_instant(now)
            first = lookahead = NEVER
            for peer in hosts:
                if peer.due < first:
                    first = peer.due
            for peer in networks:
                if peer.due < horizon:
                    horizon = peer.due
                if peer.lookahead < lookahead:
                    lookahead = peer.lookahead
            if first == NEVER:
                self._check_for_deadlock()
            elif first < now:
                first = now
            for period in self._periods:  # a command given at `first` is obeyed at the next step
                if (step := first - first % period + period) < horizon:
                    horizon = step
            if len(hosts) > 1:
                horizon = min(horizon, round_up(first + lookahead, self._resolution))
            if self.pacer.paced:
                horizon = self._pace(now, first, horizon)
            reached = self._run_agents(horizon, lookahead) if first < horizon else horizon
            last = reached == self._end or (
                hosts[0].finished and self._agents_finished() and not self._held_open
            )
            self.now = reached = reached - last
            for peer in networks:
                if peer.due <= reached or len(peer.mail) > _MOST_MAIL:
                    serve(peer, reached)
            if last:
                self.status = "ok"
                return
            if (
                reached >= self._record_by_ns
                or time.monotonic() > self._record_by_wall
                or self._bus.carried > _MOST_UNRECORDED_BYTES
            ):
                self._record()
            windows += 1
            if windows % _WINDOWS_FOR_A_STANDSTILL == 0:
                if reached - standstill_ns < 2 * _WINDOWS_FOR_A_STANDSTILL:
                    raise ComponentFailed(
                        "time stands still: agents keep answering each other over a network with "
                        "no delay. Give it a `delay`, or set `clock.resolution` above 0."
                    )
                standstill_ns = reached

    def stop(self, status: str) -> list[ComponentFailed]:
        """Tells every component that the run is over, the recorder last. Returns what failed."""
        failures = []
        for peers in (self._vehicles, self._networks, self._hosts, [self._recorder]):
            alive = [peer for peer in peers if peer in self._started and not peer.failed]
            for peer in alive:
                peer.mail.append(("stop", self.now, encode(Stop(self.now, status))))
            failures += self._bus.serve_together(alive)[1]
        return failures

    def _guard(self, ready: Ready, peer: Peer, speed: float | None) -> None:
        label, title = self._run.plan.label, peer.role.title or "an agent"
        if ready.wall_clock and speed not in (None, 1):
            raise ScenarioError(f"--speed: {title} runs on the wall clock, so the speed must be 1")
        if ready.hardware and self._run.unattended:
            raise ScenarioError(f"{label}: {title} drives real hardware, so it cannot be swept")
        if ready.hardware and any(event.action == "kill" for event in self._events):
            raise ScenarioError(f"{label}: events: {title} drives real hardware; remove `kill`")

    def _begin_instant(self, now: int) -> int:
        """Fires events and steps vehicles. Returns when either must next happen."""
        horizon = self._end if self._end < self._pause_at else self._pause_at
        while self._events:
            if (due := nanoseconds(self._events[0].at)) > now:
                horizon = min(horizon, due)
                break
            self._fire(self._events.popleft(), live=False)
        moved = False
        for peer in self._vehicles:
            if peer.due <= now:
                self._bus.serve(peer, now)
                self._relieve(self._hosts)
                moved = True
            if peer.due < horizon:
                horizon = peer.due
        if moved:
            for peer in self._networks:
                if peer.routing:
                    self._bus.serve(peer, now)
        return horizon

    def _relieve(self, peers: Iterable[Peer]) -> None:
        for peer in peers:
            if len(peer.mail) > _MOST_MAIL:
                self._bus.serve(peer, self.now)

    def _fire(self, event: Event, live: bool) -> None:
        table = dump(attrs.evolve(event, at=self.now / SECOND))
        self._bus.publish("event", TimedEvent(self.now, table, live), self.now)
        for peer in self._networks:  # at once, since their lookahead may change
            self._bus.serve(peer, self.now)

    def _run_agents(self, horizon: int, lookahead: int) -> int:
        if len(self._hosts) == 1:
            return self._bus.serve(self._hosts[0], horizon, lookahead)[0]
        due = [peer for peer in self._hosts if peer.due < horizon]
        reached, failures = self._bus.serve_together(due, horizon, lookahead)
        if failures:
            raise failures[0]
        return reached if self._agents_finished() else horizon

    def _agents_finished(self) -> bool:
        return all(peer.finished for peer in self._hosts)

    def _check_for_deadlock(self) -> None:
        """No agent has a timer. Can anything else still wake one, or end the run?"""
        if not (
            self._end != NEVER
            or self._events
            or self._attended
            or self._held_open
            or self._control.wall_clock
            or any(peer.busy for peer in self._bus.peers)
        ):
            raise Deadlock(
                "every agent is waiting for something that can never happen, and the scenario "
                "has no `duration`:"
            )

    def _pace(self, now: int, first: int, horizon: int) -> int:
        allowed = self.pacer.wait_for(min(first, horizon), 0.01 if self._attended else 0.1)
        self._control.lag = lag = self.pacer.lag
        if lag > _LAG_TO_REPORT and not self._said_behind:
            self._said_behind = True
            text = f"the run fell {lag:.2f} s behind the wall clock. Lower the speed or the load."
            self._bus.publish("notes", Notes(logs=[(now, 0, "WARNING", text)]))
        return min(horizon, max(now, allowed) + 1)

    def _record(self) -> None:
        if self.pacer.paced and self.now >= self._record_by_ns:
            self._bus.publish("notes", Notes(series=[(self.now, 0, "lag", self.pacer.lag)]))
        self._control.time = self.now / SECOND
        self._bus.publish("record", 0)
        for peer in (*self._networks, *self._hosts):
            self._bus.serve(peer)
        self._bus.serve(self._recorder, self.now)
        self._bus.carried = 0
        self._record_by_ns = round_up(self.now + 1, SECOND)
        # At full speed the simulated seconds come often enough for whoever is watching.
        watched = self._attended and self.pacer.paced
        self._record_by_wall = time.monotonic() + (0.05 if watched else 0.5)

    def _obey(self) -> None:
        """Takes operators' requests, and stays here while the run is paused."""
        control = self._control
        while not self.status:
            if not control.requests.empty():
                self._take(*control.requests.get())
            elif self.now >= self._pause_at:
                self._record()
                control.paused = True
                time.sleep(0.02)
            else:
                break
        if control.paused or control.speed != self.pacer.speed:
            self.pacer.anchor(self.now, control.speed)
        control.paused = False

    def _take(self, request: str, value: Any) -> None:
        if request == "pause" and not self._control.wall_clock:
            self._pause_at = self.now + nanoseconds(value)
        elif request == "resume":
            self._pause_at = NEVER
        elif request == "speed" and not self._control.wall_clock:
            self._control.speed = value
        elif request == "stop":
            self.status = value
        elif request == "event":
            self._fire(value, live=True)
        elif request == "command":
            command, operator = value
            self.reproducible, self._held_open = False, True
            for peer in self._vehicles:
                if command.vehicle in peer.role.vehicles:
                    topic = f"commands/{peer.role.name}"
                    self._bus.publish(topic, Commands([command], operator), self.now)


def _readies(frames: Sequence[Frame]) -> list[Ready]:
    return [
        msgspec.msgpack.decode(data, type=Ready) for topic, _, data in frames if topic == "ready"
    ]
