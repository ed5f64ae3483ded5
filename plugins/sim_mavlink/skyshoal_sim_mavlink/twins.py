"""Finds two autopilots that look like one, and one that looks like two."""

import math
from collections import deque

from skyshoal_sim_mavlink.link import Message

_SAME_PLACE, _SAME_CLOCK_MS = 0.5, 3000


def one_autopilot(first: Message, second: Message) -> bool:
    """Whether two position reports from different links have one sender.

    System ids alone cannot tell, as vehicles on links of their own often all keep 1. Nor can
    hardware ids, which every SITL on a machine shares.
    """
    north = (first.lat - second.lat) * 0.0111
    east = (first.lon - second.lon) * 0.0111 * math.cos(math.radians(first.lat / 1e7))
    return bool(
        first.get_srcSystem() == second.get_srcSystem()
        and math.hypot(east, north) < _SAME_PLACE
        and abs(first.time_boot_ms - second.time_boot_ms) < _SAME_CLOCK_MS
    )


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
