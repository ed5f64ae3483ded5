"""Turns the outcomes of single hops into routers' callbacks and packets' deliveries."""

import math
from array import array
from collections.abc import Iterator, Sequence
from itertools import repeat

from skyshoal.backend import BROADCAST, Ledger, Outcomes, Send, nanoseconds
from skyshoal_routing.frames import CONTROL, DATA, Data
from skyshoal_routing.journeys import Journey
from skyshoal_routing.router import RoutedPacket
from skyshoal_routing.station import Shared, Station

Attempt = tuple[int, int, float]
"""Receiver, the code of the drop's reason or 0, and RSSI."""

_UNKNOWN = "unknown"
"""The outcome of what went to another machine and was not confirmed. It may well have arrived."""


class Reception:
    def __init__(self, shared: Shared, stations: dict[int, Station], lower: Ledger) -> None:
        self.on_air: dict[int, RoutedPacket] = {}
        """By frame: the packet in it, as its sender had it."""
        self._delay_ns = 0
        self._stations, self._lower, self._upper = stations, lower, shared.context.ledger
        self._agenda, self._journeys = shared.agenda, shared.journeys
        self._resolution = shared.context.plan.clock.resolution_ns
        self._partial: dict[int, int] = {}
        """Broadcasts with outcomes yet to come, and the time of the latest so far."""

    def set_delay(self, seconds: float) -> None:
        self._delay_ns = nanoseconds(seconds)

    def add(self, outcomes: Outcomes) -> None:
        for frame, time_ns, attempts in _by_time(outcomes):
            if frame.kind == CONTROL:
                self._agenda.add(time_ns, self._control, frame, attempts)
                continue
            if frame.kind.startswith(DATA):
                data = Data.decode(frame.data)
                journey = self._journeys.of(frame, data)
                journey.copies += 1
                sent = self.on_air.get(frame.id)
                self._agenda.add(time_ns, self._data, frame, data, journey, sent, time_ns, attempts)
            else:
                self._pass_up(frame, time_ns, attempts)
            self._partial[frame.id] = time_ns

    def close_finished(self) -> None:
        """After each advance of the network below."""
        for frame in [frame for frame in self._partial if frame not in self._lower.open]:
            time_ns = self._partial.pop(frame)
            if sent := self.on_air.pop(frame, None):
                self._agenda.add(time_ns, self._journeys.release, sent._journey)
            else:
                self._upper.close(frame, time_ns)

    def _pass_up(self, packet: Send, time_ns: int, attempts: list[Attempt]) -> None:
        """An agent's own broadcast."""
        upper, reasons = self._upper, self._lower.reasons
        if packet.source not in self._stations:
            upper.adopt(packet)
        for receiver, code, rssi_dbm in attempts:
            if code:
                upper.drop(packet.id, receiver, time_ns, reasons[code], rssi_dbm)
            else:
                upper.deliver(packet.id, receiver, time_ns, rssi_dbm)

    def _control(self, frame: Send, attempts: list[Attempt]) -> None:
        stations, agenda, data, sender = self._stations, self._agenda, frame.data, frame.source
        for receiver, code, rssi_dbm in attempts:
            if not code and (station := stations.get(receiver)):
                agenda.vehicle, station.rssi_dbm = receiver, rssi_dbm
                station.router.on_control(data, sender)
        if frame.destination != BROADCAST and sender in stations and not stations[sender].off:
            reason = self._lower.reasons[attempts[0][1]]
            if reason and reason != _UNKNOWN:
                agenda.vehicle = sender
                stations[sender].router.on_control_failure(data, frame.destination, reason)

    def _data(
        self,
        frame: Send,
        data: Data,
        journey: Journey,
        sent: RoutedPacket | None,
        time_ns: int,
        attempts: list[Attempt],
    ) -> None:
        journeys, sender, is_broadcast = self._journeys, frame.source, not frame.destination
        destination, visited = data.destination, journey.visited
        packet = RoutedPacket(
            journey.packet.id, data.source, destination, data.payload, *data[5:7], journey
        )
        for receiver, code, rssi_dbm in attempts:
            station = self._stations.get(receiver)
            if code:
                reason = self._lower.reasons[code]
                if is_broadcast:
                    self._missed(journey, receiver, reason)
                elif sent:
                    journeys.hops.rows.append((time_ns, packet.id, sender, receiver, reason))
                    self._failed(sent, sender, receiver, reason)
                continue
            is_new = receiver not in visited
            welcome = is_new or (receiver != destination and station and station.router.revisits)
            if welcome or not is_broadcast:
                journeys.hops.rows.append((time_ns, packet.id, sender, receiver, "delivered"))
            if not welcome:
                if station:
                    looped = not is_broadcast and receiver != destination
                    journeys.lose(journey, "loop" if looped else "duplicate")
                continue
            visited.add(receiver)
            if receiver == destination:
                self._arrive(packet, station, sender, time_ns, rssi_dbm)
            elif station:
                station.rssi_dbm = rssi_dbm
                station.take(packet, sender)
            else:
                journey.reason = _UNKNOWN
        journeys.release(journey)

    def _arrive(
        self, packet: RoutedPacket, station: Station | None, sender: int, time_ns: int, rssi: float
    ) -> None:
        # The kernel asks only as this tick plus `delay` falls due, so the agent's tick must not be
        # an earlier one. That moves an arrival only if `delay` is no multiple of the resolution.
        now = self._agenda.now
        earliest_ns = now + -(now + self._delay_ns) % self._resolution - self._resolution + 1
        if station or packet.source in self._stations:
            self._journeys.deliver(packet._journey, max(time_ns, earliest_ns), rssi, packet.hops)
        if station:
            self._agenda.vehicle, station.rssi_dbm = station.id, rssi
            station.router.on_arrival(packet, sender)

    def _failed(self, packet: RoutedPacket, sender: int, receiver: int, reason: str) -> None:
        if reason == _UNKNOWN:
            packet._journey.reason = reason
        else:
            self._stations[sender].take_back(packet, receiver, reason)

    def _missed(self, journey: Journey, receiver: int, reason: str) -> None:
        """That a bystander missed a broadcast explains nothing."""
        never_left = receiver == BROADCAST and reason != "out_of_range"
        if never_left:
            self._journeys.lose(journey, reason)
        elif reason == _UNKNOWN or receiver == journey.packet.destination:
            journey.reason = reason


def _by_time(outcomes: Outcomes) -> Iterator[tuple[Send, int, list[Attempt]]]:
    """Each frame's attempts, those of one instant together."""
    codes: Sequence[int] = outcomes.reason
    levels = array("f", outcomes.rssi_dbm)
    receivers = array("H", outcomes.receivers)
    attempts = list(zip(receivers, codes or repeat(0), levels or repeat(math.nan), strict=False))
    later_ns, end = array("q", outcomes.later_ns), 0
    packets = outcomes.packets
    for frame, time_ns, count in zip(
        packets.sends(), packets.times(), array("q", outcomes.counts), strict=True
    ):
        start, end, time_ns = end, end + count, time_ns + outcomes.delay_ns
        if later_ns:
            for index in range(start, end):
                yield frame, time_ns + later_ns[index], attempts[index : index + 1]
        else:
            yield frame, time_ns, attempts[start:end]
