"""What a backend needs: the base classes, the messages they see, and tools for the job."""

from skyshoal.backend.component import Component
from skyshoal.backend.context import Context, RunInfo
from skyshoal.backend.layer import Below, Layer
from skyshoal.backend.ledger import Ledger
from skyshoal.backend.listing import Listing
from skyshoal.backend.network import Network, NetworkContext
from skyshoal.backend.observer import Block, Control, Observer
from skyshoal.backend.sensor import Sensor, SensorSettings
from skyshoal.backend.states import States
from skyshoal.backend.transport import Transport
from skyshoal.backend.vehicle import Simulator, VehicleContext
from skyshoal.backend.world import Skyline, World, world_of
from skyshoal.children import Child, free_port
from skyshoal.kernel.role import Role, Stage
from skyshoal.messages import (
    BACKGROUND,
    BROADCAST,
    MAX_MTU,
    NEVER,
    SECOND,
    Abilities,
    Command,
    Extra,
    Fate,
    Phase,
    Readings,
    Ready,
    Send,
    StateBatch,
    Stop,
    TimedEvent,
    nanoseconds,
    packet_count,
    packet_id,
    packet_source,
)
from skyshoal.packets import Outcomes, Packets
from skyshoal.randomness import Dice, derive_seed
from skyshoal.settings import REQUIRED, SettingError, setting

__all__ = [
    "BACKGROUND",
    "BROADCAST",
    "MAX_MTU",
    "NEVER",
    "REQUIRED",
    "SECOND",
    "Abilities",
    "Below",
    "Block",
    "Child",
    "Command",
    "Component",
    "Context",
    "Control",
    "Dice",
    "Extra",
    "Fate",
    "Layer",
    "Ledger",
    "Listing",
    "Network",
    "NetworkContext",
    "Observer",
    "Outcomes",
    "Packets",
    "Phase",
    "Readings",
    "Ready",
    "Role",
    "RunInfo",
    "Send",
    "Sensor",
    "SensorSettings",
    "SettingError",
    "Simulator",
    "Skyline",
    "Stage",
    "StateBatch",
    "States",
    "Stop",
    "TimedEvent",
    "Transport",
    "VehicleContext",
    "World",
    "derive_seed",
    "free_port",
    "nanoseconds",
    "packet_count",
    "packet_id",
    "packet_source",
    "setting",
    "world_of",
]
