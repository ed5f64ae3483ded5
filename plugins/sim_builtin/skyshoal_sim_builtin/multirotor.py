"""A multirotor's commands and phases, from arming to landing. `flight` has its dynamics."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, Phase, SettingError, setting
from skyshoal.scenario import VehicleSpec
from skyshoal_common.compiled import Runner
from skyshoal_sim_builtin import flight
from skyshoal_sim_builtin.fleet import GRAVITY, STALL_SECONDS, Fleet, FleetSettings
from skyshoal_sim_builtin.flight import LAND, SEEK, VELOCITY, Airframe, Motion, Order

COMPILE_FROM = 32
"""Vehicles in a batch. Fewer run as plain Python, which spares them numba's start."""
_HOVER_WATTS_PER_KG = 284 / 3
"""The quadrotor of Modares, Mastronarde and Dantu (2019)."""
_DISARM_DELAY = 2.1
_IDLE_DISARM_DELAY = 10.0
_IDLE_POWER = 0.01
_GUST_SECONDS = 4.0


@attrs.frozen
class MultirotorSettings(FleetSettings):
    speed: float = setting(10.0, "Cruise speed, used when a command gives none.", above=0)
    max_speed: float = setting(20.0, "Top speed through the air, and the most to ask for.", above=0)
    climb: float = setting(2.5, "Fastest climb.", above=0)
    descent: float = setting(1.5, "Fastest descent.", above=0)
    landing_speed: float = setting(0.5, "Descent over the last 10 m of a landing.", above=0)
    acceleration: float = setting(2.5, "Horizontal limit.", above=0)
    vertical_acceleration: float = setting(1.0, "Vertical limit.", above=0)
    jerk: float = setting(5.0, "Limit on the change of acceleration.", above=0)
    turn_rate: float = setting(1.05, "Fastest yaw, in rad/s.", above=0)
    spool_up: float = setting(3.0, "Seconds from arming to thrust.", least=0)
    mass: float = setting(3.0, "Kilograms, without the payload.", above=0)
    payload: float = setting(0.0, "Kilograms that it carries.", least=0)
    hover_power: float | None = setting(
        None, "Watts in a hover with no payload. By default 284 for every 3 kg of `mass`.", above=0
    )
    drag: float = setting(0.4, "Deceleration for each m/s of airspeed.", least=0, most=2)
    wind: Vec3 = setting(Vec3(), "The air's velocity.")
    gusts: float = setting(0.0, "Standard deviation of the wind, east and north.", least=0)

    def __attrs_post_init__(self) -> None:
        if self.speed > self.max_speed:
            raise SettingError("speed", f"is over `max_speed`, {self.max_speed:g}. Raise that too.")


def _airframe(own: MultirotorSettings, dt: float) -> Airframe:
    return Airframe(
        acceleration=own.acceleration,
        acceleration_u=own.vertical_acceleration,
        gain=min(own.jerk / own.acceleration, 0.5 / dt),
        gain_u=min(own.jerk / own.vertical_acceleration, 0.5 / dt),
        jerk_step=own.jerk * dt,
        turn_step=own.turn_rate * dt,
        max_speed=own.max_speed,
        drag=own.drag,
        landing_speed=own.landing_speed,
        hover_power=own.hover_power or _HOVER_WATTS_PER_KG * own.mass,
        load=1 + own.payload / own.mass,
        weight=(own.mass + own.payload) * GRAVITY,
    )


class Multirotor(Fleet[MultirotorSettings]):
    takes_velocities = True

    def start(self) -> None:
        super().start()
        count = len(self.vehicles)
        runner = Runner(compile=count >= COMPILE_FROM, makes_arrays=False)
        self._fly, self._retarget = runner.function(flight.fly), runner.function(flight.retarget)
        self._set_velocities = runner.function(flight.set_velocities)
        table = self._table = runner.table
        self._array = runner.array
        self._airframes = table(np.array([_airframe(v.settings, self.dt) for v in self.vehicles]))
        limits = [self.column(name) for name in ("max_speed", "climb", "descent", "turn_rate")]
        self._limits = table(np.column_stack(limits))
        self._orders = table(np.zeros((count, len(Order._fields))))
        self._motions = table(np.zeros((count, len(Motion._fields))))
        self._shown = table(np.zeros((count, 10)))
        self._pose = self.states.table[:, :9]
        self._steady_wind = self.column("wind")
        self._winds = table(self._steady_wind)
        self._gusts, self._gust = self.column("gusts"), np.zeros((count, 3))
        self._gusty = bool(self._gusts.any())
        ids = np.array([vehicle.id for vehicle in self.vehicles])
        self._gust_dice = self.context.dice("gusts", of=ids)
        self._gust_keys = self.context.own_ids(ids) * 2 + np.array([[0], [1]])
        self._airborne: set[int] = set()
        self._timers: dict[int, float] = {}
        """For vehicles that are armed on the ground: when they lift off, or disarm."""
        self._climbing_to: dict[int, float] = {}
        self._limited: set[tuple[int, str]] = set()
        for row in range(count):
            self.halt(row)
        # Every vehicle is still, so this only loads the compiled code before the clock starts.
        self._advance()
        for row, vehicle in enumerate(self.vehicles):
            if self.height(row) > 0:
                self._lift_off(row, vehicle.position.up)

    @classmethod
    def abilities(cls, vehicle: VehicleSpec[MultirotorSettings]) -> Abilities:
        own = vehicle.settings
        return Abilities(
            capabilities=("recharge",),
            cruise_speed=own.speed,
            top_speed=own.max_speed,
            acceleration=own.acceleration,
            climb=own.climb,
            descent=own.descent,
            vertical_acceleration=own.vertical_acceleration,
        )

    def move(self) -> NDArray[np.float64]:
        if self._gusty:
            self._blow()
        noteworthy = self._advance()
        shown = self._array(self._shown)
        self._pose[...] = shown[:, :9]
        power = shown[:, 9].copy()  # `halt` writes to the table
        if noteworthy:
            self._attend()
        if self._timers:
            for row in [row for row, when in self._timers.items() if self.time >= when - 1e-9]:
                self._end_wait(row)
        return power

    def retarget(self, rows: NDArray[np.intp], targets: NDArray[Any], speeds: NDArray[Any]) -> None:
        self._retarget(self._orders, *map(self._table, (rows, targets, speeds)))

    def set_velocities(
        self, rows: NDArray[np.intp], velocities: NDArray[Any], yaw_rates: NDArray[Any]
    ) -> None:
        given = self._table(rows), self._table(velocities), self._table(yaw_rates)
        cut, spun = self._set_velocities(self._orders, self._limits, *given, self.dt)
        if cut >= 0:
            self._warn_of_cut(int(cut), "a velocity")
        if spun >= 0:
            self._warn_of_cut(int(spun), "a yaw rate")

    def _warn_of_cut(self, row: int, what: str) -> None:
        if (row, what) not in self._limited:
            self._limited.add((row, what))
            text = f"{what} was cut to the vehicle's limits"
            self.context.log(text, self.vehicles[row].id, "WARNING")

    def obey(self, row: int, command: Command) -> None:
        action, own = command.action, self.vehicles[row].settings
        if row not in self._airborne:
            self._obey_on_the_ground(row, command)
            return
        if action in ("arm", "disarm"):
            if action == "disarm":
                self.context.refuse(command.vehicle, "cannot disarm in the air: land first")
            return
        self.states.phase[row] = Phase.LANDING if action == "land" else Phase.ACTIVE
        if action in ("steer", "takeoff"):
            east, north, up = Vec3(*command.target) + command.overrun
            climb, descent = command.climb or own.climb, command.descent or own.descent
            order = Order(SEEK, east, north, up, command.rate or own.speed, climb, descent)
            order = order._replace(on_path=float(command.on_path))
        elif action == "velocity":
            yaw_rate = math.nan if command.rate is None else command.rate
            self._orders[row] = list(Order())
            self.set_velocities(np.array([row]), np.array([command.target]), np.array([yaw_rate]))
            return
        else:
            order = Order(LAND if action == "land" else VELOCITY, descent=own.descent)
        self._orders[row] = list(order)

    def halt(self, row: int, power: float = 0.0) -> None:
        self.states.velocity[row] = 0
        east, north, up, _, _, _, heading = self.states.table[row, :7].tolist()
        self._orders[row] = list(Order())
        self._motions[row] = Motion(east, north, up, heading)
        self._shown[row] = (east, north, up, 0.0, 0.0, 0.0, heading, 0.0, 0.0, power)
        self._airborne.discard(row)
        self._timers.pop(row, None)
        self._climbing_to.pop(row, None)

    def _advance(self) -> int:
        grounds = self._table(self.ground)
        return self._fly(
            self._airframes, self._orders, self._motions, self._winds, grounds, self.dt, self._shown
        )

    def _attend(self) -> None:
        """Sees to the vehicles that have touched down, and those that the wind has stopped."""
        landing = self.states.phase == Phase.LANDING
        for row in (landing & (self.states.position[:, 2] <= self.ground)).nonzero()[0].tolist():
            if row in self._airborne:
                self._idle(row, Phase.LANDING, _DISARM_DELAY)
        for row in (self._array(self._motions)[:, -1] >= STALL_SECONDS).nonzero()[0].tolist():
            self._motions[row] = Motion(*self._motions[row])._replace(stuck=0.0)
            own = self.vehicles[row].settings
            self.context.stall(
                self.vehicles[row].id,
                f"cannot make headway, and drifts: the wind is {own.wind.norm():.3g} m/s"
                f"{' and gusting' if own.gusts else ''}, and `max_speed` is {own.max_speed:g}",
            )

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
        self.halt(row, _IDLE_POWER * Airframe(*self._airframes[row]).hover_power)
        self.states.phase[row] = phase
        self._timers[row] = self.time + seconds

    def _end_wait(self, row: int) -> None:
        height = self._climbing_to.get(row)
        self.halt(row)
        self.states.phase[row] = Phase.PARKED
        if height is not None:
            self._lift_off(row, height)

    def _lift_off(self, row: int, up: float) -> None:
        self._airborne.add(row)
        east, north, _ = self.states.position[row].tolist()
        self.obey(row, Command(self.vehicles[row].id, "steer", (east, north, up)))

    def _blow(self) -> None:
        north, east = self._gust_dice.normal(self.context.time_ns, self._gust_keys)
        keep = math.exp(-self.dt / _GUST_SECONDS)
        fresh = np.array([east, north]) * self._gusts * math.sqrt(1 - keep**2)
        self._gust[:, :2] = self._gust[:, :2] * keep + fresh.T
        self._winds = self._table(self._steady_wind + self._gust)
