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
from skyshoal.components.draws import attempts
from skyshoal.errors import BackendError
from skyshoal.messages import NEVER, Outcomes, Send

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
        self._id_of = {array("H", [vehicle]).tobytes(): vehicle for vehicle in self.ids}
        self._is_hosted = np.isin(self.ids, list(hosted))
        self._misunderstood: set[int] = set()
        self.slots: dict[int, list[Delivery]] = {}
        self.times = [NEVER]
        """A heap of the keys of `slots`."""

    def add(self, outcomes: Outcomes) -> None:
        if outcomes.later_ns or outcomes.hops:
            self._add_each_attempt(outcomes)
            return
        network, slots, end = outcomes.network, self.slots, 0
        arrives = outcomes.reason and outcomes.reason.translate(_IS_ZERO)
        levels = outcomes.rssi_dbm and _levels(np.frombuffer(outcomes.rssi_dbm, np.float32))
        for fate in outcomes.fates:
            sent, time_ns, packed = fate.packet, fate.time_ns, fate.receivers
            receivers: Sequence[int] | None = None
            if len(packed) == 2:
                start, end, first = end, end + 1, self._id_of[packed]
                if (arrives and not arrives[start]) or first not in self._hosted:
                    continue
            else:
                receivers = array("H", packed)
                start, end = end, end + len(receivers)
                if arrives:
                    receivers = list(compress(receivers, arrives[start:end]))
                if self._hosted.isdisjoint(receivers):
                    continue
                first = receivers[0]
            sent_ns, at = sent.time_ns, time_ns / 1e9
            if sent.kind or levels:
                heard = levels[start:end] if levels else [None] * (end - start)
                heard = list(compress(heard, arrives[start:end])) if arrives else heard
                packet = self._packets(sent, network, at, heard)
            else:
                packet = Packet(self.ids[sent.source], sent.data, network, sent_ns / 1e9, at)
            slot = time_ns if time_ns > sent_ns else sent_ns + 1
            slot += -slot % self._resolution
            if slot in slots:
                slots[slot].append((at, network, sent.id, first, receivers, packet))
            else:
                slots[slot] = [(at, network, sent.id, first, receivers, packet)]
                heappush(self.times, slot)

    def _packets(
        self, sent: Send, network: str, at: float, levels: Sequence[float | None]
    ) -> Packet | list[Packet]:
        """One packet if its receivers can share it, or else one for each."""
        data, unshared = self._open(sent) if sent.kind else (sent.data, None)
        source, sent_at = self.ids[sent.source], sent.time_ns / 1e9
        if len(levels) == 1 or not (unshared or any(levels)):
            return Packet(source, data, network, sent_at, at, levels[0])
        if unshared:
            decode = unshared.decode
            return [Packet(source, decode(sent.data), network, sent_at, at, db) for db in levels]
        return [Packet(source, data, network, sent_at, at, db) for db in levels]

    def _add_each_attempt(self, outcomes: Outcomes) -> None:
        """Where each receiver has its own time of arrival."""
        fates, network = outcomes.fates, outcomes.network
        counts, receiver = attempts(fates)
        wanted = self._is_hosted.take(receiver)
        if outcomes.reason:
            wanted = wanted > np.frombuffer(outcomes.reason, np.uint8)
        (kept,) = wanted.nonzero()
        if not len(kept):
            return
        of_fate = np.arange(len(fates)).repeat(counts).take(kept)
        arrival = np.array([fate.time_ns for fate in fates]).take(of_fate)
        if outcomes.later_ns:
            arrival += np.frombuffer(outcomes.later_ns, np.int64).take(kept)
        slot = np.maximum(arrival, np.array([f.packet.time_ns + 1 for f in fates]).take(of_fate))
        slot += -slot % self._resolution
        order = (slot + arrival).argsort()  # by slot and then arrival, as each follows the other
        kept, slot = kept.take(order), slot.take(order)
        arrived_at = (arrival.take(order) / 1e9).tolist()
        ids, sources, sent_at, data = self._describe(outcomes, of_fate.take(order))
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

    def _describe(self, outcomes: Outcomes, of_fate: Any) -> list[list[Any]]:
        """Packet id, source, time of sending and data, for each of some attempts."""
        table = np.empty((4, len(outcomes.fates)), object)
        packets = [fate.packet for fate in outcomes.fates]
        table[0] = [sent.id for sent in packets]
        table[1] = [self.ids[sent.source] for sent in packets]
        table[2] = [sent.time_ns / 1e9 for sent in packets]
        unshared: dict[int, Kind] = {}
        for index, sent in enumerate(packets):
            table[3, index], kind = self._open(sent) if sent.kind else (sent.data, None)
            if kind:
                unshared[index] = kind
        columns: list[list[Any]] = table.take(of_fate, axis=1).tolist()
        if unshared:
            for row, index in enumerate(of_fate.tolist()):
                if index in unshared:
                    columns[3][row] = unshared[index].decode(packets[index].data)
        return columns

    def _slot(self, time_ns: int) -> list[Delivery]:
        if time_ns not in self.slots:
            self.slots[time_ns] = []
            heappush(self.times, time_ns)
        return self.slots[time_ns]

    def _open(self, sent: Send) -> tuple[Any, Kind | None]:
        """A typed message, and its kind if each receiver needs a copy of its own."""
        try:
            kind = self._kinds.named(sent.kind)
            message = kind.decode(sent.data)
        except (LookupError, ValueError, TypeError) as error:
            if sent.source in self._context.run.local:
                raise BackendError(str(error)) from None
            # A peer on a real link may run other code, which must not bring this vehicle down.
            if sent.source not in self._misunderstood:
                self._misunderstood.add(sent.source)
                text = f"typed messages from vehicle {sent.source} arrive as bytes: {error}"
                self._context.log(text, level="WARNING")
            return sent.data, None
        return message, None if kind.can_share(message) else kind


def _levels(rssi_dbm: NDArray[np.float32]) -> list[float | None]:
    levels: list[float | None] = rssi_dbm.tolist()
    for unknown in np.isnan(rssi_dbm).nonzero()[0].tolist():
        levels[unknown] = None
    return levels
