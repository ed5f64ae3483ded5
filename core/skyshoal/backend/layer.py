"""The interface of a layer: a network that is built on another, as routing is on single hops."""

from abc import abstractmethod
from typing import Any, Protocol

from skyshoal.backend.network import Network, NetworkContext
from skyshoal.messages import Extra, Send
from skyshoal.packets import Outcomes
from skyshoal.scenario import NetworkSpec


class Below(Protocol):
    """The network under a layer, with `range`, radios that are off and their energy applied."""

    context: NetworkContext
    due: int
    """When `carry` must next be called. To repeat exactly, call it at no other time."""
    lookahead: int

    @property
    def network(self) -> Network[Any]: ...

    def send(self, packet: Send) -> None:
        """Takes a packet whose time is not before the last `carry`."""

    def carry(self, until_ns: int) -> None:
        """Advances it. Outcomes go to the layer's `receive`, and may lie in the future."""


class Layer(Network[Any]):
    """Stands between agents and a backend, and is driven as a backend is.

    Its own packets are the ones recorded, and get `delay`, `jitter` and `loss`. The kernel starts
    and ends the network below, and tells it of moves and events.
    """

    applies_range = True

    def __init__(self, spec: NetworkSpec[Any], context: NetworkContext, below: Below) -> None:
        """`below` has started, and its traits become this layer's."""
        super().__init__(spec, context)
        self.below = below
        for trait in ("mtu", "wall_clock", "hardware", "reproducible", "capabilities"):
            setattr(self, trait, getattr(below.network, trait))

    @classmethod
    @abstractmethod
    def wanted(cls, spec: NetworkSpec[Any]) -> bool: ...

    @abstractmethod
    def receive(self, outcomes: Outcomes) -> None:
        """What became of packets that were given to `below`."""

    def on_extra(self, extra: Extra) -> None:
        self.below.network.on_extra(extra)
        self.below.carry(extra.time_ns)
