"""How multirotors move in the air, as ArduCopter does in GUIDED mode.

A reference trajectory is shaped under speed, acceleration and jerk limits, and the airframe
follows it through ArduCopter's default position and velocity loops. Those loops do not know of
drag, which is why the real vehicle overshoots a fast leg and leans into wind only gradually.

In a small fleet, time goes on the number of numpy calls and not on their size. So arrays have two
rows, horizontal and vertical, that one call serves, and views and constants are made once.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import States
from skyshoal_sim_builtin.fleet import GRAVITY

_TINY, _GRAVITY, _TAU, _TO_BODY = map(np.array, (1e-12, GRAVITY, math.tau, -1j))
_LEAST_SPEED_TO_FACE = np.array(0.5)


def _linear_step(dt: float) -> NDArray[np.float64]:
    """The linear part of a step as a matrix, got by stepping unit vectors."""
    change, drag, position, velocity, acceleration, error, error_rate, integral = np.eye(8)
    acceleration = acceleration + change
    position = position + velocity * dt + acceleration * dt**2 / 2
    velocity = velocity + acceleration * dt
    shortfall = error + error_rate  # the position and integral gains are 1
    integral = integral + shortfall * dt
    correction = 2 * shortfall + integral
    error_rate = error_rate - (correction + drag) * dt
    error = error + error_rate * dt
    place, motion, thrust = position + error, velocity + error_rate, acceleration - correction
    airflow = motion + acceleration * dt
    kept = [position, velocity, acceleration, error, error_rate, integral, airflow]
    return np.array([*kept, thrust, place, motion])


class Flight:
    """Horizontal vectors are north + i·east. The public arrays are for commands to set."""

    def __init__(self, states: States, dt: float, column: Callable[[str], NDArray[Any]]) -> None:
        count, self._states = len(states), states
        self._rows = rows = np.zeros((12, 2, count), complex)
        self._change, self._drag_force, self.position, self._velocity, self._acceleration = rows[:5]
        self._airflow, thrust, place, _ = rows[8:]
        flat = rows.view(float).reshape(12, -1)
        self._matrix, self._inputs, self._outputs = _linear_step(dt), flat[:8], flat[2:]
        self._level_thrust, self._vertical_thrust = thrust[0], thrust[1].real
        self._level_velocity, self.height = self._velocity[0], place[1].real
        shown = states.table[:, :6].T.reshape(2, 3, count)
        self._views = (shown[:, 0], rows[10:, 0].imag), (shown[:, 1:], rows[10:].real)

        self.target, self.asked, self._drag = np.zeros((3, 2, count), complex)
        self.speed_limit = np.zeros((2, count))
        """Towards the target; 0 where a velocity is asked for instead."""
        self.yaw_step, self.faces_travel = np.zeros(count), np.ones(count)
        east, north, up = column("wind").T
        self.wind = np.array([north + 1j * east, up])
        self._drag_in_flight = column("drag")
        self._limit = np.array([column("acceleration"), column("vertical_acceleration")])
        self._jerk_step = np.array([column("jerk") * dt] * 2)
        gain = np.minimum(column("jerk") / self._limit, 0.5 / dt)
        self._gain, self._approach_gain = gain + 0j, gain / 2
        self._linear_zone = self._limit / 2 / self._approach_gain**2
        self._half_zone = self._linear_zone / 2
        self._most_right = column("turn_rate") * dt
        self._most_left = -self._most_right

    def step(self) -> NDArray[np.float64]:
        """Moves `states` on, and returns the thrust as an acceleration."""
        wanted = self.target - self.position
        distance = np.maximum(np.abs(wanted), _TINY)
        # The speed from which half the acceleration limit stops it in time; linear at the end.
        speed = np.sqrt(self._limit * (np.maximum(distance, self._linear_zone) - self._half_zone))
        wanted *= np.minimum(np.minimum(speed, self.speed_limit) / distance, self._approach_gain)
        wanted += self.asked
        wanted -= self._velocity
        wanted *= self._gain
        _clip(wanted, self._limit)
        _clip(np.subtract(wanted, self._acceleration, self._change), self._jerk_step)
        np.multiply(self._airflow - self.wind, self._drag, self._drag_force)
        # Not `@`: BLAS may start threads, and may round by where the arrays lie in memory.
        self._outputs[...] = np.einsum("ij,jk", self._matrix, self._inputs)
        for shown, computed in self._views:
            shown[...] = computed
        lift = self._vertical_thrust + _GRAVITY
        self._turn(lift)
        thrust: NDArray[np.float64] = np.hypot(np.abs(self._level_thrust), lift)
        return thrust

    def lift_off(self, row: int) -> None:
        self._drag[0, row] = self._drag_in_flight[row]

    def halt(self, row: int) -> None:
        """Leaves it where `states` has it."""
        east, north, up = self._states.position[row]
        for array in (self._rows, self.asked, self._drag, self.speed_limit, self.yaw_step):
            array[..., row] = 0
        self.position[:, row] = self.target[:, row] = complex(north, east), up

    def touch_ground(self, row: int) -> None:
        self._states.position[row, 2] = self._states.velocity[row, 2] = self._rows[:, 1, row] = 0

    def _turn(self, lift: NDArray[np.float64]) -> None:
        states = self._states
        to_body = np.exp(_TO_BODY * states.heading)
        lean, velocity = self._level_thrust * to_body, self._level_velocity * to_body
        np.arctan2(lean.imag, lift, states.roll)
        np.arctan2(-lean.real, lift, states.pitch)
        swing = np.arctan2(velocity.imag, velocity.real)
        swing[np.abs(velocity) * self.faces_travel <= _LEAST_SPEED_TO_FACE] = 0
        swing = np.minimum(np.maximum(swing + self.yaw_step, self._most_left), self._most_right)
        np.mod(states.heading + swing, _TAU, states.heading)


def _clip(vectors: NDArray[Any], limit: NDArray[Any]) -> None:
    vectors *= limit / np.maximum(np.abs(vectors), limit)
