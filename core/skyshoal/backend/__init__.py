"""What a backend needs: the base classes, the messages they see, and tools for the job."""

from skyshoal.backend.context import Context, RunInfo
from skyshoal.backend.ledger import Ledger
from skyshoal.backend.network import Network, NetworkContext
from skyshoal.backend.observer import Block, Control, Observer
from skyshoal.backend.sensor import Sensor, SensorSettings
from skyshoal.backend.states import States
from skyshoal.backend.vehicle import Simulator, VehicleContext
from skyshoal.children import Child, free_port
from skyshoal.messages import (
    BROADCAST,
    MAX_MTU,
    SECOND,
    Abilities,
    Command,
    Extra,
    Fate,
    Phase,
    Send,
    nanoseconds,
    packet_count,
    packet_id,
    packet_source,
)
from skyshoal.randomness import Dice, derive_seed
from skyshoal.settings import REQUIRED, SettingError, setting

__all__ = [
    "BROADCAST",
    "MAX_MTU",
    "REQUIRED",
    "SECOND",
    "Abilities",
    "Block",
    "Child",
    "Command",
    "Context",
    "Control",
    "Dice",
    "Extra",
    "Fate",
    "Ledger",
    "Network",
    "NetworkContext",
    "Observer",
    "Phase",
    "RunInfo",
    "Send",
    "Sensor",
    "SensorSettings",
    "SettingError",
    "Simulator",
    "States",
    "VehicleContext",
    "derive_seed",
    "free_port",
    "nanoseconds",
    "packet_count",
    "packet_id",
    "packet_source",
    "setting",
]
