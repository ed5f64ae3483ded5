"""Binary spray and wait (Spyropoulos, Psounis and Raghavendra, 2005).

A packet starts with a number of copies. Whoever has several gives half to each new vehicle that
it meets, and whoever has one keeps it until it meets the destination.
"""

import struct
from typing import Any

import attrs
from msgspec.structs import replace

from skyshoal.backend import setting
from skyshoal_routing.router import CONGESTION, MOST_LIFETIME, RoutedPacket, Router, RouterSettings

_COPIES = struct.Struct("!H")
_BEACON = b"\0"
_CONTACT_BEACONS = 1.5
"""For how many intervals after its beacon a vehicle is taken to be still in reach."""
_BURST = 32
"""Packets given to one vehicle at once. More would overflow a radio's queue, or wait too long."""
_BETWEEN_BURSTS = 0.1
_CONGESTED_BEACONS = 3
"""For how many intervals a full channel stops spraying, which would keep it full."""


@attrs.frozen
class CarrySettings(RouterSettings):
    buffer: int = setting(1000, "Packets that a vehicle can carry.", least=1)
    lifetime: float = setting(
        3600.0, "Seconds after which a packet is dropped.", above=0, most=MOST_LIFETIME
    )
    copies: int = setting(8, "The most vehicles that carry one packet.", least=1, most=65_535)
    beacon: float = setting(1.0, "Seconds between beacons.", least=0.01, most=1e6)


class Carry(Router):
    Settings = CarrySettings
    header_bytes = _COPIES.size
    revisits = True
    settings: CarrySettings

    def start(self) -> None:
        self._in_reach_until: dict[int, float] = {}
        self._spray_from = 0.0
        self._waiting: dict[int, dict[int, None]] = {}
        """The ids of held packets, by destination."""
        self._spraying: dict[int, None] = {}
        """The ids of those with copies to give."""
        self._holders: dict[int, set[int]] = {}
        """For each, the vehicles known to have it."""
        self.every(self.settings.beacon, lambda: self.send_control(_BEACON))

    def route(self, packet: RoutedPacket, sender: int | None) -> None:
        copies = self.settings.copies if sender is None else _copies(packet)
        self._store(packet, copies, {packet.source, sender or self.id})
        now = self.time
        self._in_reach_until = {v: end for v, end in self._in_reach_until.items() if end > now}
        if packet.destination in self._in_reach_until:
            self._give(packet.id, packet.destination)
        for neighbour in self._in_reach_until:
            self._give(packet.id, neighbour)

    def on_control(self, data: bytes, sender: int) -> None:
        self._in_reach_until[sender] = self.time + _CONTACT_BEACONS * self.settings.beacon
        if self.held:
            self._unload(sender)

    def on_failure(self, packet: RoutedPacket, neighbour: int, reason: str) -> None:
        if reason in CONGESTION:
            self._spray_from = self.time + _CONGESTED_BEACONS * self.settings.beacon
        else:
            self._in_reach_until.pop(neighbour, None)
        self._store(packet, _copies(packet), {packet.source})
        self._holders[packet.id].discard(neighbour)

    def _store(self, packet: RoutedPacket, copies: int, holders: set[int]) -> None:
        if held := self.held.get(packet.id):
            packet, copies = held, copies + _copies(held)
        if len(self._holders) > 2 * self.settings.buffer:
            self._forget_those_gone()
        self.hold(packet, _COPIES.pack(copies))
        self._holders.setdefault(packet.id, set()).update(holders)
        self._waiting.setdefault(packet.destination, {})[packet.id] = None
        if copies > 1:
            self._spraying[packet.id] = None

    def _forget_those_gone(self) -> None:
        indexes: list[dict[int, Any]] = [self._holders, self._spraying, *self._waiting.values()]
        for index in indexes:
            for packet in index.keys() - self.held.keys():
                del index[packet]

    def _unload(self, neighbour: int) -> None:
        if neighbour in self._in_reach_until:
            given = 0
            for packet in [*self._waiting.get(neighbour, ()), *self._spraying]:
                given += self._give(packet, neighbour)
                if given == _BURST:
                    self._spray_from = max(self._spray_from, self.time + _BETWEEN_BURSTS / 2)
                    self.after(_BETWEEN_BURSTS, self._unload, neighbour)
                    return

    def _give(self, packet_id: int, neighbour: int) -> bool:
        """Hands the neighbour its share of a packet, if it is due one."""
        packet = self.held.get(packet_id)
        if packet is None or packet.destination == neighbour:
            self._waiting.get(neighbour, {}).pop(packet_id, None)
            self._spraying.pop(packet_id, None)
            if packet:
                self.forward(packet, neighbour)
            return packet is not None
        holders, copies = self._holders[packet_id], _copies(packet)
        if copies == 1 or neighbour in holders or self.time < self._spray_from:
            return False
        holders.add(neighbour)
        # A failure hands back this very packet, and with it the share that it stands for.
        self.forward(replace(packet, header=_COPIES.pack(copies // 2)), neighbour, keep=True)
        self.hold(packet, _COPIES.pack(copies - copies // 2))
        if copies == 2:
            del self._spraying[packet_id]
        return True


def _copies(packet: RoutedPacket) -> int:
    return int(_COPIES.unpack(packet.header)[0])
