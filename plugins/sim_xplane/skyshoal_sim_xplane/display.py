"""`run --xplane HOST`: X-Plane only draws the run's vehicles, whatever moves them."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from skyshoal import ScenarioError
from skyshoal.backend import SECOND, Block, Control, Observer, RunInfo
from skyshoal_common.geo import to_geodetic
from skyshoal_sim_xplane.addresses import xplane_address
from skyshoal_sim_xplane.codec import Pose
from skyshoal_sim_xplane.connection import VERSION, Connection, nearest

_COLUMNS = ("east", "north", "up", "v_east", "v_north", "v_up", "heading", "pitch", "roll")
_FRAME = 1 / 30
_TIMEOUT = 5.0
_FARTHEST_AHEAD = 0.2
"""Seconds by which a vehicle is carried on from its last state, to smooth coarse steps."""


class Display(Observer):
    interactive = True

    def __init__(self, run: RunInfo, control: Control) -> None:
        super().__init__(run, control)
        chosen, at, address = str(run.options["xplane"]).rpartition("@")
        try:
            self._address = xplane_address(address)
        except ValueError as error:
            raise ScenarioError(f"--xplane: {error}") from None
        count = len(run.plan.vehicles)
        if at and not (chosen.isdecimal() and 1 <= int(chosen) <= count):
            raise ScenarioError(f"--xplane: no vehicle {chosen!r}. Ids run from 1 to {count}.")
        self._viewed = int(chosen or 1) - 1
        self._states = np.zeros((count, len(_COLUMNS) + 1))
        """The columns, and when each row was true."""
        self._states[:, :3] = [vehicle.position for vehicle in run.plan.vehicles]
        self._clock = 0.0, time.monotonic()
        self._lock, self._stop, self._cleanup = threading.Lock(), threading.Event(), ExitStack()

    def start(self) -> None:
        connection = self._connection = Connection(self._address, None, _TIMEOUT)
        self._cleanup.callback(connection.close)
        connection.watch([VERSION], 1)
        connection.wait_until(lambda: connection.values, connection.silence)
        # Observers are told about 20 times a second, and unevenly, which would look jerky.
        thread = threading.Thread(target=self._animate, daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(self._stop.set)

    def observe(self, time_ns: int, blocks: Sequence[Block]) -> None:
        with self._lock:
            self._clock = time_ns / SECOND, time.monotonic()
            for topic, _, columns in blocks:
                if topic == "states":
                    rows = [*(columns[name] for name in _COLUMNS), columns["time_ns"] / SECOND]
                    self._states[columns["vehicle"] - 1] = np.transpose(rows)

    def close(self) -> None:
        self._cleanup.close()

    def _animate(self) -> None:
        while not self._stop.wait(_FRAME):
            self._draw()
        self._draw()

    def _draw(self) -> None:
        with self._lock:
            states, (now, told_at) = self._states.copy(), self._clock
        if not self.control.paused and not self._stop.is_set():
            now += (time.monotonic() - told_at + 1e-9) * self.control.speed
        ahead = np.clip(now - states[:, -1:], 0, _FARTHEST_AHEAD)
        positions = states[:, :3] + states[:, 3:6] * ahead
        shown = [self._viewed, *nearest(positions, self._viewed)]
        places = np.transpose(to_geodetic(self.run.plan.origin, *positions[shown].T)).tolist()
        for slot, (row, (lat, lon, altitude)) in enumerate(zip(shown, places, strict=True)):
            self._connection.show(slot, Pose(lat, lon, altitude, 0, *states[row, 6:9]))
