"""A fixed station."""

from collections.abc import Sequence

import attrs

from skyshoal.backend import Abilities, Command, Phase, Simulator
from skyshoal.scenario import VehicleSpec


@attrs.frozen
class StaticSettings:
    pass


class Static(Simulator[StaticSettings]):
    def abilities(self, vehicle: VehicleSpec[StaticSettings]) -> Abilities:
        return Abilities(moves=False, takes_off=False, floor=-float("inf"))

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        return True

    def kill(self, vehicle: int) -> None:
        self.states.phase[self.context.rows[vehicle]] = Phase.DEAD
