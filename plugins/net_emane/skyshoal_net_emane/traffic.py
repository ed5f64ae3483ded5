"""A sender's packets, from its queue until they have gone on the air."""

from collections import deque
from collections.abc import Iterator

import attrs

from skyshoal.backend import Send

_WINDOW_BYTES = 200_000
"""Under Linux's default socket buffer, which is what EMANE reads from. By `_cost` it is also
fewer packets than EMANE's own queue of 255 holds."""


@attrs.define
class Flight:
    packet: Send
    number: int = 0
    """Among its sender's packets that EMANE was given, from 1."""
    given_ns: int = 0
    aired_ns: int | None = None
    """A time by which it is known to have gone on the air."""


class Sender:
    """Gives EMANE only what it has room for: past that, it would lose packets without a trace."""

    def __init__(self) -> None:
        self.waiting: deque[Flight] = deque()
        self.inside: deque[Flight] = deque()
        """Given to EMANE, and not yet known to have gone on the air."""
        self.counted_ns = 0
        """When EMANE last said how many have gone."""
        self._given = self._load = 0

    def __len__(self) -> int:
        return len(self.waiting) + len(self.inside)

    def release(self, now_ns: int) -> Iterator[Flight]:
        while self.waiting and self._load + _cost(self.waiting[0]) <= _WINDOW_BYTES:
            flight = self.waiting.popleft()
            self._given += 1
            self._load += _cost(flight)
            flight.number, flight.given_ns = self._given, now_ns
            self.inside.append(flight)
            yield flight

    def aired(self, count: int, now_ns: int) -> None:
        """The first `count` packets have gone, since EMANE sends in order."""
        while self.inside and self.inside[0].number <= count:
            flight = self.inside.popleft()
            flight.aired_ns = now_ns
            self._load -= _cost(flight)


def _cost(flight: Flight) -> int:
    """The most that Linux charges a socket's buffer for it."""
    return 2 * len(flight.packet.data) + 1400
