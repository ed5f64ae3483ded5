"""The seeded time that a packet spends between its agent and its radio."""

import random
from collections.abc import Callable, Iterable
from heapq import heappop, heappush

import msgspec

from skyshoal.messages import Send
from skyshoal.packets import Packets


class HostLatency:
    def __init__(self, stream_of: Callable[[int], random.Random]) -> None:
        self.held: list[Send] = []
        """A heap of the sends that `pass_through` has not yet returned."""
        self._stream_of = stream_of
        self._draws: dict[int, Callable[[], float]] = {}
        self._left_ns: dict[int, int] = {}

    def pass_through(self, sends: list[Send], longest_ns: int, until_ns: int) -> list[Send]:
        """Takes sends in time order, and returns those that have left their hosts by then."""
        times = [send.time_ns for send in sends]
        self._add_latency(times, enumerate(send.source for send in sends), longest_ns)
        for send, time_ns in zip(sends, times, strict=True):
            heappush(self.held, msgspec.structs.replace(send, time_ns=time_ns))
        left = []
        while self.held and self.held[0].time_ns <= until_ns:
            left.append(heappop(self.held))
        return left

    def delay(self, packets: Packets, longest_ns: int) -> None:
        """Moves each one's `time_ns` to when it leaves its host."""
        times, ids = packets.times(), packets.ids()
        in_order = sorted(zip(times, ids, range(len(ids)), strict=True))
        self._add_latency(times, [(row, packet >> 32) for _, packet, row in in_order], longest_ns)

    def _add_latency(
        self, times: "list[int] | memoryview", sources: Iterable[tuple[int, int]], longest_ns: int
    ) -> None:
        """`sources` has each place in `times` with its sender, in the order of sending."""
        draws, left_ns = self._draws, self._left_ns
        for place, source in sources:
            if source not in draws:
                draws[source], left_ns[source] = self._stream_of(source).random, 0
            time_ns = times[place] + 1 + int(draws[source]() * longest_ns)
            if time_ns > left_ns[source]:  # or else it would overtake the packet before it
                left_ns[source] = time_ns
            times[place] = left_ns[source]
