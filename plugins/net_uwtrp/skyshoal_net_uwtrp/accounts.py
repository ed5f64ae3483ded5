"""Follows the copies of each payload, to report its fate. No station reads any of this."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import attrs

from skyshoal import BackendError
from skyshoal.backend import BROADCAST, Send
from skyshoal_net_uwtrp.events import Events
from skyshoal_net_uwtrp.frames import ALL, Segment


class Fates(Protocol):
    """The part of a `Ledger` that is needed here."""

    def deliver(self, packet: int, receiver: int, time_ns: int) -> None: ...

    def drop(self, packet: int, receiver: int, time_ns: int, reason: str) -> None: ...

    def close(self, packet: int, time_ns: int, reason: str) -> None: ...


@attrs.define
class _Account:
    packet: Send
    copies: int = 0
    """Of its fragments: queued, in the water, or kept for a retry."""
    reached: set[int] = attrs.Factory(set)
    missed: dict[int, str] = attrs.Factory(dict)
    reason: str = "out_of_range"


class Accounts:
    def __init__(self, ids: Sequence[int], events: Events, fates: Fates, latency_ns: int) -> None:
        self._ids, self._events, self._fates, self._latency_ns = ids, events, fates, latency_ns
        self.open: dict[tuple[int, int], _Account] = {}

    def begin(self, payload: tuple[int, int], packet: Send) -> None:
        self.open[payload] = _Account(packet)

    def refuse(self, packet: Send, reason: str) -> None:
        self._fates.drop(packet.id, packet.destination, self._events.now, reason)

    def hold(self, segments: Iterable[Segment]) -> None:
        for segment in segments:
            self.open[segment.payload].copies += 1

    def release(self, segments: Iterable[Segment], reason: str = "") -> None:
        """With a reason, these copies were thrown away."""
        for segment in segments:
            account = self.open[segment.payload]
            account.copies -= 1
            account.reason = reason or account.reason
            if not account.copies:
                self._settle(self.open.pop(segment.payload))

    def blame(self, segment: Segment, receiver: int, reason: str) -> None:
        """Notes why a receiver did not take a segment, in case no other copy gets through."""
        account = self.open[segment.payload]
        if segment.destination == ALL:
            if receiver != segment.origin:
                account.missed[receiver] = reason
        elif receiver == (segment.destination if segment.via == ALL else segment.via):
            account.reason = reason

    def deliver(self, payload: tuple[int, int], receiver: int, data: bytes) -> None:
        account = self.open[payload]
        if data != account.packet.data:
            raise BackendError(f"packet {account.packet.id} was reassembled wrongly")
        account.reached.add(receiver)
        arrival_ns = self._events.now + self._latency_ns
        self._fates.deliver(account.packet.id, self._ids[receiver], arrival_ns)

    def _settle(self, account: _Account) -> None:
        packet, now = account.packet, self._events.now
        if packet.destination == BROADCAST:
            for receiver, reason in account.missed.items():
                if receiver not in account.reached:
                    self._fates.drop(packet.id, self._ids[receiver], now, reason)
        self._fates.close(packet.id, now, account.reason)
