import collections

import numpy as np
import pytest

from skyshoal_common.radio import RadioSettings
from skyshoal_net_wifi.channel import Channel
from skyshoal_net_wifi.state import REASONS

Attempt = collections.namedtuple("Attempt", "packet time_ns receiver outcome rssi_dbm")


class Bench:
    """The channel alone, with no kernel. Vehicles stand at these eastings or positions."""

    def __init__(self, places, range=np.inf, seed=1, **settings):
        rows = [place if type(place) is tuple else (place, 0, 10) for place in places]
        self.positions = np.array([(0, 0, 0), *rows], float)
        seeds = np.random.default_rng(seed).integers(2**64, size=len(rows) + 1, dtype=np.uint64)
        members = np.arange(1, len(rows) + 1).tolist()
        self.channel = Channel(RadioSettings(**settings), members, self.positions, seeds)
        self.channel.set_range(range)
        self.attempts = []
        self._sent = 0

    def run(self, sends, until_ns=10**12):
        """A send is its time in ns, source, destination and size. Packets are numbered from 0."""
        rows = [(time, id, *rest) for id, (time, *rest) in enumerate(sends, self._sent)]
        self._sent += len(rows)
        return self.take(self.channel.run(np.array(rows, np.int64).reshape(-1, 5), until_ns))

    def take(self, batches):
        before = len(self.attempts)
        for fates, receivers, outcomes, rssi_dbm in batches:
            packets, times, counts = fates.T
            names = np.array(["delivered", *REASONS[1:], "off"])[outcomes]
            levels = np.nan_to_num(rssi_dbm)
            columns = packets.repeat(counts), times.repeat(counts), receivers, names, levels
            self.attempts += map(Attempt, *(column.tolist() for column in columns))
        return self.attempts[before:]

    def outcomes(self, sends, receiver=None):
        attempts = self.run(sends)
        return collections.Counter(a.outcome for a in attempts if receiver in (None, a.receiver))


@pytest.fixture(scope="session")
def bench():
    return Bench
