"""An agent's side of vehicle commands: refuses what cannot work, and awaits the rest."""

import asyncio
import struct
from collections.abc import Iterable, Sequence
from math import hypot, inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.agents.loop import VirtualLoop
from skyshoal.backend import States, World
from skyshoal.errors import CommandError, Superseded
from skyshoal.messages import (
    NEVER,
    Abilities,
    Action,
    Command,
    Commands,
    Phase,
    Point,
    Ready,
    Speeds,
    round_up,
)
from skyshoal.scenario import Plan

PerLeg = float | Iterable[float | None] | None

_FAR = 1e12
_pack_target = struct.Struct("5d").pack


class CommandBuffer:
    """The latest command for each vehicle of one simulator, until its next step."""

    def __init__(self, simulator: Ready) -> None:
        self.simulator, self.period_ns = simulator.name, simulator.period_ns
        self.retargets = simulator.retargets
        self.commands: dict[int, Command] = {}
        self.targets: dict[int, bytes] = {}
        """Rows of `Commands.targets`."""
        self.vehicles = [vehicle for vehicle, _ in simulator.abilities]
        self.arrays: NDArray[np.float64] | None = None
        """As `Commands.arrays`."""
        self.due_ns = NEVER

    def take(self) -> Commands:
        taken = Commands(list(self.commands.values()), "", b"".join(self.targets.values()))
        if self.arrays is not None:
            taken.arrays, self.arrays = self.arrays.tobytes(), None
        self.commands, self.targets, self.due_ns = {}, {}, NEVER
        return taken


class CommandQueue:
    """What the commanders of one host share."""

    def __init__(self, plan: Plan, loop: VirtualLoop, states: States) -> None:
        self.plan, self.loop = plan, loop
        self.phases: Any = memoryview(states.phase)
        self.filled: list[CommandBuffer] = []
        self.awaited = 0
        """How many commands agents are waiting for."""

    def schedule(self, buffer: CommandBuffer) -> None:
        self.filled.append(buffer)
        buffer.due_ns = round_up(self.loop.now + 1, buffer.period_ns)

    def give_many(
        self, buffer: CommandBuffer, rows: NDArray[np.intp], table: NDArray[np.float64]
    ) -> None:
        """Checked commands, as rows of `Commands.arrays`, for these rows of one simulator."""
        if buffer.due_ns == NEVER:
            self.schedule(buffer)
        if buffer.arrays is None:
            buffer.arrays = np.zeros((len(buffer.vehicles), 5))
        buffer.arrays[rows] = table
        if buffer.commands or buffer.targets:
            for row in rows.tolist():
                buffer.commands.pop(buffer.vehicles[row], None)
                buffer.targets.pop(buffer.vehicles[row], None)


class Commander:
    def __init__(
        self,
        queue: CommandQueue,
        vehicle: int,
        abilities: Abilities,
        buffer: CommandBuffer,
        row: int,
    ) -> None:
        self._queue, self._vehicle, self.abilities, self.buffer = queue, vehicle, abilities, buffer
        self._loop, self.row = queue.loop, row
        """Its place among the simulator's vehicles."""
        self._floor, self._ceiling = abilities.floor, abilities.ceiling
        self._backend = queue.plan.vehicle(vehicle).backend.name
        self._out_of_action = "" if abilities.moves else f"a {self._backend} vehicle stays in place"
        self.ticket = 0
        self._awaited: asyncio.Future[None] | None = None
        self.commanded = False
        self._steering_from_ns = NEVER
        """From when the simulator has the vehicle steering, so that only the target need travel."""
        self._speed: float | None = None
        self._rate = abilities.cruise_speed

    @property
    def is_awaited(self) -> bool:
        return self._awaited is not None

    def disable(self, why: str) -> None:
        self._out_of_action, self._steering_from_ns = why, NEVER

    def steer(self, position: Sequence[float], speed: float | None) -> None:
        if speed != self._speed:
            self._rate, self._speed = self.speed(speed) or self.abilities.cruise_speed, speed
        east, north, up = position
        buffer = self.buffer
        if (
            self._loop.now >= self._steering_from_ns
            and self._floor <= up <= self._ceiling
            and hypot(east, north, up) < _FAR
        ):
            if buffer.due_ns == NEVER:
                self._queue.schedule(buffer)
            buffer.targets[self._vehicle] = _pack_target(self.row, east, north, up, self._rate)
        else:
            self.give(Command(self._vehicle, "steer", self.point((east, north, up)), speed))
            self._steering_from_ns = buffer.due_ns if buffer.retargets else NEVER

    def set_velocity(self, velocity: Sequence[float], yaw_rate: float | None) -> None:
        target = finite(velocity)
        if self.abilities.planar and abs(target[2]) > 0.3:
            raise CommandError(f"cannot move up at {target[2]:g} m/s: it stays on the surface")
        if yaw_rate is not None:
            yaw_rate = finite((yaw_rate, 0, 0))[0]
        self.give(Command(self._vehicle, "velocity", target, yaw_rate))

    # These four check a command, and return it for `complete`.

    def takeoff(self, here: Sequence[float], height: float) -> Command:
        if not 0 < height < inf:
            raise ValueError(f"the takeoff height must be above 0, not {height}")
        target = (here[0], here[1], self.abilities.ground + float(height))
        if self.abilities.takes_off:
            self.point(target)
        return Command(self._vehicle, "takeoff", target)

    def goto(
        self,
        position: Sequence[float],
        speed: float | None,
        climb: float | None = None,
        descent: float | None = None,
    ) -> Command:
        target = self.point(position)
        speed, climb, descent = self.speeds(speed, climb, descent)
        return Command(self._vehicle, "goto", target, speed, climb=climb, descent=descent)

    def path(
        self,
        points: Iterable[Sequence[float]],
        speed: PerLeg,
        climb: PerLeg = None,
        descent: PerLeg = None,
    ) -> Command:
        path = tuple(map(self.point, points))
        limits = {"speed": speed, "climb": climb, "descent": descent}
        columns = [for_each_leg(name, given, len(path)) for name, given in limits.items()]
        speeds = tuple(map(self.speeds, *columns))
        return Command(self._vehicle, "path", path[-1], path=path, speeds=speeds)

    def land(self) -> Command:
        return Command(self._vehicle, "land")

    def recharge(self, here: Sequence[float], level: float, world: World) -> Command:
        if not 0 < level <= 1:
            raise ValueError(f"the level must be above 0 and at most 1, not {level}")
        if "recharge" not in self.abilities.capabilities:
            raise CommandError(f"cannot recharge: a {self._backend} vehicle cannot use a charger")
        east, north, up = here
        if self.abilities.takes_off:
            up = float(world.support(here))
        if not world.charging_power((east, north, up)):
            raise CommandError(
                f"cannot recharge at ({east:.0f}, {north:.0f}): first go to one of "
                "`me.world.chargers`, which `chargers` in the scenario's [world] lists"
            )
        return Command(self._vehicle, "recharge", (0.0, 0.0, float(level)))

    def point(self, position: Sequence[float]) -> Point:
        east, north, up = finite(position)
        if not self._floor <= up <= self._ceiling:
            side, limit = ("below", self._floor) if up < self._floor else ("above", self._ceiling)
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

    def speeds(self, speed: float | None, climb: float | None, descent: float | None) -> Speeds:
        can = self.abilities
        return Speeds(
            self.speed(speed),
            self._vertical_speed("climb", climb, can.climb),
            self._vertical_speed("descent", descent, can.descent),
        )

    def _vertical_speed(self, name: str, speed: float | None, fastest: float) -> float | None:
        if speed is None:
            return None
        if not 0 < speed < _FAR:
            raise ValueError(f"{name} must be a positive number, not {speed}")
        if speed > fastest:
            raise CommandError(
                f"cannot make a {name} of {speed:g} m/s: this {self._backend} vehicle does up to "
                f"{fastest:g} m/s"
            )
        return float(speed)

    def give(self, command: Command) -> None:
        action = command.action
        if self._out_of_action:
            raise CommandError(f"cannot obey {action}: {self._out_of_action}")
        if self.abilities.takes_off:
            if self._queue.phases[self._vehicle] <= _ARMED and action not in _FROM_THE_GROUND:
                raise CommandError(
                    f"cannot obey {action} on the ground: `await me.takeoff(height)` first"
                )
        elif action == "takeoff":
            raise CommandError(f"cannot obey takeoff: a {self._backend} vehicle does not fly")
        if self._awaited is not None:
            self.finish(self.ticket, Superseded(f"a later {action} command replaced this one"))
        self.commanded, self._steering_from_ns = True, NEVER
        buffer = self.buffer
        if buffer.due_ns == NEVER:
            self._queue.schedule(buffer)
        buffer.commands[self._vehicle] = command
        buffer.targets.pop(self._vehicle, None)
        if buffer.arrays is not None:
            buffer.arrays[self.row, 0] = 0

    async def complete(self, command: Command) -> None:
        self.give(command)
        command.ticket = self.ticket = self.ticket + 1
        awaited = self._awaited = self._queue.loop.create_future()
        self._queue.awaited += 1
        try:
            await awaited
        finally:
            self._queue.awaited -= 1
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

    def skip(self) -> bool:
        """Lets the awaited command return unfinished, and says whether there was one."""
        if awaits := self._awaited is not None:
            self.finish(self.ticket)
            self.hold()
        return awaits

    def hold(self) -> None:
        if self.commanded and not self._out_of_action:
            self.give(Command(self._vehicle, "hold"))


def for_each_leg(name: str, given: PerLeg, legs: int) -> Sequence[float | None]:
    values = list(given) if isinstance(given, Iterable) else [given] * legs
    if len(values) != legs:
        raise ValueError(f"{name} has {len(values)} entries for {legs} points: give one for each")
    return values


def finite(values: Sequence[float]) -> Point:
    east, north, up = values
    if not hypot(east, north, up) < _FAR:
        raise ValueError(f"need three finite numbers, not {values!r}")
    return float(east), float(north), float(up)


_ARMED = float(Phase.ARMED)
_FROM_THE_GROUND: tuple[Action, ...] = ("takeoff", "land", "hold", "recharge")
