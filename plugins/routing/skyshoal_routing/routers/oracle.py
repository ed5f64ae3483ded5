"""Shortest paths from the truth, at no cost: a yardstick for routers that must find them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal import ScenarioError
from skyshoal.backend import Network
from skyshoal_routing.router import RoutedPacket, Router


class ShortestPaths:
    """Worked out when first asked for after a move, one destination at a time."""

    def __init__(self, network: Network[Any]) -> None:
        key = f"networks.{network.spec.name}.routing"
        if network.hardware or not network.context.run.local.issuperset(network.spec.members):
            raise ScenarioError(
                f"{key}: `oracle` knows where every vehicle is, which real ones cannot. "
                "Use geographic or flood."
            )
        if network.reach() is None:
            raise ScenarioError(
                f"{key}: `oracle` cannot tell how far {network.spec.backend.name!r} reaches. "
                "Give the network a `range`."
            )
        self._network = network
        self._on = np.isin(np.arange(len(network.context.states)), network.spec.members)
        self._next: dict[int, NDArray[np.int32]] = {}
        self._backwards: Any = None

    def forget(self) -> None:
        self._backwards = None
        self._next.clear()

    def switch(self, vehicle: int, on: bool) -> None:
        self._on[vehicle] = on
        self.forget()

    def next_hop(self, vehicle: int, destination: int) -> int | None:
        if destination not in self._next:
            from scipy.sparse.csgraph import breadth_first_order

            if self._backwards is None:
                self._backwards = self._links_backwards()
            self._next[destination] = breadth_first_order(self._backwards, destination)[1]
        hop = self._next[destination].item(vehicle)
        return hop if hop > 0 else None

    def _links_backwards(self) -> Any:
        from scipy.sparse import csr_array
        from scipy.spatial import cKDTree

        network, (ids,) = self._network, self._on.nonzero()
        tree = cKDTree(network.context.states.position[ids])
        pairs = ids[tree.query_pairs(network.reach() or 0.0, output_type="ndarray")]
        senders, receivers = np.concatenate([pairs, pairs[:, ::-1]]).T
        linked = network.connects(senders, receivers)
        links = np.ones(np.count_nonzero(linked)), (receivers[linked], senders[linked])
        return csr_array(links, shape=(len(self._on),) * 2)


class Oracle(Router):
    header_bytes = 0
    revisits = True  # the shortest way may turn back as vehicles move
    paths: ShortestPaths

    def route(self, packet: RoutedPacket, sender: int | None) -> None:
        if hop := self.paths.next_hop(self.id, packet.destination):
            self.forward(packet, hop)

    def on_failure(self, packet: RoutedPacket, neighbour: int, reason: str) -> None:
        if self.paths.next_hop(self.id, packet.destination) != neighbour:
            self.route(packet, None)
