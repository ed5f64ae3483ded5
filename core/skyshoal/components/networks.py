"""The component around a network backend: puts its inputs in order, and publishes its outcomes."""

import math
import random
from heapq import heappop, heappush
from typing import Any

import msgspec

from skyshoal.backend import Network, NetworkContext, RunInfo
from skyshoal.components.impairments import Impairments
from skyshoal.components.routes import RouteTable
from skyshoal.hooks import resolve
from skyshoal.kernel.component import Component
from skyshoal.messages import (
    MAX_MTU,
    NEVER,
    Extra,
    Failure,
    Outcomes,
    Ready,
    Report,
    Routes,
    Send,
    StateBatch,
    Stop,
    TimedEvent,
    round_up,
)
from skyshoal.record.blocks import traffic


class NetworkRunner(Component):
    context: NetworkContext

    def __init__(self, run: RunInfo, name: str) -> None:
        self._spec = run.plan.networks[name.removeprefix("network/")]
        super().__init__(NetworkContext(run, name, self._spec.name))
        self._resolution = run.plan.clock.resolution_ns
        self._members = frozenset(self._spec.members)
        self._impairments = Impairments(self.context, self._spec.name)
        self._routes = RouteTable(len(self._members))
        self._may_route = False
        self._told = Routes(self._spec.name, {})
        self._network: Network[Any] | None = None
        self._running = False
        self._sends: list[Send] = []
        self._unrecorded_sends: list[Send] = []
        self._unrecorded_outcomes: list[Outcomes] = []
        self._extras: list[Extra] = []
        self._held: list[Send] = []
        """A heap of sends that are still inside their host."""
        self._latencies: dict[int, tuple[random.Random, int]] = {}
        self.on(f"sends/{name}", list[Send], self._on_sends)
        self.on("record", int, self._on_record)
        self.on(f"extras/{name}", list[Extra], self._extras.extend)
        self.on("states", StateBatch, self._on_states)
        self.on("event", TimedEvent, self._on_event)

    def start(self) -> Ready:
        network = self._network = resolve(self._spec.backend.factory)(self._spec, self.context)
        network.start()
        self._running = True
        self._read_traits(network)
        self.due = 0
        return Ready(
            self.context.name,
            network.wall_clock,
            network.hardware,
            network.reproducible,
            mtu=min(network.mtu, MAX_MTU),
            capabilities=network.capabilities,
        )

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        assert self._network
        self._carry(until_ns)
        if (self._may_route or self.routing) and self._routes.needs_renewing(until_ns):
            self._tell_routes(self._network)
        return until_ns

    def _tell_routes(self, network: Network[Any]) -> None:
        shared = self._impairments
        receivers = self._routes.find(network, shared.silenced) if self._may_route else {}
        delay_ns = network.min_delay_ns + shared.delay_ns
        routes = Routes(self._spec.name, receivers, delay_ns, shared.jitter_ns, shared.loss)
        if routes != self._told:
            self._told, self.routing = routes, bool(receivers)
            self.publish("routes", routes)

    def _carry(self, until_ns: int) -> None:
        network, context = self._network, self.context
        assert network
        if self._extras:
            for extra in sorted(self._extras, key=lambda extra: (extra.time_ns, extra.vehicle)):
                self._advance(network, extra.time_ns)
                network.on_extra(extra)
            self._extras.clear()
        due = self._advance(network, until_ns)
        if self._held and (due is None or self._held[0].time_ns + network.min_delay_ns < due):
            due = self._held[0].time_ns + network.min_delay_ns
        if due is None:
            self.due = NEVER
        elif network.wall_clock:
            self.due = max(due, until_ns + 1)
        else:
            # Posts are not delayed, so a backend that makes them gains no lookahead from `delay`.
            due = max(due, until_ns + 1) + (not network.capabilities) * self._impairments.delay_ns
            self.due = round_up(due, self._resolution)
        self.busy = bool(context.ledger.open or (network.capabilities and due is not None))
        self._publish()

    def stop(self, stop: Stop) -> None:
        entry: dict[str, Any] = {}
        try:
            if self._network and self._running and stop.status != "failed":
                self._carry(stop.time_ns)
                entry = self._network.finish()
        finally:
            if self._running:
                self._publish()
            self._on_record()
            entry["in_flight"] = self.context.ledger.in_flight + len(self._sends)
            self.publish("report", Report(networks={self._spec.name: entry}))

    def close(self) -> None:
        if self._network:
            self._network.close()

    def explain(self, error: Exception) -> Failure:
        self._running = False
        return super().explain(error)

    def _read_traits(self, network: Network[Any]) -> None:
        self._impairments.configure(self._spec.shared, not network.applies_range)
        delay_ns = 0 if network.capabilities else self._impairments.delay_ns
        self.lookahead = max(1, network.min_delay_ns + delay_ns)
        # Where hops take next to no time, the clock must see each to notice a standstill.
        self._may_route = (
            self._impairments.range == math.inf
            and max(self.lookahead, self._resolution) >= 1000
            and network.routes([]) is not None
        )

    def _advance(self, network: Network[Any], until_ns: int) -> int | None:
        """Hands over the sends from before `until_ns`, and advances the backend to it."""
        self.context.time_ns = until_ns
        packets = self._admit(network, until_ns) if self._sends else []
        if network.host_latency_ns:
            for packet in packets:
                heappush(self._held, self._leaving_host(packet, network.host_latency_ns))
            packets = []
            while self._held and self._held[0].time_ns <= until_ns:
                packets.append(heappop(self._held))
        if packets:
            network.send(packets)
        return network.advance(until_ns)

    def _admit(self, network: Network[Any], until_ns: int) -> list[Send]:
        sends, ledger, silenced = self._sends, self.context.ledger, self._impairments.silenced
        sends.sort()
        admitted, later, opened = [], [], ledger.open
        for packet in sends:
            if packet.time_ns > until_ns:
                later.append(packet)
                continue
            opened[packet.id] = packet
            if silenced and packet.source in silenced:
                ledger.drop(packet.id, packet.destination, packet.time_ns, silenced[packet.source])
            elif packet.destination == packet.source:
                ledger.deliver(packet.id, packet.source, packet.time_ns + network.min_delay_ns)
            else:
                admitted.append(packet)
        sends[:] = later
        return admitted

    def _leaving_host(self, packet: Send, longest_ns: int) -> Send:
        stream, previous_ns = self._latencies.get(packet.source) or (
            self.context.random("host latency", self._spec.name, packet.source),
            0,
        )
        time_ns = max(previous_ns, packet.time_ns + 1 + int(stream.random() * longest_ns))
        self._latencies[packet.source] = stream, time_ns
        return msgspec.structs.replace(packet, time_ns=time_ns)

    def _publish(self) -> None:
        context = self.context
        for outcomes in context.ledger.take():
            self._impairments.apply(outcomes)
            self._unrecorded_outcomes.append(outcomes)
            first_ns = NEVER
            for fate in outcomes.fates:
                if fate.time_ns < first_ns:
                    first_ns = fate.time_ns
            self.publish("outcomes", outcomes, first_ns + -first_ns % self._resolution)
        if context.extras:
            first_ns = min(extra.time_ns for extra in context.extras)
            self.publish("posts", context.extras, round_up(first_ns, self._resolution))
            context.extras.clear()

    def _on_sends(self, packets: list[Send]) -> None:
        self._sends += packets
        self._unrecorded_sends += packets
        if self._may_route:
            self._routes.notice(packets)

    def _on_record(self, _: int = 0) -> None:
        """Packets become columns here, where they are at hand, so the recorder decodes none."""
        sends, outcomes = self._unrecorded_sends, self._unrecorded_outcomes
        if sends or outcomes:
            self._unrecorded_sends, self._unrecorded_outcomes = [], []
            self.publish("traffic", traffic(self._spec.name, sends, outcomes))

    def _on_states(self, batch: StateBatch) -> None:
        if self._running:
            self._carry(batch.time_ns)
        self.context.states.update(batch)
        self._routes.stale = True
        if self._network and self._running:
            self._network.move()

    def _on_event(self, timed: TimedEvent) -> None:
        event, network, name = timed.event, self._network, self._spec.name
        if not (network and self._running) or event.get("network", name) != name:
            return
        self._carry(timed.time_ns)
        action, silenced = event["action"], self._impairments.silenced
        if action == "set":
            self._spec = self._spec.changed(event["values"], "values", self.context.plan.folder)
            network.configure(self._spec)
        for vehicle in event["vehicles"]:
            if vehicle in self._members and silenced.get(vehicle) != "killed":
                was_on, on = silenced.pop(vehicle, None) is None, action == "radio_on"
                if not on:
                    silenced[vehicle] = "killed" if action == "kill" else "radio_off"
                if on != was_on:
                    self.context.off_reason = silenced.get(vehicle, "radio_off")
                    network.set_radio(vehicle, on)
        self._read_traits(network)
        self._routes.stale = True
