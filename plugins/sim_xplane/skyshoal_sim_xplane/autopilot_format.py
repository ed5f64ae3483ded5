"""The datagrams between the link simulator and an autopilot. docs/link-simulator.md has tables."""

import struct
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from skyshoal_sim_xplane.controls import Dials
from skyshoal_sim_xplane.feed import State

VERSION = 1

_HEADER = struct.Struct("<4sBxHId")
_RECORD = struct.Struct("<H2xd3d11f")
_ORDER = struct.Struct("<4sBBHI6f")
_NO_DIALS = Dials(*[float("nan")] * len(Dials._fields))

MOST_VEHICLES = (65_507 - _HEADER.size) // _RECORD.size


class Kind(IntEnum):
    VELOCITY = 1
    BODY_VELOCITY = 2
    CONTROLS = 3
    TAKEOFF = 4
    LAND = 5


class Order(NamedTuple):
    kind: Kind
    frame: int
    """The frame that it answers."""
    values: tuple[float, ...]


def pack_states(
    vehicle: int, frame: int, time: float, states: Iterable[tuple[int, State]]
) -> bytes:
    return _HEADER.pack(b"SKYS", VERSION, vehicle, frame, time) + b"".join(
        [
            _RECORD.pack(
                who, s.time, *s.position, *s.velocity, s.heading, s.turn_rate, *s.dials or _NO_DIALS
            )
            for who, s in states
        ]
    )


def unpack_order(datagram: bytes, vehicle: int) -> Order:
    """Raises `ValueError`, saying what is wrong with it."""
    if len(datagram) != _ORDER.size:
        raise ValueError(f"it has {len(datagram)} bytes, not {_ORDER.size}")
    label, version, kind, addressee, frame, *values = _ORDER.unpack(datagram)
    if (label, version) != (b"SKYC", VERSION):
        raise ValueError(f"it does not start with SKYC and version {VERSION}")
    if addressee != vehicle:
        raise ValueError(f"it is for vehicle {addressee}")
    if not all(abs(value) < 1e6 for value in values):
        raise ValueError("a value is huge or not a number")
    return Order(Kind(kind), frame, tuple(values))
