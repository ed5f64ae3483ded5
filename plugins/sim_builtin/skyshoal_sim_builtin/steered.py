"""Vehicles that go where they point: limits on speed, turn rate and vertical rate."""

import math
from typing import Any, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal import Vec3
from skyshoal.backend import Command, Phase, SettingError, setting
from skyshoal_sim_builtin.fleet import Fleet, FleetSettings


@attrs.frozen
class SteeredSettings(FleetSettings):
    speed: float = setting(2.0, "Cruise speed, used when a command gives none.", above=0)
    max_speed: float = setting(5.0, "Top speed.", above=0)
    acceleration: float = setting(1.0, "Limit on the change of speed.", above=0)
    idle_power: float = setting(10.0, "Watts while armed and still.", above=0)
    cruise_power: float = setting(60.0, "Further watts at cruise speed.", least=0)

    def __attrs_post_init__(self) -> None:
        if self.speed > self.max_speed:
            raise SettingError("speed", f"is over `max_speed`, {self.max_speed:g}. Raise that too.")


S = TypeVar("S", bound=SteeredSettings)


class Steered(Fleet[S]):
    power_exponent = 3
    """Drag in air or water takes power as the cube of speed."""

    def prepare(
        self, turn_rate: NDArray[np.float64], climb: NDArray[np.float64], flow: NDArray[np.float64]
    ) -> None:
        count, column = len(self.vehicles), self.column
        self.turn_step, self.climb = turn_rate * self.dt, climb
        self.flow = flow[:, 1] + 1j * flow[:, 0]
        self.flow_up = flow[:, 2]
        self.cruise, self.top, self.limit = map(column, ("speed", "max_speed", "acceleration"))
        self.idle_power, self.cruise_power = column("idle_power"), column("cruise_power")
        self.target, self.asked = np.zeros((2, count), complex)
        self.target_up, self.asked_up, self.speed, self.seeking, self.powered = np.zeros((5, count))
        self.yaw_step = np.zeros(count)
        self.speed_limit = self.cruise.copy()
        self.gain = min(1.0, 0.5 / self.dt)
        self.stopping: set[int] = set()
        self._limited: set[int] = set()

    def guide(
        self, offset: NDArray[np.complex128]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The turn that it wants, and the speed through the air or water."""
        distance = np.abs(offset) + 1e-12
        speed = np.minimum(np.sqrt(self.limit * distance), self.gain * distance)
        wanted = offset * (np.minimum(speed, self.speed_limit) / distance * self.seeking)
        wanted = (wanted + self.asked - self.flow) * np.exp(-1j * self.states.heading)
        turn = np.arctan2(wanted.imag, wanted.real) * (np.abs(wanted) > 0.02) + self.yaw_step
        # Slowing down when pointing the wrong way keeps it from orbiting a near target.
        return turn, np.maximum(wanted.real, 0) ** 3 / (np.abs(wanted) ** 2 + 1e-12)

    def move(self) -> NDArray[np.float64]:
        dt, states, powered = self.dt, self.states, self.powered
        east, north, up = states.position.T
        turn, speed = self.guide(self.target - (north + 1j * east))
        turn = np.minimum(np.maximum(turn, -self.turn_step), self.turn_step) * powered
        most = self.limit * dt
        self.speed += np.minimum(np.maximum(np.minimum(speed, self.top) - self.speed, -most), most)
        self.speed *= powered
        np.mod(states.heading + turn, math.tau, out=states.heading)
        motion = (self.speed * np.exp(1j * states.heading) + self.flow) * powered
        rise = (self.target_up - up) * (self.gain * self.seeking) + self.asked_up - self.flow_up
        rise = (np.minimum(np.maximum(rise, -self.climb), self.climb) + self.flow_up) * powered
        # It can pass neither the ground from above nor the surface from below.
        rise = (np.minimum if self.buoyancy > 0 else np.maximum)(rise, -up / dt)
        states.velocity[:, 0], states.velocity[:, 1] = motion.imag, motion.real
        states.velocity[:, 2] = rise
        states.position += states.velocity * dt
        self.turn = turn
        for row in list(self.stopping):
            self.finish_landing(row)
        driving = self.cruise_power * (self.speed / self.cruise) ** self.power_exponent
        power: NDArray[np.float64] = (self.idle_power + driving) * powered
        return power

    def finish_landing(self, row: int) -> None:
        states = self.states
        if abs(states.position[row, 2]) < 0.05 and math.hypot(*states.velocity[row]) < 0.1:
            self.park(row)

    def park(self, row: int) -> None:
        self.halt(row)
        self.states.position[row, 2] = 0
        self.states.phase[row] = Phase.PARKED

    def obey(self, row: int, command: Command) -> None:
        action, states = command.action, self.states
        if action in ("hold", "land", "disarm") and not self.powered[row]:
            return
        self.stopping.discard(row)
        self.powered[row], states.phase[row] = 1, Phase.ACTIVE
        east, north, up = command.target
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
            up, states.phase[row] = 0, Phase.LANDING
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
        self.yaw_step[row] = (command.rate or 0) * self.dt
        too_fast = level > self.top[row] or abs(self.asked_up[row]) > max(self.climb[row], 0.3)
        if too_fast and row not in self._limited:
            self._limited.add(row)
            self.context.log(
                "a velocity was cut to the vehicle's limits", command.vehicle, "WARNING"
            )
