"""The flight-mode switch on the pilot's transmitter, as ArduPilot reads it.

ArduPilot acts on the switch only as it moves, so a request of ours that arrives just afterwards
undoes the pilot's choice, and the heartbeat that would show it may be lost or never sent. But the
switch stays where the pilot put it.
"""

from bisect import bisect

from skyshoal_sim_mavlink.authority import Holder
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Silence, Task, long_command
from skyshoal_sim_mavlink.link import mav

_REPORT = "RC_CHANNELS"
_SHORTEST, _LONGEST = 800, 2200
"""Microseconds. ArduPilot takes a pulse beyond these for no signal."""
_POSITIONS_FROM = (1231, 1361, 1491, 1621, 1750)
_ASK_EVERY, _PATIENCE = 0.2, 10.0


class ModeSwitch:
    def __init__(self, autopilot: Autopilot) -> None:
        self._autopilot = autopilot
        self._channel = 0
        """Zero if there is no switch to watch."""
        self._first: int | None = None
        # Kept here, since an agent may replace its command faster than a report can come.
        self._in_doubt = False
        self._read_after: float | None = None

    def note_position(self, parameter: str) -> Task[None]:
        """`parameter` is the one that names its channel."""
        _, channel = yield from self._autopilot.require(parameter)
        self._channel = int(channel)
        if self._channel:
            self._first = yield from self._read(self._autopilot.now)

    def doubt(self) -> None:
        """We are about to ask for a mode."""
        self._in_doubt, self._read_after = bool(self._channel), None

    def raise_if_moved(self) -> Task[None]:
        """For when the autopilot is in that mode."""
        if not self._in_doubt:
            return
        if self._read_after is None:
            self._read_after = self._autopilot.now
        if (yield from self._read(self._read_after)) not in (self._first, None):
            authority, reason = self._autopilot.authority, "a pilot moved the mode switch"
            authority.hand_to(Holder.PILOT, reason)
            authority.crossed = True
            raise Refusal(reason)
        self._in_doubt = False

    def _read(self, after: float) -> Task[int | None]:
        """Its position, from a report that was made after that time. None with no signal."""
        autopilot, deadline = self._autopilot, self._autopilot.now + _PATIENCE
        while autopilot.freshness.date(_REPORT) < after:
            if autopilot.now > deadline:
                raise Silence(f"the autopilot did not send {_REPORT}, which shows the mode switch")
            if autopilot.link.due((_REPORT, autopilot.system), autopilot.now, _ASK_EVERY):
                number = mav.MAVLINK_MSG_ID_RC_CHANNELS
                autopilot.send(long_command(mav.MAV_CMD_REQUEST_MESSAGE, number))
            yield
        pulse = getattr(autopilot.latest[_REPORT], f"chan{self._channel}_raw", 0)
        return bisect(_POSITIONS_FROM, pulse) if _SHORTEST < pulse < _LONGEST else None
