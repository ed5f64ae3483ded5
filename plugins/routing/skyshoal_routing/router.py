"""`Router`: a routing protocol, as one vehicle runs it."""

import random
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Protocol

import attrs
import msgspec

from skyshoal import Vec3
from skyshoal.backend import BROADCAST, setting

__all__ = [
    "BROADCAST",
    "CONGESTION",
    "RoutedPacket",
    "Router",
    "RouterSettings",
    "Timer",
    "Vehicle",
]

CONGESTION = frozenset({"queue_full", "queue_timeout", "channel_busy"})
"""The reasons for a failed hop that say nothing of the neighbour."""
MOST_LIFETIME = 4000.0
"""A packet's age travels as 32 bits of microseconds."""


@attrs.frozen
class RouterSettings:
    max_hops: int = setting(255, "Hops after which a packet is dropped.", least=1, most=255)
    buffer: int = setting(256, "Packets that a vehicle can hold back.", least=1)
    lifetime: float = setting(
        30.0, "Seconds from its send after which a packet is dropped.", above=0, most=MOST_LIFETIME
    )


class RoutedPacket(msgspec.Struct, frozen=True):
    """One vehicle's copy of a packet that an agent has sent."""

    id: int
    source: int
    destination: int
    data: bytes
    hops: int
    """How many this copy has made."""
    header: bytes
    """What the last router to `forward` or `hold` it has written there."""
    _journey: Any


class Timer:
    cancelled = False

    def cancel(self) -> None:
        self.cancelled = True


class Vehicle(Protocol):
    """What carries out a router's acts. `Router` says what each means."""

    id: int
    settings: Any
    rng: random.Random
    held: dict[int, RoutedPacket]
    rssi_dbm: float
    contended: bool

    def time(self) -> float: ...
    def position(self) -> Vec3: ...
    def forward(self, packet: RoutedPacket, to: int, header: bytes | None, keep: bool) -> None: ...
    def hold(self, packet: RoutedPacket, header: bytes | None) -> None: ...
    def drop(self, packet: RoutedPacket, reason: str) -> None: ...
    def send_control(self, data: bytes, to: int) -> None: ...
    def after(self, delay: float, callback: Callable[..., object], args: Any) -> Timer: ...
    def every(self, period: float, callback: Callable[[], object], first: float) -> Timer: ...


class Router:
    """Each vehicle has one, which knows only its own position and what it hears.

    Set up in `start`, and override `route`. The other callbacks are optional.
    """

    Settings: ClassVar[type[RouterSettings]] = RouterSettings
    """Read from the network's table `routers.NAME`."""
    header_bytes: ClassVar[int] = 16
    """The longest `header` that it writes. The network's MTU is less by this."""
    revisits: ClassVar[bool] = False
    """Whether a packet may come back to a vehicle. If not, it is dropped there unseen: as a
    `duplicate` if it was broadcast, and otherwise as a `loop`."""

    def __init__(self, vehicle: Vehicle) -> None:
        self._vehicle = vehicle
        self.id = vehicle.id
        self.settings = vehicle.settings
        self.rng = vehicle.rng
        self.held: Mapping[int, RoutedPacket] = MappingProxyType(vehicle.held)
        """The packets that it holds, by id, oldest first. `forward` and `drop` take one out."""
        self.contended = vehicle.contended
        """Whether frames that neighbours send at the same moment can collide."""

    @property
    def time(self) -> float:
        return self._vehicle.time()

    @property
    def position(self) -> Vec3:
        return self._vehicle.position()

    @property
    def rssi_dbm(self) -> float:
        """The strength of the frame that is being handled, or NaN where that is not known."""
        return self._vehicle.rssi_dbm

    # Callbacks.

    def start(self) -> None:
        """Called at time zero."""

    def route(self, packet: RoutedPacket, sender: int | None) -> None:
        """A packet for another vehicle has come from a neighbour, or with None from this one.

        Call `forward`, `hold` or `drop`. If none is called, it is dropped as `no_route`.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method `route`")

    def on_arrival(self, packet: RoutedPacket, sender: int) -> None:
        """A packet for this vehicle has been delivered."""

    def on_failure(self, packet: RoutedPacket, neighbour: int, reason: str) -> None:
        """The packet given to `forward` did not arrive. Forward or hold it, or it is dropped."""

    def on_control(self, data: bytes, sender: int) -> None:
        """A neighbour has called `send_control`."""

    def on_control_failure(self, data: bytes, neighbour: int, reason: str) -> None:
        """A control message did not reach that neighbour. A broadcast never reports this."""

    # Acts.

    def forward(
        self, packet: RoutedPacket, to: int, header: bytes | None = None, *, keep: bool = False
    ) -> None:
        """Sends a packet to a neighbour, or to `BROADCAST`. A held one stays held if `keep`."""
        self._vehicle.forward(packet, to, header, keep)

    def hold(self, packet: RoutedPacket, header: bytes | None = None) -> None:
        """Puts a packet into `held`, to forward later. A full buffer drops its oldest."""
        self._vehicle.hold(packet, header)

    def drop(self, packet: RoutedPacket, reason: str = "no_route") -> None:
        self._vehicle.drop(packet, reason)

    def send_control(self, data: bytes, to: int = BROADCAST) -> None:
        """Sends the protocol's own message over one hop. It takes airtime, as any packet does."""
        self._vehicle.send_control(data, to)

    def after(self, delay: float, callback: Callable[..., object], *args: object) -> Timer:
        return self._vehicle.after(delay, callback, args)

    def every(
        self, period: float, callback: Callable[[], object], first: float | None = None
    ) -> Timer:
        """Calls back after `first` seconds, by default at random within a period, and then at
        intervals within 25% of `period`, so that two vehicles never collide time after time."""
        first = self.rng.uniform(0, period) if first is None else first
        return self._vehicle.every(period, callback, first)
