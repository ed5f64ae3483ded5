"""What the world does to the vehicles of any simulator: it bears them, and it destroys them."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from skyshoal.backend import Simulator
from skyshoal.messages import Abilities, Command, Phase

_GENTLE_SPEED = 1.0
"""Metres a second at which an aircraft may touch something without having been told to land."""
_STEP_HEIGHT = 0.5
"""Metres. What rolls, lands or moves gently is stopped only by something higher."""
_REBOUND = 0.01
"""Metres from the wall at which a wreck stays."""
_TOUCHING = 0.05
_SLACK = 0.3
"""Metres by which a target may lie under the ground, and still be reached."""


class Crashes:
    """For a world that is not empty. Each step is taken as a straight line."""

    def __init__(self, simulator: Simulator[Any], abilities: list[Abilities]) -> None:
        self._simulator, self._context = simulator, simulator.context
        self._world, self._states = simulator.context.world, simulator.states
        self._before = self._states.position.copy()
        self._support = self._world.support(self._before)
        self._fast = np.zeros(len(abilities), bool)
        self._flies = np.array([can.takes_off for can in abilities])
        self.abilities = abilities
        if simulator.follows_ground:
            self.abilities = list(map(self._on_uneven_ground, abilities, self._support.tolist()))

    def raise_takeoff(self, row: int, command: Command) -> None:
        """Its height was counted from the ground at the vehicle's start."""
        if self._simulator.follows_ground:
            east, north, up = command.target
            height = up - self.abilities[row].ground
            command.target = east, north, height + self._support.item(row)

    def look(self, awaited: Mapping[int, Command]) -> None:
        """Judges the step that the simulator has just made."""
        states, before = self._states, self._before
        (rows,) = (states.position != before).any(axis=1).nonzero()
        if len(rows):
            starts, ends = before[rows], states.position[rows]
            support = self._world.support(ends)
            in_flight = (states.phase == Phase.ACTIVE) & (before[:, 2] > self._support)
            fragile = (in_flight & self._flies & self._fast)[rows]
            lift = np.outer(~fragile, (0, 0, _STEP_HEIGHT))
            shares = self._world.first_hit(starts + lift, ends + lift)
            shares[fragile & (ends[:, 2] <= support) & (shares > 1)] = 1
            self._support[rows] = support
            for index in (shares <= 1).nonzero()[0].tolist():
                self._crash(rows.item(index), shares.item(index))
            before[...] = states.position
        self._fast = np.square(states.velocity).sum(axis=1) > _GENTLE_SPEED**2
        if awaited:
            self._refuse_buried_targets(awaited)

    def _crash(self, row: int, share: float) -> None:
        start, vehicle = self._before[row], self._simulator.vehicles[row].id
        step = self._states.position[row] - start
        place = start + step * max(share - _REBOUND / math.hypot(*step), 0)
        self._support[row] = self._world.support(place)
        if self._states.phase[row] != Phase.DEAD:
            self._context.emit("kill", [vehicle], "crashed")
        self._simulator.crash(vehicle, place)

    def _refuse_buried_targets(self, awaited: Mapping[int, Command]) -> None:
        """A vehicle that sank gently onto the ground above its target would wait for ever."""
        position = self._states.position
        is_low = position[:, 2] <= self._support + _TOUCHING
        for row in np.flatnonzero(
            is_low & ~self._fast & (self._states.phase == Phase.ACTIVE)
        ).tolist():
            command = awaited.get(row)
            if not command or command.action not in ("goto", "path") or self.abilities[row].planar:
                continue
            if math.dist(command.target[:2], position[row, :2]) < 1:
                surface = float(self._world.surface(position[row]))
                is_solid = self._flies[row] or self._world.water
                touches = is_solid and position[row, 2] <= surface + _TOUCHING
                if touches and command.target[2] < surface - _SLACK:
                    reason = f"cannot go down to its target: the ground is at up = {surface:.1f}"
                    self._context.stall(command.vehicle, reason)

    def _on_uneven_ground(self, can: Abilities, support: float) -> Abilities:
        if can.planar:
            return attrs.evolve(can, ground=support, floor=-math.inf, ceiling=math.inf)
        if can.takes_off:
            return attrs.evolve(can, ground=support, floor=can.floor + self._world.lowest)
        return can
