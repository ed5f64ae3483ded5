"""A swarm's commands. Those that return at once travel as arrays, and the rest go one by one."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal import CommandError
from skyshoal.backend import Command, Phase
from skyshoal.hosting import Commander, Services
from skyshoal.messages import STEER, VELOCITY
from skyshoal_swarm.rows import per_row

_FAR = 1e12


class Commands:
    """Whole arrays are screened at once. A row that fails is given to its vehicle's own
    `Commander`, which words the refusal as it would for a `Node`."""

    def __init__(self, host: Services, ids: NDArray[np.int64]) -> None:
        self.commanders = [host.commanders[vehicle] for vehicle in ids.tolist()]
        self.busy = np.zeros(len(ids), bool)
        self._host, self._ids = host, ids
        self._buffer = self.commanders[0].buffer  # a group has one simulator
        self._places = np.array([commander.row for commander in self.commanders])
        self._commanded = np.zeros(len(ids), bool)
        each = [commander.abilities for commander in self.commanders]
        self._can = each[0]
        self._floor, self._ceiling, self._slowest, self._fastest, self._cruise = np.array(
            [(c.floor, c.ceiling, c.least_speed, c.top_speed, c.cruise_speed) for c in each]
        ).T

    def steer(self, rows: NDArray[np.intp], position: ArrayLike, speed: ArrayLike | None) -> None:
        count = len(self._ids)
        target = per_row("position", position, count, 3)
        rate = self._cruise if speed is None else per_row("speed", speed, count)
        up = target[:, 2]
        fine = _finite(target) & (up >= self._floor) & (up <= self._ceiling)
        if speed is not None:
            fine &= (rate > 0) & (rate >= self._slowest) & (rate <= self._fastest) & (rate < _FAR)
        for row in self._doubtful(rows, fine):
            with self._blaming(row) as commander:
                commander.steer(target[row].tolist(), None if speed is None else rate[row])
        self._give(rows, STEER, target, rate)

    def set_velocity(
        self, rows: NDArray[np.intp], velocity: ArrayLike, yaw_rate: ArrayLike | None
    ) -> None:
        count = len(self._ids)
        target = per_row("velocity", velocity, count, 3)
        rate = np.full(count, np.nan) if yaw_rate is None else per_row("yaw_rate", yaw_rate, count)
        fine = _finite(target)
        if yaw_rate is not None:
            fine &= abs(rate) < _FAR
        if self._can.planar:
            fine &= target[:, 2] == 0
        for row in self._doubtful(rows, fine):
            with self._blaming(row) as commander:
                commander.set_velocity(
                    target[row].tolist(), None if yaw_rate is None else rate[row]
                )
        self._give(rows, VELOCITY, target, rate)

    def check(
        self, rows: NDArray[np.intp], command: Callable[[Commander, int], Command]
    ) -> dict[int, Command]:
        """Makes each row's command, or raises for the first that cannot be obeyed."""
        made = {}
        for row in rows.tolist():
            with self._blaming(row) as commander:
                made[row] = command(commander, row)
        return made

    async def complete(
        self, rows: NDArray[np.intp], command: Callable[[Commander, int], Command]
    ) -> None:
        """Gives each row its command, and returns when all are done."""
        given = self.check(rows, command)
        await asyncio.gather(*map(self._complete_one, given, given.values()))

    def hold(self) -> None:
        for row in self._commanded.nonzero()[0].tolist():
            self.commanders[row].commanded = True
        for commander in self.commanders:
            commander.hold()

    async def _complete_one(self, row: int, command: Command) -> None:
        with self._blaming(row) as commander:
            self.busy[row] = True
            try:
                await commander.complete(command)
            finally:
                self.busy[row] = commander.is_awaited

    def _doubtful(self, rows: NDArray[np.intp], fine: NDArray[np.bool_]) -> list[int]:
        """With those whose awaited command must be told that it has been replaced."""
        fine &= self._can.moves & ~self.busy
        if self._can.takes_off:
            fine &= self._host.states.phase.take(self._ids) > int(Phase.ARMED)
        doubtful: list[int] = [] if fine.all() else rows[~fine.take(rows)].tolist()
        return doubtful

    def _give(
        self, rows: NDArray[np.intp], kind: int, target: NDArray[np.float64], rate: ArrayLike
    ) -> None:
        table = np.empty((len(self._ids), 5))
        table[:, 0], table[:, 1:4], table[:, 4] = kind, target, rate
        self._commanded[rows] = True
        self._host.commands.give_many(self._buffer, self._places.take(rows), table.take(rows, 0))

    @contextmanager
    def _blaming(self, row: int) -> Iterator[Commander]:
        try:
            yield self.commanders[row]
        except (CommandError, ValueError) as error:
            error.args = (f"vehicle {self._ids[row]}: {error}",)
            raise


def _finite(vectors: NDArray[np.float64]) -> NDArray[np.bool_]:
    small: NDArray[np.bool_] = np.einsum("ij,ij->i", vectors, vectors) < _FAR**2
    return small
