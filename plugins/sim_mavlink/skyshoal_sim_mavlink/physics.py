"""Rigid-body quadrotors in an X, stepped together. North-east-down, a column a vehicle.

Forces are per unit of mass and torques per unit of inertia. Thrust, drag and current are
sized so that ArduCopter flies it on its default gains as it flies SITL's own quadrotor.
PX4's default gains suit it too.
"""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

GRAVITY = 9.80665
HOVER_THRUST = 0.36
"""The share of full thrust that carries the weight."""
PWM_NO_THRUST, PWM_FULL_THRUST, THRUST_CURVE = 1150, 1950, 0.65
_MOTOR_LAG = 0.015
_DRAG, _SPIN_DRAG = 0.4, 1.0
_LEG_STIFFNESS, _LEG_DAMPING = 900.0, 60.0

# Motors in ArduPilot's order: front right, back left, front left, back right.
_MIXER = np.array(
    [
        np.array([-1, 1, 1, -1]) * 60.0,
        np.array([1, -1, 1, -1]) * 60.0,
        np.array([1, 1, -1, -1]) * 8.0,
        np.full(4, -GRAVITY / HOVER_THRUST / 4),
    ]
)
"""From each motor's share of full thrust to angular acceleration, and force along body z."""


def _product_table() -> Array:
    """Hamilton's product: (p q)[i] is the sum of table[i, j, k] p[j] q[k]."""
    table = np.zeros((4, 4, 4))
    table[0] = np.diag([1, -1, -1, -1])
    for i, j, k in ((1, 2, 3), (2, 3, 1), (3, 1, 2)):
        table[i, 0, i] = table[i, i, 0] = table[i, j, k] = 1
        table[i, k, j] = -1
    return table


_PRODUCT = _product_table()
_TURN = _PRODUCT[:, :, 1:].reshape(4, 12) / 2
"""From the products of attitude and body rates to the attitude's derivative."""
_ROTATION = np.einsum("imb,maj,b->ijab", _PRODUCT, _PRODUCT, [1, -1, -1, -1])[1:, 1:].reshape(9, 16)
"""From the products of a quaternion's parts to its rotation matrix."""


class Quadrotors:
    def __init__(self, headings: Array, wind: Array, dt: float) -> None:
        self.dt, count = dt, len(headings)
        self.table = np.zeros((16, count))
        self.gyro, self.accelerometer, self.position, self.velocity, self.attitude = np.split(
            self.table, [3, 6, 9, 12]
        )
        self.attitude[0], self.attitude[3] = np.cos(headings / 2), np.sin(headings / 2)
        self.accelerometer[2] = -GRAVITY
        self.floor = np.zeros(count)
        """The down of the ground beneath each."""
        self._wind = wind
        self._thrust = np.zeros((4, count))
        self._follow = 1 - np.exp(-dt / _MOTOR_LAG)
        # Over a long step, more would reverse the rocking, and the autopilot would keep it up.
        self._rocking_damping = min(_LEG_DAMPING, 0.6 / dt)
        self._gravity = np.array([[0], [0], [GRAVITY]])

    def step(self, pwm: NDArray[np.uint16] | Array) -> None:
        dt, gyro, attitude, velocity = self.dt, self.gyro, self.attitude, self.velocity
        drive = (pwm - float(PWM_NO_THRUST)) / (PWM_FULL_THRUST - PWM_NO_THRUST)
        drive = np.minimum(np.maximum(drive, 0), 1)
        wanted = drive * (1 - THRUST_CURVE + THRUST_CURVE * drive)
        self._thrust += (wanted - self._thrust) * self._follow
        push = _MIXER @ self._thrust
        rotation = self._rotation()
        force = rotation[:, 2] * push[3] + _DRAG * (self._wind - velocity)
        spin = push[:3] - _SPIN_DRAG * gyro
        # Euler's equations for a flat body, whose inertia in yaw is twice that in roll and pitch.
        spin[0] -= gyro[1] * gyro[2]
        spin[1] += gyro[0] * gyro[2]
        # The legs are springs, at rest under the weight on `floor`. An instant stop would
        # saturate the accelerometer, and leave the autopilot believing that it still sinks.
        squeeze = (self.position[2] - self.floor) * _LEG_STIFFNESS + GRAVITY
        if squeeze.max() > 0:
            touching = squeeze > 0
            force[2] -= touching * np.maximum(squeeze + _LEG_DAMPING * velocity[2], 0)
            force[:2] -= touching * (_LEG_DAMPING * velocity[:2] + _DRAG * self._wind[:2])
            spin -= touching * self._rocking_damping * gyro
            spin[0] -= touching * _LEG_STIFFNESS * rotation[2, 1]
            spin[1] += touching * _LEG_STIFFNESS * rotation[2, 0]
        np.add.reduce(rotation * force[:, None], axis=0, out=self.accelerometer)
        velocity += (force + self._gravity) * dt
        self.position += velocity * dt
        gyro += spin * dt
        attitude += (_TURN @ (attitude[:, None] * gyro).reshape(12, -1)) * dt
        attitude /= np.sqrt(np.add.reduce(attitude * attitude))

    def in_body_axes(self, vector: Array) -> Array:
        """One vector of north, east and down, as each vehicle's forward, right and down."""
        return np.tensordot(vector, self._rotation(), 1)

    def _rotation(self) -> Array:
        flat: Array = _ROTATION @ (self.attitude[:, None] * self.attitude).reshape(16, -1)
        return flat.reshape(3, 3, -1)
