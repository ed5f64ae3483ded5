"""Stations and their channel, wired together. It runs with or without the kernel."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from random import Random
from typing import Generic, TypeVar

from skyshoal.backend import BROADCAST, MAX_MTU, Send, SettingError, derive_seed
from skyshoal_common.pending import Fates
from skyshoal_net_uwtrp.channel import Budget, Channel
from skyshoal_net_uwtrp.events import Events
from skyshoal_net_uwtrp.frame_contents import Vitals
from skyshoal_net_uwtrp.frames import ALL, LONGEST_FRAGMENT, Codec, Frame
from skyshoal_net_uwtrp.ring import RingStation
from skyshoal_net_uwtrp.rules import Rules
from skyshoal_net_uwtrp.settings import RingSettings
from skyshoal_net_uwtrp.station import AlohaStation, Port, Station
from skyshoal_net_uwtrp.tracker import Tracker
from skyshoal_net_uwtrp.transport import Transport

S = TypeVar("S", bound=Station)

_MOST_FRAGMENTS = 255
_USEFUL_FRAGMENT = 16


def fragment_size(budget: Budget, count: int) -> int:
    """The most payload that one segment carries."""
    if count > ALL:
        raise SettingError("backend", f"has addresses for {ALL} vehicles, not {count}")
    codec, frame = Codec(count), budget.modem.frame
    ring = isinstance(budget.settings, RingSettings)
    header = codec.token_header if ring else codec.plain_header
    if frame < (least := header + codec.row_size * ring):
        raise SettingError(
            "frame", f"{frame} bytes is too short for {count} vehicles. It needs {least}."
        )
    size = frame - header - codec.segment_header
    if ring and size - codec.row_size >= _USEFUL_FRAGMENT:
        size -= codec.row_size
    return min(size, LONGEST_FRAGMENT)


class Sea(Generic[S]):
    """`ids` are vehicle ids. A vehicle's address is its place among them."""

    def __init__(self, budget: Budget, ids: Sequence[int], fates: Fates, seed: int) -> None:
        self.ids, self.events = tuple(ids), Events()
        self.addresses = {vehicle: address for address, vehicle in enumerate(ids)}
        self.tracker = Tracker(ids, self.events, fates, budget.turnaround_ns)
        dice = [Random(derive_seed(seed, "channel", vehicle)) for vehicle in ids]
        self.channel = Channel(budget, self.events, self, dice)
        self.frames = 0
        self.data_bytes, self.overhead_bytes = [0] * len(ids), [0] * len(ids)
        self.tap: Callable[[Frame, bytes], None] | None = None
        """Sees each frame as it starts."""
        self._codec = Codec(len(ids))
        self._decode = lru_cache(maxsize=256)(self._codec.decode)
        fragment, queue = fragment_size(budget, len(ids)), budget.settings.queue
        self.mtu = min(MAX_MTU, fragment * min(queue, _MOST_FRAGMENTS))
        self.ports = [
            Port(
                address,
                self.events,
                Random(derive_seed(seed, "station", vehicle)),
                Transport(address, self.tracker, fragment, queue),
                self.tracker,
                self._transmit,
            )
            for address, vehicle in enumerate(ids)
        ]
        self.stations: list[S] = []

    def send(self, packet: Send) -> None:
        self.events.run(packet.time_ns)
        to = ALL if packet.destination == BROADCAST else self.addresses[packet.destination]
        self.stations[self.addresses[packet.source]].submit(packet, to)

    def switch(self, vehicle: int, on: bool, reason: str = "radio_off") -> None:
        self.tracker.pending.set_radio(vehicle, on, reason)
        self.channel.switch(self.addresses[vehicle], on, reason)
        self.stations[self.addresses[vehicle]].switch(on, reason)

    def retune(self, budget: Budget) -> None:
        self.channel.budget = budget

    def heard(self, receiver: int, frame: bytes, strong: bool) -> None:
        self.stations[receiver].hear(self._decode(frame), strong)

    def missed(self, receiver: int, frame: bytes, reason: str) -> None:
        for segment in self._decode(frame).segments:
            self.tracker.miss(segment, receiver, reason)

    def faded(self, frame: bytes) -> None:
        self.tracker.release(self._decode(frame).segments)

    def _transmit(self, frame: Frame) -> int:
        data = self._codec.encode(frame)
        payload = sum(len(segment.data) for segment in frame.segments)
        self.frames += 1
        self.data_bytes[frame.source] += payload
        self.overhead_bytes[frame.source] += len(data) - payload
        self.tracker.hold(frame.segments)
        if self.tap:
            self.tap(frame, data)
        return self.channel.transmit(frame.source, data)


class AlohaSea(Sea[AlohaStation]):
    def __init__(self, budget: Budget, ids: Sequence[int], fates: Fates, seed: int) -> None:
        super().__init__(budget, ids, fates, seed)
        self.stations = [AlohaStation(port) for port in self.ports]


class RingSea(Sea[RingStation]):
    def __init__(self, budget: Budget, ids: Sequence[int], fates: Fates, seed: int) -> None:
        super().__init__(budget, ids, fates, seed)
        assert isinstance(budget.settings, RingSettings)
        self.rules = Rules(budget.settings, budget, self.ids)
        self.vitals: Callable[[int], Vitals] = lambda at: Vitals(self.channel.positions[at])
        self.stations = [
            RingStation(port, self.rules, partial(self._vitals, port.address))
            for port in self.ports
        ]

    def retune(self, budget: Budget) -> None:
        super().retune(budget)
        self.rules.retune(budget)

    def _vitals(self, address: int) -> Vitals:
        return self.vitals(address)
