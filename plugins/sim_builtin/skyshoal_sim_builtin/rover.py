"""A ground vehicle or a boat."""

from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Abilities, SettingError, setting, world_of
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_builtin.steered import Steered, SteeredSettings

_AIR_DENSITY = 1.225


@attrs.frozen
class RoverSettings(SteeredSettings):
    cruise_power: float = setting(60.0, "Watts to roll at `rated_speed`, unladen.", least=0)
    drag_area: float = setting(0.1, "Frontal area times drag coefficient, in m².", least=0)
    turn_rate: float = setting(1.5, "Fastest turn, in rad/s.", above=0)


class Rover(Steered[RoverSettings]):
    @classmethod
    def check(cls, group: Sequence[VehicleSpec[RoverSettings]], plan: Plan) -> None:
        starts = np.array([vehicle.position for vehicle in group])
        if (starts[:, 2] != cls.grounds(world_of(plan), starts)).any():
            raise SettingError("position", "a rover starts on the ground, at up = 0")

    def start(self) -> None:
        super().start()
        count = len(self.vehicles)
        self.prepare(self.column("turn_rate"), np.zeros(count), np.zeros((count, 3)))
        self._drag = _AIR_DENSITY * self.column("drag_area") / 2

    def resistance_power(self, climb: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rolling takes a force in proportion to weight, and the air one to speed squared."""
        rolling = self.cruise_power * self.load * self.speed / self.rated_speed
        power: NDArray[np.float64] = rolling + self._drag * self.speed**3 / self.efficiency
        return power

    @classmethod
    def abilities(cls, vehicle: VehicleSpec[RoverSettings]) -> Abilities:
        own = vehicle.settings
        return Abilities(
            capabilities=("recharge",),
            takes_off=False,
            ceiling=0.3,
            planar=True,
            cruise_speed=own.speed,
            top_speed=own.max_speed,
            acceleration=own.acceleration,
        )
