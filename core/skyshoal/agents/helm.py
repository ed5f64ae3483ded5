"""An agent's side of vehicle commands: refuses what cannot work, and awaits the rest."""

import asyncio
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from skyshoal.errors import CommandError, Superseded
from skyshoal.messages import Abilities, Action, Command, Phase, Point

if TYPE_CHECKING:
    from skyshoal.agents.host import AgentHost

_FAR = 1e12


class Orders:
    """The latest command for each vehicle of one simulator, until its next step."""

    def __init__(self, simulator: str, period_ns: int) -> None:
        self.simulator, self.period_ns = simulator, period_ns
        self.latest: dict[int, Command] = {}
        self.due_ns = 0


class Helm:
    def __init__(
        self, host: "AgentHost", vehicle: int, abilities: Abilities, orders: Orders
    ) -> None:
        self._host, self._vehicle, self.abilities, self.orders = host, vehicle, abilities, orders
        self._backend = host.plan.vehicle(vehicle).backend.name
        self.out_of_action = "" if abilities.moves else f"a {self._backend} vehicle stays in place"
        self.ticket = 0
        self._awaited: asyncio.Future[None] | None = None
        self._commanded = False

    def point(self, position: Sequence[float]) -> Point:
        east, north, up = position
        can = self.abilities
        if not (can.floor <= up <= can.ceiling and math.hypot(east, north, up) < _FAR):
            finite(position)
            side, limit = ("below", can.floor) if up < can.floor else ("above", can.ceiling)
            raise CommandError(
                f"cannot reach ({east:g}, {north:g}, {up:g}): a {self._backend} vehicle cannot go "
                f"{side} up = {limit:g}"
            )
        return east, north, up

    def speed(self, speed: float | None) -> float | None:
        if speed is None:
            return None
        can = self.abilities
        if not 0 < speed < _FAR:
            raise ValueError(f"speed must be a positive number, not {speed}")
        if not can.least_speed <= speed <= can.top_speed:
            raise CommandError(
                f"cannot move at {speed:g} m/s: this {self._backend} vehicle does "
                f"{can.least_speed:g} to {can.top_speed:g} m/s"
            )
        return float(speed)

    def give(self, command: Command) -> None:
        action = command.action
        if self.out_of_action:
            raise CommandError(f"cannot obey {action}: {self.out_of_action}")
        if self.abilities.takes_off:
            if self._host.phases[self._vehicle] <= _ARMED and action not in _FROM_THE_GROUND:
                raise CommandError(
                    f"cannot obey {action} on the ground: `await me.takeoff(height)` first"
                )
        elif action == "takeoff":
            raise CommandError(f"cannot obey takeoff: a {self._backend} vehicle does not fly")
        if self._awaited is not None:
            self.finish(self.ticket, Superseded(f"a later {action} command replaced this one"))
        self._commanded = True
        if not self.orders.latest:
            self._host.orders_begin(self.orders)
        self.orders.latest[self._vehicle] = command

    async def complete(self, command: Command) -> None:
        self.give(command)
        command.ticket = self.ticket = self.ticket + 1
        awaited = self._awaited = self._host.loop.create_future()
        self._host.awaited += 1
        try:
            await awaited
        finally:
            self._host.awaited -= 1
            if self._awaited is awaited:  # cancelled
                self._awaited = None
                self.hold()

    def finish(self, ticket: int, error: CommandError | None = None) -> None:
        if self._awaited is not None and ticket == self.ticket:
            awaited, self._awaited = self._awaited, None
            if awaited.cancelled():
                self.hold()
            elif error:
                awaited.set_exception(error)
            else:
                awaited.set_result(None)

    def hold(self) -> None:
        if self._commanded and not self.out_of_action:
            self.give(Command(self._vehicle, "hold"))


def finite(values: Sequence[float]) -> Point:
    east, north, up = values
    if not math.hypot(east, north, up) < _FAR:
        raise ValueError(f"need three finite numbers, not {values!r}")
    return float(east), float(north), float(up)


_ARMED = float(Phase.ARMED)
_FROM_THE_GROUND: tuple[Action, ...] = ("takeoff", "land", "hold")
