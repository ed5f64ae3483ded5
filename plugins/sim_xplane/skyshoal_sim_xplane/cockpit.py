"""Moves one aircraft's controls, and checks that X-Plane lets them be moved."""

from collections import deque

from skyshoal import BackendError
from skyshoal_sim_xplane import codec
from skyshoal_sim_xplane.connection import Connection
from skyshoal_sim_xplane.controls import Controls

_STICK = "sim/operation/override/override_joystick"
_THROTTLES = "sim/operation/override/override_throttles"
_AXES = [f"sim/joystick/yoke_{axis}_ratio" for axis in ("pitch", "roll", "heading")]
_COLLECTIVE = "sim/cockpit2/engine/actuators/prop_ratio_all"
_ENGINES = [f"sim/flightmodel/engine/ENGN_thro_use[{engine}]" for engine in range(4)]
_BRAKE = "sim/flightmodel/controls/parkbrake"
_ECHO_TOLERANCE = 0.02


class Cockpit:
    def __init__(self, connection: Connection, helicopter: bool, rate: int) -> None:
        self._connection, self._helicopter, self._rate = connection, helicopter, rate
        # X-Plane 10 takes a helicopter's controls as DATA rows, and they cannot be read back.
        self._by_rows = helicopter and connection.version <= 10
        self._echoed = [] if self._by_rows else [*_AXES, *[_COLLECTIVE] * helicopter]
        self._recent: deque[Controls] = deque(maxlen=rate)
        self._steps = 0

    def take(self) -> None:
        connection = self._connection
        for override in (_STICK, _THROTTLES):
            connection.request(codec.write(override, 1), codec.write(override, 0))
        if self._by_rows:
            connection.on_close(codec.input_rows({11: (), 25: (), 39: ()}))
        connection.watch([_STICK, *self._echoed], self._rate)
        connection.wait_until(lambda: connection.values.get(_STICK), lambda: self.deaf(_STICK))

    def move(self, controls: Controls) -> None:
        pitch, roll, yaw, collective, throttle, brake = controls
        send, before = self._connection.send, self._recent[-1] if self._recent else None
        self._recent.append(controls)
        self._steps += 1
        if self._by_rows:
            blade_degrees = 20 * collective - 10, -15 * yaw
            send(codec.input_rows({11: (pitch, roll, yaw), 25: [throttle] * 4, 39: blade_degrees}))
            return
        for dataref, value in zip(self._echoed, controls, strict=False):
            send(codec.write(dataref, value))
        # X-Plane queues few requests a frame, so levers at rest are repeated only once a second.
        repeat = self._steps % self._rate == 0
        if not before or repeat or before.throttle != throttle:
            for engine in _ENGINES:
                send(codec.write(engine, throttle))
        if not before or repeat or before.brake != brake:
            send(codec.write(_BRAKE, brake))

    def ignored(self) -> str | None:
        """Finds a dataref whose value matches nothing that we wrote in the last second."""
        values = self._connection.values
        if not values.get(_STICK):
            return _STICK
        for dataref, written in zip(self._echoed, zip(*self._recent, strict=True), strict=False):
            read = values.get(dataref, written[-1])
            if not min(written) - _ECHO_TOLERANCE <= read <= max(written) + _ECHO_TOLERANCE:
                return dataref
        return None

    def deaf(self, dataref: str) -> BackendError:
        return BackendError(
            f"{self._connection.name} ignores controls: {dataref} does not keep what is written to "
            "it. Check that Settings > Network has 'Accept incoming connections' on, that "
            "Settings > Joystick assigns no axis to that control, and that neither a plugin nor "
            "'AI flies your aircraft' is flying."
        )
