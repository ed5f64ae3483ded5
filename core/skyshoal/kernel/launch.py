"""`skyshoal.run`: checks a scenario, builds its components, runs the clock and cleans up."""

import math
import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import msgspec

from skyshoal import hooks
from skyshoal.backend import Control, Observer, RunInfo
from skyshoal.errors import BackendError, RunFailed, ScenarioError, suggest
from skyshoal.kernel.bus import Bus, ComponentFailed
from skyshoal.kernel.cast import Cast
from skyshoal.kernel.clock import Clock, Deadlock
from skyshoal.kernel.keys import WAIT, Door
from skyshoal.kernel.roles import Role
from skyshoal.messages import SECOND
from skyshoal.process import calm_collector, signals_as_requests
from skyshoal.record.folder import (
    Unwritable,
    check_room,
    claim_folder,
    encode_summary,
    write_scenario,
    write_summary,
)
from skyshoal.record.recorder import Recorder
from skyshoal.record.result import Result
from skyshoal.registry import Registry
from skyshoal.scenario import Scenario, resolve
from skyshoal.scenario.source import Overrides


@calm_collector()
def run(
    scenario: str | os.PathLike[str] | Scenario,
    *,
    out: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    speed: float | str | None = None,
    set: Overrides = (),
    workers: int = 0,
    listen: str | None = None,
    key: str | os.PathLike[str] | None = None,
    wait: float = WAIT,
    control: Control | None = None,
    observers: Iterable[Callable[[RunInfo, Control], Observer]] = (),
    plugins: Iterable[object] = (),
    only: Iterable[int] | None = None,
    unattended: bool = False,
    **options: Any,
) -> Result:
    """Runs a file, a bundled example or a `Scenario`. The keywords are `skyshoal run`'s options.

    `control` pauses and steers the run from another thread. `plugins` are objects with hooks, to
    use without installing. `only` hosts just those vehicles, as members of a real swarm.
    Raises `ScenarioError` for bad input, and `RunFailed`, whose `result` opens the folder, and
    whose cause is an `OSError` if the folder could not be written.
    """
    if "SKYSHOAL_WORKER" in os.environ:
        raise ScenarioError(
            'a worker imported this file: guard it with `if __name__ == "__main__"`'
        )
    registry = Registry(plugins)
    for name in options:
        if name not in registry.options:
            raise ScenarioError(f"{name}: no such option. {suggest(name, registry.options)}")
    if workers < 0:
        raise ScenarioError(f"--workers: must be at least 0, not {workers}")
    source = Scenario.load(scenario, registry).set(set)
    source = source if seed is None else source.set({"seed": seed})
    plan = resolve(source, registry)
    everyone = frozenset(range(1, len(plan.vehicles) + 1))
    local = everyone if only is None else frozenset(only)
    if not local or local - everyone:
        raise ScenarioError(f"{plan.label}: vehicle ids run from 1 to {len(everyone)}")
    pace = _speed(speed)
    options = {k: v for k, v in options.items() if v is not None and v is not False}
    if key is not None and listen is None:
        raise ScenarioError("--key: it guards the address of `--listen`, so give that too")
    door = None if listen is None else Door.of(listen, key, wait, "run")
    watchers = [hooks.resolve(w.factory) for w in registry.observers.values() if w.name in options]
    with claim_folder(out, plan.name) as folder:
        info = RunInfo(plan, folder, options, local, unattended)
        cast = Cast(info, registry, workers, door, source)
        control = control or Control()
        control.run = info
        with ExitStack() as outermost:
            watching = []
            for make in (*watchers, *observers):
                watching.append(make(info, control))
                outermost.callback(watching[-1].close)
                watching[-1].start()
            return _execute(info, registry, control, watching, pace, cast)


def _execute(
    info: RunInfo,
    registry: Registry,
    control: Control,
    observers: list[Observer],
    speed: float | None,
    cast: Cast,
) -> Result:
    write_scenario(info, registry.versions)
    observers = list(observers)  # the recorder also feeds those that the cast adds
    recorder = Recorder(info, observers)
    clock: Clock | None = None
    status, error, started = "failed", "", time.monotonic()
    starting, deadlocked = True, False
    with signals_as_requests(control, lambda: starting), ExitStack() as cleanup:
        bus = Bus()
        cleanup.callback(bus.close)
        cleanup.callback(recorder.close)
        bus.attach_local(Role("recorder", "recorder", "the recorder"), recorder)
        try:
            observers += cast.attach(bus, control, cleanup)
            clock = Clock(info, bus, control, any(each.interactive for each in observers))
            clock.start(speed)
            starting = False
            clock.run()
            status = clock.status
        except ComponentFailed as failure:
            if failure.bad_input and control.time == 0:
                raise ScenarioError(f"{info.plan.label}: {failure}") from None
            error = str(failure)
        except BackendError as failure:
            error = str(failure)
        except Deadlock as deadlock:
            error, deadlocked = str(deadlock), True
        except KeyboardInterrupt:
            status = "interrupted"
        finally:
            starting = False
        failures = clock.stop(status) if clock else []
    if not error and (problems := [*failures, *cast.problems]):
        status, error = "failed", str(problems[0])
    if deadlocked:
        error = "\n  ".join([error, *recorder.waiting])
    now = clock.now if clock else 0
    summary: dict[str, Any] = {
        "status": status,
        **({"error": error} if error else {}),
        "sim_time": now / SECOND,
        "wall_time": time.monotonic() - started,
        "reproducible": bool(clock and clock.reproducible),
        **({"lag": lag} if clock and (lag := clock.pacer.summary()) else {}),
        **recorder.summary(now),
    }
    unwritable = recorder.unwritable
    try:
        if unwritable:
            summary |= _failed(error, unwritable)
        elif error:
            check_room(info.folder)
        if recorder.live_events:
            write_scenario(info, registry.versions, recorder.live_events)
        write_summary(info.folder, summary)
    except Unwritable as problem:
        unwritable = unwritable or problem
        summary |= _failed(error, unwritable)
    result = Result(info.folder, msgspec.json.decode(encode_summary(summary)))
    if result.status == "failed":
        raise RunFailed(summary["error"], result) from (unwritable and unwritable.error)
    if status == "interrupted":
        raise Interrupted(result)
    return result


def _failed(error: str, unwritable: Unwritable) -> dict[str, Any]:
    both = error if str(unwritable) in error else f"{error}\n{unwritable}".strip()
    return {"status": "failed", "error": both}


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, raised once the run's folder is complete."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"the run so far is in {result.folder}")
        self.result = result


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
