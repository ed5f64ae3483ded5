"""The interface of an observer, and the controls of a live run."""

import math
import queue
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from skyshoal.backend.context import RunInfo
from skyshoal.errors import ScenarioError
from skyshoal.messages import Abilities, Command
from skyshoal.scenario import Event
from skyshoal.settings import load


class Block(NamedTuple):
    """A stretch of one topic of the recording, as columns. docs/recording.md lists them."""

    topic: str
    time_ns: int
    """The run's time when it was written."""
    columns: dict[str, NDArray[Any]]


class Control:
    """Steers a live run, from any thread. A request that cannot be met raises `ScenarioError`.

    The attributes are for reading, and are kept current by the clock.
    """

    def __init__(self) -> None:
        self.requests: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self.run: RunInfo | None = None
        self.time = 0.0
        self.speed = math.inf
        self.paused = False
        self.lag = 0.0
        """Wall seconds by which a paced run is behind."""
        self.wall_clock = False
        self.hardware = False
        self.abilities: dict[int, Abilities] = {}

    def pause(self) -> None:
        self._need_lockstep("be paused")
        self.requests.put(("pause", None))

    def step(self, seconds: float = 0.1) -> None:
        """Runs this much more simulated time, and pauses. Steps add up."""
        self._need_lockstep("be stepped")
        if not 0 < seconds < 1e9:
            raise ScenarioError(f"a step must be a positive number of seconds, not {seconds}")
        self.requests.put(("step", seconds))

    def resume(self) -> None:
        self.requests.put(("resume", None))

    def set_speed(self, speed: float) -> None:
        """Simulated seconds a wall second; `math.inf` is as fast as possible."""
        self._need_lockstep("change speed")
        if not speed > 0:
            raise ScenarioError(f"the speed must be above 0, not {speed}")
        self.requests.put(("speed", speed))

    def stop(self, status: str = "ok") -> None:
        self.requests.put(("stop", status))

    def apply(self, event: Mapping[str, Any]) -> None:
        """Makes an event happen now: a table as in `[[events]]`, without `at`.

        It joins the events of the run's `scenario.toml`, so that the run can be repeated.
        """
        if self.run is None:
            raise ScenarioError("the run has not started")
        checked = load(Event, {**event, "at": 0}, "event")
        self.run.plan.check_event(checked, "event")
        if checked.action == "kill" and self.hardware:
            raise ScenarioError("a run with real hardware cannot be sent `kill`")
        self.requests.put(("event", checked))

    def command(self, command: Command, operator: str) -> None:
        """Takes a vehicle from its agent and commands it. The run then stays open until its
        duration or `stop`, and is no longer reproducible."""
        if command.vehicle not in self.abilities or not self.abilities[command.vehicle].moves:
            raise ScenarioError(f"vehicle {command.vehicle} takes no commands in this run")
        self.requests.put(("command", (command, operator)))

    def _need_lockstep(self, what: str) -> None:
        if self.wall_clock or self.hardware:
            raise ScenarioError(f"a run with a wall-clock backend or real hardware cannot {what}")


class Observer:
    """Watches a run from the kernel's thread, so it must never block."""

    interactive = False
    """True if a person may act on the run through it. Speed then defaults to 1, a paced run
    reports 20 times a second, and agents that all wait are not taken for a deadlock."""

    def __init__(self, run: RunInfo, control: Control) -> None:
        self.run, self.control = run, control

    def start(self) -> None:
        """Called before the backends start."""

    def observe(self, time_ns: int, blocks: Sequence[Block]) -> None:
        """What was recorded since the last call: the blocks that `Result.blocks` reads back."""

    def close(self) -> None:
        """Always called, after the run's folder is complete."""
