"""A fixed station. With a battery it is a sensor node."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from skyshoal.backend import SECOND, Abilities, Command, Phase, Simulator, setting
from skyshoal.scenario import VehicleSpec
from skyshoal_sim_builtin.battery import Batteries


@attrs.frozen
class StaticSettings:
    battery_wh: float = setting(math.inf, "Usable energy.", above=0, infinite=True)
    voltage: float = setting(3.7, "Nominal battery voltage.", above=0)
    idle_power: float = setting(0.0, "Watts that it takes, apart from its radios.", least=0)


class Static(Simulator[StaticSettings]):
    def start(self) -> None:
        self._batteries = Batteries(self.vehicles, self.context, self.period_ns / SECOND)
        self._power = np.array([vehicle.settings.idle_power for vehicle in self.vehicles])

    @classmethod
    def replicable(cls, spec: VehicleSpec[StaticSettings]) -> bool:
        return True

    @classmethod
    def abilities(cls, vehicle: VehicleSpec[StaticSettings]) -> Abilities:
        return Abilities(moves=False, takes_off=False, floor=-math.inf)

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        drawing = self._power.any()
        for vehicle in self._batteries.draw(self._power * (time_ns > 0)):
            self.kill(vehicle)
        return not drawing

    def kill(self, vehicle: int) -> None:
        row = self.context.rows[vehicle]
        self.states.phase[row], self._power[row] = Phase.DEAD, 0
