"""A component's end of the bus: it answers each grant of time with its frames."""

import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from skyshoal.errors import BackendError, ScenarioError
from skyshoal.messages import NEVER, Failure

T = TypeVar("T")

Frame = tuple[str, int, bytes | memoryview]
"""Topic, the time by which its readers must be stepped, and the encoded message."""

MAIL_ONLY = -1
"""A grant of no time."""

# The hook is for numpy's numbers, which agents and backends pass as readily as Python's.
encode = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode
decode = msgspec.msgpack.Decoder().decode
# A frame that arrives is a view of its grant or reply, which spares a large swarm many copies.
_Mail = list[tuple[str, int, memoryview]]
_read_grant = msgspec.msgpack.Decoder(tuple[int, int, int, _Mail]).decode
read_reply = msgspec.msgpack.Decoder(tuple[int, int, int, int, bool, bool, _Mail]).decode


class Endpoint:
    def __init__(self) -> None:
        self.due = NEVER
        """When it must next be stepped, even with no mail."""
        self.lookahead = NEVER
        """The least time from an agent's message to this component until its effect on agents."""
        self.busy = False
        """Whether something is under way that could wake a waiting agent."""
        self.finished = False
        """For a host of agents: whether they have all ended."""
        self.topics: dict[str, bool] = {}
        """What it reads, and whether each frame of that topic makes it due at once."""
        self._frames: list[Frame] = []
        self._handlers: dict[str, tuple[Callable[[memoryview], Any], Callable[[Any], None]]] = {}
        self._sequence = 0

    def on(
        self, topic: str, kind: type[T], handler: Callable[[T], None], at_once: bool = False
    ) -> None:
        """Reads a topic. Its frames wait, in order, for the next step, unless `at_once`."""
        self.topics[topic] = at_once
        self._handlers[topic] = (msgspec.msgpack.Decoder(kind).decode, handler)

    def publish(self, topic: str, message: object, wake_ns: int = NEVER) -> None:
        """Sends a frame to the topic's readers, which are then stepped by `wake_ns`."""
        self._frames.append((topic, wake_ns, encode(message)))

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        """Runs to `until_ns` at the most, and returns how far it came."""
        return until_ns

    def flush(self) -> None:
        """The last chance to publish before a grant is answered."""

    def explain(self, error: Exception) -> Failure:
        if isinstance(error, BackendError | ScenarioError | OSError):
            return Failure(str(error), bad_input=isinstance(error, ScenarioError))
        return Failure("it crashed:\n" + "".join(traceback.format_exception(error)).rstrip())

    def serve(self, grant: bytes) -> bytes:
        """Answers one grant from the clock. A failure is a frame like any other."""
        sequence, until_ns, lookahead_ns, mail = _read_grant(grant)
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
        self.flush()
        frames, self._frames = self._frames, []
        return encode(
            (self._sequence, until_ns, self.due, self.lookahead, self.busy, self.finished, frames)
        )
