"""One autopilot as MAVLink shows it: its latest telemetry, and requests that are answered.

A request is a generator that is resumed once a step. It never blocks and reads time only from
`now`, so that the same code runs on the wall clock and, repeatably, in lockstep.
"""

import math
import struct
from collections import deque
from collections.abc import Callable, Generator
from typing import Protocol, TypeAlias, TypeVar

from skyshoal_sim_mavlink.authority import (
    PROMPT,
    Authority,
    Effect,
    Holder,
    changes_mode,
    effect,
    verb,
)
from skyshoal_sim_mavlink.freshness import Freshness
from skyshoal_sim_mavlink.link import OUR_COMPONENT, STATION_SYSTEM, Link, Message, Tlog, mav

T = TypeVar("T")
Task: TypeAlias = Generator[None, None, T]

RETRY_AFTER = 1.0
TRIES = 5
PROBE_PERIOD = 0.5
_PROBE_PERIOD_IN_HASTE = 0.3
_TIME_TO_EXPLAIN = 0.5
"""The text that explains a refusal is queued behind the acknowledgement."""
_PATIENCE = 10.0
_STICKS = ("RC_CHANNELS_OVERRIDE", "MANUAL_CONTROL")


class Refusal(Exception):
    """The autopilot said no, or nothing."""


class Silence(Refusal):
    pass


class Modes(Protocol):
    def mode_name(self, mode: int) -> str: ...

    def mode_asked(self, message: Message) -> int | None:
        """The mode that a message would put it in, if any."""

    def changed_by_itself(self, before: int, after: int, armed: bool) -> bool: ...


class Autopilot:
    def __init__(self, link: Link, tlog: Tlog, system: int | None) -> None:
        self.link, self.tlog = link, tlog
        self.system, self.component = system, 0
        """With no system id given, it is that of the first autopilot heard."""
        self.source: int | None = None
        """The system id that we speak as. Default: the vehicle's, as a part of it."""
        self.roles = [mav.MAV_TYPE_ONBOARD_CONTROLLER]
        """We send a heartbeat of each of these types."""
        self.station_system = STATION_SYSTEM
        """The only one from which it takes sticks."""
        self.freshness = Freshness()
        self.authority = Authority(self.freshness)
        self.modes: Modes | None = None
        self.now = self.heard_at = 0.0
        self.latest: dict[str, Message] = {}
        self.arrived: list[Message] = []
        """What has arrived since this list was last cleared."""
        self.words: deque[tuple[float, str]] = deque(maxlen=50)
        self.acks: dict[int, int] = {}
        self._parameters: dict[str, float] = {}

    @property
    def armed(self) -> bool:
        return self.authority.armed

    @property
    def mode(self) -> int:
        return self.authority.mode

    @property
    def our_system(self) -> int:
        return self.source or self.system or STATION_SYSTEM

    def tick(self, now: float) -> None:
        self.now = now
        if self.authority.allows(Effect.ASKS, now):
            self._probe(PROBE_PERIOD)
        # A heartbeat as a station's id would start the autopilot's failsafe watching it.
        if self.component and self.link.due(self.our_system, now, 1.0):
            for role in self.roles:
                fields = role, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE, 3
                self.send(mav.MAVLink_heartbeat_message(*fields))
            self.tlog.flush()

    def hear(self, message: Message) -> None:
        system, component = message.get_srcSystem(), message.get_srcComponent()
        if not self.component and is_autopilot(message) and self.system in (None, system):
            self.system, self.component = system, component
        if changes_mode(verb(message)):
            self._hear_mode_request(message)
        if system != self.system:
            return
        self.tlog.write(self.now, message.get_msgbuf())
        self.arrived.append(message)
        if component != self.component:
            return
        kind, self.heard_at = message.get_type(), self.now
        if kind == "TIMESYNC" and message.tc1 and message.ts1 in self.link.probes:
            self.freshness.echo(message, self.link.probes[message.ts1], self.now)
        elif not self.freshness.admit(message, self.now):
            if kind == "HEARTBEAT":
                self.authority.late_heartbeat(message.custom_mode, self._mode_name(message))
            return
        self.latest[kind] = message
        if kind == "HEARTBEAT":
            self._hear_heartbeat(message)
        elif kind == "COMMAND_ACK":
            addressee = message.target_system, message.target_component
            if addressee in ((0, 0), (self.our_system, OUR_COMPONENT)):
                self.acks[message.command] = message.result
            elif changes_mode(message.command) and message.result == mav.MAV_RESULT_ACCEPTED:
                self.authority.overheard_mode_request()
        elif kind == "STATUSTEXT":
            self._hear_text(message)
        elif kind == "PARAM_VALUE":
            self._parameters[message.param_id] = self._parameter_value(message)

    def send(self, message: Message) -> bool:
        """Sends the message if the authority allows that now, and says whether it did."""
        if not self.authority.allows(effect(message), self.now):
            return False
        if self.modes and (mode := self.modes.mode_asked(message)) is not None:
            self.authority.asked_for_mode(mode, self.now)
        if verb(message) == mav.MAV_CMD_COMPONENT_ARM_DISARM:
            self.authority.asked_for_arming(bool(message.param1), self.now)
        self._transmit(message)
        return True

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

    def await_permission(self, what: str, message: Message) -> Task[None]:
        began, kind = self.now, effect(message)
        while not self.authority.allows(kind, self.now):
            if self.now - began > _PATIENCE:
                raise Silence(f"cannot {what}: the link's round trip stays over {PROMPT:g} s")
            if self.now - began > _PROBE_PERIOD_IN_HASTE and self.authority.ours:
                self._hasten()
            yield

    def ask(self, what: str, answered: Callable[[], object], *messages: Message) -> Task[None]:
        for attempt in range(TRIES):
            yield from self.await_permission(what, messages[0])
            if attempt and answered():  # while we waited
                return
            for message in messages:
                message.confirmation = attempt
                self.send(message)
            if (yield from self.wait(RETRY_AFTER, answered)):
                return
        raise Silence(f"the autopilot did not answer {TRIES} requests to {what}")

    def command(self, what: str, command: Message) -> Task[None]:
        """Sends the command again and again until it is acknowledged."""
        began = self.now
        self.acks.pop(command.command, None)
        yield from self.ask(what, lambda: command.command in self.acks, command)
        yield from self.raise_if_refused(what, command, began)

    def switch(self, what: str, command: Message, done: Callable[[], object]) -> Task[None]:
        """For a command whose effect heartbeats show. Only they are believed."""
        began = self.now
        self.acks.pop(command.command, None)
        yield from self.ask(what, lambda: done() or command.command in self.acks, command)
        if not done():
            yield from self.raise_if_refused(what, command, began)
        # To ask again after it has agreed could undo what a pilot has done since.
        overdue = self.now + 3 * RETRY_AFTER
        yield from self.wait(math.inf, lambda: done() or self.freshness.date("HEARTBEAT") > overdue)
        if not done():
            reason = f"the autopilot agreed to {what}, but that did not last{self.said(began)}"
            self.authority.hand_to(Holder.PILOT, reason)
            raise Refusal(reason)

    def raise_if_refused(self, what: str, command: Message, began: float) -> Task[None]:
        result = self.acks[command.command]
        if result not in (mav.MAV_RESULT_ACCEPTED, mav.MAV_RESULT_IN_PROGRESS):
            yield from self.wait(_TIME_TO_EXPLAIN)
            entry = mav.enums["MAV_RESULT"].get(result)
            verdict = entry.name if entry else f"result {result}"
            raise Refusal(f"the autopilot refused to {what} ({verdict}){self.said(began)}")

    def read(self, *names: str) -> Task[tuple[str, float] | None]:
        """A parameter that has had several names: the one that it answers to, and the value."""
        known = self._parameters
        for name in names:
            known.pop(name, None)
        # ArduPilot does not answer for a name that it lacks, which looks the same as loss.
        for _ in range(2 * TRIES):
            for name in names:
                self.send(mav.MAVLink_param_request_read_message(0, 0, name.encode(), -1))
            if (yield from self.wait(RETRY_AFTER / 2, lambda: known.keys() & names)):
                return next((name, known[name]) for name in names if name in known)
        return None

    def require(self, *names: str) -> Task[tuple[str, float]]:
        if not (found := (yield from self.read(*names))):
            raise Refusal(
                f"the autopilot did not give its parameter {' or '.join(names)}, and Skyshoal "
                "guesses none. Check the link, and that the firmware is ArduPilot 4.5 or later, "
                "or PX4 1.14 or later."
            )
        return found

    def write(self, name: str, value: float) -> Task[None]:
        """For a simulator of our own, before the run: it passes the authority by."""
        self._parameters.pop(name, None)
        kind = mav.MAV_PARAM_TYPE_REAL32
        for _ in range(TRIES):
            self._transmit(mav.MAVLink_param_set_message(0, 0, name.encode(), value, kind))
            if (yield from self.wait(RETRY_AFTER, lambda: self._parameters.get(name) == value)):
                return
        raise Silence(f"the autopilot did not answer {TRIES} requests to set {name}")

    def _hear_heartbeat(self, message: Message) -> None:
        mode, armed = message.custom_mode, bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
        if (
            mode != self.mode
            and self.modes
            and self.modes.changed_by_itself(self.mode, mode, armed)
        ):
            self.authority.asked_for_mode(mode, self.now)
        self.authority.heartbeat(mode, armed, self.now, self._mode_name(message))

    def _hear_mode_request(self, request: Message) -> None:
        """Autopilots and routers pass on some of a station's requests, and some of our own."""
        sender = request.get_srcSystem(), request.get_srcComponent()
        if (
            sender != (self.our_system, OUR_COMPONENT)
            and request.target_system in (0, self.system)
            and getattr(request, "target_component", 0) in (0, self.component)
        ):
            self.authority.overheard_mode_request()

    def _hear_text(self, message: Message) -> None:
        """A long text comes in pieces."""
        start = self.words.pop()[1] if message.chunk_seq and self.words else ""
        self.words.append((self.now, start + message.text.rstrip("\t")))

    def _parameter_value(self, message: Message) -> float:
        """PX4 puts an integer's own bytes in the place of the float."""
        is_px4 = self.latest["HEARTBEAT"].autopilot == mav.MAV_AUTOPILOT_PX4
        if is_px4 and message.param_type == mav.MAV_PARAM_TYPE_INT32:
            return int.from_bytes(struct.pack("<f", message.param_value), "little", signed=True)
        return float(message.param_value)

    def _transmit(self, message: Message) -> None:
        if getattr(message, "target_system", None) == 0:
            message.target_system = self.system
            if getattr(message, "target_component", None) == 0:
                message.target_component = self.component
        source = self.station_system if message.get_type() in _STICKS else self.our_system
        self.tlog.write(self.now, self.link.send(message, source))

    def _probe(self, period: float) -> None:
        # TIMESYNC has no addressee, so one serves every vehicle on the link.
        if self.link.due("TIMESYNC", self.now, period):
            self.send(self.link.probe(self.now))

    def _hasten(self) -> None:
        """Asks for a heartbeat that can be dated closely, where the streams are too slow."""
        if self.link.due(("HEARTBEAT", self.system), self.now, _PROBE_PERIOD_IN_HASTE):
            self._probe(0)
            self.send(long_command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_HEARTBEAT))

    def _mode_name(self, heartbeat: Message) -> str:
        mode = heartbeat.custom_mode
        return self.modes.mode_name(mode) if self.modes else str(mode)


def is_autopilot(message: Message) -> bool:
    return bool(
        message.get_type() == "HEARTBEAT"
        and message.autopilot != mav.MAV_AUTOPILOT_INVALID
        and message.type != mav.MAV_TYPE_GCS
    )


def long_command(command: int, *parameters: float) -> Message:
    padded = (*parameters, *[0.0] * (7 - len(parameters)))
    return mav.MAVLink_command_long_message(0, 0, command, 0, *padded)
