"""Stacks a driver for each layer of a network. A network with no layer gets the plain driver."""

from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from typing import Any

import attrs

from skyshoal.backend import Layer, Ledger, Network, NetworkContext
from skyshoal.components.driver import NetworkDriver
from skyshoal.hooks import resolve
from skyshoal.messages import Extra, Ready, Send, StateBatch, Stop, TimedEvent, round_up
from skyshoal.packets import Outcomes

Deliver = Callable[[Outcomes], None]
Publish = Callable[[str, object], None]


def make_driver(context: NetworkContext, deliver: Deliver, publish: Publish) -> NetworkDriver:
    spec, announced = context.plan.networks[context.ledger.network], context.plan.registry
    chosen = [layer for layer in announced.network_layers.values() if layer.name in spec.keys]
    layers = [kind for layer in chosen if (kind := resolve(layer.factory)).wanted(spec)]
    if layers:
        return _LayerDriver(context, deliver, publish, layers)
    return NetworkDriver(context, deliver, publish)


class _LowerContext(NetworkContext):
    """The upper network's context, but for a ledger and a time of its own."""

    def __init__(self, upper: NetworkContext) -> None:
        self._upper, self.ledger = upper, Ledger(upper.ledger.network)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._upper, name)


class _LowerDriver(NetworkDriver):
    """Under a layer, nothing is recorded, and the keys that hold from end to end are left out."""

    def start(self) -> Ready:
        self._unsent: list[Send] = []
        """A heap, since a layer hands over packets one by one and ahead of their time."""
        return super().start()

    def send(self, packet: Send) -> None:
        heappush(self._unsent, packet)
        self._expect(packet.time_ns)

    def carry(self, until_ns: int) -> None:
        unsent = self._unsent
        while unsent and unsent[0].time_ns <= until_ns:
            self.queue.ready.add(heappop(unsent))
        super().carry(until_ns)
        if unsent:
            self._expect(unsent[0].time_ns)
        self._unrecorded_outcomes.clear()

    def _expect(self, sent_ns: int) -> None:
        if sent_ns < self.due:
            self.due = min(self.due, round_up(sent_ns, self._resolution))

    def _record(self) -> None:
        self._unrecorded_rows.clear()

    def _read_traits(self) -> None:
        shared = attrs.evolve(self._spec.shared, delay=0.0, jitter=0.0, loss=0.0)
        self._spec = attrs.evolve(self._spec, shared=shared)
        super()._read_traits()


class _LayerDriver(NetworkDriver):
    def __init__(
        self,
        context: NetworkContext,
        deliver: Deliver,
        publish: Publish,
        layers: Sequence[type[Layer]],
    ) -> None:
        super().__init__(context, deliver, publish)
        self._meter = None  # radios pay for what the lowest network carries
        self._layer, *rest = layers
        lower = _LowerContext(context), self._receive, publish
        self._below = _MiddleDriver(*lower, rest) if rest else _LowerDriver(*lower)

    def on_extra(self, extra: Extra) -> None:
        self._catch_up(extra.time_ns)
        super().on_extra(extra)

    def on_states(self, batch: StateBatch) -> None:
        if self.running:
            self._catch_up(batch.time_ns)
            self._below.on_states(batch)
        super().on_states(batch)

    def on_event(self, timed: TimedEvent) -> None:
        if self.running:
            self._catch_up(timed.time_ns)
            self._below.on_event(timed)
        super().on_event(timed)

    def stop(self, stop: Stop) -> None:
        try:
            if self.running and stop.status != "failed":
                self._catch_up(stop.time_ns)
        except Exception:
            stop = Stop(stop.time_ns, "failed")
            raise
        finally:
            super().stop(stop)

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._below.close()

    def _make_network(self) -> Network[Any]:
        self._below.start()
        return self._layer(self._spec, self.context, self._below)

    def _finish(self) -> dict[str, Any]:
        return self._below._finish() | super()._finish()

    def _receive(self, outcomes: Outcomes) -> None:
        assert isinstance(self._network, Layer)
        self._network.receive(outcomes)

    def _catch_up(self, time_ns: int) -> None:
        """Always in these steps, so that it is no matter whether the first was made before."""
        self.carry(time_ns)
        self._below.carry(time_ns)
        self.carry(time_ns)


class _MiddleDriver(_LowerDriver, _LayerDriver):
    """For a layer under another."""
