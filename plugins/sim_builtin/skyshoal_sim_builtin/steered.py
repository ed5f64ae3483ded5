"""Vehicles that go where they point: limits on speed, turn rate and vertical rate."""

import math
from abc import abstractmethod
from typing import Any, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal import Vec3
from skyshoal.backend import Command, Phase, SettingError, setting
from skyshoal_sim_builtin.fleet import (
    GRAVITY,
    LEAST_HEADWAY,
    STALL_SECONDS,
    STEP_HEIGHT,
    Fleet,
    FleetSettings,
)


@attrs.frozen
class SteeredSettings(FleetSettings):
    speed: float = setting(2.0, "Cruise speed, used when a command gives none.", above=0)
    max_speed: float = setting(5.0, "Top speed.", above=0)
    acceleration: float = setting(1.0, "Limit on the change of speed.", above=0)
    idle_power: float = setting(10.0, "Watts while armed and still.", above=0)
    cruise_power: float = setting(60.0, "Further watts at `rated_speed`, unladen.", least=0)
    rated_speed: float = setting(2.0, "The steady speed that takes `cruise_power`.", above=0)
    mass: float = setting(20.0, "Kilograms, without the payload.", above=0)
    payload: float = setting(0.0, "Kilograms that it carries.", least=0)
    efficiency: float = setting(0.5, "The share of the power that does work.", above=0, most=1)

    def __attrs_post_init__(self) -> None:
        if self.speed > self.max_speed:
            raise SettingError("speed", f"is over `max_speed`, {self.max_speed:g}. Raise that too.")


S = TypeVar("S", bound=SteeredSettings)


class Steered(Fleet[S]):
    weight_per_kg = GRAVITY
    """Newtons that it must lift. Zero where water bears it."""
    flow_name = "wind"

    def prepare(
        self, turn_rate: NDArray[np.float64], climb: NDArray[np.float64], flow: NDArray[np.float64]
    ) -> None:
        count, column = len(self.vehicles), self.column
        self.turn_step, self.climb = turn_rate * self.dt, climb
        self.flow = flow[:, 1] + 1j * flow[:, 0]
        self.flow_up = flow[:, 2]
        self.cruise, self.top, self.limit = map(column, ("speed", "max_speed", "acceleration"))
        self.idle_power, self.cruise_power = column("idle_power"), column("cruise_power")
        self.rated_speed, self.efficiency = column("rated_speed"), column("efficiency")
        self.mass = column("mass") + column("payload")
        self.load = self.mass / column("mass")
        self.most_up, self.most_down = np.full((2, count), np.inf)
        """What the command allows, where that is less than `climb`."""
        self._stuck = np.zeros(count)
        """Seconds for which the flow has had the better of it."""
        self.target, self.asked = np.zeros((2, count), complex)
        self.target_up, self.asked_up, self.speed, self.seeking, self.powered = np.zeros((5, count))
        self.yaw_step = np.zeros(count)
        self.speed_limit = self.cruise.copy()
        self.gain = min(1.0, 0.5 / self.dt)
        self.stopping: set[int] = set()
        self._limited: set[tuple[int, str]] = set()

    @abstractmethod
    def resistance_power(self, climb: NDArray[np.float64]) -> NDArray[np.float64]:
        """The watts that keep up `speed`, with `climb` through the air or water."""

    def guide(
        self, offset: NDArray[np.complex128]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The turn that it wants, and the speed through the air or water."""
        distance = np.abs(offset) + 1e-12
        speed = np.minimum(np.sqrt(self.limit * distance), self.gain * distance)
        speed = np.minimum(speed, self.speed_limit)
        if np.count_nonzero(self.climb):
            # On a steep line it goes no faster than it can climb or descend.
            rise = self.target_up - self.states.position[:, 2]
            vertical = np.minimum(np.where(rise > 0, self.most_up, self.most_down), self.climb)
            speed = np.minimum(speed, vertical * distance / (np.abs(rise) + 1e-12))
        wanted = offset * (speed / distance * self.seeking) + self.asked
        if np.count_nonzero(self.flow) or np.count_nonzero(self.flow_up):
            wanted = self.stem(wanted, self.top)
        wanted = wanted * np.exp(-1j * self.states.heading)
        turn = np.arctan2(wanted.imag, wanted.real) * (np.abs(wanted) > 0.02) + self.yaw_step
        # Slowing down when pointing the wrong way keeps it from orbiting a near target.
        return turn, np.maximum(wanted.real, 0) ** 3 / (np.abs(wanted) ** 2 + 1e-12)

    def stem(
        self, wanted: NDArray[np.complex128], most: NDArray[np.float64]
    ) -> NDArray[np.complex128]:
        """The velocity through the flow, of up to `most`, that keeps to the course of `wanted`."""
        course = np.exp(1j * np.angle(wanted))
        flow = self.flow / course
        headway = flow.real + np.sqrt(np.maximum(most**2 - flow.imag**2, 0))
        too_fast = np.abs(wanted - self.flow) > most
        on_course = (
            (np.abs(flow.imag) < most) & (headway > LEAST_HEADWAY) & (headway <= np.abs(wanted))
        )
        self._note_stuck(too_fast & ~on_course, most)
        return np.where(too_fast & on_course, course * headway, wanted) - self.flow

    def _note_stuck(self, stuck: NDArray[np.bool_], speed: NDArray[np.float64]) -> None:
        overcome = np.abs(self.flow_up) > self.climb
        self._stuck = (self._stuck + self.dt) * (stuck | overcome) * self.powered
        for row in (self._stuck >= STALL_SECONDS).nonzero()[0].tolist():
            self._stuck[row] = 0
            self.context.stall(
                self.vehicles[row].id,
                f"cannot make headway, and drifts: the {self.flow_name} is "
                f"{math.hypot(abs(self.flow[row]), self.flow_up[row]):.3g} m/s, and it does "
                f"{speed[row]:g} m/s, or {self.climb[row]:g} up and down",
            )

    def wanted_climb(self, offset: NDArray[np.complex128]) -> NDArray[np.float64]:
        """The climb that gains the target's height as the target is reached."""
        states, distance = self.states, np.abs(offset) + 1e-12
        closing = states.velocity[:, 1] * offset.real + states.velocity[:, 0] * offset.imag
        pace = np.maximum(closing / distance, LEAST_HEADWAY) / np.maximum(distance - 0.3, 1e-12)
        pace = np.where(self.near(distance), self.gain, np.minimum(pace, self.gain))
        climb = (self.target_up - states.position[:, 2]) * pace * self.seeking + self.asked_up
        allowed: NDArray[np.float64] = np.minimum(np.maximum(climb, -self.most_down), self.most_up)
        return allowed

    def near(self, distance: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether it is over or under its target, so that only the height is left to gain."""
        return distance < 1

    def move(self) -> NDArray[np.float64]:
        dt, states, powered = self.dt, self.states, self.powered
        east, north, up = states.position.T
        offset = self.target - (north + 1j * east)
        turn, speed = self.guide(offset)
        self.turn = np.minimum(np.maximum(turn, -self.turn_step), self.turn_step) * powered
        most = self.limit * dt
        gained = np.minimum(np.maximum(np.minimum(speed, self.top) - self.speed, -most), most)
        self.speed = (self.speed + gained) * powered
        np.mod(states.heading + self.turn, math.tau, out=states.heading)
        motion = (self.speed * np.exp(1j * states.heading) + self.flow) * powered
        climb = self.wanted_climb(offset) - self.flow_up
        rise = (np.minimum(np.maximum(climb, -self.climb), self.climb) + self.flow_up) * powered
        # It can pass neither the ground from above nor the surface from below.
        rise = (np.minimum if self.buoyancy > 0 else np.maximum)(rise, (self.ground - up) / dt)
        states.velocity[:, 0], states.velocity[:, 1] = motion.imag, motion.real
        states.velocity[:, 2] = rise
        states.position += states.velocity * dt
        for row in list(self.stopping):
            self.finish_landing(row)
        return self.power(gained, rise - self.flow_up)

    def power(self, gained: NDArray[np.float64], climb: NDArray[np.float64]) -> NDArray[np.float64]:
        """Resistance, and the work of gaining speed and height. Nothing recharges the battery."""
        speeding = gained / self.dt * (self.speed - gained / 2)
        work = self.mass * (speeding + self.weight_per_kg * climb)
        driving = np.maximum(self.resistance_power(climb) + work / self.efficiency, 0)
        power: NDArray[np.float64] = (self.idle_power + driving) * self.powered
        return power

    def follow_ground(self, rises: NDArray[np.float64]) -> NDArray[np.float64]:
        """What was on the ground stays on it, unless that ends in a wall."""
        up = self.states.position[:, 2]
        height = up - self.ground
        rolling = (height + rises < 1e-9) & ((self.climb == 0) | (height < STEP_HEIGHT))
        change = np.where((rolling | (height < 0)) & (height > -STEP_HEIGHT), -height, 0.0)
        np.copyto(up, self.ground, where=change != 0)
        self.states.velocity[:, 2] += np.clip(change, -STEP_HEIGHT, None) / self.dt * rolling
        for row in self.stopping:
            self.target_up[row] += rises[row]
        work = self.mass * self.weight_per_kg * np.maximum(change, 0) * self.powered
        watts: NDArray[np.float64] = work / self.efficiency / self.dt
        return watts

    def finish_landing(self, row: int) -> None:
        if abs(self.height(row)) < 0.05 and math.hypot(*self.states.velocity[row]) < 0.1:
            self.park(row)

    def park(self, row: int) -> None:
        self.halt(row)
        self.states.position[row, 2] = self.ground[row]
        self.states.phase[row] = Phase.PARKED

    def obey(self, row: int, command: Command) -> None:
        action, states = command.action, self.states
        if action in ("hold", "land", "disarm") and not self.powered[row]:
            return
        self.stopping.discard(row)
        self.powered[row], states.phase[row] = 1, Phase.ACTIVE
        east, north, up = Vec3(*command.target) + command.overrun
        self.most_up[row], self.most_down[row] = command.climb or np.inf, command.descent or np.inf
        moving = action == "velocity"
        self.seeking[row] = not moving
        self.asked[row], self.asked_up[row] = complex(north, east) * moving, up * moving
        self.yaw_step[row] = 0
        if moving:
            self._check_velocity(row, command)
            return
        if action != "steer":
            ahead = abs(self.speed[row]) / self.limit[row]
            east, north, up = Vec3(*states.position[row]) + states.velocity[row] * (ahead, ahead, 0)
        if action in ("land", "disarm"):
            up, states.phase[row] = self.ground[row], Phase.LANDING
            self.stopping.add(row)
        self.target[row], self.target_up[row] = complex(north, east), up
        self.speed_limit[row] = command.rate or self.cruise[row]

    def retarget(self, rows: NDArray[np.intp], targets: NDArray[Any], speeds: NDArray[Any]) -> None:
        east, north, up = targets.T
        self.target[rows], self.target_up[rows] = north + 1j * east, up
        self.speed_limit[rows] = speeds

    def halt(self, row: int) -> None:
        self.powered[row] = self.speed[row] = self.states.velocity[row] = 0
        self.stopping.discard(row)

    def _check_velocity(self, row: int, command: Command) -> None:
        level = abs(self.asked[row])
        if command.rate and level > 0.02:
            self.context.refuse(
                command.vehicle, "it goes where it points, so it takes a yaw rate only when still"
            )
        elif abs(command.rate or 0) * self.dt > self.turn_step[row]:
            self.warn_of_cut(row, "a yaw rate")
        self.yaw_step[row] = (command.rate or 0) * self.dt
        if level > self.top[row] or abs(self.asked_up[row]) > max(self.climb[row], 0.3):
            self.warn_of_cut(row, "a velocity")

    def warn_of_cut(self, row: int, what: str) -> None:
        if (row, what) not in self._limited:
            self._limited.add((row, what))
            text = f"{what} was cut to the vehicle's limits"
            self.context.log(text, self.vehicles[row].id, "WARNING")
