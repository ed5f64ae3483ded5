"""Follows the copies of each payload, to report its fate. The protocol never depends on this."""

from collections.abc import Iterable, Sequence

import attrs

from skyshoal import BackendError
from skyshoal.backend import Send
from skyshoal_common.pending import Fates, PendingReceivers
from skyshoal_net_uwtrp.events import Events
from skyshoal_net_uwtrp.frames import ALL, Segment


@attrs.define
class _Payload:
    packet: Send
    copies: int = 0
    """Of its fragments: queued, in the water, or kept for a retry."""
    reason: str = "out_of_range"
    """Why the latest copy was lost."""


class Tracker:
    def __init__(self, ids: Sequence[int], events: Events, fates: Fates, latency_ns: int) -> None:
        self._ids, self._events, self._latency_ns = ids, events, latency_ns
        self.pending = PendingReceivers(fates, ids)
        self.open: dict[tuple[int, int], _Payload] = {}

    def begin(self, payload: tuple[int, int], packet: Send) -> None:
        self.open[payload] = _Payload(packet)
        self.pending.add(packet)

    def refuse(self, packet: Send, reason: str) -> None:
        self.pending.add(packet)
        self.pending.abandon(packet.id, self._events.now, reason)

    def hold(self, segments: Iterable[Segment]) -> None:
        for segment in segments:
            self.open[segment.payload].copies += 1

    def release(self, segments: Iterable[Segment], reason: str = "") -> None:
        """With a reason, these copies were thrown away."""
        for segment in segments:
            payload = self.open[segment.payload]
            payload.copies -= 1
            payload.reason = reason or payload.reason
            if not payload.copies:
                del self.open[segment.payload]
                self.pending.close(payload.packet.id, self._events.now, payload.reason)

    def miss(self, segment: Segment, receiver: int, reason: str) -> None:
        """Notes why a receiver did not take a segment, in case no other copy gets through."""
        payload = self.open[segment.payload]
        if segment.destination == ALL:
            self.pending.miss(payload.packet.id, self._ids[receiver], reason)
        elif receiver == (segment.destination if segment.via == ALL else segment.via):
            payload.reason = reason

    def deliver(self, payload: tuple[int, int], receiver: int, data: bytes) -> None:
        packet = self.open[payload].packet
        if data != packet.data:
            raise BackendError(f"packet {packet.id} was reassembled wrongly")
        self.pending.deliver(packet.id, self._ids[receiver], self._events.now + self._latency_ns)
