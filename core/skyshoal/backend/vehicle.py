"""The interface of a vehicle backend."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend.context import Context, RunInfo
from skyshoal.backend.life_cycle import LifeCycle
from skyshoal.backend.states import States
from skyshoal.messages import Abilities, Command, Extra, Phase
from skyshoal.scenario import Plan, VehicleSpec

S = TypeVar("S")


class VehicleContext(Context):
    def __init__(self, run: RunInfo, name: str, vehicles: Sequence[VehicleSpec[Any]]) -> None:
        super().__init__(run, name)
        self.rows = {vehicle.id: row for row, vehicle in enumerate(vehicles)}
        self.states = States(len(vehicles))
        """A row for each of the backend's vehicles, in order. It starts at their places."""
        self.states.position[:] = [vehicle.position for vehicle in vehicles]
        self.states.heading[:] = [vehicle.heading for vehicle in vehicles]
        self.verdicts: list[tuple[int, Literal["refused", "disabled", "taken"], str]] = []
        self.stalls: list[tuple[int, str]] = []

    def refuse(self, vehicle: int, reason: str) -> None:
        """The latest command cannot be obeyed. If nothing awaits it, the run fails."""
        self.verdicts.append((vehicle, "refused", reason))

    def stall(self, vehicle: int, reason: str) -> None:
        """The vehicle is getting nowhere. An awaited command raises; otherwise it is a warning."""
        self.stalls.append((vehicle, reason))

    def disable(self, vehicle: int, reason: str) -> None:
        """The vehicle can obey nothing more. The awaited command and all later ones raise."""
        self.verdicts.append((vehicle, "disabled", reason))

    def take_over(self, vehicle: int, reason: str) -> None:
        """A person has the vehicle. Its agent is stopped, and the run goes on."""
        self.verdicts.append((vehicle, "taken", reason))


class Simulator(LifeCycle, ABC, Generic[S]):
    """Moves a batch of vehicles, and writes where they are into `states`.

    A simulator sees the actions takeoff, steer, velocity, land, hold, arm and disarm. The kernel
    turns `goto` and paths into `steer`, and judges from `states` when a command is done.
    One that lists "recharge" among its capabilities also sees that action.
    A `steer` goes in a straight line, height included.
    The class attributes may be changed up to the end of `start`.
    """

    period_ns = 100_000_000
    """`step` is called on multiples of this."""
    wall_clock = False
    hardware = False
    """True if a vehicle may be real. The run then cannot be paused, swept or sent `kill`."""
    reproducible = True
    retargets = False
    """True if it has `retarget`."""
    takes_velocities = False
    """True if it has `set_velocities`."""
    follows_ground = False
    """True if its vehicles rest on `context.world.support`. Takeoffs then count from there."""

    def __init__(self, vehicles: Sequence[VehicleSpec[S]], context: VehicleContext) -> None:
        self.vehicles, self.context, self.states = vehicles, context, context.states

    @classmethod
    def check(cls, group: Sequence[VehicleSpec[S]], plan: Plan, /) -> None:
        """Raise `SettingError` to refuse a `[[vehicles]]` group before anything starts."""

    @classmethod
    def batch(cls, settings: S) -> Hashable:
        """Groups that give the same answer share one simulator."""
        return None

    def start(self) -> None:
        """Returns once every vehicle is ready, with `states` filled in."""

    @abstractmethod
    def abilities(self, vehicle: VehicleSpec[S]) -> Abilities:
        """Asked after `start`. Make it a class method if the settings alone decide."""

    @classmethod
    def expected_abilities(cls, vehicle: VehicleSpec[S]) -> Abilities | None:
        """As far as they are known before anything starts, for agents that check their work."""
        abilities: Any = cls.abilities
        return abilities(vehicle) if inspect.ismethod(abilities) else None

    @abstractmethod
    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        """Advances to `time_ns`, and then takes the commands: at most one a vehicle.

        Returns True if nothing can change before the next command, so that steps can be skipped.
        """

    def retarget(
        self, rows: NDArray[np.intp], targets: NDArray[np.float64], speeds: NDArray[np.float64]
    ) -> None:
        """Takes, all at once, the `steer` commands of vehicles whose last command was `steer` too.

        Called just after a `step`. For simulators in which such a command cannot fail.
        """

    def set_velocities(
        self,
        rows: NDArray[np.intp],
        velocities: NDArray[np.float64],
        yaw_rates: NDArray[np.float64],
    ) -> None:
        """As `retarget`, for `velocity` commands. A yaw rate of NaN leaves it to the vehicle."""

    @abstractmethod
    def kill(self, vehicle: int) -> None:
        """Cuts the vehicle's power for good. Called just after a `step`."""

    def crash(self, vehicle: int, place: NDArray[np.float64]) -> None:
        """Stops the vehicle, or its wreck, where it hit the world. Called just after a `step`."""
        row = self.context.rows[vehicle]
        self.states.position[row], self.states.velocity[row] = place, 0
        if self.states.phase[row] != Phase.DEAD:
            self.kill(vehicle)

    def on_extra(self, extra: Extra) -> None:
        """A message from a `Capability` named in `abilities`, given just before a `step`."""
