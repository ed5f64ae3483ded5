"""A simulator's side of the commands that array agents give to many vehicles at once."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Command, Simulator
from skyshoal.messages import STEER, VELOCITY


class ArrayCommands:
    """A vehicle that keeps to one kind of command only needs its new values, which a simulator may
    take as arrays. Every other row becomes an ordinary `Command`."""

    def __init__(self, simulator: Simulator[Any]) -> None:
        self.waiting = False
        self._vehicles, self._rows = simulator.vehicles, simulator.context.rows
        self._takers: dict[int, Callable[..., None]] = {}
        if simulator.retargets:
            self._takers[STEER] = simulator.retarget
        if simulator.takes_velocities:
            self._takers[VELOCITY] = simulator.set_velocities
        self._table = np.zeros((len(self._rows), 5))
        """As `Commands.arrays`."""
        self._last_kind = np.zeros(len(self._rows))
        self._usual = b""
        """The last kinds that all went as arrays, and the rows of each. They seldom change."""
        self._groups: list[tuple[Callable[..., None], NDArray[np.intp]]] = []

    def add(self, arrays: bytes) -> None:
        table = np.ndarray(self._table.shape, float, arrays)
        self._table = np.where(table[:, :1], table, self._table) if self.waiting else table.copy()
        self.waiting = True

    def notice(self, command: Command) -> None:
        """For each ordinary command that the simulator is given."""
        kind = {"steer": STEER, "velocity": VELOCITY}.get(command.action, 0)
        self._last_kind[self._rows[command.vehicle]] = kind
        self._usual = b""

    def take_singles(self, lost: Sequence[int]) -> list[Command]:
        """Those that cannot go as arrays. Vehicles that are `lost` to their agent get none."""
        kind = self._table[:, 0]
        if lost:
            kind[[self._rows[vehicle] for vehicle in lost]] = 0
        if kind.tobytes() == self._usual:
            return []
        changed = kind != self._last_kind
        for each in {STEER, VELOCITY} - self._takers.keys():
            changed |= kind == each
        (rows,) = (changed & (kind != 0)).nonzero()
        commands = [
            Command(
                self._vehicles[row].id,
                "steer" if each == STEER else "velocity",
                (east, north, up),
                None if math.isnan(rate) else rate,
            )
            for row, (each, east, north, up, rate) in zip(
                rows.tolist(), self._table.take(rows, axis=0).tolist(), strict=True
            )
        ]
        kind[rows] = 0
        self._usual = kind.tobytes()
        self._groups = [(take, (kind == each).nonzero()[0]) for each, take in self._takers.items()]
        return commands

    def give_the_rest(self) -> None:
        for take, rows in self._groups:
            if len(rows):
                table = self._table.take(rows, axis=0)
                take(rows, table[:, 1:4], table[:, 4])
        self.waiting = False
