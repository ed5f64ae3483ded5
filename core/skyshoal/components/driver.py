"""Drives one network backend. Every packet's fate is decided here, wherever this runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from skyshoal.backend import Network, NetworkContext
from skyshoal.components.background import deliver_foreground
from skyshoal.components.host_latency import HostLatency
from skyshoal.components.impairments import Impairments
from skyshoal.components.radio_energy import RadioMeter
from skyshoal.components.send_queue import SendQueue
from skyshoal.components.storms import describe_storm, most_attempts
from skyshoal.components.traffic import traffic
from skyshoal.errors import BackendError
from skyshoal.hooks import resolve
from skyshoal.messages import (
    MAX_MTU,
    NEVER,
    Extra,
    Ready,
    Report,
    Send,
    StateBatch,
    Stop,
    TimedEvent,
)
from skyshoal.packets import PACKET_COLUMNS, Outcomes, Packets, flow_destination, flow_source

_MOST_UNRECORDED = 2000 * PACKET_COLUMNS.itemsize
"""Bytes of rows. Packets keep their payloads in memory until they are recorded."""
_BATCHES_FOR_A_STANDSTILL = 50_000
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
        self.queue = SendQueue()
        """`carry` takes its packets from here."""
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
        self._unrecorded_rows = bytearray()
        self._unrecorded_outcomes: list[Outcomes] = []
        self._latency = HostLatency(partial(context.random, "host latency", self._spec.name))
        self._most_attempts = most_attempts(len(self._members))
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
        queue, sends = self.queue, []
        if queue.first_ns <= until_ns:
            queue.release(until_ns)
        if queue.ready.rows and (packets := self._admit(queue.ready.take(), until_ns)).rows:
            if outcomes := network.decide(packets):
                self._pass_on(outcomes)
            elif network.takes_batches:
                self._ledger.open_batch(packets)
                if network.host_latency_ns:
                    self._latency.delay(packets, network.host_latency_ns)
                network.send_batch(packets)
            else:
                sends = self._ledger.open_all(packets)
        if network.host_latency_ns and (sends or self._latency.held):
            sends = self._latency.pass_through(sends, network.host_latency_ns, until_ns)
        if sends:
            network.send(sends)
        due = network.advance(until_ns)
        idle = due is None and not self._latency.held and queue.first_ns == NEVER
        self.due = NEVER if idle else self._next_due(due, until_ns)
        for outcomes in self._ledger.take():
            self._pass_on(outcomes)
        if self._meter:
            self._meter.report(until_ns, self._impairments.silenced)
            self.due = min(self.due, self._meter.due)
        if len(self._unrecorded_rows) > _MOST_UNRECORDED:
            self._record()

    def add(self, packets: Packets, span: tuple[int, int] | None = None) -> None:
        """Takes packets that are sent now or later."""
        self.queue.add(packets, span)
        self.due = min(self.due, self._next_due(None, self.context.time_ns - 1))

    def on_background(self, sends: list[Send]) -> None:
        """Packets sent now by a component. From its first frame on, even an empty one, packets of
        that kind are kept from agents."""
        if not self._has_background:
            self._has_background, self._deliver = True, partial(deliver_foreground, self._deliver)
        if sends:
            packets = Packets()
            for packet in sends:
                packets.add(packet)
            self.add(packets)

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
        rows, outcomes = self._unrecorded_rows, self._unrecorded_outcomes
        if rows or outcomes:
            self._unrecorded_rows, self._unrecorded_outcomes = bytearray(), []
            if not self.context.plan.replicas:
                self._publish("traffic", traffic(self._spec.name, rows, outcomes))

    def stop(self, stop: Stop) -> None:
        entry: dict[str, Any] = {}
        try:
            if self.running and stop.status != "failed":
                self.carry(stop.time_ns)
                entry = self._finish()
        finally:
            if self.running:
                for outcomes in self._ledger.take():
                    self._pass_on(outcomes)
            self.queue.release(stop.time_ns)
            self._unrecorded_rows += self.queue.ready.rows
            self._record()
            entry["in_flight"] = self._ledger.in_flight + self.queue.ready.count()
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

    def _admit(self, packets: Packets, now_ns: int) -> Packets:
        """Notes that they were sent, and returns those that the backend must carry."""
        self._unrecorded_rows += packets.rows
        self._batches += 1
        if self._batches == _BATCHES_FOR_A_STANDSTILL:
            self._check_for_standstill(now_ns)
        if packets.loops_back or self._impairments.silenced:
            packets = self._keep_off_the_air(packets)
        if self._meter:
            self._meter.count_sends(packets)
        return packets

    def _keep_off_the_air(self, packets: Packets) -> Packets:
        """Settles those from a radio that is off, and those for their own sender."""
        flow, ledger, silenced = packets.table()["flow"], self._ledger, self._impairments.silenced
        source = flow_source(flow)
        kept = (source == flow_destination(flow)) | (self._impairments.off_reason.take(source) > 0)
        if not kept.any():
            return packets
        for packet in ledger.open_all(packets.select(kept)):
            if packet.source in silenced:
                ledger.drop(packet.id, packet.destination, packet.time_ns, silenced[packet.source])
            else:
                ledger.deliver(packet.id, packet.source, packet.time_ns + self.network.min_delay_ns)
        return packets.select(~kept)

    def _check_for_standstill(self, now_ns: int) -> None:
        if now_ns - self._standstill_ns < 2 * _BATCHES_FOR_A_STANDSTILL:
            raise BackendError(
                "time stands still: agents keep answering each other over a network with no "
                "delay. Give it a `delay`, or set `clock.resolution` above 0."
            )
        self._batches, self._standstill_ns = 0, now_ns

    def _next_due(self, backend_ns: int | None, now_ns: int) -> int:
        network = self.network
        due = NEVER if backend_ns is None else backend_ns
        if self._latency.held:
            due = min(due, self._latency.held[0].time_ns + network.min_delay_ns)
        due = min(due, self.queue.first_ns + (not network.wall_clock) * network.min_delay_ns)
        due = max(due, now_ns + 1)
        if network.wall_clock:
            return due
        due += self._sure_delay_ns
        return due + -due % self._resolution

    def _pass_on(self, outcomes: Outcomes) -> None:
        if (attempts := len(outcomes.receivers) >> 1) > self._most_attempts:
            raise BackendError(describe_storm(outcomes.packets, f"{attempts:,} deliveries"))
        self._impairments.apply(outcomes)
        if self._meter:
            self._meter.count_deliveries(outcomes)
        self._unrecorded_outcomes.append(outcomes)
        self._deliver(outcomes)

    def _switch(self, vehicle: int, cause: str, on: bool) -> None:
        silenced = self._impairments.silenced
        was_on = vehicle not in silenced
        self._impairments.switch(vehicle, cause, on)
        if was_on == (vehicle in silenced):
            self.context.off_reason = silenced.get(vehicle, "radio_off")
            self.network.set_radio(vehicle, not was_on)
