import itertools
import math
from collections import Counter

import attrs
import pytest

from skyshoal.backend import SECOND, Send, nanoseconds
from skyshoal_net_uwtrp.channel import Budget
from skyshoal_net_uwtrp.frames import Kind
from skyshoal_net_uwtrp.sea import AlohaSea, RingSea
from skyshoal_net_uwtrp.settings import AcousticSettings, RingSettings


class Tank:
    """A sea without the kernel. It logs every frame and fate, and hides no duplicate."""

    def __init__(self, places, /, mac="uwtrp", range=math.inf, seed=0, **settings):
        kind, table = (RingSea, RingSettings) if mac == "uwtrp" else (AlohaSea, AcousticSettings)
        self.range, self.settings = range, table(**{"sound_speed": 1500, **settings})
        self.ids = [number for number, _ in enumerate(places, 1)]
        self.sea = kind(Budget(self.settings, range), self.ids, self, seed)
        self.sea.channel.positions = self.places = [(*place, -50) for place in places]
        self.frames, self.deliveries, self.drops = [], [], Counter()
        self.sent, self.closed = {}, set()
        self._numbers = itertools.count(1)
        self.sea.tap = lambda frame, data: self.frames.append((self.now, frame, len(data)))

    @property
    def now(self):
        return self.sea.events.now / SECOND

    def run(self, seconds):
        self.sea.events.run(self.sea.events.now + nanoseconds(seconds))

    def change(self, **settings):
        self.settings = attrs.evolve(self.settings, **settings)
        self.sea.retune(Budget(self.settings, self.range))

    def send(self, source, destination, data=bytes(8)):
        packet = Send(self.sea.events.now, source, next(self._numbers), destination, data)
        self.sent[packet.id] = packet
        self.sea.send(packet)

    def watch(self, seconds):
        """The passes of the coming time, as (time, from, to, bytes), with vehicle ids."""
        self.frames.clear()
        self.run(seconds)
        return [
            (time, frame.source + 1, frame.successor + 1, size)
            for time, frame, size in self.frames
            if frame.kind in (Kind.PASS, Kind.LOAN)
        ]

    def deliver(self, packet, receiver, time_ns, rssi_dbm):
        self.deliveries.append((packet, receiver, time_ns / SECOND))

    def drop(self, packet, receiver, time_ns, reason, rssi_dbm):
        self.drops[reason] += 1
        self.closed.add(packet)

    def close(self, packet, time_ns, reason):
        if packet not in self.closed and all(packet != d[0] for d in self.deliveries[-300:]):
            self.drops[reason] += 1
        self.closed.add(packet)


@pytest.fixture(scope="session")
def tank():
    return Tank
