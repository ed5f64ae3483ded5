"""The clock authority: the one place that decides who may run, and up to when.

At each instant, the components that are due are stepped in the order of their stages. Agents then
get the window [now, horizon), where the horizon is the first moment at which anything else could
affect them. They cut it short when they send, at the send plus the networks' lookahead.
"""

import math
import time
from collections.abc import Callable

import msgspec

from skyshoal.kernel.bus import Bus, ComponentFailed, Peer
from skyshoal.kernel.endpoint import encode
from skyshoal.kernel.pacing import Pacer
from skyshoal.kernel.role import Role, Stage
from skyshoal.messages import NEVER, SECOND, Notes, Ready, Stop, round_up

_MOST_MAIL = 32
_LONGEST_WINDOW_NS = SECOND // 10
"""Where no vehicle's steps end windows: recording and Ctrl-C wait for the end of one."""
_MOST_UNRECORDED_BYTES = 16_000_000
_MOST_STEPS_AN_INSTANT = 100_000
_LAG_TO_REPORT = 0.25
_START_ORDER = (Stage.EVENTS, Stage.VEHICLES, Stage.WORLD, Stage.NETWORKS, Stage.AGENTS)
"""Networks and agents start with the vehicles' first positions in their mail."""


class Deadlock(Exception):
    pass


class Clock:
    def __init__(self, bus: Bus, duration_ns: int | None, resolution_ns: int) -> None:
        self.now = 0
        self.ended = False
        self.pacer = Pacer(math.inf)
        self.watched = False
        """Whether a person follows the run, who wants frequent news and quick answers."""
        self.steerable = False
        """Whether something outside may yet wake agents that all wait."""
        self.held_open = False
        """Whether to go on after the last agent has ended."""
        self._bus, self._resolution = bus, resolution_ns
        # Agents still run at the last instant, so that they see every packet counted as delivered.
        self._end = NEVER if duration_ns is None else duration_ns + 1
        self._stages = {
            stage: [peer for peer in bus.peers if peer.role.stage == stage] for stage in Stage
        }
        self._stepped = [
            peer for stage in Stage if stage < Stage.AGENTS for peer in self._stages[stage]
        ]
        self._periods: set[int] = set()
        self._started: list[Peer] = []
        self._said_behind = False
        self._record_by_ns, self._record_by_wall = 0, 0.0

    def start(self, on_ready: Callable[[Role, Ready], None]) -> None:
        """Starts one component after another. `on_ready` may raise, to start no more."""
        said: list[bytes] = []
        self._bus.taps["ready"] = said.append
        for stage in (Stage.RECORDING, *_START_ORDER):
            for peer in self._stages[stage]:
                self._started.append(peer)
                peer.mail.append(("start", 0, encode(0)))
                self._bus.deliver_mail(peer)
                while said:
                    ready = msgspec.msgpack.decode(said.pop(0), type=Ready)
                    if any(abilities.moves for _, abilities in ready.abilities):
                        self._periods.add(ready.period_ns)
                    on_ready(peer.role, ready)
        self._periods = self._periods or {_LONGEST_WINDOW_NS}
        self._bus.publish("go", 0)
        for peer in self._started:
            self._bus.deliver_mail(peer)

    def advance(self, until_ns: int, go_on: Callable[[], bool]) -> None:
        """Runs windows up to `until_ns` or the end, for as long as `go_on()` is true."""
        serve, hosts = self._bus.serve, self._stages[Stage.AGENTS]
        until_ns = min(until_ns, self._end)
        while self.now < until_ns and go_on():
            now = self.now
            horizon, lookahead = self.begin_instant()
            if until_ns < horizon:
                horizon = until_ns
            first = NEVER
            for peer in hosts:
                if len(peer.mail) > _MOST_MAIL:
                    serve(peer, now)
                if peer.due < first:
                    first = peer.due
            if first == NEVER:
                self._check_for_deadlock()
            elif first < now:
                first = now
            for period in self._periods:  # a command given at `first` is obeyed at the next step
                if (step := first - first % period + period) < horizon:
                    horizon = step
            if len(hosts) > 1:  # they cannot see each other's sends, so any may come at `first`
                horizon = min(horizon, round_up(first + lookahead, self._resolution))
            if self.pacer.paced:
                horizon = self._pace(now, first, horizon)
            reached = self._run_agents(hosts, horizon, lookahead) if first < horizon else horizon
            self.ended = reached == self._end or (hosts[0].finished and self._agents_finished())
            self.now = reached = reached - self.ended
            if self.ended:
                return
            if (
                reached >= self._record_by_ns
                or time.monotonic() > self._record_by_wall
                or self._bus.carried > _MOST_UNRECORDED_BYTES
            ):
                self.record()

    def begin_instant(self) -> tuple[int, int]:
        """Steps all that is due now, but for agents. Returns the next due time, and lookahead."""
        now = self.now
        for _ in range(_MOST_STEPS_AN_INSTANT):
            horizon = lookahead = NEVER
            for peer in self._stepped:
                if peer.due <= now or len(peer.mail) > _MOST_MAIL:
                    self._bus.serve(peer, now)
                    break  # its frames may have made an earlier stage due again
                if peer.due < horizon:
                    horizon = peer.due
                if peer.lookahead < lookahead:
                    lookahead = peer.lookahead
            else:
                return horizon, lookahead
        raise ComponentFailed(
            f"{peer.role.title} keeps time from passing: its `step` must set `due` to a later time"
        )

    def fire_events(self) -> None:
        """Lets an event that was added for now take effect, even while the run is paused."""
        for peer in (*self._stages[Stage.EVENTS], *self._stages[Stage.NETWORKS]):
            self._bus.serve(peer, self.now)

    def brief_agents(self) -> None:
        """Has the agents' hosts read their mail."""
        for peer in self._stages[Stage.AGENTS]:
            if peer.mail:
                self._bus.deliver_mail(peer)

    def record(self) -> None:
        """Has every component hand over what it holds for the recording, and steps the recorder."""
        bus = self._bus
        if self.pacer.paced and self.now >= self._record_by_ns:
            bus.publish("notes", Notes(series=[(self.now, 0, "lag", self.pacer.lag)]))
        bus.publish("record", self.now)
        for peer in self._stepped:
            if peer.mail:
                bus.deliver_mail(peer)
        self.brief_agents()
        for peer in self._stages[Stage.RECORDING]:
            bus.serve(peer, self.now)
        bus.carried = 0
        self._record_by_ns = round_up(self.now + 1, SECOND)
        # At full speed the simulated seconds come often enough for whoever is watching.
        self._record_by_wall = time.monotonic() + (
            0.05 if self.watched and self.pacer.paced else 0.5
        )

    def stop(self, status: str) -> list[ComponentFailed]:
        """Tells every component that the run is over, the recorder last. Returns what failed."""
        failures = []
        recording = sorted(self._stages[Stage.RECORDING], key=lambda p: p.role.kind == "recorder")
        for peers in (*map(self._stages.__getitem__, _START_ORDER), recording[:-1], recording[-1:]):
            alive = [p for p in peers if p in self._started and not p.failed]
            for peer in alive:
                peer.mail.append(("stop", self.now, encode(Stop(self.now, status))))
            failures += self._bus.serve_together(alive)[1]
        return failures

    def _run_agents(self, hosts: list[Peer], horizon: int, lookahead: int) -> int:
        if len(hosts) == 1:
            return self._bus.serve(hosts[0], horizon, lookahead)
        due = [peer for peer in hosts if peer.due < horizon]
        had_agents = [not peer.finished for peer in due]
        reached, failures = self._bus.serve_together(due, horizon, lookahead)
        if failures:
            raise failures[0]
        if not self._agents_finished():
            return horizon
        return max(time_ns for time_ns, had in zip(reached, had_agents, strict=True) if had)

    def _agents_finished(self) -> bool:
        return not self.held_open and all(peer.finished for peer in self._stages[Stage.AGENTS])

    def _check_for_deadlock(self) -> None:
        """No agent has a timer. Can anything else still wake one, or end the run?"""
        if not (self._end != NEVER or self.steerable or any(p.busy for p in self._bus.peers)):
            raise Deadlock(
                "every agent is waiting for something that can never happen, and the scenario "
                "has no `duration`:"
            )

    def _pace(self, now: int, first: int, horizon: int) -> int:
        allowed = self.pacer.wait_for(min(first, horizon), 0.01 if self.watched else 0.1)
        if (lag := self.pacer.lag) > _LAG_TO_REPORT and not self._said_behind:
            self._said_behind = True
            text = f"the run fell {lag:.2f} s behind the wall clock. Lower the speed or the load."
            self._bus.publish("notes", Notes(logs=[(now, 0, "WARNING", text)]))
        return min(horizon, max(now, allowed) + 1)
