"""Packets that have a time of arrival and wait for it."""

from array import array
from collections.abc import Sequence
from heapq import heappush
from itertools import compress, repeat
from typing import Any

from skyshoal.agents.inbox import Packet
from skyshoal.agents.typed import Kind, Kinds
from skyshoal.backend import Context
from skyshoal.errors import BackendError
from skyshoal.messages import NEVER, Fate, Outcomes, Send

Delivery = tuple[int, str, int, Sequence[int], Packet]
"""Arrival, network, packet id, receivers, packet. It sorts into delivery order."""

_IS_ZERO = bytes([1]) + bytes(255)


class Deliveries:
    """A packet is handed over at the first multiple of the resolution that is not before its
    arrival, and is after its send. That depends on absolute time alone."""

    def __init__(self, context: Context, kinds: Kinds, hosted: frozenset[int]) -> None:
        self._context, self._kinds, self._hosted = context, kinds, hosted
        self._resolution = context.plan.clock.resolution_ns
        # One object for each id, so that agents' dicts find a source without comparing.
        self.ids = list(range(len(context.plan.vehicles) + 1))
        self._misunderstood: set[int] = set()
        self.slots: dict[int, list[Delivery]] = {}
        self.times = [NEVER]
        """A heap of the keys of `slots`."""

    def add(self, outcomes: Outcomes) -> None:
        network, ids, schedule = outcomes.network, self.ids, self.schedule
        arrives = outcomes.reason and outcomes.reason.translate(_IS_ZERO)
        alike = not (outcomes.later_ns or outcomes.rssi_dbm)
        end, hosted = 0, self._hosted
        for fate in outcomes.fates:
            sent, time_ns, packed = fate.packet, fate.time_ns, fate.receivers
            receivers: Sequence[int] = array("H", packed)
            start, sent_ns = end, sent.time_ns
            end += len(receivers)
            if hosted.isdisjoint(receivers):
                continue
            if sent.kind:
                data, unshared = self._open(sent)
            else:
                data, unshared = sent.data, None
            if alike and not unshared:
                if arrives and not (receivers := tuple(compress(receivers, arrives[start:end]))):
                    continue
                packet = Packet(ids[sent.source], data, network, sent_ns / 1e9, time_ns / 1e9)
                schedule(sent_ns, (time_ns, network, sent.id, receivers, packet))
            else:
                self._one_by_one(outcomes, fate, slice(start, end), data, unshared)

    def schedule(self, sent_ns: int, delivery: Delivery) -> None:
        slot = delivery[0] if delivery[0] > sent_ns else sent_ns + 1
        slot += -slot % self._resolution
        if slot in self.slots:
            self.slots[slot].append(delivery)
        else:
            self.slots[slot] = [delivery]
            heappush(self.times, slot)

    def _one_by_one(
        self, outcomes: Outcomes, fate: Fate, part: slice, data: Any, unshared: Kind | None
    ) -> None:
        sent, network, hosted = fate.packet, outcomes.network, self._hosted
        source, sent_at, packet_id = self.ids[sent.source], sent.time_ns / 1e9, sent.id
        levels: Any = memoryview(outcomes.rssi_dbm).cast("f")[part] or repeat(None)
        for receiver, reason, later_ns, level in zip(
            array("H", fate.receivers),
            outcomes.reason[part] or repeat(0),
            memoryview(outcomes.later_ns).cast("q")[part] or repeat(0),
            levels,
            strict=False,
        ):
            if not reason and receiver in hosted:
                if unshared:
                    data = unshared.decode(sent.data)
                arrival, rssi = fate.time_ns + later_ns, level if level == level else None
                packet = Packet(source, data, network, sent_at, arrival / 1e9, rssi)
                self.schedule(sent.time_ns, (arrival, network, packet_id, (receiver,), packet))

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
