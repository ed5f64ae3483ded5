"""Notes the vehicles that enter a no-fly zone, or leave the terrain that is known."""

import numpy as np

from skyshoal.backend import SECOND, Context
from skyshoal_world.landscape import Landscape
from skyshoal_world.shapes import Integers
from skyshoal_world.tracks import Tracks


class Bounds:
    def __init__(self, context: Context, ids: Integers) -> None:
        assert isinstance(context.world, Landscape)
        self.entries = 0
        self._context, self._world, self._ids = context, context.world, ids
        self._warned: set[int] = set()
        self._on_the_map = self._world.terrain.heights.size > 4

    def follow(self, tracks: Tracks) -> None:
        if len(self._world.zones.tops):
            self._note_entries(tracks)
        if self._on_the_map:
            self._note_leaving(tracks)

    def _note_entries(self, tracks: Tracks) -> None:
        points, times = tracks.points.transpose(0, 2, 1), tracks.times
        shares = self._world.first_forbidden(points[:-1], points[1:])
        inside = self._world.forbidden(points)
        enters = ((shares <= 1) | inside[1:]) & (~inside[:-1] | (times[:-1, None] == 0))
        steps, rows = enters.nonzero()
        if not len(steps):
            return
        share, start, vehicles = (
            np.minimum(shares[steps, rows], 1),
            points[steps, rows],
            self._ids[rows],
        )
        east, north, up = (start + (points[steps + 1, rows] - start) * share[:, None]).T
        when = times[steps] + (np.diff(times)[steps] * share).astype(np.int64)
        self.entries += len(steps)
        self._context.write(
            "no_fly_entries", time_ns=when, vehicle=vehicles, east=east, north=north, up=up
        )
        for vehicle, time_ns in zip(vehicles.tolist(), when.tolist(), strict=True):
            if vehicle not in self._warned:
                self._warned.add(vehicle)
                self._warn(vehicle, time_ns, f"entered a no-fly zone, {time_ns / SECOND:.1f} s in")

    def _note_leaving(self, tracks: Tracks) -> None:
        off = np.zeros(tracks.phases.shape, bool)
        for axis, lines in enumerate(self._world.terrain.axes()):
            off |= (tracks.points[:, axis] < lines[0]) | (tracks.points[:, axis] > lines[-1])
        if off.any():
            self._on_the_map = False
            step, row = np.argwhere(off)[0]
            text = (
                "went past the edge of the terrain, where the ground keeps the edge's height. Use "
                "a larger map, or raise `world.reach` or `world.hills.size`."
            )
            self._warn(self._ids.item(row), tracks.times.item(step), text)

    def _warn(self, vehicle: int, time_ns: int, text: str) -> None:
        self._context.notes.logs.append((time_ns, vehicle, "WARNING", text))
