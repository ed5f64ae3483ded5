"""What the moving built-in vehicles share: their steps, their battery, and losing power."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.backend import (
    SECOND,
    Command,
    Phase,
    SettingError,
    Simulator,
    World,
    nanoseconds,
    setting,
    world_of,
)
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_builtin.battery import Batteries

GRAVITY = 9.80665
LEAST_HEADWAY = 0.05
"""Metres a second. Wind or a current that leaves a vehicle less has stopped it."""
STEP_HEIGHT = 0.5
"""Metres. Anything higher that comes within one step is a wall."""
STALL_SECONDS = 5.0
"""For how long it tries before its command fails, so that a gust does not."""


@attrs.frozen
class FleetSettings:
    step: float = setting(0.1, "Seconds between updates of the state.", least=0.001, most=0.2)
    battery_wh: float = setting(148.0, "Usable energy.", above=0, infinite=True)
    voltage: float = setting(14.8, "Nominal battery voltage.", above=0)


S = TypeVar("S", bound=FleetSettings)


class Fleet(Simulator[S]):
    """Horizontal vectors are complex, north + i·east, so that their angle is the heading."""

    retargets = follows_ground = True
    buoyancy = -GRAVITY
    """The upward acceleration with no power. It ends at the ground or the surface."""

    @classmethod
    def check(cls, group: Sequence[VehicleSpec[S]], plan: Plan) -> None:
        grounds = cls.grounds(world_of(plan), [vehicle.position for vehicle in group])
        for vehicle, ground in zip(group, grounds.tolist(), strict=True):
            if (vehicle.position.up - ground) * cls.buoyancy > 0:
                side = "below the ground" if cls.buoyancy < 0 else "above the surface"
                raise SettingError(
                    "position", f"a {vehicle.backend.name} cannot start {side}, up = {ground:g}"
                )

    @classmethod
    def grounds(cls, world: World, points: ArrayLike) -> NDArray[np.float64]:
        return world.support(points)

    @classmethod
    def replicable(cls, spec: VehicleSpec[S]) -> bool:
        return True

    @classmethod
    def batch(cls, settings: S) -> Hashable:
        return settings.step

    def start(self) -> None:
        self.period_ns = nanoseconds(self.vehicles[0].settings.step)
        self.dt = self.period_ns / SECOND
        self.time = 0.0
        self.ground = self.grounds(self.context.world, self.states.position)
        """The `up` of the ground beneath each vehicle, or of the surface above it."""
        self._batteries = Batteries(self.vehicles, self.context, self.dt)
        self._no_power = np.zeros(len(self.vehicles))
        self._adrift: dict[int, NDArray[np.float64]] = {}
        """The velocities of dead vehicles that have yet to reach the ground or the surface."""
        self._resting = True
        self._uneven = not self.context.world.empty

    def column(self, name: str) -> NDArray[Any]:
        return np.array([getattr(vehicle.settings, name) for vehicle in self.vehicles], float)

    def height(self, row: int) -> float:
        return float(self.states.position[row, 2] - self.ground[row])

    @abstractmethod
    def move(self) -> NDArray[np.float64]:
        """Advances `states` by `dt`, leaving dead vehicles still. Returns the power drawn."""

    @abstractmethod
    def obey(self, row: int, command: Command) -> None: ...

    @abstractmethod
    def halt(self, row: int) -> None:
        """Makes `move` leave this vehicle where `states` has it, drawing no power."""

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        self.time = time_ns / SECOND
        power = self._no_power if self._resting else self.move()
        if self._uneven:
            power = self._follow_world(power)
        flat = self._batteries.draw(power)
        for row in list(self._adrift):
            self._drift(row)
        for command in commands:
            row = self.context.rows[command.vehicle]
            self._batteries.charging.pop(row, None)
            if command.action == "recharge":
                self._batteries.plug_in(row, command.target[2])
                command = Command(command.vehicle, "hold")
            self.obey(row, command)
        for vehicle in flat:
            self.kill(vehicle)
        self._resting = not (
            np.count_nonzero(power) or commands or self._adrift or self.any_powered()
        )
        return self._resting and not self._batteries.charging

    def follow_ground(self, rises: NDArray[np.float64]) -> NDArray[np.float64] | float:
        """`ground` has just risen by so much beneath each vehicle. Returns the watts this took."""
        return 0.0

    def _follow_world(self, power: NDArray[np.float64]) -> NDArray[np.float64]:
        before, self.ground = self.ground, self.grounds(self.context.world, self.states.position)
        return power + self.follow_ground(self.ground - before)

    def crash(self, vehicle: int, place: NDArray[np.float64]) -> None:
        row = self.context.rows[vehicle]
        super().crash(vehicle, place)
        self._adrift[row] = np.zeros(3)
        self.halt(row)

    def any_powered(self) -> bool:
        return bool(np.count_nonzero(self.states.phase % int(Phase.DEAD)))

    def kill(self, vehicle: int) -> None:
        row = self.context.rows[vehicle]
        if self.states.phase[row] != Phase.DEAD:
            self.states.phase[row] = Phase.DEAD
            self._adrift[row] = self.states.velocity[row].copy()
            self._resting = False
            self._batteries.charging.pop(row, None)
            self.halt(row)

    def _drift(self, row: int) -> None:
        position, velocity = self.states.position[row], self._adrift[row]
        velocity[2] += self.buoyancy * self.dt
        velocity *= 1 - 0.4 * self.dt
        position += velocity * self.dt
        if self.height(row) * self.buoyancy >= 0:
            position[2], velocity[:] = self.ground[row], 0
            del self._adrift[row]
        self.halt(row)
        self.states.velocity[row] = velocity
