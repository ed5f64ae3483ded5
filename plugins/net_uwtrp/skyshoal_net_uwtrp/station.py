"""What a MAC is given, and ALOHA, the simplest MAC there is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from skyshoal.backend import Send
from skyshoal_net_uwtrp.events import Alarm, Events
from skyshoal_net_uwtrp.frames import ALL, Frame, Kind
from skyshoal_net_uwtrp.tracker import Tracker
from skyshoal_net_uwtrp.transport import Transport


class Port(NamedTuple):
    """All that a station has: its own modem, timers, random numbers and queues."""

    address: int
    events: Events
    random: Random
    transport: Transport
    tracker: Tracker
    transmit: Callable[[Frame], int]
    """Starts a frame now, and returns its airtime."""


class Station(ABC):
    def __init__(self, port: Port) -> None:
        self.port, self.address, self.transport = port, port.address, port.transport
        self.alarm = Alarm(port.events)

    def submit(self, packet: Send, destination: int) -> None:
        self.transport.submit(packet, destination)

    @abstractmethod
    def hear(self, frame: Frame, strong: bool) -> None: ...

    def switch(self, on: bool, reason: str) -> None:
        self.alarm.cancel()
        self.transport.discard(reason)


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
            if segment.destination in (self.address, ALL) and self.transport.is_new(segment):
                self.transport.accept(segment)

    def _send(self) -> None:
        self._busy = bool(self.transport.own)
        if self._busy:
            segments = (self.transport.own.popleft(),)
            airtime = self.port.transmit(Frame(Kind.DATA, self.address, segments=segments))
            self.port.tracker.release(segments)
            self.port.events.at(self.port.events.now + airtime, self._send)
