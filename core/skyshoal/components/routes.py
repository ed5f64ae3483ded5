"""Tells agents' hosts ahead of time who will hear their regular traffic.

A packet with a route needs no answer from its network, so it does not end the window. It meets
the same fate as one without: routes only save time.
"""

from array import array
from collections.abc import Iterable
from typing import Any

from skyshoal.backend import Network
from skyshoal.messages import SECOND, Send

_BURST_NS, _REGULAR_NS = SECOND // 100, SECOND
"""A flow gets a route once the gap between two of its packets lies between these."""
_LIFETIME_NS = 20 * SECOND
"""The network never sees a routed packet, so it forgets all flows this often, and learns anew."""
_LEAST_GAP_NS = SECOND // 20
_FLOWS_A_MEMBER = 16
"""Each route is renewed at every step, so too many would cost more than they save."""


class RouteTable:
    def __init__(self, members: int) -> None:
        self.stale = False
        """Set when vehicles move or the network changes."""
        self._most_flows = members * _FLOWS_A_MEMBER
        self._flows: dict[int, tuple[int, int]] = {}
        self._seen: dict[int, int] = {}
        self._learnt = False
        self._made_ns = self._forget_ns = 0

    def notice(self, packets: Iterable[Send]) -> None:
        seen, flows = self._seen, self._flows
        for packet in packets:
            source, to, time_ns = packet.source, packet.destination, packet.time_ns
            flow = source << 16 | to
            if flow not in seen or (gap_ns := time_ns - seen[flow]) > _REGULAR_NS:
                seen[flow] = time_ns
            elif gap_ns >= _BURST_NS and to != source and len(flows) < self._most_flows:
                flows[flow], self._learnt = (source, to), True

    def needs_renewing(self, now_ns: int) -> bool:
        if now_ns >= self._forget_ns:
            self._forget_ns, self.stale = now_ns + _LIFETIME_NS, True
            self._seen, self._flows = dict.fromkeys(self._flows, now_ns - _BURST_NS), {}
        if not (self.stale or (self._learnt and now_ns >= self._made_ns + _LEAST_GAP_NS)):
            return False
        self.stale, self._learnt, self._made_ns = False, False, now_ns
        return True

    def find(self, network: Network[Any], silenced: dict[int, str]) -> dict[int, bytes]:
        found = dict(zip(self._flows, network.routes(self._flows.values()) or (), strict=False))
        if not silenced:
            return found
        return {
            flow: receivers
            for flow, receivers in found.items()
            if flow >> 16 not in silenced and silenced.keys().isdisjoint(array("H", receivers))
        }
