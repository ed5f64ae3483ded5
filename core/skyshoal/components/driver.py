"""Drives one network backend. Every packet's fate is decided here, wherever this runs."""

import random
from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from operator import attrgetter
from typing import Any

import msgspec

from skyshoal.backend import Network, NetworkContext
from skyshoal.components.background import deliver_foreground
from skyshoal.components.impairments import Impairments
from skyshoal.components.radio_energy import RadioMeter
from skyshoal.components.storms import describe_storm, most_attempts
from skyshoal.components.traffic import traffic
from skyshoal.errors import BackendError
from skyshoal.hooks import resolve
from skyshoal.messages import (
    MAX_MTU,
    NEVER,
    Extra,
    Outcomes,
    Ready,
    Report,
    Send,
    StateBatch,
    Stop,
    TimedEvent,
    round_up,
)

_MOST_UNRECORDED = 2000
"""Packets keep their payloads in memory until they are recorded."""
_BATCHES_FOR_A_STANDSTILL = 50_000
_FEW = 300
"""So many packets cannot make a storm, however many hear them."""
_RADIO_ACTIONS = {"radio_off": "radio_off", "radio_on": "radio_off", "kill": "killed"}


class NetworkDriver:
    """Puts sends, moves and events in time order for the backend, and applies the shared keys to
    what it reports. Outcomes go to `deliver`, and the recording's frames to `publish`."""

    def __init__(
        self,
        context: NetworkContext,
        deliver: Callable[[Outcomes], None],
        publish: Callable[[str, object], None],
    ) -> None:
        self.context, self._ledger = context, context.ledger
        self.sends: list[Send] = []
        """Add packets here. `carry` takes them."""
        self.due = NEVER
        """When `carry` must next be called, if nothing more is sent."""
        self.lookahead = NEVER
        """No packet arrives sooner than this after its send."""
        self.running = self._has_background = False
        self._deliver, self._publish = deliver, publish
        self._spec = context.plan.networks[context.ledger.network]
        self._resolution = context.plan.clock.resolution_ns
        self._members = frozenset(self._spec.members)
        self._impairments = Impairments(context, self._spec.name)
        self._meter: RadioMeter | None = None
        if self._spec.shared.costs_energy:
            self._meter = RadioMeter(self._spec, len(context.states), publish)
        self._network: Network[Any] | None = None
        self._unrecorded_sends: list[Send] = []
        self._unrecorded_outcomes: list[Outcomes] = []
        self._held: list[Send] = []
        """A heap of sends that are still inside their host."""
        self._latencies: dict[int, tuple[random.Random, int]] = {}
        self._batches = self._standstill_ns = 0

    @property
    def network(self) -> Network[Any]:
        assert self._network
        return self._network

    def start(self) -> Ready:
        network = self._network = self._make_network()
        network.start()
        self.running = True
        self._read_traits()
        self.due = 0
        return Ready(
            self.context.name,
            network.wall_clock,
            network.hardware,
            network.reproducible,
            mtu=min(network.mtu, MAX_MTU),
            capabilities=network.capabilities,
        )

    def carry(self, until_ns: int) -> None:
        """Hands the backend the sends up to `until_ns`, and advances it to that time."""
        network: Network[Any] = self._network  # type: ignore[assignment]
        self.context.time_ns = until_ns
        packets = self._admit(network, until_ns) if self.sends else []
        if self._meter:
            self._meter.count_sends(packets)
        if network.host_latency_ns:
            packets = self._leave_hosts(packets, network.host_latency_ns, until_ns)
        if packets:
            network.send(packets)
        due = network.advance(until_ns)
        self.due = NEVER if due is None and not self._held else self._next_due(due, until_ns)
        self._pass_on()
        if self._meter:
            self._meter.report(until_ns, self._impairments.silenced)
            self.due = min(self.due, self._meter.due)

    def on_background(self, packets: list[Send]) -> None:
        """Packets sent now by a component. From its first frame on, even an empty one, packets of
        that kind are kept from agents."""
        if not self._has_background:
            self._has_background, self._deliver = True, partial(deliver_foreground, self._deliver)
        if packets:
            self.sends += packets
            due = round_up(packets[0].time_ns + self.lookahead, self._resolution)
            self.due = min(self.due, due)

    def on_extra(self, extra: Extra) -> None:
        self.carry(extra.time_ns)
        self.network.on_extra(extra)

    def on_states(self, batch: StateBatch) -> None:
        if self.running:
            self.carry(batch.time_ns)
        self.context.states.update(batch)
        if self.running:
            self.network.move()

    def on_event(self, timed: TimedEvent) -> None:
        event, name = timed.event, self._spec.name
        action = event["action"]
        if not self.running or event.get("network", name) != name:
            return
        self.carry(timed.time_ns)
        if action == "set":
            self._spec = self._spec.changed(event["values"], "values", self.context.plan.folder)
            self.network.configure(self._spec)
        elif action in _RADIO_ACTIONS:
            cause = timed.reason if timed.reason and action != "kill" else _RADIO_ACTIONS[action]
            for vehicle in filter(self._members.__contains__, event["vehicles"]):
                self._switch(vehicle, cause, on=action == "radio_on")
        self._read_traits()
        self.carry(timed.time_ns)

    def on_record(self, now_ns: int) -> None:
        if self.running:
            self.carry(now_ns)
        self._record()

    def _record(self) -> None:
        """Packets become columns here, where they are at hand, so the recorder decodes none."""
        sends, outcomes = self._unrecorded_sends, self._unrecorded_outcomes
        if sends or outcomes:
            self._unrecorded_sends, self._unrecorded_outcomes = [], []
            self._publish("traffic", traffic(self._spec.name, sends, outcomes))

    def stop(self, stop: Stop) -> None:
        entry: dict[str, Any] = {}
        try:
            if self.running and stop.status != "failed":
                self.carry(stop.time_ns)
                entry = self._finish()
        finally:
            if self.running:
                self._pass_on()
            self._unrecorded_sends += self.sends
            self._record()
            entry["in_flight"] = self._ledger.in_flight + len(self.sends)
            self._publish("report", Report(networks={self._spec.name: entry}))

    def close(self) -> None:
        if self._network:
            self._network.close()

    def _make_network(self) -> Network[Any]:
        network: Network[Any] = resolve(self._spec.backend.factory)(self._spec, self.context)
        return network

    def _finish(self) -> dict[str, Any]:
        return self.network.finish()

    def _read_traits(self) -> None:
        network = self.network
        self._impairments.configure(self._spec.shared, not network.applies_range)
        # Posts are not delayed, so a backend that makes them gains no lookahead from `delay`.
        self._sure_delay_ns = 0 if network.capabilities else self._impairments.delay_ns
        self.lookahead = max(1, network.min_delay_ns + self._sure_delay_ns)

    def _admit(self, network: Network[Any], until_ns: int) -> list[Send]:
        """Opens the packets in the ledger, and returns those that the backend must carry."""
        sends, ledger, silenced = self.sends, self._ledger, self._impairments.silenced
        sends.sort()
        later = []
        while sends and sends[-1].time_ns > until_ns:
            later.append(sends.pop())
        self._unrecorded_sends += sends
        admitted, opened = [], ledger.open
        for packet in sends:
            opened[packet.id] = packet
            if silenced and packet.source in silenced:
                ledger.drop(packet.id, packet.destination, packet.time_ns, silenced[packet.source])
            elif packet.destination == packet.source:
                ledger.deliver(packet.id, packet.source, packet.time_ns + network.min_delay_ns)
            else:
                admitted.append(packet)
        sends[:] = later
        self._batches += 1
        if self._batches == _BATCHES_FOR_A_STANDSTILL:
            self._check_for_standstill(until_ns)
        return admitted

    def _check_for_standstill(self, now_ns: int) -> None:
        if now_ns - self._standstill_ns < 2 * _BATCHES_FOR_A_STANDSTILL:
            raise BackendError(
                "time stands still: agents keep answering each other over a network with no "
                "delay. Give it a `delay`, or set `clock.resolution` above 0."
            )
        self._batches, self._standstill_ns = 0, now_ns

    def _leave_hosts(self, packets: list[Send], longest_ns: int, until_ns: int) -> list[Send]:
        """Holds each packet for its seeded latency, in order. Returns those that have left."""
        for packet in packets:
            stream, previous_ns = self._latencies.get(packet.source) or (
                self.context.random("host latency", self._spec.name, packet.source),
                0,
            )
            time_ns = max(previous_ns, packet.time_ns + 1 + int(stream.random() * longest_ns))
            self._latencies[packet.source] = stream, time_ns
            heappush(self._held, msgspec.structs.replace(packet, time_ns=time_ns))
        left = []
        while self._held and self._held[0].time_ns <= until_ns:
            left.append(heappop(self._held))
        return left

    def _next_due(self, backend_ns: int | None, now_ns: int) -> int:
        network = self.network
        due = NEVER if backend_ns is None else backend_ns
        if self._held:
            due = min(due, self._held[0].time_ns + network.min_delay_ns)
        due = max(due, now_ns + 1)
        if network.wall_clock:
            return due
        due += self._sure_delay_ns
        return due + -due % self._resolution

    def _pass_on(self) -> None:
        for outcomes in self._ledger.take():
            if len(outcomes.fates) > _FEW:
                self._check_for_storm(outcomes)
            self._impairments.apply(outcomes)
            if self._meter:
                self._meter.count_deliveries(outcomes)
            self._unrecorded_outcomes.append(outcomes)
            self._deliver(outcomes)
        if len(self._unrecorded_sends) > _MOST_UNRECORDED:
            self._record()

    def _check_for_storm(self, outcomes: Outcomes) -> None:
        count = sum(map(len, map(attrgetter("receivers"), outcomes.fates))) // 2
        if count > most_attempts(len(self._members)):
            packets = [fate.packet for fate in outcomes.fates]
            raise BackendError(describe_storm(packets, f"{count:,} deliveries"))

    def _switch(self, vehicle: int, cause: str, on: bool) -> None:
        silenced = self._impairments.silenced
        was_on = vehicle not in silenced
        self._impairments.switch(vehicle, cause, on)
        if was_on == (vehicle in silenced):
            self.context.off_reason = silenced.get(vehicle, "radio_off")
            self.network.set_radio(vehicle, not was_on)
