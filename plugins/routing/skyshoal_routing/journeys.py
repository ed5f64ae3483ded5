"""Follows each packet's copies, so that it has one outcome from end to end."""

import secrets
from collections import Counter
from typing import Any

from skyshoal.backend import NetworkContext, Send, nanoseconds, packet_id
from skyshoal.scenario import NetworkSpec
from skyshoal_common.hops import HopTable
from skyshoal_routing.agenda import Agenda
from skyshoal_routing.frames import DATA, Data


class Journey:
    """One packet, as far as the vehicles of this run have seen it."""

    __slots__ = ("copies", "expires_ns", "holders", "packet", "reason", "session", "visited")

    def __init__(self, packet: Send, session: int, lifetime_ns: int) -> None:
        self.packet, self.session = packet, session
        self.expires_ns = packet.time_ns + lifetime_ns
        self.copies = 0
        """Those on the air, in a buffer, or in a router's hands."""
        self.reason = "no_route"
        """Why the latest copy was lost. It is the packet's, if no copy arrives."""
        self.visited = {packet.source}
        self.holders: dict[int, Any] = {}
        """The stations that have ever held it, by id."""


class Journeys:
    def __init__(
        self, spec: NetworkSpec[object], context: NetworkContext, agenda: Agenda, lifetime: float
    ) -> None:
        self.dropped: Counter[str] = Counter()
        """Copies, by reason."""
        self.hops = HopTable(context, spec.name)
        self.all_here = context.run.local.issuperset(spec.members)
        self._ledger, self._agenda, self._local = context.ledger, agenda, context.run.local
        self._lifetime_ns = nanoseconds(lifetime)
        self._session = 0 if self.all_here else secrets.randbits(16)
        self._known: dict[tuple[int, int], Journey] = {}

    def begin(self, packet: Send) -> Journey:
        return self._add(packet, self._session)

    def of(self, frame: Send, data: Data) -> Journey:
        packet = packet_id(data.source, data.number)
        if journey := self._known.get((packet, data.session)):
            return journey
        sent_ns, kind = frame.time_ns - 1000 * data.age_us, frame.kind.removeprefix(DATA)
        sent = Send(sent_ns, data.source, packet, data.destination, data.payload, kind)
        return self._add(sent, data.session)

    def deliver(self, journey: Journey, time_ns: int, rssi_dbm: float, hops: int) -> None:
        packet = journey.packet
        if packet.source not in self._local:
            self._ledger.adopt(packet)
        self._ledger.deliver(packet.id, packet.destination, time_ns, rssi_dbm, hops)

    def lose(self, journey: Journey, reason: str) -> None:
        """Notes why a copy goes no further."""
        self.dropped[reason] += 1
        if reason != "duplicate":
            journey.reason = reason

    def release(self, journey: Journey) -> None:
        """One copy fewer. The ledger ignores the drop of a packet that was delivered."""
        journey.copies -= 1
        if not journey.copies:
            packet = journey.packet
            self._ledger.drop(packet.id, packet.destination, self._agenda.now, journey.reason)
            if self.all_here:
                self._forget(journey)

    def _add(self, packet: Send, session: int) -> Journey:
        journey = self._known[packet.id, session] = Journey(packet, session, self._lifetime_ns)
        if not self.all_here:  # other machines may have copies, which must be known again
            self._agenda.add(journey.expires_ns + self._lifetime_ns, self._forget, journey)
        return journey

    def _forget(self, journey: Journey) -> None:
        self._known.pop((journey.packet.id, journey.session), None)
