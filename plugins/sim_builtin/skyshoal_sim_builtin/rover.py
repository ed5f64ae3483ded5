"""A ground vehicle or a boat."""

from collections.abc import Sequence

import attrs
import numpy as np

from skyshoal.backend import Abilities, SettingError, setting
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_builtin.steered import Steered, SteeredSettings


@attrs.frozen
class RoverSettings(SteeredSettings):
    turn_rate: float = setting(1.5, "Fastest turn, in rad/s.", above=0)


class Rover(Steered[RoverSettings]):
    power_exponent = 1

    @classmethod
    def check(cls, group: Sequence[VehicleSpec[RoverSettings]], plan: Plan) -> None:
        if any(vehicle.position.up for vehicle in group):
            raise SettingError("position", "a rover starts on the ground, at up = 0")

    def start(self) -> None:
        super().start()
        count = len(self.vehicles)
        self.prepare(self.column("turn_rate"), np.zeros(count), np.zeros((count, 3)))

    def abilities(self, vehicle: VehicleSpec[RoverSettings]) -> Abilities:
        own = vehicle.settings
        return Abilities(
            takes_off=False,
            ceiling=0.3,
            planar=True,
            cruise_speed=own.speed,
            top_speed=own.max_speed,
            acceleration=own.acceleration,
        )
