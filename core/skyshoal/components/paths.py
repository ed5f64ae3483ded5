"""Turns awaited commands into what every simulator understands, and sees when they are done."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skyshoal.backend import States
from skyshoal.messages import Abilities, Command, Phase, Point
from skyshoal.vec import Vec3

_CORNER_CUT = 1.0
"""Metres by which a vehicle that can stop may miss a corner of a path."""
_RESPONSE = 1.0
"""Seconds before a vehicle's velocity follows a new target."""


class Leg(NamedTuple):
    end: Vec3
    direction: Vec3
    aim: Point
    """Beyond the end, so that braking for it leaves the right speed for the corner."""
    lead: float
    """How far before the end to turn onto the next leg."""


def plan_legs(start: Vec3, path: Sequence[Point], speed: float, can: Abilities) -> list[Leg]:
    """All legs but the last, which is a plain `goto`. Reversed, so that the next one pops."""
    points = [start]
    for east, north, up in path:
        point = Vec3(east, north, start.up if can.planar else up)
        if point.distance(points[-1]) > 1e-6:
            points.append(point)
    steps = [after - before for before, after in pairwise(points)]
    braking = can.acceleration / 2
    # Changing velocity by `swing` cuts a corner by swing² / 8 acceleration at the very least.
    # Lag and tracking error multiply that by about five.
    swing = math.sqrt(8 * can.acceleration * _CORNER_CUT / 5)
    bends = [one.unit().distance(other.unit()) for one, other in pairwise(steps)]  # 2 sin(turn / 2)
    reachable = [0.0]
    for step, bend in zip(steps, bends, strict=False):
        from_last = math.sqrt(reachable[-1] ** 2 + braking * step.norm())
        reachable.append(min(speed, from_last, swing / max(bend, 1e-9)))
    legs, corner_speed = [], 0.0
    for index, bend in reversed(list(enumerate(bends))):
        end, direction, onward = points[index + 1], steps[index].unit(), steps[index + 1]
        stoppable = math.sqrt(corner_speed**2 + braking * onward.norm())
        corner_speed = min(reachable[index + 1], stoppable)
        if can.turn_radius:
            lead = can.turn_radius * min(1.0, math.tan(math.asin(min(bend / 2, 1.0))))
            beyond = 2 * can.turn_radius + speed**2 / (2 * braking)
        else:
            lead = corner_speed * bend * (corner_speed / can.acceleration + _RESPONSE) / 2
            beyond = corner_speed**2 / (2 * braking)
        east, north, up = end + direction * beyond
        # Heights are reached on their own, and aiming past one could mean aiming underground.
        if abs(direction.up) < 0.99 or not can.floor + 0.3 <= up <= can.ceiling:
            up = end.up
        lead = max(min(lead, steps[index].norm() / 2, onward.norm() / 2), 0.3)
        legs.append(Leg(end, direction, (east, north, up), lead))
    return legs


class PathFollower:
    def __init__(self, states: States, abilities: Sequence[Abilities]) -> None:
        self._states, self._abilities = states, abilities
        self.awaited: dict[int, Command] = {}
        """By row."""
        self._legs: dict[int, list[Leg]] = {}
        # A row is worth a look once (offset to target)·(weight × offset + direction) <= threshold.
        self._target, self._weight, self._direction = np.zeros((3, len(states), 3))
        self._threshold = np.full(len(states), -1.0)

    def translate(self, row: int, command: Command) -> Command:
        if row in self.awaited:
            self.forget(row)
        action = command.action
        if action not in ("takeoff", "goto", "path", "land"):
            return command
        self.awaited[row] = command
        if action == "path":
            can, here = self._abilities[row], Vec3(*self._states.position[row].tolist())
            self._legs[row] = plan_legs(here, command.path, command.rate or can.cruise_speed, can)
        steer = self._aim(row)
        grounded = self._states.phase.item(row) <= Phase.ARMED
        return command if action == "land" or (action == "takeoff" and grounded) else steer

    def forget(self, row: int) -> int:
        """Stops watching a row. Returns the ticket that was awaited, or 0."""
        self._weight[row] = self._direction[row] = 0
        self._threshold[row] = -1
        self._legs.pop(row, None)
        return self.awaited.pop(row).ticket if row in self.awaited else 0

    def look(self) -> tuple[list[int], dict[int, Command]]:
        """The rows whose commands are done, and new targets for those that passed a corner."""
        states = self._states
        offset = self._target - states.position
        measure = np.add.reduce(offset * (self._weight * offset + self._direction), axis=1)
        done, turns = [], {}
        for row in (measure <= self._threshold).nonzero()[0].tolist():
            if legs := self._legs.get(row):
                here = states.position[row].tolist()
                legs.pop()
                while (
                    legs
                    and (legs[-1].end - here).dot(legs[-1].direction) <= 0
                    and (legs[-1].end.distance(here) < _CORNER_CUT)
                ):
                    legs.pop()
                turns[row] = self._aim(row)
            elif self.awaited[row].action == "land":
                if states.phase.item(row) == Phase.PARKED:
                    done.append(row)
            elif math.hypot(*states.velocity[row].tolist()) <= self._abilities[
                row
            ].arrival_speed and (
                self.awaited[row].action != "takeoff" or states.phase.item(row) == Phase.ACTIVE
            ):
                done.append(row)
        return done, turns

    def _aim(self, row: int) -> Command:
        command, can = self.awaited[row], self._abilities[row]
        target: Point = command.target
        vertical = (can.arrival_radius / (can.arrival_height or can.arrival_radius)) ** 2
        weight: Point = (1, 1, 0 if can.planar else vertical)
        direction: Point = (0, 0, 0)
        aim, threshold = target, can.arrival_radius**2
        if legs := self._legs.get(row):
            (target, direction, aim, threshold), weight = legs[-1], (0, 0, 0)
        elif command.action == "land":
            threshold = math.inf
        elif command.action == "takeoff":
            weight = (0, 0, vertical)
        self._target[row], self._weight[row], self._direction[row] = target, weight, direction
        self._threshold[row] = threshold
        return Command(command.vehicle, "steer", aim, command.rate)
