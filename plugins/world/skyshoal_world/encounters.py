"""Finds when vehicles came close, along the whole of each step and for many steps at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal_world.boxes import TooCrowded, overlapping
from skyshoal_world.shapes import Floats, Integers
from skyshoal_world.tracks import Tracks

RADIUS, NEAR_MISS = 0.5, 2.0
"""The defaults, in metres."""
_STEPS_A_BOX = 10
_MOST_PAIRS = 2_000_000
_MOST_STEPS_AT_ONCE = 500_000

ENCOUNTER = np.dtype(
    [
        ("pair", np.int64),  # the two vehicles' places in the tracks, as one number
        ("time_ns", np.int64),  # this and the next two are of the closest approach
        ("distance", float),
        ("place", float, 3),
        ("last_ns", np.int64),  # the end of its latest step
        ("counts", bool),
        ("begins", bool),
        ("goes_on", bool),
    ]
)
Records = NDArray[Any]


class Encounters:
    """An encounter lasts for as long as two vehicles are within `near_miss`, or touch.

    Vehicles that are put down side by side are not counted until both are under way, or have
    parted. Nothing depends on how the run is cut into stretches.
    """

    def __init__(self, radii: Floats, near_miss: float) -> None:
        self.open = np.zeros(0, ENCOUNTER)
        self._radii, self._near_miss = radii, near_miss
        self._margins = np.maximum(radii, near_miss / 2)
        self._ended: list[Records] = []

    def vehicles(self, encounters: Records) -> tuple[Integers, Integers]:
        return np.divmod(encounters["pair"], len(self._radii))

    def touch(self, encounters: Records) -> NDArray[np.bool_]:
        one, other = self.vehicles(encounters)
        touch: NDArray[np.bool_] = encounters["distance"] < self._radii[one] + self._radii[other]
        return touch

    def follow(self, tracks: Tracks) -> None:
        """Raises `TooCrowded` if even one step has too many vehicles in one place."""
        try:
            one, other, steps = self._candidates(tracks)
        except TooCrowded:
            if len(tracks.times) <= 2:
                raise
            for half in tracks.halves():
                self.follow(half)
            return
        if len(steps) or len(self.open):
            self._join(self._close_steps(tracks, one, other, steps))

    def take_ended(self, final: bool = False) -> Records:
        """In the order in which they ended."""
        ended: Records = np.concatenate([*self._ended, self.open if final else self.open[:0]])
        self._ended.clear()
        ended = ended[ended["counts"]]
        in_order: Records = ended[np.lexsort((ended["pair"], ended["last_ns"]))]
        return in_order

    def _candidates(self, tracks: Tracks) -> tuple[Integers, Integers, Integers]:
        """Pairs and steps at which the boxes round a few steps of both vehicles overlap."""
        points, count, steps = tracks.points, len(self._radii), len(tracks.times) - 1
        firsts = np.arange(0, steps, _STEPS_A_BOX)
        lows, highs = points[firsts], points[firsts]
        for step in range(1, min(_STEPS_A_BOX, steps) + 1):
            later = points[np.minimum(firsts + step, steps)]
            np.minimum(lows, later, out=lows)
            np.maximum(highs, later, out=highs)
        lows -= self._margins
        highs += self._margins
        # Laid side by side, the boxes of different times are searched together.
        apart = np.arange(len(firsts))[:, None] * (highs[:, 0].max() - lows[:, 0].min() + 1)
        lows[:, 0] += apart
        highs[:, 0] += apart
        boxes = np.hstack(list(lows)), np.hstack(list(highs))
        one, other = overlapping(boxes, boxes, _MOST_PAIRS)
        box, one, other = one[one < other] // count, one[one < other], other[one < other]
        if len(box) * _STEPS_A_BOX > _MOST_STEPS_AT_ONCE and steps > 1:
            raise TooCrowded
        within = firsts[box, None] + np.arange(min(_STEPS_A_BOX, steps))
        rows, columns = (within < steps).nonzero()
        return one[rows] % count, other[rows] % count, within[rows, columns]

    def _close_steps(
        self, tracks: Tracks, one: Integers, other: Integers, steps: Integers
    ) -> Records:
        """An `ENCOUNTER` for each step in which the pair is close."""
        points, times = tracks.points, tracks.times
        start, end = (points[at, :, other] - points[at, :, one] for at in (steps, steps + 1))
        move = end - start
        share = np.clip(-_dot(start, move) / np.maximum(_dot(move, move), 1e-300), 0, 1)
        nearest = start + move * share[:, None]
        limit = np.maximum(self._radii[one] + self._radii[other], self._near_miss) ** 2
        at_start, at_end = _dot(start, start), _dot(end, end)
        least = np.minimum(_dot(nearest, nearest), np.minimum(at_start, at_end))
        (close,) = (least < limit).nonzero()
        one, other, steps, share = one[close], other[close], steps[close], share[close]
        found = np.zeros(len(close), ENCOUNTER)
        found["pair"], found["distance"] = one * len(self._radii) + other, np.sqrt(least[close])
        found["last_ns"] = times[steps + 1]
        found["time_ns"] = times[steps] + ((times[steps + 1] - times[steps]) * share).astype(
            np.int64
        )
        here, there = points[steps, :, one], points[steps + 1, :, one]
        found["place"] = here + (there - here) * share[:, None] + nearest[close] / 2
        found["begins"], found["goes_on"] = (at_start >= limit)[close], (at_end < limit)[close]
        found["counts"] = found["begins"] | (
            tracks.under_way(steps, one) & tracks.under_way(steps, other)
        )
        return found

    def _join(self, steps: Records) -> None:
        """Merges the steps of each encounter, and keeps its closest approach."""
        steps = np.concatenate([self.open, steps])
        if not len(steps):
            return
        steps = steps[np.lexsort((steps["last_ns"], steps["pair"]))]
        begins = steps["begins"] | (np.diff(steps["pair"], prepend=-1) != 0)
        (firsts,) = begins.nonzero()
        lasts = np.append(firsts[1:], len(steps)) - 1
        joined = steps[np.lexsort((steps["distance"], begins.cumsum()))[firsts]]
        joined["counts"] = np.logical_or.reduceat(steps["counts"], firsts)
        for name in ("last_ns", "goes_on"):
            joined[name] = steps[name][lasts]
        self.open = joined[joined["goes_on"]]
        self._ended.append(joined[~joined["goes_on"]])


def _dot(one: Floats, other: Floats) -> Floats:
    return one[:, 0] * other[:, 0] + one[:, 1] * other[:, 1] + one[:, 2] * other[:, 2]
