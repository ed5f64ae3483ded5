"""What a vehicle knows of those around it: their beacons, and its own sensor's contacts."""

import math
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skyshoal import Node, Packet, Vec3
from skyshoal_navigation.orca import Neighbours

_STATE = struct.Struct("<7f")
_FRESH = 0.5
"""Seconds for which a beacon is better than a newer contact."""
_POSITION_GAIN, _VELOCITY_GAIN = 0.7, 0.35
"""Of the alpha-beta filter that finds a contact's velocity."""


@dataclass(frozen=True)
class Beacon:
    state: bytes
    """Position, velocity, and the share of the avoiding that it leaves to others. Packed, so that
    a listener can make one array of all that it has heard."""

    @classmethod
    def of(cls, position: Vec3, velocity: Vec3, gives_way: bool) -> "Beacon":
        return cls(_STATE.pack(*position, *velocity, 0.5 if gives_way else 1.0))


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
        if len(packet.data.state) == _STATE.size:  # a peer on a real link may send anything
            self._heard[packet.source] = packet

    def neighbours(self) -> Neighbours:
        """Each is taken to have kept its velocity since the latest news of it."""
        now = self._me.time
        oldest = now - self._memory
        for vehicle in [v for v, packet in self._heard.items() if packet.arrived_at < oldest]:
            del self._heard[vehicle]
        tracks = self._tracks(oldest) if self._sensor else []
        states = [packet.data.state for packet in self._heard.values()]
        states += [Beacon.of(track.position, track.velocity, False).state for track in tracks]
        times = [packet.sent_at for packet in self._heard.values()] + [each.time for each in tracks]
        table = np.frombuffer(b"".join(states), "<f4").reshape(-1, 7).astype(float)
        age = (now - np.array(times)).clip(0, self._memory)
        table[:, :3] += table[:, 3:6] * age[:, None] - self._me.position
        table = table[np.isfinite(table.sum(axis=1))]
        return Neighbours(table[:, :3], table[:, 3:6], table[:, 6].clip(0.5, 1))

    def _tracks(self, oldest: float) -> list[_Track]:
        """Those of which the sensor knows more than their beacons say."""
        self._sense(self._me.sensor(self._sensor or ""))
        self._sensed = {v: track for v, track in self._sensed.items() if track.time >= oldest}
        for vehicle, track in self._sensed.items():
            if vehicle in self._heard and self._heard[vehicle].sent_at < track.time - _FRESH:
                del self._heard[vehicle]
        return [track for vehicle, track in self._sensed.items() if vehicle not in self._heard]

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
                contact.bearing,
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
