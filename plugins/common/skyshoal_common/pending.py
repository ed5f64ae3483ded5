"""For a network that learns a packet's fate one receiver at a time: who is still to be heard of."""

import math
from collections.abc import Sequence
from typing import Protocol

import attrs

from skyshoal.backend import BROADCAST, Send


class Fates(Protocol):
    """The part of a `Ledger` that is needed here."""

    def deliver(self, packet: int, receiver: int, time_ns: int, rssi_dbm: float) -> None: ...

    def drop(
        self, packet: int, receiver: int, time_ns: int, reason: str, rssi_dbm: float
    ) -> None: ...

    def close(self, packet: int, time_ns: int, reason: str) -> None: ...


@attrs.define
class _Entry:
    packet: Send
    receivers: set[int]
    misses: dict[int, tuple[str, float]] = attrs.Factory(dict)


class PendingReceivers:
    """Reports each receiver of a packet at most once, and closes the packet after the last.

    No outcome is dated before its send. A receiver whose radio is off loses packets for that
    reason, whatever the backend saw.
    """

    def __init__(self, fates: Fates, members: Sequence[int]) -> None:
        self._fates, self._members = fates, members
        self._entries: dict[int, _Entry] = {}
        self._off_reasons: dict[int, str] = {}

    def receivers(self, packet: Send) -> list[int]:
        """All to whom it is addressed."""
        if packet.destination != BROADCAST:
            return [packet.destination]
        return [member for member in self._members if member != packet.source]

    def add(self, packet: Send) -> None:
        """Starts to follow a packet. A broadcast with nobody to hear it is dropped at once."""
        self._entries[packet.id] = _Entry(packet, set(self.receivers(packet)))
        if not self._entries[packet.id].receivers:
            self.close(packet.id, packet.time_ns)

    def of(self, packet: int) -> set[int]:
        """Those that have neither got it nor lost it. Empty once it is closed. Do not change it."""
        entry = self._entries.get(packet)
        return entry.receivers if entry else set()

    def set_radio(self, vehicle: int, on: bool, off_reason: str) -> None:
        if on:
            self._off_reasons.pop(vehicle, None)
        else:
            self._off_reasons[vehicle] = off_reason

    def deliver(self, packet: int, receiver: int, time_ns: int, rssi_dbm: float = math.nan) -> bool:
        """False, and nothing is reported, if that receiver is not pending."""
        return self._report(packet, receiver, time_ns, "", rssi_dbm)

    def drop(
        self, packet: int, receiver: int, time_ns: int, reason: str, rssi_dbm: float = math.nan
    ) -> None:
        self._report(packet, receiver, time_ns, self._off_reasons.get(receiver, reason), rssi_dbm)

    def miss(self, packet: int, receiver: int, reason: str, rssi_dbm: float = math.nan) -> None:
        """Notes why a receiver missed one copy. `close` reports that, unless another arrives."""
        if entry := self._entries.get(packet):
            entry.misses[receiver] = reason, rssi_dbm

    def give_up(self, packet: int, time_ns: int, reason: str) -> None:
        """Drops it for every pending receiver: with its own miss, or else with `reason`."""
        if entry := self._entries.get(packet):
            for receiver in sorted(entry.receivers):
                self.drop(
                    packet, receiver, time_ns, *entry.misses.get(receiver, (reason, math.nan))
                )

    def close(self, packet: int, time_ns: int, reason: str = "out_of_range") -> None:
        """Drops it for those that missed it. With no outcome at all, it is lost once: `reason`."""
        if not (entry := self._entries.get(packet)):
            return
        for receiver, miss in entry.misses.items():
            self.drop(packet, receiver, time_ns, *miss)
        if self._entries.pop(packet, None):
            sent = entry.packet
            cause = self._off_reasons.get(sent.destination, reason)
            self._fates.close(packet, max(time_ns, sent.time_ns), cause)

    def abandon(self, packet: int, time_ns: int, reason: str) -> None:
        """Its sender has discarded it, so what receivers missed before no longer matters."""
        if entry := self._entries.pop(packet, None):
            self._fates.close(packet, max(time_ns, entry.packet.time_ns), reason)

    def _report(
        self, packet: int, receiver: int, time_ns: int, reason: str, rssi_dbm: float
    ) -> bool:
        entry = self._entries.get(packet)
        if entry is None or receiver not in entry.receivers:
            return False
        time_ns = max(time_ns, entry.packet.time_ns)
        if reason:
            self._fates.drop(packet, receiver, time_ns, reason, rssi_dbm)
        else:
            self._fates.deliver(packet, receiver, time_ns, rssi_dbm)
        entry.receivers.remove(receiver)
        if not entry.receivers:
            del self._entries[packet]
            self._fates.close(packet, time_ns, reason)
        return True
