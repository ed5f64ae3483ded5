"""Turns what the radios report into the fate of each packet."""

import math
import struct
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from skyshoal.backend import BROADCAST, SECOND, NetworkContext, Send, nanoseconds

_LINGER_NS = 2 * SECOND
"""How long after a real burst a receiver on this machine may still come up with it."""
_NEVER_SENT = ("queue_full", "channel_busy", "radio_off")
_NUMBER_MASK = 2**32 - 1
_POSITION = struct.Struct(">3f")


def number_of(packet: Send) -> int:
    return packet.id & _NUMBER_MASK


class Accounts:
    def __init__(self, context: NetworkContext, members: Sequence[int], simulated: bool) -> None:
        self._context, self._ledger, self._members = context, context.ledger, members
        self._remote = frozenset(members) - context.run.local
        self._simulated = simulated
        self._reached: defaultdict[int, set[int]] = defaultdict(set)
        self._misses: defaultdict[int, dict[int, tuple[str, float]]] = defaultdict(dict)
        self._lingering: deque[tuple[int, int, str]] = deque()
        self.counts = {} if simulated else {"unexpected": 0}

    def body(self, packet: Send) -> bytes:
        """What goes on the air. Another machine needs the sender's position, to apply `range`."""
        position = self._context.states.position[packet.source]
        return (_POSITION.pack(*position) if self._remote else b"") + _content(packet)

    def take(self, report: str, time_ns: int, details: list[Any]) -> None:
        if report == "heard":
            self._heard(time_ns, *details)
        elif report == "missed":
            receiver, source, number, reason, rssi_dbm = details
            if (packet := source << 32 | number) in self._ledger.open:
                self._misses[packet][receiver] = reason, _or_nan(rssi_dbm)
        else:
            source, number, how = details
            if self._simulated or how not in ("sent", "no_ack"):
                self._close(time_ns, source << 32 | number, how)
            else:
                self._lingering.append((time_ns, source << 32 | number, how))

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
        packet, body = source << 32 | number, bytes.fromhex(body_hex)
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
        if sent and content == _content(sent) and receiver not in self._reached[packet]:
            self._reached[packet].add(receiver)
            self._ledger.deliver(packet, receiver, max(time_ns, sent.time_ns), _or_nan(rssi_dbm))
        elif not self._simulated:
            self.counts["unexpected"] += 1

    def _close(self, time_ns: int, packet: int, how: str) -> None:
        """The sender is through with a packet: accounts for each receiver not yet reached."""
        reached, misses = self._reached.pop(packet, set()), self._misses.pop(packet, {})
        if (sent := self._ledger.open.get(packet)) is None:
            return
        time_ns = max(time_ns, sent.time_ns)
        if how == "acknowledged":
            self._ledger.deliver(packet, sent.destination, time_ns)
        elif how in _NEVER_SENT:
            self._ledger.close(packet, time_ns, how)
        else:
            everyone = [each for each in self._members if each != sent.source]
            unexplained = "no_ack" if how == "no_ack" else "unknown", math.nan
            for receiver in everyone if sent.destination == BROADCAST else [sent.destination]:
                if receiver not in reached:
                    self._ledger.drop(packet, receiver, time_ns, *misses.get(receiver, unexplained))
            self._ledger.close(packet, time_ns)


def _content(packet: Send) -> bytes:
    """A typed message's class, a zero, and the data."""
    return packet.kind.encode() + b"\0" + packet.data


def _or_nan(rssi_dbm: float | None) -> float:
    return math.nan if rssi_dbm is None else rssi_dbm
