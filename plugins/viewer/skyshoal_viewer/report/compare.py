"""How far apart the same vehicle's tracks lie in two runs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skyshoal.backend import Phase
from skyshoal_common.geo import to_geodetic, to_local
from skyshoal_viewer.recording import AXES, origin_of
from skyshoal_viewer.report.study import Study

Floats = NDArray[np.float64]

_CANDIDATES = 8


class TrackError(NamedTuple):
    """Distances in metres, each sampled evenly in time."""

    times: Floats
    same_time: Floats
    since_launch: Floats
    """At the same time since each got under way: a real autopilot takes a while to start."""
    off_path: Floats
    """From the second run's positions to the nearest point of the first's path, at any time."""


def share_origin(first: Study, second: Study) -> bool:
    """Moves the second run's tracks into the first's frame. Returns whether they moved."""
    ours, theirs = origin_of(first.result), origin_of(second.result)
    if ours != theirs:
        values = second.tracks.values
        places = to_geodetic(theirs, *(values[axis].astype(float) for axis in AXES))
        values.update(zip(AXES, to_local(ours, *places), strict=True))
    return ours != theirs


def track_errors(first: Study, second: Study) -> dict[int, TrackError]:
    errors = {}
    for vehicle in sorted(set(first.tracks.ids) & set(second.tracks.ids)):
        ours, theirs = first.tracks.path(vehicle), second.tracks.path(vehicle)
        starts = _launch(first, vehicle), _launch(second, vehicle)
        errors[vehicle] = TrackError(
            *_apart(ours, theirs, 0, 0),
            _apart(ours, theirs, *starts)[1],
            _off_path(ours[1], theirs[1]),
        )
    return errors


def _launch(study: Study, vehicle: int) -> float:
    return next((at for at, phase in study.tracks.phases[vehicle] if phase == Phase.ACTIVE), 0.0)


def _apart(
    ours: tuple[Floats, Floats], theirs: tuple[Floats, Floats], our_start: float, their_start: float
) -> tuple[Floats, Floats]:
    """Over the time that both runs cover, counted from these starts."""
    times, their_times = ours[0] - our_start, theirs[0] - their_start
    shared = (times >= 0) & (times <= their_times[-1])
    there = np.transpose([np.interp(times[shared], their_times, axis) for axis in theirs[1].T])
    return times[shared], np.linalg.norm(ours[1][shared] - there, axis=1)


def _off_path(path: Floats, points: Floats) -> Floats:
    """To the nearest of the segments that meet the path's closest corners."""
    path = path[np.diff(path, axis=0, prepend=np.inf).any(axis=1)]
    corners = KDTree(path).query(points, range(1, min(_CANDIDATES, len(path)) + 1))[1]
    neighbours = np.clip(np.hstack([corners - 1, corners + 1]), 0, len(path) - 1)
    start = path[np.tile(corners, 2)]
    along, offset = path[neighbours] - start, points[:, None] - start
    reach = (along * offset).sum(axis=2) / np.maximum((along * along).sum(axis=2), 1e-12)
    gaps = offset - np.clip(reach, 0, 1)[..., None] * along
    distances: Floats = np.linalg.norm(gaps, axis=2).min(axis=1)
    return distances
