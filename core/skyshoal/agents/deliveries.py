"""Packets that have a time of arrival and wait for it."""

from array import array
from collections.abc import Iterable, Sequence
from heapq import heappush
from itertools import compress, repeat
from typing import Any

from skyshoal.agents.inbox import Packet
from skyshoal.agents.typed import Kind, Kinds
from skyshoal.backend import Context
from skyshoal.errors import BackendError
from skyshoal.messages import NEVER, Outcomes, Send

Delivery = tuple[float, str, int, Sequence[int], Packet | list[Packet]]
"""Arrival, network, packet id, receivers, and a packet for all or each. It sorts into order."""

_IS_ZERO = bytes([1]) + bytes(255)


def _part(column: bytes, kind: str, start: int, end: int, chosen: bytes) -> Iterable[Any]:
    values = memoryview(column).cast(kind)[start:end]  # type: ignore[call-overload]
    return compress(values, chosen) if chosen else values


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
        network, hosted, end = outcomes.network, self._hosted, 0
        arrives = outcomes.reason and outcomes.reason.translate(_IS_ZERO)
        for fate in outcomes.fates:
            sent, time_ns = fate.packet, fate.time_ns
            receivers: Sequence[int] = array("H", fate.receivers)
            start, end = end, end + len(receivers)
            if arrives and 0 in (chosen := arrives[start:end]):
                receivers = list(compress(receivers, chosen))
            else:
                chosen = b""
            if hosted.isdisjoint(receivers):
                continue
            data, unshared = self._open(sent) if sent.kind else (sent.data, None)
            source, sent_ns = self.ids[sent.source], sent.time_ns
            sent_at, arrived_at = sent_ns / 1e9, time_ns / 1e9
            if not (outcomes.later_ns or outcomes.rssi_dbm or unshared):
                packet = Packet(source, data, network, sent_at, arrived_at)
                self.schedule(sent_ns, time_ns, (arrived_at, network, sent.id, receivers, packet))
                continue
            copies = map(unshared.decode, repeat(sent.data)) if unshared else repeat(data)
            levels: Iterable[float | None] = repeat(None)
            if outcomes.rssi_dbm:
                known = _part(outcomes.rssi_dbm, "f", start, end, chosen)
                levels = [level if level == level else None for level in known]
            if not outcomes.later_ns:
                packets = [
                    Packet(source, copy, network, sent_at, arrived_at, level)
                    for _, copy, level in zip(receivers, copies, levels, strict=False)
                ]
                self.schedule(sent_ns, time_ns, (arrived_at, network, sent.id, receivers, packets))
                continue
            delays = _part(outcomes.later_ns, "q", start, end, chosen)
            for receiver, later_ns, copy, level in zip(
                receivers, delays, copies, levels, strict=False
            ):
                if receiver in hosted:
                    arrival = time_ns + later_ns
                    packet = Packet(source, copy, network, sent_at, at := arrival / 1e9, level)
                    self.schedule(sent_ns, arrival, (at, network, sent.id, (receiver,), packet))

    def schedule(self, sent_ns: int, arrival_ns: int, delivery: Delivery) -> None:
        slot = arrival_ns if arrival_ns > sent_ns else sent_ns + 1
        slot += -slot % self._resolution
        if slot in self.slots:
            self.slots[slot].append(delivery)
        else:
            self.slots[slot] = [delivery]
            heappush(self.times, slot)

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
