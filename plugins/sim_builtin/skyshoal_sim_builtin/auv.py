"""An autonomous underwater vehicle. `land` surfaces it, and without power it floats up."""

import math
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, SettingError, World, setting
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_builtin.fleet import STEP_HEIGHT
from skyshoal_sim_builtin.steered import Steered, SteeredSettings


@attrs.frozen
class AuvSettings(SteeredSettings):
    step: float = setting(0.5, "Seconds between updates of the state.", least=0.001, most=1)
    battery_wh: float = setting(1000.0, "Usable energy.", above=0, infinite=True)
    voltage: float = setting(25.9, "Nominal battery voltage.", above=0)
    speed: float = setting(1.5, "Cruise speed, used when a command gives none.", above=0)
    max_speed: float = setting(2.5, "Top speed through the water.", above=0)
    acceleration: float = setting(0.3, "Limit on the change of speed.", above=0)
    idle_power: float = setting(30.0, "Watts while armed and still.", above=0)
    cruise_power: float = setting(60.0, "Further watts at `rated_speed`.", least=0)
    rated_speed: float = setting(1.5, "The steady speed that takes `cruise_power`.", above=0)
    mass: float = setting(30.0, "Kilograms, without the payload.", above=0)
    turn_rate: float = setting(0.3, "Fastest turn, in rad/s.", above=0)
    depth_rate: float = setting(0.5, "Fastest dive or ascent.", above=0)
    max_depth: float = setting(1000.0, "The deepest that it may be sent.", above=0)
    current: Vec3 = setting(Vec3(), "The water's velocity.")


class Auv(Steered[AuvSettings]):
    buoyancy = 0.1
    weight_per_kg = 0.0
    flow_name = "current"

    @classmethod
    def check(cls, group: Sequence[VehicleSpec[AuvSettings]], plan: Plan) -> None:
        super().check(group, plan)
        if any(-vehicle.position.up > vehicle.settings.max_depth for vehicle in group):
            raise SettingError("position", "is below `max_depth`")

    @classmethod
    def grounds(cls, world: World, points: ArrayLike) -> NDArray[np.float64]:
        return np.zeros(np.shape(points)[:-1])

    def follow_ground(self, rises: NDArray[np.float64]) -> NDArray[np.float64]:
        """It slides along the sea floor. Where that rises like a wall, it crashes."""
        states, world = self.states, self.context.world
        if world.water:
            bottom, up = np.minimum(world.surface(states.position), 0), states.position[:, 2]
            lift = np.maximum(bottom - up, 0)
            lift[lift > STEP_HEIGHT + np.abs(states.velocity[:, 2]) * self.dt] = 0
            np.copyto(up, bottom, where=lift > 0)
            states.velocity[:, 2] += lift / self.dt
        return np.zeros_like(rises)

    def start(self) -> None:
        super().start()
        self.prepare(*map(self.column, ("turn_rate", "depth_rate", "current")))
        self._floor = -self.column("max_depth")
        for row, vehicle in enumerate(self.vehicles):
            own = vehicle.settings
            east, north, up = own.current
            if math.hypot(east, north) >= own.max_speed or abs(up) >= own.depth_rate:
                warning = "cannot stem the current: see `max_speed` and `depth_rate`"
                self.context.log(warning, vehicle.id, "WARNING")
            if vehicle.position.up < 0:
                self.obey(row, Command(vehicle.id, "steer", vehicle.position))

    def resistance_power(self, climb: NDArray[np.float64]) -> NDArray[np.float64]:
        """Drag takes power as the cube of the speed through the water."""
        through_water = np.hypot(self.speed, climb)
        power: NDArray[np.float64] = self.cruise_power * (through_water / self.rated_speed) ** 3
        return power

    def move(self) -> NDArray[np.float64]:
        # Targets are checked as they are given, but a velocity would dive for ever.
        left = (self._floor - self.states.position[:, 2]) / self.dt
        np.maximum(self.asked_up, left, out=self.asked_up)
        return super().move()

    def _drift(self, row: int) -> None:
        super()._drift(row)
        if self.height(row) < 0:
            flow = np.array([self.flow[row].imag, self.flow[row].real, 0])
            self.states.position[row] += flow * self.dt
            self.states.velocity[row] += flow

    @classmethod
    def abilities(cls, vehicle: VehicleSpec[AuvSettings]) -> Abilities:
        own = vehicle.settings
        return Abilities(
            capabilities=("recharge",),
            takes_off=False,
            floor=-own.max_depth,
            ceiling=0.3,
            cruise_speed=own.speed,
            top_speed=own.max_speed,
            acceleration=own.acceleration,
            climb=own.depth_rate,
            descent=own.depth_rate,
        )
