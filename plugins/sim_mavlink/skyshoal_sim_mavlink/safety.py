"""The judgements that guard a real vehicle."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from skyshoal import Vec3
from skyshoal_sim_mavlink.link import Message, mav

NO_CONSENT = (
    "this autopilot may be real, so it is not armed or commanded without consent. "
    "Pass --allow-arming (in Python, allow_arming=True)."
)

_REACTION = 0.7
"""Seconds from a position being measured to the vehicle braking."""
_VERTICAL_BRAKING = 1.0
_QUESTIONS = {
    *("HEARTBEAT", "PING", "TIMESYNC", "PARAM_REQUEST_READ", "PARAM_REQUEST_LIST"),
    *("REQUEST_DATA_STREAM", "MISSION_REQUEST_LIST", "MISSION_REQUEST_INT", "MISSION_ACK"),
    *("LOG_REQUEST_LIST", "LOG_REQUEST_DATA", "LOG_REQUEST_END"),
}
_QUESTION_COMMANDS = (mav.MAV_CMD_REQUEST_MESSAGE, mav.MAV_CMD_SET_MESSAGE_INTERVAL)


def only_asks(message: Message) -> bool:
    """Too many messages can start a motor to list them, so the harmless ones are listed."""
    if message.get_type() in ("COMMAND_LONG", "COMMAND_INT"):
        return message.command in _QUESTION_COMMANDS
    return message.get_type() in _QUESTIONS


class Fence(NamedTuple):
    """A cylinder around the origin."""

    radius: float
    ceiling: float

    def breach(self, place: Sequence[float], margin: float = 0.0) -> str:
        east, north, up = place
        if math.hypot(east, north) > self.radius + margin:
            return f"outside the geofence, `fence_radius` = {self.radius:g} m from the origin"
        if up > self.ceiling + margin:
            return f"above the geofence, `ceiling` = {self.ceiling:g} m"
        return ""

    def breach_ahead(self, place: Vec3, velocity: Vec3, braking: float) -> str:
        """Judges the place where it would stop, if told to now."""
        east, north, up = velocity
        across = _REACTION + math.hypot(east, north) / (2 * braking)
        upward = _REACTION + abs(up) / (2 * _VERTICAL_BRAKING)
        return self.breach(place + Vec3(east * across, north * across, up * upward))


class TwinDetector:
    """Tells two senders with one address from one sender on a bad link, by sequence numbers.

    Loss only skips numbers, and a late or repeated frame is back in step at once. Two senders
    keep taking turns, each going on from where it was, far from the other's count.
    """

    _NEAR, _WINDOW, _TURNS = 8, 200, 4

    def __init__(self) -> None:
        self.found = False
        self._last = self._other = -1
        self._seen = 0
        self._turns: deque[int] = deque(maxlen=self._TURNS)

    def see(self, number: int) -> None:
        self._seen += 1
        if min((number - self._last) % 256, (self._last - number) % 256) > self._NEAR:
            if self._other >= 0 and number == (self._other + 1) % 256:
                self._turns.append(self._seen)
                if len(self._turns) == self._TURNS:
                    self.found |= self._seen - self._turns[0] < self._WINDOW
            self._other = self._last
        self._last = number
