"""PX4's simulator interface: we send its sensors' readings, and wait for its motor outputs.

Its threads race within a step, and MAVLink is outside the lockstep, so no two runs are the same.
"""

import socket
import struct
import time
from collections.abc import Sequence

import numpy as np

from skyshoal_sim_mavlink.link import frame_length, mav
from skyshoal_sim_mavlink.physics import PWM_FULL_THRUST, PWM_NO_THRUST, Quadrotors
from skyshoal_sim_mavlink.px4_launch import Launched
from skyshoal_sim_mavlink.px4_sensors import Sensors

_CONTROLS = struct.Struct("<7xHxQ8x4f")
"""The start of a HIL_ACTUATOR_CONTROLS frame: the message's id, its time, and four motors."""
_STEP_WHILE_STARTING = 0.01
_PATIENCE = 60.0


class Px4Lockstep:
    def __init__(self, launched: Sequence[Launched], physics: Quadrotors, sensors: Sensors) -> None:
        self._launched, self._physics, self._sensors = launched, physics, sensors
        self._step = 0
        self._alive = list(range(len(launched)))
        self._motors = [[0.0] * 4 for _ in launched]
        self._answered_us = [0] * len(launched)
        self._pending = [b""] * len(launched)
        self._sockets: list[socket.socket] = []
        self._untouched = True

    @property
    def now(self) -> float:
        return self._step * self._physics.dt

    def start(self) -> None:
        """While it starts, PX4 needs time to pass, but does not answer."""
        deadline = time.monotonic() + _PATIENCE + 2 * len(self._launched)
        for each in self._launched:
            each.child.wait_for_file(each.physics)
            self._sockets.append(connection := each.physics.accept()[0])
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Unlike `settimeout`, this costs no extra system call for each step.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 1, 0))
        starting = list(self._alive)
        while starting:
            self._send()
            time.sleep(_STEP_WHILE_STARTING)
            for row in self._alive:
                self._receive(row, socket.MSG_DONTWAIT)
            starting = [row for row in starting if not self._has_started(row)]
            if starting and time.monotonic() > deadline:
                raise self._launched[starting[0]].child.error("did not finish starting")

    def advance(self, seconds: float) -> None:
        answered_us = self._answered_us
        for _ in range(round(seconds / self._physics.dt)):
            # Nothing moves before a motor first turns, which makes the boot cheap.
            self._untouched = self._untouched and not any(map(any, self._motors))
            if not self._untouched:
                drive = np.array(self._motors).T
                self._physics.step(PWM_NO_THRUST + drive * (PWM_FULL_THRUST - PWM_NO_THRUST))
            time_us, deadline = self._send(), time.monotonic() + _PATIENCE
            for row in self._alive:
                while answered_us[row] < time_us:
                    if not self._receive(row) and time.monotonic() > deadline:
                        problem = f"has not stepped for {_PATIENCE:g} s"
                        raise self._launched[row].child.error(problem)
        for row in self._alive:
            self._launched[row].mavlink.await_reader()

    def drop(self, row: int) -> None:
        self._alive.remove(row)
        self._motors[row] = [0.0] * 4

    def close(self) -> None:
        for connection in self._sockets:
            connection.close()

    def _has_started(self, row: int) -> bool:
        return bool(self._answered_us[row]) and self._launched[row].started.exists()

    def _send(self) -> int:
        self._step += 1
        frames = self._sensors.frames(self._step)
        for row in self._alive:
            try:
                self._sockets[row].sendall(frames[row])
            except ConnectionError:
                self._hung_up(row)
        return self._sensors.time_us(self._step)

    def _receive(self, row: int, flags: int = 0) -> bool:
        """False if nothing came."""
        try:
            data = self._sockets[row].recv(4096, flags)
        except BlockingIOError:
            self._launched[row].child.check()
            return False
        except ConnectionError:
            data = b""
        if not data:
            self._hung_up(row)
        data = self._pending[row] + data
        while len(data) >= _CONTROLS.size and len(data) >= (length := frame_length(data) or 1):
            kind, time_us, *motors = _CONTROLS.unpack_from(data)
            if length > 1 and kind == mav.MAVLINK_MSG_ID_HIL_ACTUATOR_CONTROLS:
                self._answered_us[row], self._motors[row] = time_us, motors
            data = data[length:]
        self._pending[row] = data
        return True

    def _hung_up(self, row: int) -> None:
        child = self._launched[row].child
        child.check(grace=2)
        raise child.error("hung up on its physics")
