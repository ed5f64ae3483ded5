"""Packets that have a time of arrival and wait for it."""

from array import array
from collections.abc import Iterable, Sequence
from heapq import heappush
from itertools import compress, pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.agents.inbox import Packet
from skyshoal.agents.typed import Kind, Kinds
from skyshoal.backend import Context
from skyshoal.errors import BackendError
from skyshoal.messages import NEVER, packet_source
from skyshoal.packets import Outcomes, Packets, read_times_and_ids

Delivery = tuple[float, str, int, int, Sequence[int] | None, Packet | list[Packet]]
"""Arrival, network, packet id and first receiver, which sort it into order. Then all the receivers
if there may be several, and a packet for all of them or for each."""

_IS_ZERO = bytes([1]) + bytes(255)


class Deliveries:
    """A packet is handed over at the first multiple of the resolution that is not before its
    arrival, and is after its send. That depends on absolute time alone."""

    def __init__(self, context: Context, kinds: Kinds, hosted: frozenset[int]) -> None:
        self._context, self._kinds, self._hosted = context, kinds, hosted
        self._resolution = context.plan.clock.resolution_ns
        # One object for each id, so that agents' dicts find a source without comparing.
        self.ids = list(range(len(context.plan.vehicles) + 1))
        self._id_objects = np.array(self.ids, object)
        self._is_hosted = np.isin(self.ids, list(hosted))
        self._misunderstood: set[int] = set()
        self.slots: dict[int, list[Delivery]] = {}
        self.times = [NEVER]
        """A heap of the keys of `slots`."""

    def add(self, outcomes: Outcomes) -> None:
        if outcomes.packets.block:
            outcomes.packets.payloads()
        if outcomes.later_ns or outcomes.hops:
            self._add_each_attempt(outcomes)
            return
        network, packets, delay_ns = outcomes.network, outcomes.packets, outcomes.delay_ns
        slots, all_receivers, end = self.slots, array("H", outcomes.receivers), 0
        arrives = outcomes.reason and outcomes.reason.translate(_IS_ZERO)
        levels = outcomes.rssi_dbm and _levels(np.frombuffer(outcomes.rssi_dbm, np.float32))
        counts = array("q", outcomes.counts)
        rows = zip(read_times_and_ids(packets.rows), packets.data, counts)  # noqa: B905
        for (sent_ns, time_ns, packet_id), data, count in rows:
            start, end = end, end + count
            receivers: Sequence[int] | None = None
            if count == 1:
                first = all_receivers[start]
                if (arrives and not arrives[start]) or first not in self._hosted:
                    continue
            else:
                receivers = all_receivers[start:end]
                if arrives:
                    receivers = list(compress(receivers, arrives[start:end]))
                if self._hosted.isdisjoint(receivers):
                    continue
                first = receivers[0]
            time_ns += delay_ns
            source, at = self.ids[packet_id >> 32], time_ns / 1e9
            packet: Packet | list[Packet] = Packet(source, data, network, sent_ns / 1e9, at)
            if levels or (packets.kinds and packet_id in packets.kinds):
                heard = levels[start:end] if levels else [None] * count
                heard = list(compress(heard, arrives[start:end])) if arrives else heard
                packet = self._for_receivers(packet, packets.kinds.get(packet_id), heard)
            slot = time_ns if time_ns > sent_ns else sent_ns + 1
            slot += -slot % self._resolution
            if slot in slots:
                slots[slot].append((at, network, packet_id, first, receivers, packet))
            else:
                slots[slot] = [(at, network, packet_id, first, receivers, packet)]
                heappush(self.times, slot)

    def _for_receivers(
        self, raw: Any, kind: str | None, levels: Sequence[float | None]
    ) -> Packet | list[Packet]:
        """One packet if its receivers can share it, or else one for each."""
        source, network, sent_at, at = raw.source, raw.network, raw.sent_at, raw.arrived_at
        data, unshared = self._open(source, raw.data, kind) if kind else (raw.data, None)
        if len(levels) == 1 or not (unshared or any(levels)):
            return Packet(source, data, network, sent_at, at, levels[0])
        if unshared:
            decode = unshared.decode
            return [Packet(source, decode(raw.data), network, sent_at, at, db) for db in levels]
        return [Packet(source, data, network, sent_at, at, db) for db in levels]

    def _add_each_attempt(self, outcomes: Outcomes) -> None:
        """Where each receiver has its own time of arrival, or number of hops."""
        rows, network = outcomes.packets.table(), outcomes.network
        receiver = np.frombuffer(outcomes.receivers, np.uint16)
        wanted = self._is_hosted.take(receiver)
        if outcomes.reason:
            wanted = wanted > np.frombuffer(outcomes.reason, np.uint8)
        (kept,) = wanted.nonzero()
        if not len(kept):
            return
        of_packet = np.arange(len(rows)).repeat(outcomes.attempts_each()).take(kept)
        arrival = (rows["time_ns"] + outcomes.delay_ns).take(of_packet)
        if outcomes.later_ns:
            arrival += np.frombuffer(outcomes.later_ns, np.int64).take(kept)
        slot = np.maximum(arrival, (rows["sent_ns"] + 1).take(of_packet))
        slot += -slot % self._resolution
        order = (slot + arrival).argsort()  # by slot and then arrival, as each follows the other
        kept, slot = kept.take(order), slot.take(order)
        arrived_at = (arrival.take(order) / 1e9).tolist()
        ids, sources, sent_at, data = self._describe(outcomes.packets, of_packet.take(order))
        levels: Iterable[float | None] = repeat(None)
        if outcomes.rssi_dbm:
            levels = _levels(np.frombuffer(outcomes.rssi_dbm, np.float32).take(kept))
        hops: Iterable[int] = repeat(1)
        if outcomes.hops:
            hops = np.frombuffer(outcomes.hops, np.uint8).take(kept).tolist()
        packets = map(Packet, sources, data, repeat(network), sent_at, arrived_at, levels, hops)
        receivers = receiver.take(kept).tolist()
        deliveries = list(zip(arrived_at, repeat(network), ids, receivers, repeat(None), packets))
        (changes,) = (slot[1:] != slot[:-1]).nonzero()
        for start, end in pairwise([0, *(changes + 1).tolist(), len(slot)]):
            self._slot(slot.item(start)).extend(deliveries[start:end])

    def _describe(self, packets: Packets, of_packet: NDArray[np.intp]) -> list[list[Any]]:
        """Packet id, source, time of sending and data, for each of some attempts."""
        rows, table = packets.table(), np.empty((4, len(packets.data)), object)
        table[0], table[2] = rows["id"], rows["sent_ns"] / 1e9
        table[3] = np.fromiter(packets.data, object, len(rows))
        table[1] = self._id_objects.take(packet_source(rows["id"]))
        unshared: dict[int, Kind] = {}
        for index, packet in enumerate(table[0] if packets.kinds else ()):
            if name := packets.kinds.get(packet):
                table[3, index], kind = self._open(table[1, index], packets.data[index], name)
                if kind:
                    unshared[index] = kind
        columns: list[list[Any]] = table.take(of_packet, axis=1).tolist()
        if unshared:
            for row, index in enumerate(of_packet.tolist()):
                if index in unshared:
                    columns[3][row] = unshared[index].decode(packets.data[index])
        return columns

    def _slot(self, time_ns: int) -> list[Delivery]:
        if time_ns not in self.slots:
            self.slots[time_ns] = []
            heappush(self.times, time_ns)
        return self.slots[time_ns]

    def _open(self, source: int, data: bytes, name: str) -> tuple[Any, Kind | None]:
        """A typed message, and its kind if each receiver needs a copy of its own."""
        try:
            kind = self._kinds.named(name)
            message = kind.decode(data)
        except (LookupError, ValueError, TypeError) as error:
            if source in self._context.run.local:
                raise BackendError(str(error)) from None
            # A peer on a real link may run other code, which must not bring this vehicle down.
            if source not in self._misunderstood:
                self._misunderstood.add(source)
                text = f"typed messages from vehicle {source} arrive as bytes: {error}"
                self._context.log(text, level="WARNING")
            return data, None
        return message, None if kind.can_share(message) else kind


def _levels(rssi_dbm: NDArray[np.float32]) -> list[float | None]:
    levels: list[float | None] = rssi_dbm.tolist()
    for unknown in np.isnan(rssi_dbm).nonzero()[0].tolist():
        levels[unknown] = None
    return levels
