"""Gathers the states of all simulators into tracks with the same times."""

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Phase, StateBatch, States
from skyshoal_world.shapes import Floats, Integers


class Tracks:
    """A stretch of the run. Each vehicle goes straight from one of the `times` to the next."""

    def __init__(self, times: Integers, points: Floats, phases: Floats) -> None:
        self.times = times
        self.points = points
        """By time, axis and vehicle."""
        self.phases = phases
        """By time and vehicle."""

    def halves(self) -> tuple["Tracks", "Tracks"]:
        middle = len(self.times) // 2
        first, second = (
            Tracks(self.times[part], self.points[part], self.phases[part])
            for part in (slice(middle + 1), slice(middle, None))
        )
        return first, second

    def under_way(self, steps: Integers, vehicles: Integers) -> NDArray[np.bool_]:
        phases = self.phases[steps + 1, vehicles]
        under_way: NDArray[np.bool_] = (phases == Phase.ACTIVE) | (phases == Phase.LANDING)
        return under_way


class Gatherer:
    def __init__(self) -> None:
        self.waiting_bytes = 0
        self._batches: dict[bytes, list[StateBatch]] = {}
        self._periods: dict[int, int] = {}
        self._taken_ns = 0

    @property
    def ids(self) -> Integers:
        """The vehicles, in the order that tracks have them."""
        return np.frombuffer(b"".join(self._batches), np.uint16).astype(np.int64)

    def expect(self, first_vehicle: int, period_ns: int) -> None:
        self._periods[first_vehicle] = period_ns

    def add(self, batch: StateBatch) -> None:
        self._batches.setdefault(batch.vehicles, []).append(batch)
        self.waiting_bytes += len(batch.table)

    def latest(self, vehicle: int) -> Floats:
        for ids, batches in self._batches.items():
            if len(rows := (np.frombuffer(ids, np.uint16) == vehicle).nonzero()[0]):
                table = np.frombuffer(batches[-1].table).reshape(len(ids) // 2, -1)
                position: Floats = States(table).position[rows[0]]
                return position
        raise KeyError(vehicle)

    def take(self, final: bool = False) -> Tracks | None:
        """From the end of the last stretch, as far as every simulator's vehicles are known."""
        self.waiting_bytes = 0
        ends = {ids: batches[-1].time_ns for ids, batches in self._batches.items()}
        until = latest = max(ends.values(), default=0)
        for ids, end in ends.items():
            # One that has let a step pass is at rest.
            if not final and end + self._periods[memoryview(ids).cast("H")[0]] > latest:
                until = min(until, end)
        if until <= self._taken_ns:
            return None
        times = np.array(sorted({
            batch.time_ns
            for batches in self._batches.values()
            for batch in batches
            if self._taken_ns <= batch.time_ns <= until
        }))  # fmt: skip
        points, phases = zip(*(self._resample(ids, times) for ids in ends), strict=True)
        self._taken_ns = until
        return Tracks(times, np.concatenate(points, axis=2), np.concatenate(phases, axis=1))

    def _resample(self, ids: bytes, times: Integers) -> tuple[Floats, Floats]:
        batches = self._batches[ids]
        own = np.array([batch.time_ns for batch in batches])
        shape = len(batches), len(ids) // 2, -1
        table = np.frombuffer(b"".join([batch.table for batch in batches]))
        states = States(table.reshape(shape[0] * shape[1], -1))
        points = np.ascontiguousarray(states.position.reshape(shape).transpose(0, 2, 1))
        phases = states.phase.reshape(shape[:2])
        before = own.searchsorted(times, "right") - 1
        del batches[: before[-1]]
        if np.array_equal(own, times):
            return points, phases
        after = np.minimum(before + 1, len(own) - 1)
        shares = (times - own[before]) / np.maximum(own[after] - own[before], 1)
        moves = (points[after] - points[before]) * shares[:, None, None]
        return points[before] + moves, phases[before]
