"""Mobility models, as arrays. Each makes straight legs, and each mover's follow from its key."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Dice
from skyshoal_mobility.placement import Box, Points, bounds, uniform_points

Rows = NDArray[np.int64]
Times = NDArray[np.float64]

_SHORTEST_LEG = 0.01
"""Seconds. In a box of no size, legs of no length would keep time from passing."""


class Tracks(ABC):
    """Where some movers are, as time goes by."""

    def __init__(self, starts: Points) -> None:
        self._from, self._to = starts.copy(), starts.copy()
        self._velocity = np.zeros_like(starts)
        self._left, self._arrives = np.zeros((2, len(starts)))
        self._legs = np.zeros(len(starts), np.int64)
        """How many legs each has begun."""

    def at(self, time: float) -> tuple[Points, Points]:
        """Positions and velocities, a row a mover. `time` must never go back."""
        while len(rows := (self._arrives <= time).nonzero()[0]):
            self._from[rows], self._left[rows] = self._to[rows], self._arrives[rows]
            self._to[rows], self._arrives[rows] = self._next_legs(rows)
            seconds = self._arrives[rows] - self._left[rows]
            seconds[seconds == 0] = math.inf  # a jump, which the next leg follows at once
            self._velocity[rows] = (self._to[rows] - self._from[rows]) / seconds[:, None]
            self._legs[rows] += 1
        return self._from + self._velocity * (time - self._left)[:, None], self._velocity.copy()

    @abstractmethod
    def _next_legs(self, rows: Rows) -> tuple[Points, Times]:
        """Where and when the legs end that these movers now begin."""


class RandomWaypoint(Tracks):
    def __init__(
        self,
        starts: Points,
        keys: Rows,
        seed: int,
        box: Box,
        speeds: tuple[float, float],
        pause: float,
    ) -> None:
        super().__init__(starts)
        self._keys, self._box, self._speeds, self._pause = keys, box, speeds, pause
        self._places, self._paces = Dice(seed, "waypoints"), Dice(seed, "speeds")

    def _next_legs(self, rows: Rows) -> tuple[Points, Times]:
        here, keys, (least, most) = self._from[rows], self._keys[rows], self._speeds
        if most == 0:
            return here, np.full(len(rows), math.inf)
        trip, pausing = np.divmod(self._legs[rows], 2)
        there = uniform_points(self._box, self._places, keys, trip)
        speed = least + (most - least) * self._paces.uniform(keys, trip)
        seconds = np.maximum(np.linalg.norm(there - here, axis=1) / speed, _SHORTEST_LEG)
        return (
            np.where(pausing[:, None], here, there),
            self._left[rows] + np.where(pausing, self._pause, seconds),
        )


class GaussMarkov(Tracks):
    """Speed, heading and climb each follow x' = mean + m (x - mean) + sqrt(1 - m²) noise.

    The legs run through open space, and `at` mirrors them into the box. So a mover bounces off
    a wall at the moment that it gets there, and loses no speed.
    """

    def __init__(
        self,
        starts: Points,
        keys: Rows,
        seed: int,
        box: Box,
        speed: float,
        deviations: tuple[float, float, float],
        memory: float,
        interval: float,
    ) -> None:
        super().__init__(starts)
        self._keys, self._memory, self._interval = keys, memory, interval
        self._low, self._high = bounds(box)
        self._noise, self._deviations = Dice(seed, "changes"), np.array(deviations) * (speed > 0)
        self._mean = np.zeros_like(starts)
        self._mean[:, 0] = speed
        self._mean[:, 1] = math.tau * Dice(seed, "headings").uniform(keys)
        # Starting with the full spread makes the first second like any later one.
        self._state = self._mean + self._draw(keys, np.full(len(keys), -1))

    def at(self, time: float) -> tuple[Points, Points]:
        position, velocity = super().at(time)
        size = self._high - self._low
        crossings, depth = np.divmod(position - self._low, np.where(size, size, 1))
        returning = crossings % 2 == 1
        position = self._low + np.where(returning, size - depth, depth)
        velocity = np.where(returning, -velocity, velocity)
        return np.where(size, position, self._low), np.where(size, velocity, 0)

    def _draw(self, keys: Rows, legs: Rows) -> Points:
        noise: Points = self._noise.normal(keys[:, None], legs[:, None], range(3))
        noise *= self._deviations
        return noise

    def _next_legs(self, rows: Rows) -> tuple[Points, Times]:
        mean, memory = self._mean[rows], self._memory
        noise = self._draw(self._keys[rows], self._legs[rows])
        state = mean + memory * (self._state[rows] - mean) + math.sqrt(1 - memory**2) * noise
        speed, heading, climb = state.T
        speed = np.maximum(speed, 0)
        velocity = np.stack([speed * np.sin(heading), speed * np.cos(heading), climb], axis=1)
        self._state[rows] = state
        return self._from[rows] + velocity * self._interval, self._left[rows] + self._interval


class Route(NamedTuple):
    """One mover's fixes, in time order."""

    times: Times
    points: Points


class Replay(Tracks):
    """Each stands at its first point until that point's time, and at its last for ever."""

    def __init__(self, routes: list[Route]) -> None:
        super().__init__(np.array([route.points[0] for route in routes]))
        self._times = np.concatenate([[*route.times, math.inf] for route in routes])
        self._points = np.concatenate([[*route.points, route.points[-1]] for route in routes])
        self._first = np.cumsum([0] + [len(route.times) + 1 for route in routes[:-1]])

    def _next_legs(self, rows: Rows) -> tuple[Points, Times]:
        fix = self._first[rows] + self._legs[rows]
        return self._points[fix], self._times[fix]
