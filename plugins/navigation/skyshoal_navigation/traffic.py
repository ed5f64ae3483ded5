"""What a vehicle knows of those around it: their beacons, and its own sensor's contacts."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skyshoal import Node, Packet, Vec3
from skyshoal_navigation.orca import Neighbours

_POSITION_GAIN, _VELOCITY_GAIN = 0.7, 0.35
"""Of the alpha-beta filter that finds a contact's velocity."""


@dataclass(frozen=True)
class Beacon:
    position: Vec3
    velocity: Vec3
    gives_way: bool


class _Track(NamedTuple):
    time: float
    position: Vec3
    velocity: Vec3
    readings: int


class Traffic:
    def __init__(self, me: Node, memory: float, sensor: str | None) -> None:
        self._me, self._memory, self._sensor = me, memory, sensor
        self._heard: dict[int, Packet] = {}
        self._sensed: dict[int, _Track] = {}
        self._sensed_at = -math.inf
        self.listening = me.on_packet(self._hear, Beacon)

    def _hear(self, packet: Packet) -> None:
        self._heard[packet.source] = packet

    def neighbours(self) -> Neighbours:
        """Each is taken to have kept its velocity since the latest news of it."""
        now = self._me.time
        oldest = now - self._memory
        self._heard = {v: p for v, p in self._heard.items() if p.arrived_at >= oldest}
        rows = {
            vehicle: (*b.position, *b.velocity, packet.sent_at, 0.5 if b.gives_way else 1.0)
            for vehicle, packet in self._heard.items()
            for b in [packet.data]
        }
        if self._sensor:
            self._sense(self._me.sensor(self._sensor))
            self._sensed = {v: track for v, track in self._sensed.items() if track.time >= oldest}
            for vehicle, track in self._sensed.items():
                # A fresh beacon is better, since it gives the velocity outright.
                if vehicle not in rows or self._heard[vehicle].sent_at < track.time - 0.5:
                    rows[vehicle] = (*track.position, *track.velocity, track.time, 1.0)
        table = np.array(list(rows.values())).reshape(-1, 8)
        table = table[np.isfinite(table).all(axis=1)]
        age = (now - table[:, 6:7]).clip(0, self._memory)
        offset = table[:, :3] + table[:, 3:6] * age - self._me.position
        return Neighbours(offset, table[:, 3:6], table[:, 7])

    def _sense(self, reading: Any) -> None:
        if not hasattr(reading, "contacts"):
            raise ValueError(f"the sensor {self._sensor!r} has no contacts: use a `range_bearing`")
        if not reading.time > self._sensed_at:
            return
        me, self._sensed_at = self._me, reading.time
        here = me.position - me.velocity * (me.time - reading.time)
        for contact in reading.contacts:
            level, bearing = (
                contact.range * math.cos(contact.elevation),
                contact.bearing + me.heading,
            )
            up = contact.range * math.sin(contact.elevation)
            seen = here + Vec3(level * math.sin(bearing), level * math.cos(bearing), up)
            self._sensed[contact.id] = _updated(self._sensed.get(contact.id), seen, reading.time)


def _updated(track: _Track | None, seen: Vec3, time: float) -> _Track:
    if track is None:
        return _Track(time, seen, Vec3(), 1)
    elapsed = time - track.time
    expected = track.position + track.velocity * elapsed
    gains = (1.0, 1.0) if track.readings == 1 else (_POSITION_GAIN, _VELOCITY_GAIN)
    position = expected + (seen - expected) * gains[0]
    velocity = track.velocity + (seen - expected) * (gains[1] / elapsed)
    return _Track(time, position, velocity, track.readings + 1)
