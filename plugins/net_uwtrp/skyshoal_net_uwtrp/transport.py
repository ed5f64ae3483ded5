"""A station's payloads: fragments, bounded queues, reassembly, and refusing duplicates."""

from collections import defaultdict, deque
from collections.abc import Callable

from skyshoal.backend import Send
from skyshoal_net_uwtrp.frames import SEQUENCES, Segment
from skyshoal_net_uwtrp.tracker import Tracker

_REMEMBERED = 4096
"""How many sequence numbers of each origin are checked for duplicates: four full queues."""
_WINDOW = (1 << _REMEMBERED) - 1
_CATCH_UP_FRAMES = 2
"""Frames by which an origin that had to wait may catch up."""
_UNFINISHED = 8
"""Payloads of one origin that may await further fragments."""


class Transport:
    def __init__(self, address: int, tracker: Tracker, fragment: int, queue: int) -> None:
        self._address, self._tracker = address, tracker
        self._fragment, self._limit = fragment, queue
        self.own: deque[Segment] = deque()
        self._queues = {address: self.own}
        self._served: dict[int, int] = {}
        """Bytes sent, by origin."""
        self._sequence = 0
        self._seen: dict[int, tuple[int, int]] = {}
        self._unfinished: dict[int, dict[int, dict[int, bytes]]] = defaultdict(dict)

    def submit(self, packet: Send, destination: int) -> None:
        data, size = packet.data, self._fragment
        pieces = [data[at : at + size] for at in range(0, len(data) or 1, size)]
        payload = self._address, self._sequence
        if len(self.own) + len(pieces) > self._limit or payload in self._tracker.open:
            self._tracker.refuse(packet, "queue_full")
            return
        self._tracker.begin(payload, packet)
        for part, piece in enumerate(pieces):
            place = self._sequence, part, len(pieces)
            self.own.append(Segment(self._address, destination, destination, *place, piece))
            self._tracker.hold([self.own[-1]])
            self._sequence = (self._sequence + 1) % SEQUENCES

    def relay(self, segment: Segment) -> None:
        queue = self._queues.setdefault(segment.origin, deque())
        if len(queue) < self._limit:
            queue.append(segment)
            self._tracker.hold([segment])
        else:
            self._tracker.miss(segment, self._address, "queue_full")

    def load(self, room: int, own: bool, via: Callable[[Segment], int]) -> tuple[Segment, ...]:
        """Takes what fits, from the least served origin first. The caller releases the copies."""
        loaded, served = [], self._served
        origins = [o for o, queue in self._queues.items() if queue and (own or o != self._address)]
        floor = max(served.values(), default=0) - _CATCH_UP_FRAMES * room
        for origin in origins:
            served[origin] = max(served.get(origin, floor), floor)
        while origins:
            origin = min(origins, key=served.__getitem__)
            queue = self._queues[origin]
            segment = queue[0]._replace(via=via(queue[0]))
            size = segment.size(self._address)
            if fits := size <= room:
                room -= size
                served[origin] += size
                loaded.append(segment)
                queue.popleft()
            if not (fits and queue):
                origins.remove(origin)
        return tuple(loaded)

    @property
    def waiting(self) -> bool:
        return any(self._queues.values())

    def discard(self, reason: str) -> None:
        for queue in self._queues.values():
            self._tracker.release(queue, reason)
            queue.clear()

    def is_new(self, segment: Segment) -> bool:
        """True once for each segment, however often retries and relays repeat it."""
        if segment.origin == self._address:
            return False
        newest, seen = self._seen.get(segment.origin) or (segment.sequence, 0)
        behind = (newest - segment.sequence) % SEQUENCES
        if behind >= _REMEMBERED:
            newest, seen, behind = segment.sequence, seen << SEQUENCES - behind & _WINDOW, 0
            # Leftovers must be gone before their sequence numbers come round again.
            if unfinished := self._unfinished.get(segment.origin):
                for first in [f for f in unfinished if (newest - f) % SEQUENCES >= _REMEMBERED]:
                    del unfinished[first]
        bit = 1 << behind
        self._seen[segment.origin] = newest, seen | bit
        return not seen & bit

    def accept(self, segment: Segment) -> None:
        data, payload = segment.data, segment.payload
        if segment.parts > 1:
            unfinished = self._unfinished[segment.origin]
            pieces = unfinished.setdefault(payload[1], {})
            pieces[segment.part] = data
            if len(pieces) < segment.parts:
                if len(unfinished) > _UNFINISHED:
                    del unfinished[next(iter(unfinished))]
                return
            data = b"".join(piece for _, piece in sorted(unfinished.pop(payload[1]).items()))
        self._tracker.deliver(payload, self._address, data)
