"""The flight-mode switch on the pilot's transmitter, as ArduPilot reads it.

ArduPilot acts on the switch only as it moves, so a request of ours that arrives just afterwards
undoes the pilot's choice, and the heartbeat that would show it may be lost or never sent. But the
switch stays where the pilot put it.
"""

from bisect import bisect

from skyshoal_sim_mavlink.authority import Holder
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Silence, Task, long_command
from skyshoal_sim_mavlink.link import mav

_SHORTEST, _LONGEST = 800, 2200
"""Microseconds. ArduPilot takes a pulse beyond these for no signal."""
_POSITIONS_FROM = (1231, 1361, 1491, 1621, 1750)
_ASK_EVERY, _TRIES = 0.25, 40


class ModeSwitch:
    def __init__(self, autopilot: Autopilot) -> None:
        self._autopilot = autopilot
        self._channel = 0
        """Zero if there is no switch to watch."""
        self._first: int | None = None

    def note_position(self, parameter: str) -> Task[None]:
        """`parameter` is the one that names its channel."""
        _, channel = yield from self._autopilot.require(parameter)
        self._channel = int(channel)
        self._first = yield from self._read()

    def raise_if_moved(self) -> Task[None]:
        if (yield from self._read()) not in (self._first, None):
            authority, reason = self._autopilot.authority, "a pilot moved the mode switch"
            authority.hand_to(Holder.PILOT, reason)
            authority.crossed = True
            raise Refusal(reason)

    def _read(self) -> Task[int | None]:
        """Its position, from a report that was made after this call. None with no signal."""
        if not self._channel:
            return None
        autopilot, began = self._autopilot, self._autopilot.now
        for _ in range(_TRIES):
            autopilot.send(
                long_command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_RC_CHANNELS)
            )
            yield from autopilot.wait(_ASK_EVERY)
            if autopilot.freshness.date("RC_CHANNELS") >= began:
                pulse = getattr(autopilot.latest["RC_CHANNELS"], f"chan{self._channel}_raw", 0)
                return bisect(_POSITIONS_FROM, pulse) if _SHORTEST < pulse < _LONGEST else None
        raise Silence("the autopilot did not send RC_CHANNELS, which shows the pilot's mode switch")
