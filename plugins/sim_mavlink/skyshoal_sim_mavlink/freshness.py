"""How old our knowledge of an autopilot is.

That a message has just arrived says nothing, since links queue, repeat and reorder. So ages come
from round trips: the answer to a TIMESYNC ties the autopilot's clock to ours, that dates each
report with a time stamp, and a heartbeat is no older than the report that was sent before it.
"""

import math

from skyshoal_sim_mavlink.link import Message

_STAMPED = ("GLOBAL_POSITION_INT", "ATTITUDE", "POSITION_TARGET_GLOBAL_INT", "RC_CHANNELS")
_UNSTAMPED = ("HEARTBEAT", "EXTENDED_SYS_STATE", "SYS_STATUS")
_LONGEST_DELAY = 10.0
_MOST_SKIPPED = 4
"""Sequence numbers wrap every few seconds, so only a short step forward shows order."""


class Freshness:
    """Times are on our clock, and never later than the truth."""

    def __init__(self) -> None:
        self.echo_at: float | None = None
        """When the newest TIMESYNC that it has answered was sent."""
        self.round_trip: float | None = None
        """The shortest so far."""
        self.clock_went_back = False
        """Whether it has restarted, or a second autopilot answers under its id."""
        self._dates: dict[str, float] = {}
        self._stamps: dict[str, int] = {}
        self._offset = math.inf
        self._newest = -math.inf
        """The latest time stamp of any kind, in the autopilot's seconds."""
        self._newest_at = -math.inf
        self._sequence: int | None = None

    def date(self, kind: str) -> float:
        """When the latest report of a kind was true."""
        return self._dates.get(kind, -math.inf)

    def age(self, now: float, *kinds: str) -> float:
        """Of the oldest among these reports and the proof that the autopilot hears us."""
        return now - min(now if self.echo_at is None else self.echo_at, *map(self.date, kinds))

    def echo(self, answer: Message, sent_at: float, now: float) -> None:
        self.round_trip = min(
            now - sent_at, math.inf if self.round_trip is None else self.round_trip
        )
        if self.echo_at is not None and sent_at >= self.echo_at:
            self.clock_went_back |= answer.tc1 / 1e9 < self.echo_at - self._offset - _LONGEST_DELAY
        if self.echo_at is None or sent_at > self.echo_at:
            self.echo_at, self._offset = sent_at, sent_at - answer.tc1 / 1e9
            self._place(answer, answer.tc1 / 1e9, sent_at)

    def admit(self, message: Message, now: float) -> bool:
        """False for a report of state that may be older than one that we have."""
        kind = message.get_type()
        if kind in _STAMPED:
            if message.time_boot_ms <= self._stamps.get(kind, -1):
                return False
            self._stamps[kind] = message.time_boot_ms
            stamp = message.time_boot_ms / 1000
            self._dates[kind] = min(now, stamp + self._offset)
            self._place(message, stamp, self._dates[kind])
            return True
        in_order = self._follows(message)
        if kind not in _UNSTAMPED:
            return True
        if in_order:
            self._dates[kind] = self._newest_at
        return in_order

    def _place(self, message: Message, stamp: float, date: float) -> None:
        if stamp > self._newest:
            self._newest, self._newest_at, self._sequence = stamp, date, message.get_seq()
        else:
            self._follows(message)

    def _follows(self, message: Message) -> bool:
        if self._sequence is None:  # nothing is dated yet, so nothing is trusted yet
            return True
        if not 0 < (message.get_seq() - self._sequence) % 256 <= _MOST_SKIPPED:
            return False
        self._sequence = message.get_seq()
        return True
