"""Turns what the radios report into the fate of each packet."""

import math
import struct
from collections import deque
from collections.abc import Sequence
from typing import Any

from skyshoal.backend import SECOND, NetworkContext, Send, nanoseconds, packet_id
from skyshoal_common.pending import PendingReceivers

_LINGER_NS = 2 * SECOND
"""How long after a real burst a receiver on this machine may still report it."""
_POSITION = struct.Struct(">3f")


class Outcomes:
    def __init__(self, context: NetworkContext, members: Sequence[int], simulated: bool) -> None:
        self._context, self._ledger, self._members = context, context.ledger, members
        self._remote = frozenset(members) - context.run.local
        self._simulated = simulated
        self._pending = PendingReceivers(context.ledger, members)
        self._off_reasons: dict[int, str] = {}
        self._lingering: deque[tuple[int, int, str]] = deque()
        self.counts = {} if simulated else {"unexpected": 0}

    def set_radio(self, vehicle: int, on: bool) -> None:
        self._pending.set_radio(vehicle, on, self._context.off_reason)
        if not on:
            self._off_reasons[vehicle] = self._context.off_reason

    def add(self, packet: Send) -> bytes:
        """Returns what goes on the air. Other machines need the sender's position, for `range`."""
        self._pending.add(packet)
        position = self._context.states.position[packet.source]
        return (_POSITION.pack(*position) if self._remote else b"") + _content(packet)

    def take(self, report: str, time_ns: int, details: list[Any]) -> None:
        if report == "heard":
            self._heard(time_ns, *details)
        elif report == "missed":
            receiver, source, number, reason, rssi_dbm = details
            self._pending.miss(packet_id(source, number), receiver, reason, _or_nan(rssi_dbm))
        else:
            source, number, how = details
            if how == "radio_off":
                how = self._off_reasons[source]
            if self._simulated or how not in ("sent", "no_ack"):
                self._close(time_ns, packet_id(source, number), how)
            else:
                self._lingering.append((time_ns, packet_id(source, number), how))

    def expire(self) -> None:
        while self._lingering and self._lingering[0][0] + _LINGER_NS < self._context.time_ns:
            self._close(*self._lingering.popleft())

    def finish(self) -> None:
        while self._lingering:
            self._close(*self._lingering.popleft())

    def _heard(
        self,
        time_ns: int,
        receiver: int,
        source: int,
        destination: int,
        number: int,
        body_hex: str,
        rssi_dbm: float | None,
        airtime: float,
    ) -> None:
        packet, body = packet_id(source, number), bytes.fromhex(body_hex)
        skipped = _POSITION.size if self._remote else 0
        position, content = body[:skipped], body[skipped:]
        if source in self._remote and content:
            self._context.states.position[source] = _POSITION.unpack(position)
            # The machines share no clock, so all that is known of the delay is the time on air.
            sent_ns = max(0, time_ns - nanoseconds(airtime))
            kind, _, data = content.partition(b"\0")
            self._ledger.adopt(
                Send(sent_ns, source, packet, destination, data, kind.decode(errors="replace"))
            )
            self._ledger.deliver(packet, receiver, time_ns, _or_nan(rssi_dbm))
            self._ledger.close(packet, time_ns)
            return
        sent = self._ledger.open.get(packet)
        if sent and content == _content(sent) and receiver in self._pending.of(packet):
            self._pending.deliver(packet, receiver, time_ns, _or_nan(rssi_dbm))
        elif not self._simulated:
            self.counts["unexpected"] += 1

    def _close(self, time_ns: int, packet: int, how: str) -> None:
        """The sender has finished with a packet: reports each receiver that it has not reached."""
        if (sent := self._ledger.open.get(packet)) is None:
            return
        if how == "acknowledged":
            self._pending.deliver(packet, sent.destination, time_ns)
        elif how in ("sent", "no_ack"):
            self._pending.give_up(packet, time_ns, "unknown" if how == "sent" else how)
        else:
            self._pending.abandon(packet, time_ns, how)


def _content(packet: Send) -> bytes:
    """A typed message's class, a zero, and the data."""
    return packet.kind.encode() + b"\0" + packet.data


def _or_nan(rssi_dbm: float | None) -> float:
    return math.nan if rssi_dbm is None else rssi_dbm
