"""Turns awaited commands into what every simulator understands, and sees when they are done."""

import math
from collections.abc import Sequence

import numpy as np

from skyshoal.backend import States
from skyshoal.components.legs import CORNER_CUT, Leg, aim, plan_legs
from skyshoal.messages import Abilities, Command, Phase, Point, Speeds
from skyshoal.vec import Vec3

_LONGEST_STEP = 1.0
"""Seconds between a simulator's steps."""
_TAKEOFF_SHORTFALL, _FINEST_HEIGHT = 0.15, 0.05
"""The usual tolerance would end a low takeoff early, even on the ground. So it may fall short by
only this share of its height, or by these metres."""
_IN_PLACE = ("land", "recharge")
"""Awaited commands that have no position to reach."""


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
        if action not in ("takeoff", "goto", "path", *_IN_PLACE):
            return command
        self.awaited[row] = command
        if action == "path":
            here = Vec3(*self._states.position[row].tolist())
            self._legs[row] = plan_legs(here, command, self._abilities[row])
        steer = self._aim(row)
        steer.takeoff = action == "takeoff"
        grounded = self._states.phase.item(row) <= Phase.ARMED
        return command if action in _IN_PLACE or (action == "takeoff" and grounded) else steer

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
            legs = self._legs.get(row, [])
            if len(legs) > 1:
                here = states.position[row].tolist()
                legs.pop()
                # Where points lie close together, it has passed several since the last look.
                near = CORNER_CUT + math.hypot(*states.velocity[row].tolist()) * _LONGEST_STEP
                while (
                    len(legs) > 1
                    and (legs[-1].end - here).dot(legs[-1].direction) <= 0
                    and legs[-1].end.distance(here) < near
                ):
                    legs.pop()
                turns[row] = self._aim(row)
            elif self.awaited[row].action == "land":
                if states.phase.item(row) == Phase.PARKED:
                    done.append(row)
            elif self.awaited[row].action == "recharge":
                if states.battery.item(row) >= self.awaited[row].target[2]:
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
        threshold = can.arrival_radius**2
        speeds = Speeds(command.rate, command.climb, command.descent)
        steer_to, overrun = target, direction
        if legs := self._legs.get(row):
            leg = legs[-1]
            target, speeds = leg.end, leg.speeds
            steer_to, overrun = aim(legs, can)
            if leg.lead is not None:
                weight, direction, threshold = (0, 0, 0), leg.direction, leg.lead
        elif command.action in _IN_PLACE:
            threshold = math.inf
        elif command.action == "takeoff":
            weight = (0, 0, vertical)
            if self._states.phase.item(row) <= Phase.ARMED:
                rise = target[2] - self._states.position.item(row, 2)
                within = max(_TAKEOFF_SHORTFALL * rise, _FINEST_HEIGHT)
                threshold = min(threshold, vertical * within**2)
        self._target[row], self._weight[row], self._direction[row] = target, weight, direction
        self._threshold[row] = threshold
        speed, climb, descent = speeds
        steer = Command(command.vehicle, "steer", steer_to, speed, climb=climb, descent=descent)
        steer.overrun, steer.on_path = overrun, bool(legs)
        return steer
