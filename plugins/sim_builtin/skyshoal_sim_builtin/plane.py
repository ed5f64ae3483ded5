"""A fixed wing. It cannot stop, so it circles wherever another vehicle would hover."""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, Phase, SettingError, setting
from skyshoal.scenario import VehicleSpec
from skyshoal_sim_builtin.fleet import GRAVITY
from skyshoal_sim_builtin.steered import Steered, SteeredSettings


@attrs.frozen
class PlaneSettings(SteeredSettings):
    speed: float = setting(18.0, "Cruise airspeed, used when a command gives none.", above=0)
    max_speed: float = setting(28.0, "Top airspeed.", above=0)
    min_speed: float = setting(12.0, "The slowest that it flies.", above=0)
    acceleration: float = setting(3.0, "Limit on the change of speed.", above=0)
    cruise_power: float = setting(140.0, "Further watts at `rated_speed`, unladen.", least=0)
    rated_speed: float = setting(18.0, "Its airspeed of least drag, and so best range.", above=0)
    mass: float = setting(4.0, "Kilograms, without the payload.", above=0)
    bank: float = setting(0.7, "Steepest bank, in radians.", above=0, most=1.4)
    climb: float = setting(3.0, "Fastest climb or descent.", above=0)
    wind: Vec3 = setting(Vec3(), "The air's velocity.")

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.speed < self.min_speed:
            raise SettingError(
                "speed", f"is under `min_speed`, {self.min_speed:g}. Lower that too."
            )


class Plane(Steered[PlaneSettings]):
    def start(self) -> None:
        super().start()
        count = len(self.vehicles)
        self.prepare(np.zeros(count), np.zeros(count), np.zeros((count, 3)))
        self._least, self._climb, wind = map(self.column, ("min_speed", "climb", "wind"))
        self._wind = wind[:, 1] + 1j * wind[:, 0]
        self._turning = GRAVITY * np.tan(self.column("bank"))
        self._wind_up = wind[:, 2]
        self._radius = 1.1 * self.cruise**2 / self._turning
        self._rolling_out = np.zeros(count, bool)
        self._making_room: NDArray[np.bool_] = np.zeros(count, bool)
        for row, vehicle in enumerate(self.vehicles):
            if self.height(row) > 0:
                self.speed[row] = vehicle.settings.speed
                super().obey(row, Command(vehicle.id, "steer", vehicle.position))

    @classmethod
    def abilities(cls, vehicle: VehicleSpec[PlaneSettings]) -> Abilities:
        own = vehicle.settings
        radius = own.speed**2 / (GRAVITY * math.tan(own.bank))
        return Abilities(
            capabilities=("recharge",),
            cruise_speed=own.speed,
            top_speed=own.max_speed,
            least_speed=own.min_speed,
            acceleration=own.acceleration,
            turn_radius=radius,
            arrival_radius=1.5 * radius,
            arrival_speed=math.inf,
            arrival_height=1.0,
            climb=own.climb,
            descent=own.climb,
        )

    def guide(
        self, offset: NDArray[np.complex128]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        states = self.states
        flying = self._flying = states.position[:, 2] > self.ground
        self.flow, self.flow_up = self._wind * flying, self._wind_up * flying
        self.climb = self._climb * (flying | ((self.speed >= self._least) & ~self._rolling_out))
        self.turn_step = self._turning / np.maximum(self.speed, 1) * self.dt * flying
        # Straight at the target from two radii out, and round it at one.
        sidestep = np.clip(2 - np.abs(offset) / self._radius, 0, 2) * (np.pi / 2)
        # It keeps its airspeed, so it makes whatever speed over the ground the wind leaves it.
        unreachable = 2 * (self.top + np.abs(self.flow))
        course = np.exp(1j * (np.angle(offset) - sidestep)) * unreachable
        airspeed = np.where(self.seeking, self.speed_limit, self.top)
        wanted = self.stem(np.where(self.seeking, course, self.asked), airspeed)
        turn = np.angle(wanted * np.exp(-1j * states.heading))
        turn[self._needs_room(offset, turn)] = 0
        return turn, np.clip(np.abs(wanted), self._least, airspeed) * ~self._rolling_out

    def _needs_room(
        self, offset: NDArray[np.complex128], turn: NDArray[np.float64]
    ) -> NDArray[np.bool_]:
        """Above cruise speed it could orbit a near target out of reach, so it first flies on."""
        tightest = self.speed**2 / self._turning
        centre = tightest * np.exp(1j * (self.states.heading + np.sign(turn) * np.pi / 2))
        spare = np.abs(offset - centre) - tightest
        inside = spare < np.where(self._making_room, 0.1 * tightest, -self._radius / 2)
        needed: NDArray[np.bool_] = inside & (tightest > self._radius) & (self.seeking > 0)
        self._making_room = needed
        return needed

    def near(self, distance: NDArray[np.float64]) -> NDArray[np.bool_]:
        circling: NDArray[np.bool_] = distance < 2 * self._radius
        return circling

    def resistance_power(self, climb: NDArray[np.float64]) -> NDArray[np.float64]:
        """Parasite and induced power, which are equal at the speed of least drag."""
        speed = self.speed / self.rated_speed
        sideways = self.turn / self.dt * self.speed / GRAVITY
        lift_squared = self.load**2 * (1 + sideways**2) * self._flying
        induced = lift_squared / np.maximum(speed, 1e-3)
        power: NDArray[np.float64] = self.cruise_power / 2 * (speed**3 + induced)
        return power

    def move(self) -> NDArray[np.float64]:
        power = super().move()
        self.states.roll[:] = np.arctan(self.turn / self.dt * self.speed / GRAVITY)
        self.states.pitch[:] = np.arctan2(self.states.velocity[:, 2], np.maximum(self.speed, 1))
        return power

    def finish_landing(self, row: int) -> None:
        if self.height(row) < 1e-9:
            self._rolling_out[row], self.states.position[row, 2] = True, self.ground[row]
            super().finish_landing(row)

    def obey(self, row: int, command: Command) -> None:
        action, (east, north, _) = command.action, command.target
        if action == "velocity" and math.hypot(east, north) < self._least[row]:
            self.context.refuse(
                command.vehicle, f"a plane cannot fly slower than {self._least[row]:g} m/s"
            )
        elif action == "disarm" and self.height(row) > 0:
            self.context.refuse(command.vehicle, "cannot disarm in the air: land first")
        elif action == "arm":
            if not self.powered[row]:
                self.states.phase[row] = Phase.ARMED
        elif action == "disarm" and not self.powered[row]:
            self.park(row)
        else:
            self._rolling_out[row] = False
            if action == "takeoff":
                command = Command(command.vehicle, "steer", command.target)
            elif action == "hold" and self.height(row) == 0:
                command = Command(command.vehicle, "land")
            super().obey(row, command)
            if row in self.stopping:
                self.target_up[row] -= 1  # so that it meets the ground rather than nears it
                self._land_ahead(row)

    def _land_ahead(self, row: int) -> None:
        """Within half a circle of touching down, it does so in a straight line."""
        radius = self._radius[row]
        if self.height(row) / self._climb[row] * self.speed[row] < math.pi * radius:
            self.target[row] += 6 * radius * np.exp(1j * self.states.heading[row])
            self.target_up[row] -= 6 * radius  # so steep an aim that it descends at its fastest
