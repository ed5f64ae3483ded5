"""Takes a host's deliveries as whole batches, and sorts them by size for `Latest`."""

import numpy as np

from skyshoal.backend import Outcomes
from skyshoal.hosting import Services
from skyshoal_common.compiled import Runner
from skyshoal_swarm.latest import Latest

_COMPILE_FROM = 16
"""Vehicles. Fewer run as plain Python, which spares them numba's start."""


class Receiver:
    def __init__(self, host: Services, vehicles: tuple[int, ...]) -> None:
        self.runner = Runner(compile=len(vehicles) >= _COMPILE_FROM, makes_arrays=False)
        self._host = host
        self._is_hosted = np.isin(np.arange(len(host.states)), vehicles)
        self._by_size: dict[int, Latest] = {}
        self._unentered = 0

    def add(self, outcomes: Outcomes) -> None:
        self._unentered += 1
        packets = outcomes.packets
        if packets.block:
            self._of_size(len(packets.block) // packets.count()).add(outcomes)
            return
        rows = packets.table()
        sizes = rows["size"].astype(np.int64)
        if packets.kinds:  # typed messages are for `Node` agents
            sizes[np.isin(rows["id"], list(packets.kinds))] = 0
        if sizes[0] and (sizes == sizes[0]).all():
            self._of_size(int(sizes[0])).add(outcomes)
        else:
            for size in np.unique(sizes[sizes > 0]).tolist():
                self._of_size(size).add(outcomes.select(sizes == size))

    def latest(self, size: int) -> Latest:
        """With all that has arrived by now."""
        self._host.networks.catch_up()
        latest = self._of_size(size)
        latest.advance(self._host.loop.now)
        return latest

    def relieve(self, now_ns: int) -> None:
        """Keeps packets from piling up for agents that seldom or never ask for them."""
        if self._unentered > 8:
            self._unentered = 0
            for latest in self._by_size.values():
                latest.advance(now_ns)

    def _of_size(self, size: int) -> Latest:
        if size not in self._by_size:
            self._by_size[size] = Latest(self._is_hosted, size, self.runner)
        return self._by_size[size]
