"""The interface of a component: anything that the clock steps."""

import time
from collections.abc import Iterable
from typing import Any, ClassVar

from skyshoal.backend.context import Context, RunInfo
from skyshoal.kernel.endpoint import Endpoint
from skyshoal.kernel.role import Role, Stage
from skyshoal.messages import NEVER, Ready, Report, Stop


class Component(Endpoint):
    """Sees frames, and nothing of other components. Subscribe with `on` in the constructor.

    It is stepped when `due` comes, and may be at any other time, so nothing that it does may
    depend on where the steps fall.
    """

    stage: ClassVar[Stage] = Stage.WORLD

    def __init__(self, role: Role, run: RunInfo) -> None:
        """Acquire nothing here: `start` does, so that `close` can undo a start that failed."""
        super().__init__()
        self.role = role
        self.context = self.make_context(run)
        self.on("start", int, lambda _: self.publish("ready", self.start() or Ready(role.name)))
        self.on("go", int, self._on_go)
        self.on("stop", Stop, self._on_stop)

    @classmethod
    def roles(cls, kind: str, run: RunInfo) -> list[Role]:
        """The instances that a run needs: by default, one if it is `wanted`."""
        return [Role(kind, cls.stage, kind, f"component {kind!r}")] * cls.wanted(run)

    @classmethod
    def wanted(cls, run: RunInfo) -> bool:
        return True

    def make_context(self, run: RunInfo) -> Context:
        return Context(run, self.role.name)

    def start(self) -> Ready | None:
        """Called before time zero. It may return traits, such as running on the wall clock."""
        return None

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        self.context.time_ns = until_ns
        due = self.advance(until_ns)
        self.due = NEVER if due is None else due
        return until_ns

    def advance(self, time_ns: int) -> int | None:
        """Acts at `time_ns`, its mail having been read. Returns when it must act next, if ever."""
        return None

    def stop(self, stop: Stop) -> None:
        """The run is over. Publishes its last frames, and its `summarise`."""

    def close(self) -> None:
        """Releases everything. Always called, whatever failed."""

    def summarise(self, name: str, value: Any) -> None:
        """Sets an entry of the summary that a plugin announced in `skyshoal_summary_entries`."""
        if name not in self.context.plan.registry.summary_entries:
            raise ValueError(f"no plugin announces the summary entry {name!r}")
        self.publish("report", Report(entries={name: value}))

    def flush(self) -> None:
        notes = self.context.notes
        if notes.logs or notes.series or notes.rows or notes.not_reproducible:
            self.publish("notes", notes)
            notes.clear()
        if self.context.events:
            for event in self.context.events:
                self.publish("event", event, event.time_ns)
            self.context.events.clear()

    def _on_go(self, _: int) -> None:
        self.context.epoch_ns = time.monotonic_ns()

    def _on_stop(self, stop: Stop) -> None:
        self.context.status = stop.status
        self.stop(stop)


def close_all(components: Iterable[Component]) -> list[str]:
    """Closes in reverse order, and returns what failed. One failure must not keep a drone up."""
    problems = []
    for component in reversed(list(components)):
        try:
            component.close()
        except Exception as error:
            name = component.context.name
            problems.append(f"{name} could not close: {component.explain(error).text}")
    return problems
