"""A component: anything that the clock steps. It sees frames, and nothing of other components."""

import time
import traceback
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from skyshoal.backend import Context
from skyshoal.errors import BackendError, ScenarioError
from skyshoal.messages import NEVER, Failure, Ready, Stop

T = TypeVar("T")

Frame = tuple[str, int, bytes]
"""Topic, the time by which its readers must be stepped, and the encoded message."""

MAIL_ONLY = -1
"""A grant of no time."""

# The hook is for numpy's numbers, which agents and backends pass as readily as Python's.
encode = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode
decode = msgspec.msgpack.Decoder().decode


class Component:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.due = NEVER
        """When it must next be stepped, even with no mail."""
        self.lookahead = NEVER
        """The least time from one of its inputs to an effect on an agent."""
        self.busy = False
        """Whether something is under way that could wake a waiting agent."""
        self.finished = False
        self.routing = False
        """Whether hosts hold its routes, so that it must be stepped whenever vehicles are."""
        self._frames: list[Frame] = []
        self._handlers: dict[str, tuple[Callable[[bytes], Any], Callable[[Any], None]]] = {}
        self._sequence = 0
        self.on("start", int, lambda _: self.publish("ready", self.start()))
        self.on("go", int, self._on_go)
        self.on("stop", Stop, self._on_stop)

    def start(self) -> Ready:
        return Ready(self.context.name)

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        """Runs to `until_ns` at the most, and returns how far it came."""
        return until_ns

    def stop(self, stop: Stop) -> None:
        """Publishes its last frames."""

    def close(self) -> None:
        """Releases everything."""

    @property
    def topics(self) -> list[str]:
        return list(self._handlers)

    def on(self, topic: str, kind: type[T], handler: Callable[[T], None]) -> None:
        self._handlers[topic] = (msgspec.msgpack.Decoder(kind).decode, handler)

    def publish(self, topic: str, message: object, wake_ns: int = NEVER) -> None:
        self._frames.append((topic, wake_ns, encode(message)))

    def serve(self, grant: bytes) -> bytes:
        """Answers one grant from the clock. A failure is a frame like any other."""
        sequence, until_ns, lookahead_ns, mail = decode(grant)
        self._sequence += 1
        try:
            if sequence != self._sequence:
                raise BackendError(f"the bus lost grant {self._sequence}")
            for topic, _, payload in mail:
                read, handle = self._handlers[topic]
                handle(read(payload))
            if until_ns != MAIL_ONLY:
                until_ns = self.step(until_ns, lookahead_ns)
        except Exception as error:
            self.publish("failure", self.explain(error))
        notes = self.context.notes
        if notes.logs or notes.series:
            self.publish("notes", notes)
            notes.logs.clear()
            notes.series.clear()
        frames, self._frames = self._frames, []
        flags = self.busy, self.finished, self.routing
        return encode((self._sequence, until_ns, self.due, self.lookahead, flags, frames))

    def explain(self, error: Exception) -> Failure:
        if isinstance(error, BackendError | ScenarioError | OSError):
            return Failure(str(error), bad_input=isinstance(error, ScenarioError))
        return Failure("it crashed:\n" + "".join(traceback.format_exception(error)).rstrip())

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
