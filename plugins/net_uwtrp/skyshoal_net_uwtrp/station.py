"""What a MAC is given, and ALOHA, the simplest MAC there is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from skyshoal.backend import Send
from skyshoal_net_uwtrp.accounts import Accounts
from skyshoal_net_uwtrp.courier import Courier
from skyshoal_net_uwtrp.events import Alarm, Events
from skyshoal_net_uwtrp.frames import ALL, Frame, Kind


class Port(NamedTuple):
    """All that a station has: its own modem, timers, dice and queues."""

    address: int
    events: Events
    random: Random
    courier: Courier
    accounts: Accounts
    transmit: Callable[[Frame], int]
    """Starts a frame now, and returns its airtime."""


class Station(ABC):
    def __init__(self, port: Port) -> None:
        self.port, self.address, self.courier = port, port.address, port.courier
        self.alarm = Alarm(port.events)

    def submit(self, packet: Send, destination: int) -> None:
        self.courier.submit(packet, destination)

    @abstractmethod
    def hear(self, frame: Frame, strong: bool) -> None: ...

    def switch(self, on: bool, reason: str) -> None:
        self.alarm.cancel()
        self.courier.discard(reason)


class AlohaStation(Station):
    """Sends as soon as its modem is free: no sensing, acknowledgement or forwarding."""

    def __init__(self, port: Port) -> None:
        super().__init__(port)
        self._busy = False

    def submit(self, packet: Send, destination: int) -> None:
        super().submit(packet, destination)
        if not self._busy:
            self._send()

    def hear(self, frame: Frame, strong: bool) -> None:
        for segment in frame.segments:
            if segment.destination in (self.address, ALL) and self.courier.is_new(segment):
                self.courier.accept(segment)

    def _send(self) -> None:
        self._busy = bool(self.courier.own)
        if self._busy:
            segments = (self.courier.own.popleft(),)
            airtime = self.port.transmit(Frame(Kind.DATA, self.address, segments=segments))
            self.port.accounts.release(segments)
            self.port.events.at(self.port.events.now + airtime, self._send)
