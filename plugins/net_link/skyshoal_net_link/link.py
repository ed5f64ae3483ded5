"""The link model: queues packets at their senders, and judges each as its last bit leaves."""

import math
from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import SECOND, Network, Outcomes, Packets, Send, SettingError, packet_source
from skyshoal.errors import BackendError
from skyshoal.packets import count_ids, flow_destination, flow_source
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_common.neighbours import Index
from skyshoal_common.paths import Ids, antennas
from skyshoal_common.propagation import check_propagation
from skyshoal_net_link.load import LoadWatch
from skyshoal_net_link.reach import InReach, as_bytes, listed_links
from skyshoal_net_link.settings import LinkSettings
from skyshoal_net_link.signals import Signals

_MANY = 12
"""From this many packets on, a batch is looked up as an array."""


class Link(Network[LinkSettings]):
    applies_range = True
    inline = True

    @classmethod
    def check(cls, spec: NetworkSpec[LinkSettings], plan: Plan) -> None:
        check_propagation(spec, plan, spec.settings.frequency, spec.settings.exponent)
        pairs = spec.settings.topology or ()
        named = {"radios": set(spec.settings.radios), "topology": {v for p in pairs for v in p}}
        for key, vehicles in named.items():
            if strangers := vehicles.difference(spec.members):
                raise SettingError(key, f"vehicle {min(strangers)} is not on this network")

    @classmethod
    def replicable(cls, spec: NetworkSpec[LinkSettings]) -> bool:
        own = spec.settings
        names_vehicles = own.topology is not None or own.radios
        return not (
            names_vehicles or own.bit_error_rate or own.shadowing_db or own.fading != "none"
        )

    def start(self) -> None:
        self.mtu = self.spec.settings.mtu
        self._sending: list[tuple[int, Send]] = []
        """A heap of queued packets, by the time that their last bit leaves."""
        self._queued = [0] * len(self.context.states)
        self._free_at = [0] * len(self.context.states)
        self._bit_dice = self.context.dice("bit errors", self.spec.name)
        self._load = LoadWatch(self.context)
        self.configure(self.spec)

    def configure(self, spec: NetworkSpec[LinkSettings]) -> None:
        self.spec, settings, context = spec, spec.settings, self.context
        self._range = np.full(len(context.states), spec.shared.range)
        for vehicle, radio in settings.radios.items():
            if radio.range is not None:
                self._range[vehicle] = radio.range
        self._signals = None
        reach = usual_reach = self._range
        if settings.model == "path_loss":
            self._signals = Signals(settings, spec.name, context)
            reach = np.minimum(reach, self._signals.horizon())
            usual_reach = np.minimum(reach, self._signals.reach())
        # The links of a `topology` are not taken to share a channel.
        self._load.configure(usual_reach if settings.topology is None else None, settings.bitrate)
        self._links = None
        if settings.topology is not None:
            self._links = {pair for pair in settings.topology if pair[0] != pair[1]}
        self._blocks = not self._signals and settings.is_obstructed(context.world)
        self._by_attempt = bool(
            self._signals or self._blocks or settings.bit_error_rate or self._links is not None
        )
        unicast_reach = None if self._by_attempt or np.isinf(reach).all() else reach
        self._replicas = context.plan.replicas.index if context.plan.replicas else None
        self._in_reach = InReach(
            spec.members, context.states.position, reach, unicast_reach, self._replicas
        )
        self._index = self._in_reach.index if self._links is None else None
        self._receivers = self._in_reach if self._links is None else listed_links(self._links)
        self._positions = context.states.position.copy()  # unbroken, which `take` needs for speed

    def move(self) -> None:
        self._in_reach.moved()
        if self._blocks:
            self._positions[:] = self.context.states.position

    def reach(self) -> float:
        signals = self._signals
        return float(np.minimum(self._range, signals.steady_reach() if signals else np.inf).max())

    def connects(self, senders: NDArray[np.intp], receivers: NDArray[np.intp]) -> NDArray[np.bool_]:
        position = self.context.states.position
        distance = np.linalg.norm(position[senders] - position[receivers], axis=1)
        linked: NDArray[np.bool_] = distance <= self._range[senders]
        if self._signals:
            signal_dbm = self._signals.steady_dbm(senders, receivers, distance)
            linked &= signal_dbm >= self.spec.settings.sensitivity_dbm
        if self._blocks:
            linked &= ~self._blocked(senders, receivers)
        if self._links is not None:
            pairs = zip(senders.tolist(), receivers.tolist(), strict=True)
            linked &= np.fromiter(map(self._links.__contains__, pairs), bool, len(senders))
        return linked

    def _blocked(self, senders: Ids, receivers: Ids) -> NDArray[np.bool_]:
        world, positions = self.context.world, self._positions
        starts, ends = (
            antennas(world, positions.take(each, axis=0)) for each in (senders, receivers)
        )
        return world.blocked(starts, ends)

    def set_radio(self, vehicle: int, on: bool) -> None:
        if not on and self._queued[vehicle]:
            for _, packet in self._sending:
                if packet.source == vehicle:
                    self.ledger.close(packet.id, self.context.time_ns, self.context.off_reason)
            self._sending = [entry for entry in self._sending if entry[1].source != vehicle]
            heapify(self._sending)
            self._queued[vehicle] = self._free_at[vehicle] = 0

    def decide(self, packets: Packets) -> Outcomes | None:
        queues = self.spec.settings.bitrate is not None or self._sending
        return None if queues else self._judge(packets)

    def send(self, packets: list[Send]) -> None:
        bitrate, room = self.spec.settings.bitrate, self.spec.settings.queue
        queued, free_at = self._queued, self._free_at
        for packet in packets:
            source = packet.source
            if queued[source] > room:
                self._release(packet.time_ns)
                if queued[source] > room:
                    self.ledger.close(packet.id, packet.time_ns, "queue_full")
                    continue
            airtime_ns = round(8 * len(packet.data) * SECOND / (bitrate or math.inf))
            free_at[source] = done_ns = max(packet.time_ns, free_at[source]) + airtime_ns
            queued[source] += 1
            heappush(self._sending, (done_ns, packet))

    def advance(self, until_ns: int) -> int | None:
        if not self._sending:
            return None
        self._release(until_ns)
        return self._sending[0][0] if self._sending else None

    def _release(self, until_ns: int) -> None:
        """Judges the packets whose last bit has left by then."""
        sending, leaving = self._sending, []
        while sending and sending[0][0] <= until_ns:
            done_ns, packet = heappop(sending)
            self._queued[packet.source] -= 1
            leaving.append((done_ns, packet.id))
        self.ledger.settle_with(self._judge, leaving)

    def _judge(self, packets: Packets) -> Outcomes:
        count = packets.count()
        if self._replicas is not None:
            _check_replicas(packets, self._replicas)
        else:
            self._load.skip -= count
            if self._load.skip < 0:
                self._load.sample(packets)
        if self._index and (count >= _MANY or self._replicas is not None):
            outcomes = self._look_up_all(packets, self._index)
        else:
            flows = packets.flows()
            ids = list(map(self._receivers.__getitem__, flows))
            reason = self._drop_unheard(flows, ids) if b"" in ids else b""
            outcomes = Outcomes(self.spec.name, packets, count_ids(ids), b"".join(ids), b"", reason)
        if self._by_attempt:
            self._judge_attempts(outcomes)
        return outcomes

    def _look_up_all(self, packets: Packets, index: Index) -> Outcomes:
        unheard = np.empty(packets.count(), bool)
        counts, receivers = index.receivers(packets.table()["flow"].copy(), unheard)
        outcomes = Outcomes(self.spec.name, packets, counts.tobytes(), receivers)
        if 1 in unheard.tobytes():
            codes = unheard * np.uint8(self.ledger.code("out_of_range"))
            outcomes.reason = codes.repeat(counts).tobytes()
        return outcomes

    def _drop_unheard(self, flows: Sequence[int], receivers: list[bytes]) -> bytes:
        """Gives each packet that nobody can hear one attempt. Returns the column `reason`."""
        unheard = [-1]
        for _ in range(receivers.count(b"")):
            unheard.append(index := receivers.index(b"", unheard[-1] + 1))
            receivers[index] = as_bytes(flow_destination(flows[index]))
        ends = list(accumulate(map(len, receivers)))
        reason = bytearray(ends[-1] >> 1)
        code = self.ledger.code("out_of_range" if self._links is None else "no_link")
        for index in unheard[1:]:
            reason[(ends[index] >> 1) - 1] = code
        return bytes(reason)

    def _judge_attempts(self, outcomes: Outcomes) -> None:
        settings = self.spec.settings
        rows, counts = outcomes.packets.table(), outcomes.attempts_each()
        receiver, senders = np.frombuffer(outcomes.receivers, np.uint16), packet_source(rows["id"])
        source, key = senders.repeat(counts), (rows["id"] << 16).repeat(counts) | receiver
        distance = self._in_reach.distances(senders, counts, receiver)
        losses: list[tuple[NDArray[np.bool_], str]] = [
            (distance > self._range.take(senders).repeat(counts), "out_of_range")
        ]
        if self._blocks:
            losses.append((self._blocked(source, receiver), "blocked"))
        rssi = None
        if self._signals:
            rssi = self._signals.rssi_dbm(source, receiver, distance, key)
            losses.append((rssi < settings.sensitivity_dbm, "weak_signal"))
            if settings.interferers:
                losses.append((self._signals.jammed(receiver, rssi), "interference"))
        if settings.bit_error_rate:
            intact = (1 - settings.bit_error_rate) ** (8 * rows["size"])
            losses.append((self._bit_dice.uniform(key) > np.repeat(intact, counts), "bit_error"))
        reason = np.zeros(len(receiver), np.uint8)
        for lost, why in reversed(losses):  # so that the first cause is the one named
            code = self.ledger.code(why)
            if np.count_nonzero(lost):
                reason[lost] = code
        if outcomes.reason:
            unheard = np.frombuffer(outcomes.reason, np.uint8)
            np.copyto(reason, unheard, where=unheard > 0)
            rssi = None if rssi is None else np.where(unheard, np.nan, rssi)
        outcomes.reason = reason.tobytes() if np.count_nonzero(reason) else b""
        outcomes.rssi_dbm = b"" if rssi is None else rssi.astype(np.float32).tobytes()


def _check_replicas(packets: Packets, replicas: NDArray[np.int64]) -> None:
    flows = packets.table()["flow"]
    if not flow_destination(flows.item(flows.argmax())):
        return
    source, to = flow_source(flows), flow_destination(flows)
    if (astray := (to > 0) & (replicas.take(to) != replicas.take(source))).any():
        raise BackendError(
            f"vehicle {source[astray][0]} sent to vehicle {to[astray][0]}, which is in another "
            "world of the batch. Take ids from the packets that a vehicle has heard."
        )
