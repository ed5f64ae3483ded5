"""The component that records a world's map once, and its targets as they move."""

import math
from typing import Any

import numpy as np

from skyshoal.backend import SECOND, Component, RunInfo
from skyshoal_world import geometry
from skyshoal_world.landscape import Landscape
from skyshoal_world.shapes import Prisms

_MOST_POINTS_A_SIDE = 257
_TARGET_PERIOD_NS = SECOND // 2


class Scenery(Component):
    @classmethod
    def wanted(cls, run: RunInfo) -> bool:
        return isinstance(run.world, Landscape)

    def start(self) -> None:
        context, world = self.context, self.context.world
        assert isinstance(world, Landscape)
        for warning in world.warnings:
            context.log(warning, level="WARNING")
        self._write_terrain(world)
        self._write_prisms("buildings", "building", world.buildings)
        self._write_prisms("zones", "zone", world.zones)
        self._write_points("chargers", world.chargers)
        if world.water:
            context.write("sea", up=0)
        self._targets = world.target_tracks()
        self._write_targets(0)
        if any(group.mobility for group in world.settings.targets):
            self.due = _TARGET_PERIOD_NS

    def advance(self, time_ns: int) -> int:
        if time_ns >= self.due:
            self._write_targets(time_ns)
            return time_ns + _TARGET_PERIOD_NS
        return self.due

    def _write_targets(self, time_ns: int) -> None:
        points = self._targets(time_ns / SECOND)
        self._write_points("targets", points, target=np.arange(len(points)) + 1)

    def _write_terrain(self, world: Landscape) -> None:
        if world.terrain is geometry.NO_TERRAIN:
            return
        heights, (easts, norths) = world.terrain.heights, world.terrain.axes()
        if heights.size == 4:  # a level sea floor has no edge, so draw it round the starts
            starts = np.array([vehicle.position for vehicle in self.context.plan.vehicles])
            easts, norths = np.transpose([starts.min(axis=0) - 500, starts.max(axis=0) + 500])[:2]
        every = math.ceil(max(heights.shape) / _MOST_POINTS_A_SIDE)
        east, north = np.meshgrid(easts[::every], norths[::every])
        self._write_points("terrain", np.stack([east, north, heights[::every, ::every]], axis=-1))

    def _write_prisms(self, table: str, key: str, prisms: Prisms) -> None:
        owners = np.repeat(np.arange(len(prisms.tops)), np.diff(prisms.first_walls))
        self.context.write(
            table,
            **{key: owners + 1},
            ring=prisms.rings,
            east=prisms.walls[:, 0],
            north=prisms.walls[:, 1],
            base=prisms.bases[owners],
            top=prisms.tops[owners],
        )

    def _write_points(self, table: str, points: Any, **columns: Any) -> None:
        east, north, up = np.reshape(points, (-1, 3)).T
        self.context.write(table, east=east, north=north, up=up, **columns)
