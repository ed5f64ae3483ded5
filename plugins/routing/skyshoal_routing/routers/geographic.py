"""Geographic routing: beacons tell where neighbours are, and queries where destinations are.

A source that does not know where to send floods a query, which the destination answers. While
packets then arrive, the destination keeps the source up to date. All of it goes on the air.
"""

import math
import struct

import attrs

from skyshoal.backend import setting
from skyshoal_routing.router import CONGESTION, RoutedPacket, Router, RouterSettings, Timer
from skyshoal_routing.routers.gpsr import DETOUR_BYTES, Point, next_hop

_POINT = struct.Struct("!3f")
_ENDS = struct.Struct("!3f3f")
"""Starts a packet's header: where its destination is thought to be, and where its source is."""
_QUERY = struct.Struct("!cHHHB?3f")
"""Kind, asker, whom it seeks, its number, hops so far, whether all must repeat it, and where the
asker is."""
_ANSWER = struct.Struct("!cHHB3f3f")
"""Kind, asker, who answers, hops so far, and where those two are. A detour may follow."""
_IS_QUERY, _IS_ANSWER = b"?", b"="

_BEACONS_MISSED = 3.5
_ENOUGH_REPEATS = 3
"""Whoever has heard a first query this often leaves it: its neighbours very likely have it."""
_MOST_WAIT = 4
"""The wait for an answer doubles up to this many beacon intervals, and then the source gives up."""


@attrs.frozen
class GeographicSettings(RouterSettings):
    beacon: float = setting(
        1.0, "Seconds between beacons. The other waits scale with it.", least=0.01, most=1e6
    )
    location_age: float = setting(
        10.0, "Seconds for which a destination's position is trusted.", above=0, infinite=True
    )


class Geographic(Router):
    Settings = GeographicSettings
    header_bytes = _ENDS.size + DETOUR_BYTES
    revisits = True
    settings: GeographicSettings

    def start(self) -> None:
        self._neighbours: dict[int, Point] = {}
        self._heard_at: dict[int, float] = {}
        self._located: dict[int, tuple[Point, float]] = {}
        self._told_at: dict[int, float] = {}
        self._seeking: dict[int, Timer] = {}
        """By destination: the timer of the next query."""
        self._asked = 0
        self._announced = _POINT.pack(*self.position)
        self._queries: dict[bytes, int] = {}
        """How often each recent query has been heard."""
        self._listening = True
        """Until every neighbour has had time for a first beacon."""
        interval = self.settings.beacon
        self.every(interval, self._beacon, first=self.rng.uniform(0, interval / 4))
        self.after(interval / 3, self._begin)

    # Packets.

    def route(self, packet: RoutedPacket, sender: int | None) -> None:
        destination, header = packet.destination, packet.header
        if not header:
            goal = self._neighbours.get(destination) or self._location(destination)
            if goal is None or (self._listening and destination not in self._neighbours):
                self.hold(packet)
                self._seek(destination)
                return
            header = _ENDS.pack(*goal, *self.position)
        if step := self._step(destination, _POINT.unpack_from(header), header[_ENDS.size :]):
            self.forward(packet, step[0], header[: _ENDS.size] + step[1])
        else:
            self.drop(packet)

    def on_failure(self, packet: RoutedPacket, neighbour: int, reason: str) -> None:
        if reason not in CONGESTION:
            self._lose(neighbour)
            self.route(packet, None)

    def _step(self, destination: int, goal: Point, detour: bytes) -> tuple[int, bytes] | None:
        if destination in self._neighbours:
            return destination, b""
        # From where its neighbours take it to be, or two could each think the other nearer.
        return next_hop(self.id, _POINT.unpack(self._announced), self._neighbours, goal, detour)

    # Neighbours.

    def _beacon(self) -> None:
        self._announced = _POINT.pack(*self.position)
        self.send_control(self._announced)
        too_old = self.time - _BEACONS_MISSED * self.settings.beacon
        for neighbour in [each for each, time in self._heard_at.items() if time < too_old]:
            self._lose(neighbour)

    def _lose(self, neighbour: int) -> None:
        self._neighbours.pop(neighbour, None)
        self._heard_at.pop(neighbour, None)

    def on_control(self, data: bytes, sender: int) -> None:
        if len(data) == _POINT.size:
            self._neighbours[sender], self._heard_at[sender] = _POINT.unpack(data), self.time
            if sender in self._seeking:
                self._found(sender)
        elif data[:1] == _IS_QUERY:
            self._on_query(data)
        else:
            self._pass_answer(data)

    def on_control_failure(self, data: bytes, neighbour: int, reason: str) -> None:
        if reason not in CONGESTION:
            self._lose(neighbour)
            # The detour in it was written for that neighbour.
            self._pass_answer(data[: _ANSWER.size])

    # The location service.

    def _location(self, vehicle: int) -> Point | None:
        point, time = self._located.get(vehicle, (None, 0.0))
        return point if self.time - time <= self.settings.location_age else None

    def _begin(self) -> None:
        self._listening = False
        for packet in list(self.held.values()):
            self.route(packet, None)

    def _seek(self, destination: int) -> None:
        if destination not in self._seeking and not self._listening:
            # Sources that start together must not all flood at once.
            delay = self.rng.uniform(0, self.settings.beacon / 4) if self.contended else 0
            self._seeking[destination] = self.after(delay, self._ask, destination, 1)

    def _ask(self, destination: int, wait: int) -> None:
        waiting = self._waiting_for(destination)
        if not waiting or wait > _MOST_WAIT:
            del self._seeking[destination]
            for packet in waiting:
                self.drop(packet)
            return
        self._asked = (self._asked + 1) % 2**16
        numbers = self.id, destination, self._asked, 0, wait > 1 or not self.contended
        self.send_control(_QUERY.pack(_IS_QUERY, *numbers, *self.position))
        patience = wait * self.settings.beacon
        self._seeking[destination] = self.after(patience, self._ask, destination, 2 * wait)

    def _waiting_for(self, destination: int) -> list[RoutedPacket]:
        return [packet for packet in self.held.values() if packet.destination == destination]

    def _on_query(self, query: bytes) -> None:
        key = query[1:7]
        if key in self._queries:
            self._queries[key] += 1
            return
        self._queries[key] = 1
        self.after(self.settings.lifetime, self._queries.pop, key)
        kind, asker, sought, number, hops, insist, *point = _QUERY.unpack(query)
        if sought == self.id:
            self._learn(asker, (point[0], point[1], point[2]))
            # By then the query's repeats nearby are over, and the answer has a quiet channel.
            pause = self.settings.beacon / 25 if self.contended else 0
            self.after(pause, self._answer, asker, point)
        elif asker != self.id and hops + 1 < self.settings.max_hops:
            repeat = _QUERY.pack(kind, asker, sought, number, hops + 1, insist, *point)
            jitter = self.settings.beacon / 50 if self.contended else 0
            self.after(self.rng.uniform(0, jitter), self._repeat, key, repeat, insist)

    def _repeat(self, key: bytes, query: bytes, insist: bool) -> None:
        if insist or self._queries.get(key, 0) < _ENOUGH_REPEATS:
            self.send_control(query)

    def on_arrival(self, packet: RoutedPacket, sender: int) -> None:
        places = _ENDS.unpack_from(packet.header)
        self._learn(packet.source, places[3:])
        if packet.hops == 1:
            return
        here, since = self.position, self.time - self._told_at.get(packet.source, -math.inf)
        if since > self.settings.beacon / 2:
            reach = max((math.dist(here, each) for each in self._neighbours.values()), default=0)
            if math.dist(here, places[:3]) > reach / 4 or since > self.settings.location_age / 3:
                self._answer(packet.source, places[3:])

    def _answer(self, asker: int, askers_place: Point) -> None:
        self._told_at[asker] = self.time
        self._pass_answer(
            _ANSWER.pack(_IS_ANSWER, asker, self.id, 0, *askers_place, *self.position)
        )

    def _pass_answer(self, answer: bytes) -> None:
        kind, asker, sought, hops, *places = _ANSWER.unpack_from(answer)
        if asker == self.id:
            self._learn(sought, (places[3], places[4], places[5]))
        elif hops < self.settings.max_hops:
            goal = places[0], places[1], places[2]
            if step := self._step(asker, goal, answer[_ANSWER.size :]):
                onward = _ANSWER.pack(kind, asker, sought, hops + 1, *places) + step[1]
                self.send_control(onward, step[0])

    def _learn(self, vehicle: int, point: Point) -> None:
        self._located[vehicle] = point, self.time
        if vehicle in self._seeking:
            self._found(vehicle)

    def _found(self, destination: int) -> None:
        self._seeking.pop(destination).cancel()
        for packet in self._waiting_for(destination):
            self.route(packet, None)
