"""Tells agents' hosts ahead of time who will hear their regular traffic.

A packet with a route needs no answer from its network, so it does not end the window. It meets
the same fate as one without: routes only save time.
"""

from collections.abc import Iterable
from typing import Any

from skyshoal.backend import Network
from skyshoal.messages import SECOND, Send

_REGULAR_NS = SECOND
"""A flow gets a route once two of its packets come this close."""
_LIFETIME_NS = 20 * SECOND
"""The network never sees a routed packet, so it forgets all flows this often, and learns anew."""
_LEAST_GAP_NS = SECOND // 20
_FLOWS_A_MEMBER = 16
"""Each route is renewed at every step, so too many would cost more than they save."""


class RouteTable:
    def __init__(self, members: int) -> None:
        self.receivers: dict[int, bytes] = {}
        """What the hosts were last told."""
        self._void = False
        self.stale = False
        """Set when vehicles move."""
        self._most_flows = members * _FLOWS_A_MEMBER
        self._flows: dict[int, tuple[int, int]] = {}
        self._seen: dict[int, int] = {}
        self._learnt = False
        self._made_ns = self._forget_ns = 0

    def void(self) -> None:
        """The network has changed, so the hosts must be told even if the receivers are the same."""
        self.stale = self._void = True

    def notice(self, packets: Iterable[Send]) -> None:
        seen, flows = self._seen, self._flows
        for packet in packets:
            source, to, time_ns = packet.source, packet.destination, packet.time_ns
            flow = source << 16 | to
            if time_ns <= seen.get(flow, -1) and to != source and len(flows) < self._most_flows:
                flows[flow], self._learnt = (source, to), True
            seen[flow] = time_ns + _REGULAR_NS

    def renew(self, network: Network[Any], now_ns: int, possible: bool) -> bool:
        """Returns whether the hosts must be told."""
        if now_ns >= self._forget_ns:
            self._forget_ns, self.stale = now_ns + _LIFETIME_NS, True
            self._seen, self._flows = dict.fromkeys(self._flows, now_ns + _REGULAR_NS), {}
        if not (self.stale or (self._learnt and now_ns >= self._made_ns + _LEAST_GAP_NS)):
            return False
        self.stale, self._learnt, self._made_ns = False, False, now_ns
        found = network.routes(self._flows.values()) if possible else None
        before, self.receivers = self.receivers, dict(zip(self._flows, found or (), strict=False))
        changed, self._void = self._void or self.receivers != before, False
        return changed
