"""What an agent can reach in the cockpit: `me.use(RawControls)` and `me.use(Instruments)`."""

import struct
from typing import NamedTuple

from skyshoal import Capability

LEVERS = struct.Struct("<6d")
DIALS = struct.Struct("<6d")


class Controls(NamedTuple):
    pitch: float = 0.0
    """Cyclic or stick, from -1 to 1. Positive raises the nose."""
    roll: float = 0.0
    """Positive rolls right."""
    yaw: float = 0.0
    """Pedals. Positive turns the nose right."""
    collective: float = 0.0
    """From 0 to 1, as are the rest. A fixed wing has none."""
    throttle: float = 0.0
    brake: float = 0.0


class Dials(NamedTuple):
    """Radians, rad/s about the body's axes, and indicated m/s."""

    roll: float = 0.0
    pitch: float = 0.0
    roll_rate: float = 0.0
    pitch_rate: float = 0.0
    yaw_rate: float = 0.0
    airspeed: float = 0.0


class RawControls(Capability):
    """Bypasses the inner loops. Any ordinary command, or the agent's end, gives them back."""

    name = "raw controls"

    def set(self, controls: Controls) -> None:
        """The controls stay where they are put."""
        for index, (name, value) in enumerate(controls._asdict().items()):
            least = -1 if index < 3 else 0
            if not least <= value <= 1:
                raise ValueError(f"{name} must be from {least} to 1, not {value}")
        self.post(LEVERS.pack(*controls))


class Instruments(Capability):
    """What `Node` does not tell of an aircraft's state. `dials` follows every step."""

    name = "instruments"
    dials = Dials()

    def on_post(self, data: bytes) -> None:
        self.dials = Dials(*DIALS.unpack(data))
