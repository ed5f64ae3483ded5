"""One autopilot as MAVLink shows it: its latest telemetry, and requests that are answered.

A request is a generator that is resumed once a step. It never blocks and reads time only from
`now`, so that the same code runs on the wall clock and, repeatably, in lockstep.
"""

import contextlib
import math
from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from typing import TypeAlias, TypeVar

from skyshoal_sim_mavlink.link import OUR_COMPONENT, Link, Message, Tlog, mav

T = TypeVar("T")
Task: TypeAlias = Generator[None, None, T]

_RETRY_AFTER = 1.0
_TRIES = 5
_TIME_TO_EXPLAIN = 0.5
"""The text that explains a refusal is queued behind the acknowledgement."""


class Refusal(Exception):
    """The autopilot said no, or nothing."""


class Silence(Refusal):
    pass


class Autopilot:
    def __init__(self, link: Link, tlog: Tlog, system: int | None) -> None:
        self.link, self.tlog = link, tlog
        self.system, self.component = system, 0
        """With no system id given, it is that of the first autopilot heard."""
        self.now = self.heard_at = 0.0
        self.latest: dict[str, Message] = {}
        self.fresh: list[Message] = []
        """What has arrived since this list was last cleared."""
        self.words: deque[tuple[float, str]] = deque(maxlen=50)
        self._acks: dict[int, int] = {}
        self._parameters: dict[str, float] = {}
        self._beat_at = -math.inf

    @property
    def armed(self) -> bool:
        return bool(self.latest["HEARTBEAT"].base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)

    @property
    def mode(self) -> int:
        return int(self.latest["HEARTBEAT"].custom_mode)

    def tick(self, now: float) -> None:
        self.now = now
        if now - self._beat_at >= 1:
            self._beat_at = now
            kind, state = mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_STATE_ACTIVE
            self.send(
                mav.MAVLink_heartbeat_message(kind, mav.MAV_AUTOPILOT_INVALID, 0, 0, state, 3)
            )
            self.tlog.flush()

    def hear(self, message: Message) -> None:
        system, component = message.get_srcSystem(), message.get_srcComponent()
        if not self.component and is_autopilot(message) and self.system in (None, system):
            self.system, self.component = system, component
        if system != self.system:
            return
        self.tlog.write(self.now, message.get_msgbuf())
        self.fresh.append(message)
        if component != self.component:
            return
        kind = message.get_type()
        self.latest[kind], self.heard_at = message, self.now
        if kind == "COMMAND_ACK" and message.target_component in (0, OUR_COMPONENT):
            self._acks[message.command] = message.result
        elif kind == "STATUSTEXT":
            self.words.append((self.now, message.text))
        elif kind == "PARAM_VALUE":
            self._parameters[message.param_id] = message.param_value

    def send(self, message: Message) -> None:
        if getattr(message, "target_system", None) == 0:
            message.target_system = self.system
            if getattr(message, "target_component", None) == 0:
                message.target_component = self.component
        self.tlog.write(self.now, self.link.send(message))

    def said(self, since: float) -> str:
        """Its own words, to end a sentence with."""
        texts = list(dict.fromkeys(text for at, text in self.words if at >= since))[-4:]
        return f'. It said: "{"; ".join(texts)}"' if texts else ""

    def wait(self, seconds: float, done: Callable[[], object] = bool) -> Task[bool]:
        deadline = self.now + seconds
        while not done():
            if self.now >= deadline:
                return False
            yield
        return True

    def ask(self, what: str, answered: Callable[[], object], *messages: Message) -> Task[None]:
        for attempt in range(_TRIES):
            for message in messages:
                message.confirmation = attempt
                self.send(message)
            if (yield from self.wait(_RETRY_AFTER, answered)):
                return
        raise Silence(f"the autopilot did not answer {_TRIES} requests to {what}")

    def command(self, what: str, *commands: Message) -> Task[None]:
        """Sends the commands together, again and again until all are acknowledged."""
        began, acks, ids = self.now, self._acks, [each.command for each in commands]
        for each in ids:
            acks.pop(each, None)
        yield from self.ask(what, lambda: all(each in acks for each in ids), *commands)
        for result in [acks[each] for each in ids]:
            if result not in (mav.MAV_RESULT_ACCEPTED, mav.MAV_RESULT_IN_PROGRESS):
                yield from self.wait(_TIME_TO_EXPLAIN)
                entry = mav.enums["MAV_RESULT"].get(result)
                verdict = entry.name if entry else f"result {result}"
                raise Refusal(f"the autopilot refused to {what} ({verdict}){self.said(began)}")

    def read(self, *names: str) -> Task[dict[str, float]]:
        """The values of those of the parameters that it has."""
        # Its queue of requests is short, so they go one at a time.
        for name in names:
            self._parameters.pop(name, None)
            request = mav.MAVLink_param_request_read_message(0, 0, name.encode(), -1)
            with contextlib.suppress(Silence):
                yield from self.ask(name, partial(self._parameters.__contains__, name), request)
        return {name: self._parameters[name] for name in names if name in self._parameters}

    def write(self, name: str, value: float) -> Task[None]:
        self._parameters.pop(name, None)
        request = mav.MAVLink_param_set_message(
            0, 0, name.encode(), value, mav.MAV_PARAM_TYPE_REAL32
        )
        yield from self.ask(f"set {name}", lambda: self._parameters.get(name) == value, request)


def is_autopilot(message: Message) -> bool:
    return bool(
        message.get_type() == "HEARTBEAT"
        and message.autopilot != mav.MAV_AUTOPILOT_INVALID
        and message.type != mav.MAV_TYPE_GCS
    )


def long_command(command: int, *parameters: float) -> Message:
    padded = (*parameters, *[0.0] * (7 - len(parameters)))
    return mav.MAVLink_command_long_message(0, 0, command, 0, *padded)
