"""Who has the vehicle, and so what may be sent to it. Every message out is put to `allows`.

    NOBODY --> AGENT --> SKYSHOAL --> AUTOPILOT        any but NOBODY and UNKNOWN --> PILOT
                 |          |
                 +----------+-------> UNKNOWN

No arrow leads back. Nothing here knows a firmware, a socket or a clock.
"""

import math
from enum import Enum, auto
from typing import TypeVar

from skyshoal_sim_mavlink.freshness import Freshness
from skyshoal_sim_mavlink.link import Message, mav

_Request = TypeVar("_Request")

ANY_MODE = -1
"""What a request asks for when we cannot tell which mode will follow."""
PROMPT = 1.0
"""The longest round trip, in seconds, over which a mode is changed or a vehicle armed."""
_JUST_NOW = 0.15
_IN_FLIGHT = 2.0
"""Seconds for which a request of ours can explain a change. Later it looks like the pilot's."""
_OVERHEARD = "a pilot at a ground station asked for a mode"


class Holder(Enum):
    NOBODY = auto()
    """The run has not started."""
    AGENT = auto()
    SKYSHOAL = auto()
    """The agent has lost it, and it is being told to return or land."""
    AUTOPILOT = auto()
    """It has confirmed that, and goes on by itself."""
    PILOT = auto()
    """A pilot, a ground station or a failsafe has taken it."""
    UNKNOWN = auto()
    """The link is lost, so anyone may have it."""


_NEXT = {
    Holder.NOBODY: {Holder.AGENT},
    Holder.AGENT: {Holder.SKYSHOAL, Holder.PILOT, Holder.UNKNOWN},
    Holder.SKYSHOAL: {Holder.AUTOPILOT, Holder.PILOT, Holder.UNKNOWN},
    Holder.AUTOPILOT: {Holder.PILOT},
}


class Effect(Enum):
    ASKS = auto()
    """Only asks for data."""
    ACTS = auto()
    """Such as a target, which the autopilot ignores once a pilot has chosen another mode."""
    SWITCHES = auto()
    """Such as a change of mode, which the autopilot obeys whoever has it."""


# Too many messages can start a motor to list them, so the harmless ones are listed.
_QUESTIONS = {
    *("HEARTBEAT", "PING", "TIMESYNC", "PARAM_REQUEST_READ", "PARAM_REQUEST_LIST"),
    *("REQUEST_DATA_STREAM", "MISSION_REQUEST_LIST", "MISSION_REQUEST_INT", "MISSION_ACK"),
    *("LOG_REQUEST_LIST", "LOG_REQUEST_DATA", "LOG_REQUEST_END"),
    *(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAV_CMD_SET_MESSAGE_INTERVAL),
}
_SWITCHES = {
    *("SET_MODE", mav.MAV_CMD_DO_SET_MODE, mav.MAV_CMD_COMPONENT_ARM_DISARM),
    *(mav.MAV_CMD_NAV_TAKEOFF, mav.MAV_CMD_NAV_LAND, mav.MAV_CMD_NAV_RETURN_TO_LAUNCH),
    *(mav.MAV_CMD_NAV_VTOL_TAKEOFF, mav.MAV_CMD_NAV_VTOL_LAND, mav.MAV_CMD_NAV_LOITER_UNLIM),
    *(mav.MAV_CMD_MISSION_START, mav.MAV_CMD_DO_LAND_START, mav.MAV_CMD_DO_FLIGHTTERMINATION),
}


def verb(message: Message) -> int | str:
    """A command's number, or any other message's type."""
    kind: str = message.get_type()
    return int(message.command) if kind in ("COMMAND_LONG", "COMMAND_INT") else kind


def effect(message: Message) -> Effect:
    what = verb(message)
    if what in _QUESTIONS:
        return Effect.ASKS
    # A reposition's second parameter holds a flag that changes the mode first.
    if what in _SWITCHES or (what == mav.MAV_CMD_DO_REPOSITION and message.param2 > 0):
        return Effect.SWITCHES
    return Effect.ACTS


def changes_mode(what: int | str) -> bool:
    return what in _SWITCHES and what != mav.MAV_CMD_COMPONENT_ARM_DISARM


class Authority:
    def __init__(self, freshness: Freshness) -> None:
        self.freshness = freshness
        self.holder, self.reason = Holder.NOBODY, ""
        self.consent = False
        self.stale_after = 0.0
        self.mode, self.armed = 0, False
        self.may_disarm = False
        """Whether disarming by itself is what it should do, as at the end of a landing."""
        self.crossed = False
        """Whether a request of ours was already on its way, and undid the pilot's choice."""
        self._modes_asked: dict[int, float] = {}
        self._arming_asked: dict[bool, float] = {}
        """Requests that heartbeats have not settled yet, and when each was last sent."""
        self._modes_had: set[int] = set()
        self._heartbeat_arrived = -math.inf

    @property
    def ours(self) -> bool:
        return self.holder in (Holder.AGENT, Holder.SKYSHOAL)

    @property
    def may_be_armed(self) -> bool:
        return self.armed or True in self._arming_asked

    def settled_in(self, mode: int) -> bool:
        """It is in this mode, and no request of ours may yet take it out."""
        return self.mode == mode and self._modes_asked.keys() <= {mode}

    def start(self, consent: bool, stale_after: float) -> None:
        self.consent, self.stale_after, self._modes_had = consent, stale_after, {self.mode}
        self.hand_to(Holder.AGENT)
        if self.armed:
            self.hand_to(Holder.PILOT, "somebody else armed it")

    def hand_to(self, holder: Holder, reason: str = "") -> None:
        """Does nothing where the diagram has no such arrow, so the first takeover stands."""
        if holder in _NEXT.get(self.holder, ()):
            self.holder, self.reason = holder, reason

    def age(self, now: float) -> float:
        return self.freshness.age(now, "HEARTBEAT", "GLOBAL_POSITION_INT")

    def allows(self, what: Effect, now: float) -> bool:
        if what is Effect.ASKS:
            # Without our heartbeats, the autopilot's own failsafe can act.
            return self.holder is not Holder.UNKNOWN
        if not (self.consent and self.ours) or self.age(now) > self.stale_after:
            return False
        # A switch can cross the pilot's on the link, so it leaves when that window is shortest.
        return what is Effect.ACTS or (
            now - self._heartbeat_arrived <= _JUST_NOW
            and self.freshness.age(now, "HEARTBEAT") <= PROMPT
        )

    def asked_for_mode(self, mode: int, now: float) -> None:
        self._modes_asked[mode] = now

    def asked_for_arming(self, armed: bool, now: float) -> None:
        self._arming_asked[armed] = now

    def heartbeat(self, mode: int, armed: bool, now: float, name: str) -> None:
        """Takes the newest heartbeat. `name` is its mode's, for people."""
        if mode != self.mode:
            asked_at = self._modes_asked.get(mode, self._modes_asked.get(ANY_MODE))
            if asked_at is None:
                self._taken(name)
                self.crossed = False  # the pilot has had the last word
            else:
                self.crossed |= self.holder is Holder.PILOT
                self._modes_asked = _since(self._modes_asked, asked_at)
        if armed != self.armed:
            if armed in self._arming_asked:
                self._arming_asked = _since(self._arming_asked, self._arming_asked[armed])
            elif armed:
                self.hand_to(Holder.PILOT, "somebody else armed it")
            elif not self.may_disarm:
                self.hand_to(Holder.PILOT, "a pilot or a failsafe disarmed it")
        self.mode, self.armed, self._heartbeat_arrived = mode, armed, now
        self._modes_had.add(mode)
        expired = self.freshness.date("HEARTBEAT") - _IN_FLIGHT
        self._modes_asked = _since(self._modes_asked, expired)
        self._arming_asked = _since(self._arming_asked, expired)

    def late_heartbeat(self, mode: int, name: str) -> None:
        """One that is out of order proves no mode of ours, but it can still prove a takeover."""
        if mode not in self._modes_had and not {mode, ANY_MODE} & self._modes_asked.keys():
            self._taken(name)

    def overheard_mode_request(self) -> None:
        """Somebody else's. If one of ours follows at once, no heartbeat will ever show it."""
        self.hand_to(Holder.PILOT, _OVERHEARD)

    def _taken(self, name: str) -> None:
        reason = f"a pilot or a failsafe put it in mode {name}"
        self.hand_to(Holder.PILOT, reason)
        if self.reason == _OVERHEARD:
            self.reason = reason


def _since(requests: dict[_Request, float], time: float) -> dict[_Request, float]:
    return {request: at for request, at in requests.items() if at > time}
