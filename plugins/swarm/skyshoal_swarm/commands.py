"""A swarm's commands. Those that return at once travel as arrays, and the rest go one by one."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal import CommandError
from skyshoal.backend import Abilities, Command, Phase
from skyshoal.hosting import Commander, Services
from skyshoal.messages import STEER, VELOCITY
from skyshoal_common.compiled import Runner, Table, kernel
from skyshoal_swarm.rows import per_row

_FAR = 1e12


class Commands:
    """Whole arrays are screened at once. A row that fails is given to its vehicle's own
    `Commander`, which words the refusal as it would for a `Node`."""

    def __init__(self, host: Services, ids: NDArray[np.int64], runner: Runner) -> None:
        self.commanders = [host.commanders[vehicle] for vehicle in ids.tolist()]
        self.busy = np.zeros(len(ids), bool)
        self._host, self._ids = host, ids
        self._buffer = self.commanders[0].buffer  # a group has one simulator
        self._places = np.array([commander.row for commander in self.commanders])
        self._commanded = np.zeros(len(ids), bool)
        self._screen = runner.on_arrays(_screen)
        each = [commander.abilities for commander in self.commanders]
        can = each[0]
        self._cruise = np.array([one.cruise_speed for one in each])
        self._no_yaw = np.full(len(ids), np.nan)
        rise = 0 if can.planar else _FAR
        self._limits = {
            STEER: np.array([_steering_limits(one) for one in each]),
            VELOCITY: np.tile([-rise, rise, -_FAR / 2, _FAR / 2], (len(ids), 1)),
        }
        self._least_phase = float(Phase.ACTIVE * can.takes_off) if can.moves else math.inf

    def steer(self, rows: NDArray[np.intp], position: ArrayLike, speed: ArrayLike | None) -> None:
        targets = per_row("position", position, len(self._ids), 3)
        speeds = None if speed is None else per_row("speed", speed, len(self._ids))
        self._give(rows, STEER, Commander.steer, targets, speeds, self._cruise)

    def set_velocity(
        self, rows: NDArray[np.intp], velocity: ArrayLike, yaw_rate: ArrayLike | None
    ) -> None:
        targets = per_row("velocity", velocity, len(self._ids), 3)
        rates = None if yaw_rate is None else per_row("yaw_rate", yaw_rate, len(self._ids))
        self._give(rows, VELOCITY, Commander.set_velocity, targets, rates, self._no_yaw)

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

    def _give(
        self,
        rows: NDArray[np.intp],
        kind: int,
        give_one: Callable[[Commander, list[float], float | None], None],
        targets: NDArray[np.float64],
        rates: NDArray[np.float64] | None,
        usual_rates: NDArray[np.float64],
    ) -> None:
        table, doubtful = np.empty((len(rows), 5)), np.empty(len(rows), np.intp)
        given = kind, targets, usual_rates if rates is None else rates, rates is not None
        vehicles = self._ids, self._host.states.phase, self._least_phase, self.busy
        doubts = self._screen(rows, *given, *vehicles, self._limits[kind], table, doubtful)
        for row in doubtful[:doubts].tolist():
            with self._blaming(row) as commander:
                give_one(commander, targets[row].tolist(), None if rates is None else rates[row])
        self._commanded[rows] = True
        self._host.commands.give_many(self._buffer, self._places.take(rows), table)

    @contextmanager
    def _blaming(self, row: int) -> Iterator[Commander]:
        try:
            yield self.commanders[row]
        except (CommandError, ValueError) as error:
            error.args = (f"vehicle {self._ids[row]}: {error}",)
            raise


def _steering_limits(can: Abilities) -> tuple[float, float, float, float]:
    return can.floor, can.ceiling, max(can.least_speed, 1 / _FAR), min(can.top_speed, _FAR / 2)


@kernel
def _screen(
    rows: Table,
    kind: int,
    targets: Table,
    rates: Table,
    checks_rates: bool,
    ids: Table,
    phases: Table,
    least_phase: float,
    busy: Table,
    limits: Table,
    table: Table,
    doubtful: Table,
) -> int:
    """Fills `table` as `Commands.arrays`, lists the `doubtful` rows, and returns how many.

    `limits` has the least and the most of `up`, and then of the rate. A `busy` row is doubtful
    too, since its awaited command must be told that it has been replaced.
    """
    doubts = 0
    for index in range(len(rows)):
        row = rows[index]
        table[index, 0] = float(kind)
        table[index, 1] = east = targets[row, 0]
        table[index, 2] = north = targets[row, 1]
        table[index, 3] = up = targets[row, 2]
        table[index, 4] = rate = rates[row]
        if not (
            east * east + north * north + up * up < _FAR * _FAR
            and limits[row, 0] <= up <= limits[row, 1]
            and (not checks_rates or limits[row, 2] <= rate <= limits[row, 3])
            and phases[ids[row]] >= least_phase
            and not busy[row]
        ):
            doubtful[doubts] = row
            doubts += 1
    return doubts
