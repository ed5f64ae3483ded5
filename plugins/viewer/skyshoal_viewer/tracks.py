"""Every vehicle's motion through a run, in bounded memory."""

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from skyshoal import Result
from skyshoal.backend import SECOND, nanoseconds
from skyshoal_viewer.recording import AXES, Columns, as_steps, vehicle_backends

_FINEST_NS = SECOND // 10
_MOST_SAMPLES = 1_500_000
_MOST_INSTANTS = 20_000
_DRIFT_SPEEDS = (0.1, 0.5)
"""Below half of its top speed so far, kept within these, a vehicle has no course."""
_QUANTITIES = (*AXES, "speed", "current", "energy", "pressure", "sensed_pressure")


class Tracks:
    """Each array has a column for each vehicle id; column 0 and unknown values are NaN.

    `values` have a row for each of `times`, holding the latest state. Turning and phases come
    from every recorded step.
    """

    def __init__(self, result: Result) -> None:
        columns = len(vehicle_backends(result.scenario)) + 1
        end_ns = nanoseconds(result.sim_time)
        most = min(_MOST_INSTANTS, _MOST_SAMPLES // columns)
        self.every_ns = _FINEST_NS * max(1, math.ceil(end_ns / most / _FINEST_NS))
        instants = np.arange(-(-end_ns // self.every_ns) + 1) * self.every_ns
        self.times = np.minimum(instants, end_ns) / SECOND
        self.values = {
            name: np.full((len(instants), columns), np.nan, np.float32) for name in _QUANTITIES
        }
        self.turning = np.zeros(columns)
        """Radians by which the course over the ground changed, left and right alike."""
        self.phases: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)
        """By vehicle: when it entered each `Phase`."""
        self._course = np.full(columns, np.nan)
        self._top_speed = np.zeros(columns)
        self._phase = np.full(columns, -1)
        for topic, _, block in result.blocks("states", "sensors/"):
            if topic == "states":
                self._add_states(as_steps(block))
            elif "pressure" in block:
                steps = as_steps(block)
                self._sample(steps, {"sensed_pressure": steps["pressure"]})
        self.values = {name: _held(values) for name, values in self.values.items()}
        own, sensed = self.values["pressure"], self.values.pop("sensed_pressure")
        self.values["pressure"] = np.where(np.isnan(own), sensed, own)
        self.ids = sorted(self.phases)

    def path(self, vehicle: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The times at which its position is known, and a row of east, north and up for each."""
        points = np.array([self.values[axis][:, vehicle] for axis in AXES], float).T
        known = ~np.isnan(points[:, 0])
        return self.times[known], points[known]

    def distances(self, attempts: Columns) -> NDArray[np.float32]:
        """From sender to receiver when each was sent. NaN where there was no receiver."""
        row = np.clip(attempts["sent_ns"] // self.every_ns, 0, len(self.times) - 1)
        row *= len(self.turning)
        source, receiver = row + attempts["source"], row + attempts["receiver"]
        squared = np.zeros(len(row), np.float32)
        for axis in AXES:
            squared += np.square(self.values[axis].take(source) - self.values[axis].take(receiver))
        return np.sqrt(squared)

    def _add_states(self, steps: Columns) -> None:
        ids, ground_speed = steps["vehicle"][0], np.hypot(steps["v_east"], steps["v_north"])
        self._sample(steps, steps | {"speed": np.hypot(ground_speed, steps["v_up"])})

        course = np.arctan2(steps["v_east"], steps["v_north"])
        top_speed = np.fmax(self._top_speed[ids], np.fmax.accumulate(ground_speed))
        course[ground_speed < np.clip(top_speed / 2, *_DRIFT_SPEEDS)] = np.nan
        course = _held(np.vstack([self._course[ids], course]))
        turns = (np.diff(course, axis=0) + math.pi) % math.tau - math.pi
        self.turning[ids] += np.nansum(np.abs(turns), axis=0)
        self._course[ids], self._top_speed[ids] = course[-1], top_speed[-1]

        phase = steps["phase"].astype(int)
        for at in zip(*np.diff(phase, axis=0, prepend=[self._phase[ids]]).nonzero(), strict=True):
            self.phases[int(ids[at[1]])].append((steps["time_ns"][at] / SECOND, int(phase[at])))
        self._phase[ids] = phase[-1]

    def _sample(self, steps: Columns, quantities: Columns) -> None:
        row = np.minimum(-(-steps["time_ns"][:, 0] // self.every_ns), len(self.times) - 1)
        last = np.diff(row, append=-1) != 0
        for name in quantities.keys() & self.values.keys():
            self.values[name][row[last, None], steps["vehicle"][0]] = quantities[name][last]


def _held(values: NDArray[np.floating]) -> NDArray[np.float32]:
    """Each NaN replaced by the last number above it: a vehicle at rest is not recorded."""
    rows = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(rows), axis=0).astype(np.float32)
