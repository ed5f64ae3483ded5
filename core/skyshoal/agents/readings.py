"""The latest reading of each sensor, unpacked only when an agent asks."""

import struct
from collections import namedtuple
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Listing
from skyshoal.messages import SECOND, Readings


class _Feed:
    """One sensor on the vehicles of one simulator."""

    def __init__(self, readings: Readings) -> None:
        self.kind = namedtuple("Reading", (*readings.fields, "time"))  # type: ignore[misc]
        self.row = struct.Struct(f"{len(readings.fields)}d")
        self.latest = readings
        self.unpacked: dict[int, list[list[Any]]] = {}

    def lists(self) -> dict[int, list[list[Any]]]:
        """Each vehicle's list, by the place of its field."""
        if not self.unpacked:
            latest = self.latest
            count = len(latest.table) // self.row.size
            for field, packed in latest.lists.items():
                self.unpacked[latest.fields.index(field)] = Listing.unpack(packed).lists(count)
        return self.unpacked


class LatestReadings:
    def __init__(self) -> None:
        self._feeds: dict[tuple[str, bytes], _Feed] = {}
        self._places: dict[tuple[int, str], tuple[_Feed, int]] = {}

    def update(self, readings: Readings) -> None:
        key = readings.sensor, readings.vehicles
        if key not in self._feeds:
            feed = self._feeds[key] = _Feed(readings)
            for row, vehicle in enumerate(memoryview(readings.vehicles).cast("H")):
                self._places[vehicle, readings.sensor] = feed, row * feed.row.size
        feed = self._feeds[key]
        feed.latest, feed.unpacked = readings, {}

    def read(self, vehicle: int, sensor: str) -> Any:
        """None if the vehicle has no such sensor."""
        if (vehicle, sensor) not in self._places:
            return None
        feed, offset = self._places[vehicle, sensor]
        values: Any = feed.row.unpack_from(feed.latest.table, offset)
        if feed.latest.lists:
            values = list(values)
            for field, lists in feed.lists().items():
                values[field] = list(lists[offset // feed.row.size])
        return tuple.__new__(feed.kind, (*values, feed.latest.time_ns / SECOND))

    def read_many(self, vehicles: NDArray[np.int64], sensor: str) -> Any:
        """As `read`, with an array for each field. The vehicles share a simulator."""
        if (place := self._places.get((int(vehicles[0]), sensor))) is None:
            return None
        feed = place[0]
        ids = np.frombuffer(feed.latest.vehicles, np.uint16)
        table = np.frombuffer(feed.latest.table).reshape(len(ids), -1)
        rows = ids.searchsorted(vehicles)
        columns: list[Any] = list(table.take(rows, axis=0).T)
        for field, packed in feed.latest.lists.items():
            columns[feed.latest.fields.index(field)] = Listing.unpack(packed).arrays(rows, len(ids))
        return tuple.__new__(feed.kind, (*columns, feed.latest.time_ns / SECOND))
