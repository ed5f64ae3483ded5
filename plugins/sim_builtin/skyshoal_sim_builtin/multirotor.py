"""A multirotor's commands and phases, from arming to landing. `flight` has its dynamics."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, Phase, SettingError, setting
from skyshoal.scenario import VehicleSpec
from skyshoal_sim_builtin.fleet import GRAVITY, Fleet, FleetSettings
from skyshoal_sim_builtin.flight import Flight

_SLOW_LANDING_HEIGHT = 10.0
_DISARM_DELAY = 2.1
_IDLE_DISARM_DELAY = 10.0
_IDLE_POWER = 0.01
_GUST_SECONDS = 4.0


@attrs.frozen
class MultirotorSettings(FleetSettings):
    speed: float = setting(10.0, "Cruise speed, used when a command gives none.", above=0)
    max_speed: float = setting(20.0, "The fastest that it can be told to fly.", above=0)
    climb: float = setting(2.5, "Fastest climb.", above=0)
    descent: float = setting(1.5, "Fastest descent.", above=0)
    landing_speed: float = setting(0.5, "Descent over the last 10 m of a landing.", above=0)
    acceleration: float = setting(2.5, "Horizontal limit.", above=0)
    vertical_acceleration: float = setting(1.0, "Vertical limit.", above=0)
    jerk: float = setting(5.0, "Limit on the change of acceleration.", above=0)
    turn_rate: float = setting(1.05, "Fastest yaw, in rad/s.", above=0)
    spool_up: float = setting(3.0, "Seconds from arming to thrust.", least=0)
    hover_power: float = setting(284.0, "Watts in a hover; it grows with thrust.", above=0)
    drag: float = setting(0.4, "Deceleration for each m/s of airspeed.", least=0, most=2)
    wind: Vec3 = setting(Vec3(), "The air's velocity.")
    gusts: float = setting(0.0, "Standard deviation of the wind, east and north.", least=0)

    def __attrs_post_init__(self) -> None:
        if self.speed > self.max_speed:
            raise SettingError("speed", f"is over `max_speed`, {self.max_speed:g}. Raise that too.")


class Multirotor(Fleet[MultirotorSettings]):
    def start(self) -> None:
        super().start()
        count, column = len(self.vehicles), self.column
        self._flight = Flight(self.states, self.dt, column)
        self._airborne: set[int] = set()
        self._climb, self._descent = column("climb"), column("descent")
        self._steady_wind = self._flight.wind
        self._gusts, self._gust = column("gusts"), np.zeros(count, complex)
        self._gusty = bool(self._gusts.any())
        self._ids = np.array([vehicle.id for vehicle in self.vehicles])
        self._hover_power, self._base_power = column("hover_power"), np.zeros(count)
        self._timers: dict[int, float] = {}
        """For vehicles that are armed on the ground: when they lift off, or disarm."""
        self._climbing_to: dict[int, float] = {}
        self._landing: set[int] = set()
        self._limited: set[int] = set()
        for row, vehicle in enumerate(self.vehicles):
            self.halt(row)
            if vehicle.position.up > 0:
                self._lift_off(row, vehicle.position.up)

    def abilities(self, vehicle: VehicleSpec[MultirotorSettings]) -> Abilities:
        own = vehicle.settings
        return Abilities(
            cruise_speed=own.speed, top_speed=own.max_speed, acceleration=own.acceleration
        )

    def move(self) -> NDArray[np.float64]:
        if self._gusty:
            self._blow()
        power, height = self._flight.step() * self._base_power, self._flight.height
        if height.item(height.argmin()) < 0:
            for row in (height < 0).nonzero()[0].tolist():
                self._flight.touch_ground(row)
                if row in self._landing:
                    self._idle(row, Phase.LANDING, _DISARM_DELAY)
        for row in self._landing:
            self._descend(row)
        if self._timers:
            for row in [row for row, when in self._timers.items() if self.time >= when - 1e-9]:
                self._end_wait(row)
        return power

    def retarget(self, rows: NDArray[np.intp], targets: NDArray[Any], speeds: NDArray[Any]) -> None:
        east, north, up = targets.T
        self._retarget(rows, north + 1j * east, up, speeds)

    def obey(self, row: int, command: Command) -> None:
        action, own, phase = (
            command.action,
            self.vehicles[row].settings,
            self.states.phase.item(row),
        )
        east, north, up = command.target
        if row not in self._airborne:
            self._obey_on_the_ground(row, command)
            return
        if action in ("arm", "disarm"):
            if action == "disarm":
                self.context.refuse(command.vehicle, "cannot disarm in the air: land first")
            return
        if phase == Phase.LANDING:
            self._landing.discard(row)
            self.states.phase[row] = Phase.ACTIVE
        if action in ("steer", "takeoff"):
            self._seek(row, complex(north, east), up, command.rate or own.speed)
            return
        level = complex(north, east) if action == "velocity" else 0j
        climb = up if action == "velocity" else 0.0
        allowed = min(max(climb, -own.descent), own.climb)
        if (abs(level) > own.max_speed or allowed != climb) and row not in self._limited:
            self._limited.add(row)
            self.context.log(
                "a velocity was cut to the vehicle's limits", command.vehicle, "WARNING"
            )
        flight = self._flight
        flight.speed_limit[:, row] = 0
        flight.asked[:, row] = level * min(1, own.max_speed / (abs(level) or 1)), allowed
        flight.faces_travel[row] = action != "velocity" or command.rate is None
        flight.yaw_step[row] = (command.rate or 0) * self.dt
        if action == "land":
            self.states.phase[row] = Phase.LANDING
            self._landing.add(row)
            self._descend(row)

    def halt(self, row: int) -> None:
        self._flight.halt(row)
        self._base_power[row] = self.states.velocity[row] = 0
        self._airborne.discard(row)
        self._landing.discard(row)
        self._timers.pop(row, None)
        self._climbing_to.pop(row, None)

    def _obey_on_the_ground(self, row: int, command: Command) -> None:
        action, phase = command.action, self.states.phase.item(row)
        if action == "takeoff":
            if row not in self._climbing_to:
                self._idle(row, Phase.ARMED, self.vehicles[row].settings.spool_up)
            self._climbing_to[row] = command.target[2]
        elif action == "arm" and phase == Phase.PARKED:
            self._idle(row, Phase.ARMED, _IDLE_DISARM_DELAY)
        elif action in ("steer", "velocity"):
            self.context.refuse(command.vehicle, f"cannot obey {action}: it is on the ground")
        elif action == "disarm" or (action != "arm" and phase == Phase.ARMED):
            self._climbing_to.pop(row, None)
            self._end_wait(row)

    def _idle(self, row: int, phase: Phase, seconds: float) -> None:
        self.halt(row)
        self.states.phase[row] = phase
        self._timers[row] = self.time + seconds
        self._base_power[row] = _IDLE_POWER * self._hover_power[row] / GRAVITY

    def _end_wait(self, row: int) -> None:
        height = self._climbing_to.get(row)
        self.halt(row)
        self.states.phase[row] = Phase.PARKED
        if height is not None:
            self._lift_off(row, height)

    def _lift_off(self, row: int, height: float) -> None:
        self.states.phase[row] = Phase.ACTIVE
        self._airborne.add(row)
        self._flight.lift_off(row)
        self._base_power[row] = self._hover_power[row] / GRAVITY
        self._seek(row, self._flight.position[0, row], height, self.vehicles[row].settings.speed)

    def _seek(self, row: int, level: complex, up: float, speed: float) -> None:
        flight = self._flight
        flight.asked[:, row], flight.faces_travel[row], flight.yaw_step[row] = 0, True, 0
        self._retarget(row, level, up, speed)

    def _retarget(self, rows: Any, level: Any, up: Any, speed: Any) -> None:
        flight = self._flight
        flight.target[0][rows], flight.target[1][rows] = level, up * (up > 0)
        rising = up > flight.position[1][rows].real
        flight.speed_limit[0][rows] = speed
        flight.speed_limit[1][rows] = np.where(rising, self._climb[rows], self._descent[rows])

    def _descend(self, row: int) -> None:
        own = self.vehicles[row].settings
        room = max(self.states.position[row, 2] - _SLOW_LANDING_HEIGHT, 0)
        braking_speed = math.sqrt(2 * own.vertical_acceleration * room)
        self._flight.asked[1, row] = -max(own.landing_speed, min(own.descent, braking_speed))

    def _blow(self) -> None:
        north, east = self.context.dice("gusts").normal(
            self.context.time_ns, self._ids * 2 + np.array([[0], [1]])
        )
        keep = math.exp(-self.dt / _GUST_SECONDS)
        self._gust = self._gust * keep + (north + 1j * east) * self._gusts * math.sqrt(1 - keep**2)
        self._flight.wind = self._steady_wind + self._gust
