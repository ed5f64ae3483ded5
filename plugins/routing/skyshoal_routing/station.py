"""One vehicle's side of routing: it calls the router, and carries out what that does."""

import inspect
import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from skyshoal import Vec3
from skyshoal.backend import (
    BROADCAST,
    SECOND,
    NetworkContext,
    nanoseconds,
    packet_count,
)
from skyshoal_common.hops import RoutingCost
from skyshoal_routing.agenda import Agenda
from skyshoal_routing.frames import CONTROL, DATA, HEADER_BYTES, Data
from skyshoal_routing.journeys import Journey, Journeys
from skyshoal_routing.router import RoutedPacket, Router, RouterSettings, Timer


class Shared(NamedTuple):
    """What the stations of one network have in common."""

    context: NetworkContext
    agenda: Agenda
    journeys: Journeys
    cost: RoutingCost
    settings: RouterSettings
    members: frozenset[int]
    mtu: int
    contended: bool
    transmit: Callable[[int, int, bytes, str, RoutedPacket | None], None]
    """Takes a frame's sender, receiver, bytes and kind, and the packet in it."""


class Station:
    router: Router

    def __init__(self, vehicle: int, shared: Shared) -> None:
        self.id, self.settings, self.contended = vehicle, shared.settings, shared.contended
        self.rng = shared.context.random("router", shared.context.name, vehicle)
        self.held: dict[int, RoutedPacket] = {}
        self.rssi_dbm = math.nan
        self.off = ""
        """Why the radio is off, if it is."""
        self._shared, self._agenda, self._journeys = shared, shared.agenda, shared.journeys
        self._place = shared.context.states.position[vehicle]
        self._in_hand: Journey | None = None
        self._decided = False

    # From the network.

    def take(self, packet: RoutedPacket, sender: int | None) -> None:
        self._decide(packet, "no_route", self.router.route, sender)

    def take_back(self, packet: RoutedPacket, neighbour: int, reason: str) -> None:
        self._decide(packet, reason, self.router.on_failure, neighbour, reason)

    def switch(self, off: str) -> None:
        self.off = off
        for packet in list(self.held.values()) if off else ():
            self.drop(packet, off)

    def _decide(
        self, packet: RoutedPacket, reason: str, callback: Callable[..., object], *args: object
    ) -> None:
        journey = self._in_hand = packet._journey
        journey.copies += 1
        self._decided, self._agenda.vehicle = False, self.id
        if not self.off:
            callback(packet, *args)
        if not self._decided:
            self._journeys.lose(journey, self.off or reason)
        self._in_hand = None
        self._journeys.release(journey)

    # From the router.

    def time(self) -> float:
        return self._agenda.now / SECOND

    def position(self) -> Vec3:
        return Vec3(*self._place.tolist())

    def forward(self, packet: RoutedPacket, to: int, header: bytes | None, keep: bool) -> None:
        to, journey = self._neighbour(to), packet._journey
        header = packet.header if header is None else self._header(header)
        if not self._claim(packet):
            return
        now = self._agenda.now
        if self.off or packet.hops >= self.settings.max_hops or now >= journey.expires_ns:
            why = self.off or ("expired" if now >= journey.expires_ns else "ttl_expired")
            self._journeys.lose(journey, why)
        else:
            sent, cost = journey.packet, self._shared.cost
            age_us = max(0, now - sent.time_ns) // 1000
            numbers = packet_count(sent.id), journey.session, age_us, packet.hops + 1
            data = Data(sent.source, sent.destination, *numbers, header, sent.data)
            self._shared.transmit(self.id, to, data.encode(), DATA + sent.kind, packet)
            cost.header_bytes += HEADER_BYTES + len(header)
            if sent.source != self.id:
                cost.relayed_packets += 1
                cost.relayed_bytes += len(sent.data)
        if self.held and not keep:
            self._let_go(packet)

    def hold(self, packet: RoutedPacket, header: bytes | None) -> None:
        if header is not None:
            packet = replace(packet, header=self._header(header))
        if not self._claim(packet):
            return
        journey = packet._journey
        journey.copies += 1
        if packet.id in self.held:
            self._journeys.release(self.held[packet.id]._journey)
        self.held[packet.id] = packet
        # A copy that was on the air when the others expired needs an expiry of its own.
        if not journey.holders or self._agenda.now >= journey.expires_ns:
            self._agenda.add(journey.expires_ns, self._expire, journey)
        journey.holders[self.id] = self
        if len(self.held) > self.settings.buffer:
            self._discard(next(iter(self.held.values())), "buffer_full")

    def drop(self, packet: RoutedPacket, reason: str) -> None:
        _check_reason(reason)
        if self._claim(packet):
            self._discard(packet, reason)

    def send_control(self, data: bytes, to: int) -> None:
        to, shared = self._neighbour(to), self._shared
        if not isinstance(data, bytes):
            raise TypeError(f"a control message must be bytes, not {type(data).__name__}")
        if len(data) > shared.mtu:
            raise ValueError(f"{len(data):,} bytes is over the network's MTU, {shared.mtu:,} bytes")
        if not self.off:
            shared.cost.control_packets += 1
            shared.cost.control_bytes += len(data)
            shared.transmit(self.id, to, data, CONTROL, None)

    def after(self, delay: float, callback: Callable[..., object], args: Any) -> Timer:
        self._start(timer := Timer(), delay, callback, args, 0.0)
        return timer

    def every(self, period: float, callback: Callable[[], object], first: float) -> Timer:
        if not 0 < period <= 1e9:
            raise ValueError(f"the period must be a positive number of seconds, not {period}")
        self._start(timer := Timer(), first, callback, (), period)
        return timer

    # Their parts.

    def _start(
        self, timer: Timer, delay: float, callback: Callable[..., object], args: Any, period: float
    ) -> None:
        if not 0 <= delay <= 1e9:
            raise ValueError(f"the delay must be 0 or more seconds, not {delay}")
        if not callable(callback):
            raise TypeError(f"pass a function, not {callback!r}. Did you call it by mistake?")
        due_ns = self._agenda.now + max(1, nanoseconds(delay))
        self._agenda.add(due_ns, self._fire, timer, callback, args, period)

    def _fire(
        self, timer: Timer, callback: Callable[..., object], args: Any, period: float
    ) -> None:
        if not timer.cancelled:
            self._agenda.vehicle = self.id
            if period:
                self._start(timer, period * self.rng.uniform(0.75, 1.25), callback, args, period)
            if inspect.iscoroutine(result := callback(*args)):
                result.close()
                raise TypeError("a router's timers call plain functions, not an `async def`")

    def _claim(self, packet: RoutedPacket) -> bool:
        """False for a packet that has left the buffer since the router last looked."""
        journey = packet._journey
        if journey is self._in_hand:
            self._decided = True
        elif packet.id not in self.held:
            if self.id in journey.holders:
                return False
            raise RuntimeError(
                "this packet has been dropped. To use one after the callback that brought it has "
                "returned, call `self.hold(packet)` there."
            )
        return True

    def _discard(self, packet: RoutedPacket, reason: str) -> None:
        self._journeys.lose(packet._journey, reason)
        self._let_go(packet)

    def _let_go(self, packet: RoutedPacket) -> None:
        if held := self.held.pop(packet.id, None):
            self._journeys.release(held._journey)

    @staticmethod
    def _expire(journey: Journey) -> None:
        for station in journey.holders.values():
            if packet := station.held.get(journey.packet.id):
                station._discard(packet, "expired")

    def _neighbour(self, to: int) -> int:
        to = operator.index(to)
        if to == self.id or (to != BROADCAST and to not in self._shared.members):
            raise ValueError(f"{to} is not another vehicle of this network, nor BROADCAST")
        return to

    def _header(self, header: bytes) -> bytes:
        if not isinstance(header, bytes):
            raise TypeError(f"a header must be bytes, not {type(header).__name__}")
        if len(header) > self.router.header_bytes:
            raise ValueError(
                f"the header has {len(header)} bytes. Give the router's class "
                f"`header_bytes = {len(header)}`, which is {self.router.header_bytes} now."
            )
        return header


@lru_cache(maxsize=64)
def _check_reason(reason: str) -> None:
    if not re.fullmatch(r"[a-z_]+", reason) or reason in ("delivered", "in_flight"):
        raise ValueError(f'a drop\'s reason is a fixed name such as "no_route", not {reason!r}')
