"""Packets that have a time of arrival and wait for it."""

from collections.abc import Sequence
from heapq import heappush
from typing import Any

from skyshoal.agents.inbox import Packet
from skyshoal.agents.typed import Kinds
from skyshoal.backend import Context
from skyshoal.errors import BackendError
from skyshoal.messages import NEVER, SECOND, Outcomes

Delivery = tuple[int, str, int, Sequence[int], Packet]
"""Arrival, network, packet id, receivers, packet: it sorts into the order of delivery."""


class Deliveries:
    """A packet is handed over at the first multiple of the resolution that is not before its
    arrival, and is after its send. That depends on absolute time alone."""

    def __init__(self, context: Context, kinds: Kinds, hosted: frozenset[int]) -> None:
        self._context, self._kinds, self._hosted = context, kinds, hosted
        self._resolution = context.plan.clock.resolution_ns
        self._misunderstood: set[int] = set()
        self.slots: dict[int, list[Delivery]] = {}
        self.times = [NEVER]
        """A heap of the keys of `slots`."""

    def add(self, outcomes: Outcomes) -> None:
        network, put = outcomes.network, self._put
        uniform = not (outcomes.later_ns or outcomes.reason or outcomes.rssi_dbm)
        if not uniform:
            total = sum(len(fate.receivers) for fate in outcomes.fates) // 2
            reasons = iter(outcomes.reason or bytes(total))
            laters = iter(memoryview(outcomes.later_ns or bytes(8 * total)).cast("q"))
            levels: Any = memoryview(outcomes.rssi_dbm).cast("f") or [None] * total
            levels = iter(levels)
        for fate in outcomes.fates:
            sent, time_ns = fate.packet, fate.time_ns
            receivers = memoryview(fate.receivers).cast("H").tolist()
            data, kind = sent.data, None
            if sent.kind and not self._hosted.isdisjoint(receivers):
                try:
                    kind = self._kinds.named(sent.kind)
                    data = kind.decode(sent.data)
                    if len(receivers) == 1 or kind.can_share(data):
                        kind = None
                except (LookupError, ValueError, TypeError) as error:
                    self._excuse(sent.source, error)
                    kind = None
            source, sent_ns, sent_at = sent.source, sent.time_ns, sent.time_ns / SECOND
            if uniform and kind is None:
                packet = Packet(source, data, network, sent_at, time_ns / SECOND)
                put(sent_ns, (time_ns, network, sent.id, receivers, packet))
                continue
            columns = (
                (bytes(len(receivers)),) * 2 + ([None] * len(receivers),)
                if uniform
                else (reasons, laters, levels)
            )
            for receiver, reason, later, level in zip(receivers, *columns, strict=False):
                if not reason and receiver in self._hosted:
                    if kind is not None:
                        data = kind.decode(sent.data)
                    arrival = time_ns + later
                    rssi = level if level == level else None
                    packet = Packet(source, data, network, sent_at, arrival / SECOND, rssi)
                    put(sent_ns, (arrival, network, sent.id, (receiver,), packet))

    def _excuse(self, source: int, error: Exception) -> None:
        """A peer on a real link may run other code, which must not bring this vehicle down."""
        if source in self._context.run.local:
            raise BackendError(str(error))
        if source not in self._misunderstood:
            self._misunderstood.add(source)
            self._context.log(
                f"typed messages from {source} arrive as bytes: {error}", 0, "WARNING"
            )

    def _put(self, sent_ns: int, delivery: Delivery) -> None:
        earliest = delivery[0] if delivery[0] > sent_ns else sent_ns + 1
        slot = earliest + -earliest % self._resolution
        if slot in self.slots:
            self.slots[slot].append(delivery)
        else:
            self.slots[slot] = [delivery]
            heappush(self.times, slot)
