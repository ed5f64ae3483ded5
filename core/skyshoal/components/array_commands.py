"""A simulator's side of the commands that array agents give to many vehicles at once."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from skyshoal.backend import Command, Simulator
from skyshoal.messages import STEER, VELOCITY


class ArrayCommands:
    """A vehicle that keeps to one kind of command only needs its new values, which a simulator may
    take as arrays. Every other row becomes an ordinary `Command`."""

    def __init__(self, vehicles: Sequence[int]) -> None:
        self.waiting = False
        self._vehicles, self._rows = vehicles, {each: row for row, each in enumerate(vehicles)}
        self._table = np.zeros((len(vehicles), 5))
        """As `Commands.arrays`."""
        self._last_kind = np.zeros(len(vehicles))

    def add(self, arrays: bytes) -> None:
        table = np.frombuffer(arrays).reshape(-1, 5)
        np.copyto(self._table, table, where=table[:, :1] != 0)
        self.waiting = True

    def notice(self, command: Command) -> None:
        """For each ordinary command that the simulator is given."""
        kind = {"steer": STEER, "velocity": VELOCITY}.get(command.action, 0)
        self._last_kind[self._rows[command.vehicle]] = kind

    def take_singles(self, simulator: Simulator[Any], lost: Iterable[int]) -> list[Command]:
        """Those that cannot go as arrays. Vehicles that are `lost` to their agent get none."""
        kind = self._table[:, 0]
        kind[[self._rows[vehicle] for vehicle in lost]] = 0
        changed = kind != self._last_kind
        if not simulator.retargets:
            changed |= kind == STEER
        if not simulator.takes_velocities:
            changed |= kind == VELOCITY
        (rows,) = (changed & (kind != 0)).nonzero()
        commands = [
            Command(
                self._vehicles[row],
                "steer" if each == STEER else "velocity",
                (east, north, up),
                None if math.isnan(rate) else rate,
            )
            for row, (each, east, north, up, rate) in zip(
                rows.tolist(), self._table.take(rows, axis=0).tolist(), strict=True
            )
        ]
        kind[rows] = 0
        return commands

    def give_the_rest(self, simulator: Simulator[Any]) -> None:
        for kind, give in ((STEER, simulator.retarget), (VELOCITY, simulator.set_velocities)):
            (rows,) = (self._table[:, 0] == kind).nonzero()
            if len(rows):
                table = self._table.take(rows, axis=0)
                give(rows, table[:, 1:4], table[:, 4])
        self._table[:, 0], self.waiting = 0, False
