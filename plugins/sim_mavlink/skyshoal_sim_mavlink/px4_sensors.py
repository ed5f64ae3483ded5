"""What PX4's sensors read on our quadrotors, as the MAVLink frames that it takes them in."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from skyshoal.scenario import Origin
from skyshoal_common.geo import to_geodetic
from skyshoal_sim_mavlink.link import mav
from skyshoal_sim_mavlink.physics import Array, Quadrotors

_SLOW_RATE, _GPS_RATE = 25, 10
"""Readings a second of the compass and barometer, and of GPS."""
_IMU_FIELDS, _ALL_FIELDS = 0x3F, 0x1BFF
_NOISE = np.array([*[0.02] * 3, *[0.002] * 3, *[0.002] * 3, 0.005, 0, 0, 0])[:, None]
"""In m/s², rad/s, gauss and hPa. PX4 takes a sensor whose reading never changes for broken."""
_NOISE_AT_ONCE = 100
_SEA_LEVEL_HPA, _SEA_LEVEL_KELVIN, _LAPSE, _PRESSURE_POWER = 1013.25, 288.15, 0.0065, 5.25588
_FIX_3D, _SATELLITES, _UNKNOWN_COURSE = 3, 12, 65535
_ACCURACY_CM = 30, 40


class _Framer:
    """Packs fields that are in the order of the wire, five times as fast as pymavlink."""

    def __init__(self, kind: Any) -> None:
        self._pack, self._extra = kind.unpacker.pack, bytes([kind.crc_extra])
        self._head = struct.pack("<BxxxBBHx", kind.unpacker.size, 1, 1, kind.id)

    def __call__(self, *fields: float) -> bytes:
        body: bytes = self._head + self._pack(*fields)
        checksum: int = mav.x25crc(body + self._extra).crc
        return b"\xfd" + body + checksum.to_bytes(2, "little")


_sensor_frame = _Framer(mav.MAVLink_hil_sensor_message)
_gps_frame = _Framer(mav.MAVLink_hil_gps_message)


class Sensors:
    def __init__(
        self, physics: Quadrotors, origin: Origin, starts: Array, seeds: Sequence[int]
    ) -> None:
        """`starts` has the east, north and up of each vehicle's first place, a row a vehicle."""
        self._physics, self._origin, self._starts = physics, origin, starts.T
        self._rate = round(1 / physics.dt)
        self._field = _magnetic_field(origin)
        self._generators = [np.random.default_rng(seed) for seed in seeds]
        self._noise: list[Array] = []
        self._readings = np.zeros((len(_NOISE), len(seeds)))

    def frames(self, step: int) -> list[bytes]:
        """For each vehicle. The time in them becomes PX4's clock."""
        physics, readings, fields = self._physics, self._readings, _IMU_FIELDS
        time_us = self.time_us(step)
        readings[0:3], readings[3:6] = physics.accelerometer, physics.gyro
        if step % (self._rate // _SLOW_RATE) == 0:
            fields, altitude = _ALL_FIELDS, self._origin.alt + self._place()[2]
            kelvin = _SEA_LEVEL_KELVIN - _LAPSE * altitude
            readings[6:9] = physics.in_body_axes(self._field)
            readings[9] = _SEA_LEVEL_HPA * (kelvin / _SEA_LEVEL_KELVIN) ** _PRESSURE_POWER
            readings[11], readings[12] = altitude, kelvin - 273.15
        rows = (readings + self._next_noise()).T.tolist()
        frames = [_sensor_frame(time_us, *row, fields, 0) for row in rows]
        if step % (self._rate // _GPS_RATE) == 0:
            return [fix + frame for fix, frame in zip(self._fixes(time_us), frames, strict=True)]
        return frames

    def time_us(self, step: int) -> int:
        return step * 1_000_000 // self._rate

    def _place(self) -> tuple[Array, Array, Array]:
        (north, east, down), starts = self._physics.position, self._starts
        return starts[0] + east, starts[1] + north, starts[2] - down

    def _fixes(self, time_us: int) -> list[bytes]:
        lat, lon, alt = to_geodetic(self._origin, *self._place())
        north, east, down = self._physics.velocity * 100
        columns = lat * 1e7, lon * 1e7, alt * 1000, np.hypot(north, east), north, east, down
        quality = _UNKNOWN_COURSE, _FIX_3D, _SATELLITES, 0, 0
        return [
            _gps_frame(time_us, *row[:3], *_ACCURACY_CM, *row[3:], *quality)
            for row in np.rint(columns).astype(int).T.tolist()
        ]

    def _next_noise(self) -> Array:
        if not self._noise:
            shape = _NOISE_AT_ONCE, len(_NOISE)
            draws = [generator.standard_normal(shape) for generator in self._generators]
            self._noise = list(np.stack(draws, axis=-1) * _NOISE)
        return self._noise.pop()


def _magnetic_field(origin: Origin) -> Array:
    """In gauss north, east and down. PX4 checks its compass against the Earth's field there."""
    from pymavlink.mavextra import get_mag_field_ef

    declination, dip, strength = get_mag_field_ef(origin.lat, origin.lon)
    declination, dip = math.radians(declination), math.radians(dip)
    level = math.cos(dip)
    direction = level * math.cos(declination), level * math.sin(declination), math.sin(dip)
    return np.array([strength * part for part in direction])
