"""`Session`, a run that its caller steps, and `run`, which steps one to its end."""

import math
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import msgspec

from skyshoal import hooks
from skyshoal.agents.host import AgentHost
from skyshoal.backend import Control, Observer, Role, RunInfo, States
from skyshoal.errors import BackendError, RunFailed, ScenarioError, suggest
from skyshoal.kernel.bus import Bus, ComponentFailed
from skyshoal.kernel.clock import Clock, Deadlock
from skyshoal.messages import NEVER, SECOND, Notes, Ready, StateBatch, nanoseconds
from skyshoal.placement import Placement
from skyshoal.process import calm_collector, signals_as_requests
from skyshoal.record.folder import claim_folder
from skyshoal.record.recorder import Recorder
from skyshoal.record.result import Result
from skyshoal.record.summary import Ending, conclude
from skyshoal.registry import Registry
from skyshoal.requests import Requests
from skyshoal.scenario import Plan, Scenario, resolve
from skyshoal.scenario.source import Overrides

_read_states = msgspec.msgpack.Decoder(StateBatch).decode


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, raised once the run's folder is complete."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"the run so far is in {result.folder}")
        self.result = result


@calm_collector()
def run(scenario: str | os.PathLike[str] | Scenario | Plan, **options: Any) -> Result:
    """Runs a file, a bundled example or a `Scenario` to its end. It takes what `Session` takes."""
    with Session(scenario, **options) as session:
        session.step(math.inf)
    return session.result


class Session:
    """A run at time zero, to `step` and then `close`. The keywords are `skyshoal run`'s options.

    With `record=False` it keeps no folder, and its result has the summary and digest alone.
    `control` pauses and steers the run from another thread. `plugins` are objects with hooks, to
    use without installing. `only` hosts just those vehicles, as members of a real swarm.
    A `Plan` in place of the scenario is not checked again, which spares many short runs the cost.

    Raises `ScenarioError` for bad input. Whichever call meets a failure closes the session and
    raises `RunFailed`, whose `result` opens the folder, and whose cause is an `OSError` if the
    folder could not be written.
    """

    def __init__(
        self,
        scenario: str | os.PathLike[str] | Scenario | Plan,
        *,
        out: str | os.PathLike[str] | None = None,
        seed: int | None = None,
        speed: float | str | None = None,
        set: Overrides = (),
        record: bool = True,
        control: Control | None = None,
        observers: Iterable[Callable[[RunInfo, Control], Observer]] = (),
        plugins: Iterable[object] = (),
        only: Iterable[int] | None = None,
        unattended: bool = False,
        **options: Any,
    ) -> None:
        if "SKYSHOAL_WORKER" in os.environ:
            raise ScenarioError(
                'a worker imported this file: guard it with `if __name__ == "__main__"`'
            )
        if out is not None and not record:
            raise ScenarioError("out: a run with `record=False` keeps no folder. Drop either.")
        registry = scenario.registry if isinstance(scenario, Plan) else Registry(plugins)
        options = _given(options, registry)
        if not isinstance(scenario, Plan):
            source = Scenario.load(scenario, registry).set(set)
            source = source if seed is None else source.set({"seed": seed})
            self.plan = resolve(source, registry)
        elif set or plugins or seed is not None:
            raise ScenarioError("a `Plan` is settled, so it takes no `set`, `seed` or `plugins`")
        elif scenario.replicas and record:
            raise ScenarioError("a run of replicas cannot be recorded. Give `record=False`.")
        else:
            self.plan, source = scenario, Scenario(**scenario.table)
        self.control = control or Control()
        """Applies events, and takes operators' requests."""
        self.states = States(len(self.plan.vehicles) + 1)
        """Every vehicle's true state at `time`. A vehicle's row is its id. Steps overwrite it."""
        self._speed, local = _speed(speed), _local(only, self.plan)
        self._clock: Clock | None = None
        self._result: Result | None = None
        self._starting, self._nodes_lent, self._closed = True, False, False
        self._parts, self._outer = ExitStack(), ExitStack()
        """What closes before the summary is written, and what closes after."""
        with ExitStack() as outer:
            folder = outer.enter_context(
                claim_folder(out, self.plan.name) if record else _scratch()
            )
            self._run = self.control.run = RunInfo(self.plan, folder, options, local, unattended)
            self._placement = Placement(self._run, self.control, source)
            watchers = [w.factory for w in registry.observers.values() if w.name in options]
            self._observers: list[Observer] = []
            for make in (*watchers, *observers):
                self._observers.append(hooks.resolve(make)(self._run, self.control))
                outer.callback(self._observers[-1].close)
                self._observers[-1].start()
            self._began = time.monotonic()
            observing = [*self._observers, *self._placement.transports.values()]
            self._recorder = Recorder(self._run, observing, record)
            self._outer = outer.pop_all()
        with self._running():
            self._start()

    @property
    def time(self) -> float:
        """Simulated seconds."""
        return self._clock.now / SECOND if self._clock else 0.0

    @property
    def done(self) -> bool:
        """Whether the run has ended: at its `duration`, with its last agent, or by a stop."""
        return self._closed

    @property
    def result(self) -> Result:
        if self._result is None:
            raise RuntimeError("the session has no result until it is done or closed")
        return self._result

    def step(self, seconds: float = 0.1) -> None:
        """Advances by exactly `seconds`, or to the end of the run if that comes first."""
        if not seconds > 0:
            raise ValueError(f"a step must be a positive number of seconds, not {seconds}")
        if self._closed:
            raise RuntimeError("the session is done, so it cannot step")
        clock, duration = self._clock, self.plan.duration
        assert clock
        until_ns = NEVER if seconds > 1e9 else clock.now + max(1, nanoseconds(seconds))
        # Between steps the caller may act, so agents that all wait are no deadlock.
        clock.steerable = until_ns != NEVER or self._attended or clock.held_open
        if duration is not None and until_ns >= nanoseconds(duration):
            until_ns = NEVER
        with self._running():
            if self._nodes_lent:
                self._update_nodes()
            self._requests.advance(until_ns)
            if clock.ended or self._requests.status:
                self._finish(Ending(self._requests.status or "ok"))
            elif self._nodes_lent:
                self._update_nodes()
        self.control.time = self.time

    def node(self, vehicle: int) -> Any:
        """The `Node` that a vehicle's agent holds, to read, steer and send with between steps.

        For another form of agent it is what that holds, such as the vehicle's `Swarm`.
        The scenario then no longer tells the whole story, so the run is not `reproducible`.
        """
        for host in self._placement.local:
            if isinstance(host, AgentHost) and vehicle in host.role.vehicles:
                if not self._nodes_lent and not self.done:
                    self._nodes_lent = True
                    why = "the caller of its session held a vehicle's node"
                    self._bus.publish("notes", Notes(not_reproducible=[why]))
                    with self._running():
                        self._update_nodes()
                return host.handles[host.owner_of(vehicle)]
        raise ValueError(
            f"vehicle {vehicle!r} has no `Node` in this process. Ids run from 1 to "
            f"{len(self.plan.vehicles)}, and those in workers or on other hosts are out of reach."
        )

    def close(self) -> None:
        """Ends the run where it stands, if it has not ended."""
        if not self._closed:
            with self._running():
                self._finish(Ending("ok"))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            self.close()
        elif not self._closed:
            ending = Ending("failed", f"the session's caller raised {error!r}")
            ending = Ending("interrupted") if isinstance(error, KeyboardInterrupt) else ending
            with self._running():
                self._finish(ending, quietly=True)

    def _start(self) -> None:
        plan, control = self.plan, self.control
        bus = self._bus = Bus()
        self._parts.callback(bus.close)
        self._parts.callback(self._recorder.close)
        bus.attach_local(self._recorder.role, self._recorder)
        bus.taps["states"] = lambda batch: self.states.update(_read_states(batch))
        self._placement.attach(bus, self._parts)
        duration_ns = None if plan.duration is None else nanoseconds(plan.duration)
        clock = self._clock = Clock(bus, duration_ns, plan.clock.resolution_ns)
        self._requests = Requests(control, clock, bus)
        clock.watched = any(observer.interactive for observer in self._observers)
        clock.start(self._on_ready)
        self._attended = clock.watched or control.wall_clock
        control.speed = self._speed or (1.0 if self._attended else math.inf)
        clock.pacer.anchor(0, control.speed)
        self._starting = False

    def _on_ready(self, role: Role, ready: Ready) -> None:
        control, label, title = self.control, self.plan.label, role.title or "an agent"
        control.wall_clock |= ready.wall_clock
        control.hardware |= ready.hardware
        control.abilities.update(ready.abilities)
        if ready.wall_clock or not ready.reproducible:
            why = "runs on the wall clock" if ready.wall_clock else "does not repeat exactly"
            self._bus.publish("notes", Notes(not_reproducible=[f"{ready.name} {why}"]))
        if ready.wall_clock and self._speed not in (None, 1):
            raise ScenarioError(f"--speed: {title} runs on the wall clock, so the speed must be 1")
        if ready.hardware and self._run.unattended:
            raise ScenarioError(f"{label}: {title} drives real hardware, so it cannot be swept")
        if ready.hardware and any(event.action == "kill" for event in self.plan.events):
            raise ScenarioError(f"{label}: events: {title} drives real hardware; remove `kill`")

    def _update_nodes(self) -> None:
        """Brings nodes' time and states up to date, and sends off what the caller did with them."""
        assert self._clock
        self._bus.publish("caller", self._clock.now)
        self._clock.brief_agents()

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Around every stretch in which components work. Whatever goes wrong ends the run."""
        with signals_as_requests(self.control, lambda: self._starting):
            try:
                yield
            except BaseException as error:
                starting, self._starting = self._starting, False
                if self._closed:
                    raise
                if isinstance(error, ComponentFailed) and error.bad_input and starting:
                    self._abandon(ScenarioError(f"{self.plan.label}: {error}"))
                elif isinstance(error, ComponentFailed | BackendError | Deadlock):
                    ending = Ending("failed", str(error), isinstance(error, Deadlock))
                elif isinstance(error, KeyboardInterrupt):
                    ending = Ending("interrupted")
                else:
                    self._abandon(error)
            else:
                return
            self._finish(ending)

    def _abandon(self, error: BaseException) -> None:
        """Closes everything without a summary. Bad input leaves no folder behind."""
        self._closed = True
        with self._outer, self._parts:
            raise error from error.__cause__

    def _finish(self, ending: Ending, quietly: bool = False) -> None:
        clock, self._closed = self._clock, True
        with self._outer:
            with self._parts:
                failures = clock.stop(ending.status) if clock else []
            problems = [*map(str, failures), *self._placement.problems]
            if problems and not ending.error:
                ending = Ending("failed", problems[0])
            wall_time = time.monotonic() - self._began
            self._result, cause = conclude(self._recorder, clock, ending, wall_time)
        if quietly:
            return
        if self._result.status == "failed":
            raise RunFailed(self._result.summary["error"], self._result) from cause
        if ending.status == "interrupted":
            raise Interrupted(self._result)


@contextmanager
def _scratch() -> Iterator[Path]:
    """Backends keep their own files somewhere, even in a run that is not recorded."""
    with tempfile.TemporaryDirectory(prefix="skyshoal-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _given(options: dict[str, Any], registry: Registry) -> dict[str, Any]:
    for name in options:
        if name not in registry.options:
            raise ScenarioError(f"{name}: no such option. {suggest(name, registry.options)}")
    return {k: v for k, v in options.items() if v is not None and v is not False}


def _local(only: Iterable[int] | None, plan: Plan) -> frozenset[int]:
    everyone = frozenset(range(1, len(plan.vehicles) + 1))
    local = everyone if only is None else frozenset(only)
    if not local or local - everyone:
        raise ScenarioError(f"{plan.label}: vehicle ids run from 1 to {len(everyone)}")
    return local


def _speed(speed: float | str | None) -> float | None:
    if speed is None:
        return None
    try:
        value = math.inf if str(speed).lower() == "max" else float(speed)
    except ValueError:
        value = math.nan
    if not value > 0:
        raise ScenarioError(f"--speed: must be a number above 0, or max, not {speed!r}")
    return value
