"""The interface of a network backend."""

import math
from abc import ABC
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend.context import Context, RunInfo
from skyshoal.backend.ledger import Ledger
from skyshoal.backend.life_cycle import LifeCycle
from skyshoal.backend.states import States
from skyshoal.messages import MAX_MTU, Extra, Send
from skyshoal.packets import Outcomes, Packets
from skyshoal.scenario import NetworkSpec, Plan

S = TypeVar("S")


class NetworkContext(Context):
    def __init__(self, run: RunInfo, name: str, network: str) -> None:
        super().__init__(run, name)
        self.states = States(len(run.plan.vehicles) + 1)
        """The latest states. A vehicle's row is its id."""
        self.states.position[1:] = [vehicle.position for vehicle in run.plan.vehicles]
        self.ledger = Ledger(network)
        self.off_reason = "radio_off"
        """In `set_radio`: the reason to drop that radio's packets with, such as "killed"."""


class Network(LifeCycle, ABC, Generic[S]):
    """Carries packets, and reports the fate of each to `ledger`.

    The kernel applies `range`, `delay`, `jitter`, `loss` and switched-off radios on top. Calls
    come in time order, and `advance(t)` comes before any `move`, `configure` or `set_radio` at
    time t. A lockstep backend's outcomes must not depend on where the calls to `advance` fall.
    The class attributes may be changed up to the end of `start`.
    """

    mtu = MAX_MTU
    wall_clock = False
    hardware = False
    """True if it drives real radios. The run then cannot be paused or swept."""
    can_be_real = False
    """True if some settings make it `hardware`. `skyshoal fly` keeps a network that is either."""
    reproducible = True
    min_delay_ns = 0
    """No packet arrives sooner than this after its send. Read again after `configure`."""
    host_latency_ns = 0
    """On a contended medium: sends reach the backend up to this much later, seeded, so that the
    receivers of one broadcast do not all answer in the same instant."""
    takes_batches = False
    """True for a compiled backend that wants no Python for each packet. It gets `send_batch`,
    and reports to `ledger.settle_batch` alone."""
    applies_range = False
    """True if the backend applies `spec.shared.range` itself, as a multi-hop one must, per hop."""
    inline = False
    """True if it is lockstep, has no `capabilities`, and is quick enough for a hop over the bus to
    matter. A run's only host of agents then calls it directly. Read from the class."""
    capabilities: tuple[str, ...] = ()
    routers: tuple[str, ...] = ()
    """The values of `spec.keys["routing"]` that it carries out itself. Read from the class."""

    def __init__(self, spec: NetworkSpec[S], context: NetworkContext) -> None:
        self.spec, self.context, self.ledger = spec, context, context.ledger

    @classmethod
    def check(cls, spec: NetworkSpec[S], plan: Plan, /) -> None:
        """Raise `SettingError` to refuse the network, or a `set` event, before anything starts."""

    def start(self) -> None:
        """Returns once it can carry packets. `context.states` has the first positions."""

    def send(self, packets: list[Send]) -> None:
        """Takes packets in time order. Each is sent at its own `time_ns`."""
        raise NotImplementedError(f"{type(self).__name__} must define `send`")

    def send_batch(self, packets: Packets) -> None:
        """In place of `send`, if it `takes_batches`. They are in no order, and each is sent at its
        own `time_ns`, which may be after the next `advance`."""
        raise NotImplementedError(f"{type(self).__name__} must define `send_batch`")

    def decide(self, packets: Packets) -> Outcomes | None:
        """Optional, and much faster: every attempt of these packets, if nothing later can matter.

        They are in no order, and not in the ledger. `None` has them go to `send`.
        """
        return None

    def advance(self, until_ns: int) -> int | None:
        """Runs up to and including `until_ns`.

        Returns the earliest time at which it could deliver anything if nothing more were sent,
        or None if it could not. A wall-clock backend returns when it wants to be polled.
        """
        return None

    def move(self) -> None:
        """`context.states` has changed, as of `context.time_ns`."""

    def configure(self, spec: NetworkSpec[S]) -> None:
        """A `set` event has changed shared keys, or settings marked `live`."""
        self.spec = spec

    def set_radio(self, vehicle: int, on: bool) -> None:
        """For a radio that acts unasked: it relays, holds a queue or passes a token."""

    def reach(self) -> float | None:
        """The most metres that a packet reliably crosses on a quiet channel; None if unknown."""
        return self.spec.shared.range if self.spec.shared.range < math.inf else None

    def connects(self, senders: NDArray[np.intp], receivers: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of these pairs of vehicles, all within `reach`, have such a link now."""
        position = self.context.states.position
        return ~self.context.world.blocked(position[senders], position[receivers])

    def on_extra(self, extra: Extra) -> None:
        """A message from a `Capability` named in `capabilities`, at `context.time_ns`."""

    def finish(self) -> dict[str, Any]:
        """Called once at the end. Returns further entries for this network's summary."""
        return {}
