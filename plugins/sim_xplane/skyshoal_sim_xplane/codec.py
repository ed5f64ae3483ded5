"""X-Plane's UDP datagrams: four letters, a byte that varies by version, a little-endian body."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

UNUSED = -999.0
"""In a DATA column: no value on output, and "leave it alone" on input."""
KNOT = 1852 / 3600
FOOT = 0.3048
STATE_ROWS = (3, 16, 17, 20, 21)
"""Speeds, rates, attitude, place and velocity: 185 bytes."""

_ROW = struct.Struct("<i8f")
_VALUE = struct.Struct("<if")
_POSITION = struct.Struct("<3d10f")
_BEACON = struct.Struct("<BBiiIH")


class Pose(NamedTuple):
    """Latitude and longitude are degrees; the rest is metres, seconds and radians."""

    lat: float
    lon: float
    altitude: float
    height: float
    """Above the ground."""
    heading: float
    pitch: float
    roll: float
    v_east: float = 0.0
    v_north: float = 0.0
    v_up: float = 0.0
    roll_rate: float = 0.0
    pitch_rate: float = 0.0
    yaw_rate: float = 0.0


class Rows(dict[int, tuple[float, ...]]):
    """DATA: eight columns by row number."""


class Values(dict[int, float]):
    """RREF: values by the number that each was subscribed under."""


class Beacon(NamedTuple):
    application: int
    """1 is X-Plane; 2 is Plane Maker."""
    version: int
    role: int
    """1 flies the aircraft; 2 is an external visual and 3 an instructor's station."""
    port: int
    name: str


def decode(datagram: bytes) -> Pose | Rows | Values | Beacon | None:
    """`None` for whatever is truncated, not a number, or not from X-Plane."""
    label, body = datagram[:4], datagram[5:]
    if label == b"RPOS" and len(body) == _POSITION.size:
        lon, lat, altitude, height, pitch, heading, roll, east, up, south, *rates = (
            _POSITION.unpack(body)
        )
        angles = map(math.radians, (heading, pitch, roll))
        return _if_sane(Pose._make((lat, lon, altitude, height, *angles, east, -south, up, *rates)))
    if label == b"DATA" and body and not len(body) % _ROW.size:
        return Rows({row[0]: row[1:] for row in _ROW.iter_unpack(body)})
    if label == b"RREF" and body and not len(body) % _VALUE.size:
        return Values({n: value for n, value in _VALUE.iter_unpack(body) if math.isfinite(value)})
    if label == b"BECN" and len(body) >= _BEACON.size:
        major, _, application, version, role, port = _BEACON.unpack_from(body)
        name = body[_BEACON.size :].partition(b"\0")[0].decode(errors="replace")
        return Beacon(application, version, role, port, name) if major == 1 else None
    return None


def major_version(internal: float) -> int:
    """104014, which is 10.40b14, gives 10."""
    return int(internal) // 10_000


def attitude(rows: Rows, version: int) -> tuple[float, float, float]:
    """Heading, pitch and roll."""
    pitch, roll, heading = map(math.radians, rows[17 if version >= 10 else 18][:3])
    return heading, pitch, roll


def body_rates(rows: Rows, version: int) -> tuple[float, float, float]:
    """Roll, pitch and yaw rate. X-Plane 12 changed both their order and their unit."""
    first, second, yaw = rows[16 if version >= 10 else 17][:3]
    if version >= 12:
        return math.radians(first), math.radians(second), math.radians(yaw)
    return second, first, yaw


def velocity(rows: Rows) -> tuple[float, float, float]:
    """East, north and up, from X-Plane's east, up and south."""
    east, up, south = rows[21][3:6]
    return east, -south, up


def pose_of(rows: Rows, version: int) -> Pose | None:
    try:
        lat, lon, altitude_ft, height_ft = rows[20][:4]
        place = lat, lon, altitude_ft * FOOT, height_ft * FOOT
        pose = Pose(*place, *attitude(rows, version), *velocity(rows), *body_rates(rows, version))
    except KeyError:
        return None
    return _if_sane(pose)


def _if_sane(pose: Pose) -> Pose | None:
    return pose if abs(pose.lat) <= 90 and all(abs(value) < 1e7 for value in pose) else None


def send_positions(rate: int) -> bytes:
    return struct.pack("<4sx10s", b"RPOS", b"%d" % rate)


def subscribe(dataref: str, number: int, rate: int) -> bytes:
    return struct.pack("<4sxii400s", b"RREF", rate, number, dataref.encode())


def write(dataref: str, value: float) -> bytes:
    return struct.pack("<4sxf500s", b"DREF", value, dataref.encode())


def command(path: str) -> bytes:
    return struct.pack("<4sx500s", b"CMND", path.encode())


def select_rows(rows: Iterable[int], on: bool = True) -> bytes:
    return (b"DSEL\0" if on else b"USEL\0") + b"".join(struct.pack("<i", row) for row in rows)


def direct_rows(host: str, port: int, on: bool = True) -> bytes:
    """DATA goes to this address alone, never back to whoever selected the rows."""
    return struct.pack("<4sxi16s8si", b"ISE4", 64, host.encode(), b"%d" % port, on)


def input_rows(rows: Mapping[int, Sequence[float]]) -> bytes:
    return b"DATA\0" + b"".join(
        _ROW.pack(row, *columns, *[UNUSED] * (8 - len(columns))) for row, columns in rows.items()
    )


def place(aircraft: int, pose: Pose, *, hold: bool) -> bytes:
    """Aircraft 0 is the user's. `hold` also switches its physics off."""
    angles = map(math.degrees, (pose.heading, pose.pitch, pose.roll))
    return struct.pack("<4sxi3d3f", b"VEHX" if hold else b"VEHS", aircraft, *pose[:3], *angles)
