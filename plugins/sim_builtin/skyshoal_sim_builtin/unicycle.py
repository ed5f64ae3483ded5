"""The model of formation control: a helicopter under its autopilot, as three first-order lags."""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Abilities, Command, Phase, SettingError, setting
from skyshoal.scenario import VehicleSpec
from skyshoal_sim_builtin.steered import Steered, SteeredSettings

_STEERING_TURN_RATE = 1.5
_STEERING_CLIMB = 2.0


@attrs.frozen
class UnicycleSettings(SteeredSettings):
    step: float = setting(1 / 30, "Seconds between updates of the state.", least=0.001, most=0.2)
    max_speed: float = setting(30.0, "Top speed.", above=0)
    turn_rate: float = setting(10.0, "Fastest turn, in rad/s.", above=0)
    climb: float = setting(10.0, "Fastest climb or descent.", above=0)
    acceleration: float = setting(1.0, "Its change of speed, unless given a yaw rate.", above=0)
    speed_lag: float = setting(5.0, "Time constant of its speed, α.", above=0)
    turn_lag: float = setting(10.0, "Time constant of its yaw rate, β.", above=0)
    climb_lag: float = setting(5.0, "Time constant of its climb rate, γ.", above=0)
    start_speed: float = setting(0.0, "Its speed at the start, if that is in the air.", least=0)
    mass: float = setting(3.0, "Kilograms, without the payload.", above=0)
    battery_wh: float = setting(math.inf, "Usable energy.", above=0, infinite=True)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.start_speed > self.max_speed:
            raise SettingError("start_speed", f"is over `max_speed`, {self.max_speed:g}")


class Unicycle(Steered[UnicycleSettings]):
    """`set_velocity` with a yaw rate gives the model's three inputs: the velocity's part along
    the heading, the yaw rate and the climb rate. For other commands it steers itself, by choosing
    the inputs that cancel its lags."""

    def start(self) -> None:
        super().start()
        count, column = len(self.vehicles), self.column
        self.prepare(column("turn_rate"), column("climb"), np.zeros((count, 3)))
        self._rates, self._inputs = np.zeros((2, 3, count))
        """Rows of speed, yaw rate and climb rate."""
        self._direct = np.zeros(count, bool)
        self._most = np.array([self.top, column("turn_rate"), self.climb])
        lags = np.array([column(f"{name}_lag") for name in ("speed", "turn", "climb")])
        self._response = -np.expm1(-self.dt / lags)
        for row, vehicle in enumerate(self.vehicles):
            if self.height(row) > 0:
                self.obey(row, Command(vehicle.id, "steer", vehicle.position))
                self._direct[row] = vehicle.settings.start_speed > 0
                self._rates[0, row] = self._inputs[0, row] = vehicle.settings.start_speed
        self._show_rates()

    @classmethod
    def abilities(cls, vehicle: VehicleSpec[UnicycleSettings]) -> Abilities:
        own = vehicle.settings
        return Abilities(
            capabilities=("recharge",),
            cruise_speed=own.speed,
            top_speed=own.max_speed,
            acceleration=own.acceleration,
            climb=own.climb,
            descent=own.climb,
        )

    def resistance_power(self, climb: NDArray[np.float64]) -> NDArray[np.float64]:
        """A first-order lag is a drag in proportion to speed, whose power goes as the square."""
        power: NDArray[np.float64] = self.cruise_power * (self.speed / self.rated_speed) ** 2
        return power

    def move(self) -> NDArray[np.float64]:
        states, before = self.states, self._rates
        after = before + (self._inputs - before) * self._response
        if not self._direct.all():
            after = np.where(self._direct, after, self._steer())
        # Inputs may pass the limits to hasten a lag, so only a rate that meets one is a cut.
        for rate, row in zip(*((abs(after) > self._most) & self._direct).nonzero(), strict=True):
            self.warn_of_cut(int(row), "a yaw rate" if rate == 1 else "a velocity")
        self._rates = np.clip(after, -self._most, self._most) * self.powered
        speed, turn, climb = (before + self._rates) * (self.dt / 2)
        midway = states.heading + turn / 2
        states.position += np.transpose([speed * np.sin(midway), speed * np.cos(midway), climb])
        np.mod(states.heading + turn, math.tau, out=states.heading)
        grounded = (states.position[:, 2] < self.ground) & (self.powered > 0)
        states.position[grounded, 2], self._rates[2, grounded] = self.ground[grounded], 0
        self._show_rates()
        for row in list(self.stopping):
            self.finish_landing(row)
        return self.power(self._rates[0] - before[0], self._rates[2])

    def obey(self, row: int, command: Command) -> None:
        action, states = command.action, self.states
        if action == "disarm" and self.powered[row]:
            self.context.refuse(command.vehicle, "cannot disarm in the air: land first")
        elif action in ("arm", "disarm"):
            if not self.powered[row]:
                states.phase[row] = Phase.ARMED if action == "arm" else Phase.PARKED
        elif action == "velocity" and command.rate is not None:
            east, north, up = command.target
            forward = east * math.sin(states.heading[row]) + north * math.cos(states.heading[row])
            self._direct[row], self._inputs[:, row] = True, (forward, command.rate, up)
            self.powered[row], states.phase[row] = 1, Phase.ACTIVE
            self.stopping.discard(row)
        else:
            self._direct[row] = False
            if action == "takeoff":
                command = Command(command.vehicle, "steer", command.target)
            super().obey(row, command)
            if action != "velocity":
                self.most_up[row] = command.climb or _STEERING_CLIMB
                self.most_down[row] = command.descent or _STEERING_CLIMB

    def halt(self, row: int) -> None:
        super().halt(row)
        self._rates[:, row] = 0

    def _steer(self) -> NDArray[np.float64]:
        east, north, _ = self.states.position.T
        offset = self.target - (north + 1j * east)
        error, speed = self.guide(offset)
        turn = np.clip(error * 2 * self.gain, -_STEERING_TURN_RATE, _STEERING_TURN_RATE)
        change = np.array([speed, turn, self.wanted_climb(offset)]) - self._rates
        most = np.array([self.limit, np.full_like(turn, 6), 4 * self.limit]) * self.dt
        rates: NDArray[np.float64] = self._rates + np.clip(change, -most, most)
        return rates

    def _show_rates(self) -> None:
        self.speed[:], heading = self._rates[0], self.states.heading
        velocity = [self.speed * np.sin(heading), self.speed * np.cos(heading), self._rates[2]]
        self.states.velocity[:] = np.transpose(velocity)
