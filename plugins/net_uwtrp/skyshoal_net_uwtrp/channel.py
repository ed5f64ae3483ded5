"""The shared water. It carries bytes, and decides at each receiver whether they arrive."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from random import Random
from typing import Protocol

from skyshoal.backend import SECOND, nanoseconds
from skyshoal.messages import NEVER
from skyshoal_net_uwtrp import acoustics
from skyshoal_net_uwtrp.events import Events
from skyshoal_net_uwtrp.settings import AcousticSettings

_FARTHEST = 1_000_000
_SHORTEST_FRAME = 8


class Budget:
    """How far, how fast and how reliably a modem is heard in given water."""

    def __init__(self, settings: AcousticSettings, limit: float = math.inf) -> None:
        self.settings = settings
        modem = self.modem = settings.chosen_modem()
        self.sound_speed = settings.sound_speed or acoustics.sound_speed(
            settings.temperature, settings.salinity, settings.depth
        )
        noise_db = acoustics.noise_db(modem.frequency, settings.shipping, settings.wind)
        self._excess_db = modem.source_level_db - noise_db - 10 * math.log10(modem.bandwidth)
        self.reach = min(limit, modem.rated_range, self._distance(0.999, _SHORTEST_FRAME))
        """Beyond this, a frame is neither heard nor in the way of another."""
        self.sound = self._distance(0.1, modem.frame)
        """Within this, nine in ten of the longest frames arrive."""
        self.flawless = self._distance(1e-12, modem.frame)
        """Within this, errors are too rare to be worth drawing."""
        self.turnaround_ns = nanoseconds(settings.turnaround)
        self.longest_delay_ns = math.ceil(self.reach / self.sound_speed * SECOND)

    def snr_db(self, distance: float) -> float:
        loss_db = acoustics.loss_db(distance, self.modem.frequency, self.settings.spreading)
        return self._excess_db - loss_db

    def error(self, distance: float, size: int) -> float:
        modem = self.modem
        return acoustics.frame_error(self.snr_db(distance), modem.bandwidth, modem.bitrate, size)

    def airtime_ns(self, size: int) -> int:
        return nanoseconds(self.modem.preamble + 8 * size / self.modem.bitrate)

    def _distance(self, error: float, size: int) -> int:
        return bisect_left(range(_FARTHEST), error, key=lambda metres: self.error(metres, size))


class Listener(Protocol):
    def heard(self, receiver: int, frame: bytes, strong: bool) -> None:
        """`strong` is the modem's verdict on the signal-to-noise ratio."""

    def missed(self, receiver: int, frame: bytes, reason: str) -> None: ...

    def faded(self, frame: bytes) -> None:
        """The frame has reached or missed every receiver."""


class _Signal:
    """A frame at one modem, coming in or going out."""

    __slots__ = ("end", "lost_to", "outgoing", "start")

    def __init__(self, start: int, end: int, outgoing: bool) -> None:
        self.start, self.end, self.outgoing = start, end, outgoing
        self.lost_to = ""


class Channel:
    """Modems have addresses from 0. Paths are fixed as a frame starts."""

    def __init__(
        self, budget: Budget, events: Events, listener: Listener, dice: Sequence[Random]
    ) -> None:
        self.budget = budget
        self.positions: Sequence[Sequence[float]] = []
        self.collisions = 0
        """Receptions that overlapped another frame, the receiver's own included."""
        self._events, self._listener, self._dice = events, listener, dice
        self._sounds: list[list[_Signal]] = [[] for _ in dice]
        self._on_since = [0] * len(dice)
        self._off_reasons: dict[int, str] = {}

    def switch(self, address: int, on: bool, reason: str) -> None:
        self._off_reasons[address] = reason
        self._on_since[address] = self._events.now if on else NEVER

    def transmit(self, sender: int, frame: bytes) -> int:
        """Starts a frame now, and returns its airtime."""
        budget, events = self.budget, self._events
        now, airtime = events.now, budget.airtime_ns(len(frame))
        slowness, here, last = SECOND / budget.sound_speed, self.positions[sender], now + airtime
        for address, there in enumerate(self.positions):
            distance = math.dist(here, there)
            if distance > budget.reach:
                continue
            start = now + round(distance * slowness)
            sound = _Signal(start, start + airtime, address == sender)
            sounds = self._sounds[address]
            if sounds:
                sounds[:] = [other for other in sounds if other.end > now]
                for other in sounds:
                    if other.start < sound.end and start < other.end:
                        deaf = sound.outgoing or other.outgoing
                        sound.lost_to = other.lost_to = "half_duplex" if deaf else "collision"
            sounds.append(sound)
            if address != sender:
                events.at(sound.end, self._arrive, address, frame, sound, distance)
                last = max(last, sound.end)
        events.at(last, self._listener.faded, frame)
        return airtime

    def _arrive(self, address: int, frame: bytes, sound: _Signal, distance: float) -> None:
        budget, draw = self.budget, self._dice[address].random
        if self._on_since[address] > sound.start:
            reason = self._off_reasons[address]
        elif sound.lost_to:
            reason = sound.lost_to
            self.collisions += 1
        elif distance >= budget.flawless and draw() < budget.error(distance, len(frame)):
            reason = "noise"
        elif budget.settings.frame_loss and draw() < budget.settings.frame_loss:
            reason = "frame_loss"
        else:
            self._listener.heard(address, frame, distance < budget.sound)
            return
        self._listener.missed(address, frame, reason)
