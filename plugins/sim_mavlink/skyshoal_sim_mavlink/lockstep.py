"""ArduPilot's JSON interface: each SITL sends its motor outputs, and waits for our physics.

Between calls every SITL is blocked on its answer. So what it has sent over MAVLink by then, and
the frame in which it reads what we send, are the same in every run.
"""

import socket
import struct
import time
from collections.abc import Sequence

import numpy as np

from skyshoal.backend import Child
from skyshoal_sim_mavlink.physics import Quadrotors

FRAMES_A_LOOP = 2
"""ArduCopter will not arm on fewer than 1.8 gyro samples a control loop."""
MOST_STEPS = 200
"""Steps of the physics a second. A step's frames are sent together, because waking a SITL whose
memory has left the processor's cache costs more than the frames do."""

_SERVOS = np.dtype([("magic", "<u2"), ("rate", "<u2"), ("frame", "<u4"), ("pwm", "<u2", 32)])
_HEAD = b'\n{"timestamp":%.6f,'
_STATE = (
    b'"imu":{"gyro":[%.6f,%.6f,%.6f],"accel_body":[%.5f,%.5f,%.5f]},"position":[%.4f,%.4f,%.4f],'
    b'"velocity":[%.4f,%.4f,%.4f],"quaternion":[%.7f,%.7f,%.7f,%.7f],"no_time_sync":1}\n'
)
_MOTORS_OFF = 1000
_PATIENCE = 60.0


class Lockstep:
    def __init__(
        self,
        children: Sequence[Child],
        sockets: Sequence[socket.socket],
        physics: Quadrotors,
        loop_rate: int,
    ) -> None:
        self._children, self._sockets, self._physics = children, sockets, physics
        self._rate = FRAMES_A_LOOP * loop_rate
        self._frames_a_step = round(self._rate * physics.dt)
        self.frame = 0
        self._servos = np.zeros(len(sockets), _SERVOS)
        self._buffers = [row.data for row in self._servos.view(np.uint8).reshape(len(sockets), -1)]
        self._motors, self._frames = self._servos["pwm"][:, :4].T, self._servos["frame"]
        self._alive = list(range(len(sockets)))
        self._states = [_STATE % tuple(column) for column in physics.table.T.tolist()]
        self._untouched = True
        for row, each in enumerate(sockets):
            # Unlike `settimeout`, this costs no extra system call for each frame.
            each.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 200_000))
            each.connect(self._await(row))

    @property
    def now(self) -> float:
        return self.frame / self._rate

    def advance(self, seconds: float) -> None:
        sockets, buffers, frames, states = self._sockets, self._buffers, self._frames, self._states
        for _ in range(round(seconds * self._rate / self._frames_a_step)):
            # Nothing moves before a motor first turns, which makes the boot cheap.
            self._untouched = self._untouched and self._motors.max() <= _MOTORS_OFF
            if not self._untouched:
                self._physics.step(self._motors)
                columns = self._physics.table.T.tolist()
            heads = [
                _HEAD % ((self.frame + n + 1) / self._rate) for n in range(self._frames_a_step)
            ]
            self.frame += len(heads)
            for row in self._alive:
                if not self._untouched:  # here, so that the others compute meanwhile
                    states[row] = _STATE % tuple(columns[row])
                try:
                    for head in heads:
                        sockets[row].send(head + states[row])
                except ConnectionRefusedError:
                    self._children[row].check(grace=1)
            for row in self._alive:
                try:
                    for _ in heads:
                        sockets[row].recv_into(buffers[row])
                except (BlockingIOError, ConnectionRefusedError):
                    pass
                while frames[row] != self.frame:  # kept waiting, it repeats itself
                    self._await(row)

    def drop(self, row: int) -> None:
        self._alive.remove(row)
        self._motors[:, row] = 0

    def _await(self, row: int) -> tuple[str, int]:
        """The slow way to read a frame, with an eye on the process. Returns the sender."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            try:
                sender: tuple[str, int] = self._sockets[row].recvfrom_into(self._buffers[row])[1]
                return sender
            except (BlockingIOError, ConnectionRefusedError):
                self._children[row].check()
        raise self._children[row].error(f"has not stepped for {_PATIENCE:g} s")
