"""Tells new datagrams from recorded ones that somebody sends again.

It needs no shared clock and no stored state. Each process draws a random `session` as it starts,
and stamps each datagram with the time since then. A session is believed only once it has answered
a `Hello` of this process, which a recording of an earlier flight cannot do. The answer also shows
what the sender's clock read when this process started. Datagrams from before then are refused,
since an earlier process here may have taken them, and later ones are taken once each.
"""

import secrets
import time
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

import attrs

from skyshoal_net_udp.wire import Answer, Datagram, Hello

_MOST_HELD = 1000
"""Datagrams of one vehicle that may wait for its answer."""
_CLOCK_RATE = 0.999
"""The slowest that a sender's clock may run, against ours."""


class Arrival(NamedTuple):
    receiver: int
    datagram: Datagram
    at_ns: int


@attrs.define
class _Session:
    floor_ns: int
    """Stamps up to this are refused."""
    asked_ns: int = -1
    """The stamp of the latest `Hello` that it answered."""
    offset_ns: float = 0.0
    """Its clock reads at least this, plus ours times `_CLOCK_RATE`."""
    taken: OrderedDict[tuple[int, int], None] = attrs.Factory(OrderedDict)
    """The stamp and the receiver of each recent datagram."""


class ReplayFilter:
    """A datagram is also refused if it was under way for longer than `max_age_ns`."""

    def __init__(self, max_age_ns: int, clock: Callable[[], int] = time.monotonic_ns) -> None:
        self.session = secrets.randbits(63)
        self.answered: set[int] = set()
        """The vehicles that have answered a `Hello`."""
        self.duplicates = self.replays = 0
        self._max_age_ns, self._clock, self._started_ns = max_age_ns, clock, clock()
        self._stamp_ns = 0
        self._sessions: dict[tuple[int, int], _Session] = {}
        self._held: defaultdict[int, deque[Arrival]] = defaultdict(deque)
        self._unknown: set[int] = set()

    def stamp(self) -> int:
        """Nanoseconds since this session began, and never the same twice."""
        self._stamp_ns = max(self._stamp_ns + 1, self._clock() - self._started_ns)
        return self._stamp_ns

    def admit(self, receiver: int, datagram: Datagram) -> list[Arrival]:
        """What may now be believed: this datagram, nothing, or all that waited for this answer."""
        arrival = Arrival(receiver, datagram, self.stamp())
        if isinstance(datagram, Answer):
            return self._take_answer(arrival, datagram)
        session = self._sessions.get((datagram.source, datagram.session))
        if session and not self._is_overdue(session, arrival):
            return [arrival] if self._take(session, arrival) else []
        # An overdue one waits too, since the sender's clock stops while its machine sleeps.
        if isinstance(datagram, Hello):
            self._unknown.add(datagram.source)
        else:
            self._held[datagram.source].append(arrival)
            self._discard_old(datagram.source)
        return []

    def to_greet(self) -> set[int]:
        """The vehicles whose answer to a `Hello` is needed."""
        for source in self._held:
            self._discard_old(source)
        unknown, self._unknown = self._unknown, set()
        return unknown | {source for source, held in self._held.items() if held}

    @property
    def held(self) -> int:
        return sum(map(len, self._held.values()))

    def _take_answer(self, arrival: Arrival, answer: Answer) -> list[Arrival]:
        asked_ns = answer.your_stamp_ns
        if answer.your_session != self.session or arrival.at_ns - asked_ns > self._max_age_ns:
            self.replays += 1
            return []
        # It answered after we asked, so when we started its clock read this at the most.
        new = _Session(floor_ns=answer.stamp_ns - asked_ns)
        session = self._sessions.setdefault((answer.source, answer.session), new)
        if asked_ns <= session.asked_ns:
            return []
        session.asked_ns = asked_ns
        session.offset_ns = answer.stamp_ns - _CLOCK_RATE * arrival.at_ns
        self.answered.add(answer.source)
        admitted = []
        for held in self._held.pop(answer.source, ()):
            own = held.datagram.session == answer.session
            if own and not self._is_overdue(session, held):
                if self._take(session, held):
                    admitted.append(held)
            elif own or held.at_ns < asked_ns:
                self.replays += 1
            else:  # the sender may have restarted since it answered
                self._held[answer.source].append(held)
        return [*admitted, arrival]

    def _is_overdue(self, session: _Session, arrival: Arrival) -> bool:
        senders_time_ns = session.offset_ns + _CLOCK_RATE * arrival.at_ns
        return senders_time_ns - arrival.datagram.stamp_ns > self._max_age_ns

    def _take(self, session: _Session, arrival: Arrival) -> bool:
        stamp_ns, taken = arrival.datagram.stamp_ns, session.taken
        if stamp_ns <= session.floor_ns:
            self.replays += 1
            return False
        if (stamp_ns, arrival.receiver) in taken:
            self.duplicates += 1
            return False
        taken[stamp_ns, arrival.receiver] = None
        session.offset_ns = max(session.offset_ns, stamp_ns - _CLOCK_RATE * arrival.at_ns)
        while (oldest_ns := next(iter(taken))[0]) < stamp_ns - self._max_age_ns:
            taken.popitem(last=False)
            session.floor_ns = max(session.floor_ns, oldest_ns)
        return True

    def _discard_old(self, source: int) -> None:
        held, oldest_ns = self._held[source], self.stamp() - self._max_age_ns
        while held and (len(held) > _MOST_HELD or held[0].at_ns < oldest_ns):
            held.popleft()
            self.replays += 1
