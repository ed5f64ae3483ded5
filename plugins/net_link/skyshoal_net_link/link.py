"""The link model: queues packets at their senders, and judges each as its last bit leaves."""

import math
import struct
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection
from heapq import heapify, heappop, heappush
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import SECOND, Fate, Network, Send, SettingError, packet_source
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_common.neighbours import Neighbours
from skyshoal_net_link.propagation import Propagation
from skyshoal_net_link.settings import LinkSettings

_POINT = struct.Struct("3d")


class Link(Network[LinkSettings]):
    applies_range = True
    inline = True

    @classmethod
    def check(cls, spec: NetworkSpec[LinkSettings], plan: Plan) -> None:
        pairs = spec.settings.topology or ()
        named = {"radios": set(spec.settings.radios), "topology": {v for p in pairs for v in p}}
        for key, vehicles in named.items():
            if strangers := vehicles.difference(spec.members):
                raise SettingError(key, f"vehicle {min(strangers)} is not on this network")

    def start(self) -> None:
        self.mtu = self.spec.settings.mtu
        self._sending: list[tuple[int, Send]] = []
        """A heap of queued packets, by the time that their last bit leaves."""
        self._queued: Counter[int] = Counter()
        self._free_at: dict[int, int] = {}
        self._leaving: list[tuple[int, Send]] = []
        self._bit_dice = self.context.dice("bit errors", self.spec.name)
        self._as_bytes = [array("H", [v]).tobytes() for v in range(len(self.context.states))]
        self.configure(self.spec)

    def configure(self, spec: NetworkSpec[LinkSettings]) -> None:
        self.spec, settings, context = spec, spec.settings, self.context
        self._range = np.full(len(context.states), spec.shared.range)
        for vehicle, radio in settings.radios.items():
            if radio.range is not None:
                self._range[vehicle] = radio.range
        self._ranges: list[float] = self._range.tolist()
        self._propagation = None
        reach = self._range
        if settings.model == "path_loss":
            self._propagation = Propagation(settings, spec.name, context)
            reach = np.minimum(reach, self._propagation.horizon())
        members = list(spec.members)
        self._neighbours = Neighbours(members, context.states.position, reach[members])
        self._audience: dict[int, bytes] = self._neighbours
        self._links = None
        if settings.topology is not None:
            self._links = {pair for pair in settings.topology if pair[0] != pair[1]}
            self._audience = defaultdict(bytes)
            for sender, receiver in sorted(self._links):
                self._audience[sender] += self._as_bytes[receiver]
        self._by_attempt = bool(
            self._propagation or settings.bit_error_rate or self._links is not None
        )
        self._boundless = bool(np.isinf(self._range).all())
        self._places: list[tuple[float, ...]] = []

    def move(self) -> None:
        self._neighbours.moved()
        self._places = []

    def set_radio(self, vehicle: int, on: bool) -> None:
        if not on and self._queued.pop(vehicle, 0):
            for _, packet in self._sending:
                if packet.source == vehicle:
                    self.ledger.close(packet.id, self.context.time_ns, self.context.off_reason)
            self._sending = [entry for entry in self._sending if entry[1].source != vehicle]
            heapify(self._sending)
            del self._free_at[vehicle]

    def send(self, packets: list[Send]) -> None:
        bitrate, room = self.spec.settings.bitrate, self.spec.settings.queue
        if bitrate is None and not self._sending:
            self._leaving += [(packet.time_ns, packet) for packet in packets]
            return
        for packet in packets:
            self._release(packet.time_ns)
            if self._queued[packet.source] > room:
                self.ledger.close(packet.id, packet.time_ns, "queue_full")
                continue
            airtime_ns = round(8 * len(packet.data) * SECOND / (bitrate or math.inf))
            done_ns = max(packet.time_ns, self._free_at.get(packet.source, 0)) + airtime_ns
            self._free_at[packet.source] = done_ns
            self._queued[packet.source] += 1
            heappush(self._sending, (done_ns, packet))

    def advance(self, until_ns: int) -> int | None:
        if self._sending:
            self._release(until_ns)
        if self._leaving:
            self._judge(self._leaving)
            self._leaving = []
        return self._sending[0][0] if self._sending else None

    def _release(self, time_ns: int) -> None:
        while self._sending and self._sending[0][0] <= time_ns:
            self._leaving.append(heappop(self._sending))
            self._queued[self._leaving[-1][1].source] -= 1

    def _judge(self, leaving: list[tuple[int, Send]]) -> None:
        fates, why = [], "out_of_range" if self._links is None else "no_link"
        flows = [(packet.source, packet.destination) for _, packet in leaving]
        for (time_ns, packet), receivers in zip(leaving, self._in_reach(flows), strict=False):
            if receivers:
                fates.append(Fate(packet, time_ns, receivers))
            else:
                self.ledger.close(packet.id, time_ns, why)
        if fates and self._by_attempt:
            self._judge_attempts(fates)
        elif fates:
            self.ledger.settle(fates)

    def _in_reach(self, flows: Collection[tuple[int, int]]) -> list[bytes]:
        """The receivers to consider for each source and destination."""
        audience, ids, links = self._audience, self._as_bytes, self._links
        if self._by_attempt or self._boundless:
            return [
                ids[to] * (links is None or (source, to) in links) if to else audience[source]
                for source, to in flows
            ]
        if not self._places and any(map(itemgetter(1), flows)):
            self._places = list(_POINT.iter_unpack(self.context.states.position.tobytes()))
        places, ranges, dist = self._places, self._ranges, math.dist
        return [
            (ids[to] if dist(places[source], places[to]) <= ranges[source] else b"")
            if to
            else audience[source]
            for source, to in flows
        ]

    def _judge_attempts(self, fates: list[Fate]) -> None:
        settings, positions = self.spec.settings, self.context.states.position
        counts = [len(fate.receivers) >> 1 for fate in fates]
        receiver = np.frombuffer(b"".join([fate.receivers for fate in fates]), np.uint16)
        packet = np.array([fate.packet.id for fate in fates]).repeat(counts)
        source, key = packet_source(packet), packet << 16 | receiver
        offset = positions[receiver] - positions[source]
        distance = np.sqrt(np.add.reduce(offset * offset, axis=1))
        losses: list[tuple[NDArray[np.bool_], str]] = [
            (distance > self._range[source], "out_of_range")
        ]
        rssi = None
        if self._propagation:
            rssi = self._propagation.rssi_dbm(source, distance, key)
            losses.append((rssi < settings.sensitivity_dbm, "weak_signal"))
            if settings.interferers:
                losses.append((self._propagation.jammed(receiver, rssi), "interference"))
        if settings.bit_error_rate:
            intact = [(1 - settings.bit_error_rate) ** (8 * len(f.packet.data)) for f in fates]
            losses.append((self._bit_dice.uniform(key) > np.repeat(intact, counts), "bit_error"))
        reason = np.zeros(len(receiver), np.uint8)
        for lost, why in reversed(losses):  # so that the first cause is the one named
            reason[lost] = self.ledger.code(why)
        self.ledger.settle(fates, reason=reason, rssi_dbm=rssi)
