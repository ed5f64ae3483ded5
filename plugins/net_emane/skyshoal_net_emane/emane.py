"""The backend: feeds EMANE packets and places, and finds out what became of each packet."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from skyshoal.backend import (
    BROADCAST,
    SECOND,
    Network,
    NetworkContext,
    Send,
    SettingError,
    nanoseconds,
    packet_count,
    packet_id,
)
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_common.geo import to_geodetic
from skyshoal_common.pending import PendingReceivers
from skyshoal_common.propagation import Propagation, check_propagation
from skyshoal_net_emane import wire
from skyshoal_net_emane.drops import DROP_TABLES, SENT_TABLES, DropReasons, packets_sent
from skyshoal_net_emane.emulator import START_TIMEOUT, Asking, Emulator
from skyshoal_net_emane.settings import EmaneSettings
from skyshoal_net_emane.traffic import Flight, Sender

_MOST_RADIOS = 250
_LONGEST_AIRTIME = 0.9
"""EMANE drops a packet that takes over a second."""
_LEAST_ALTITUDE = 2.0
"""EMANE hides radios behind the sea's horizon, which for one at sea level is no way off."""
_TAG_BYTES = 4
"""Each payload starts with its sender's count of packets, which identifies it on arrival."""
_POLL_NS = SECOND // 2000
_IDLE_POLL_NS = SECOND // 10
_CHECK_LOSSES_EVERY_NS = SECOND // 20
_MISSING_AFTER_NS = SECOND // 4
"""How long after its airtime a packet is dropped, if EMANE has counted a drop on its link."""
_GIVEN_UP_AFTER_NS = 3 * SECOND
_SILENCE_TO_REPORT = 0.5
_SIGNS_OF_OVERLOAD = ("overload", "bad_spectrum_query", "spectrum_clamp")


class Emane(Network[EmaneSettings]):
    wall_clock = True

    def __init__(self, spec: NetworkSpec[EmaneSettings], context: NetworkContext) -> None:
        super().__init__(spec, context)
        self.mtu = min(spec.settings.mtu, int(_LONGEST_AIRTIME * spec.settings.rate / 8))
        self._members = list(spec.members)
        self._rows = {vehicle: row for row, vehicle in enumerate(spec.members)}
        self._emulator, self._reasons = Emulator(), DropReasons()
        self._senders = {vehicle: Sender() for vehicle in spec.members}
        self._flights: dict[int, Flight] = {}
        """The packets that EMANE was given and that still have pending receivers."""
        self._pending = PendingReceivers(self.ledger, spec.members)
        self._recalled: set[int] = set()
        """Packets that were queued inside EMANE when their radio went off. It sends them anyway."""
        origin = context.plan.origin
        self._origin = attrs.evolve(origin, alt=max(origin.alt, _LEAST_ALTITUDE))
        self._places = np.full((len(spec.members), 3), np.nan)
        settings, world = spec.settings, context.world
        self._propagation = Propagation(settings, world, settings.frequency, settings.exponent)
        self._feeds_losses = bool(
            settings.propagation or settings.exponent or not settings.is_plain(world)
        )
        """If not, EMANE works out free space for itself."""
        self._knows_rssi = not any(
            name.startswith(("fading", "fixedantenna")) for name in spec.settings.phy
        )
        self._checking_losses = self._check_losses()
        self._check_at_ns = 0
        self._warned = False

    @classmethod
    def check(cls, spec: NetworkSpec[EmaneSettings], plan: Plan) -> None:
        check_propagation(spec, plan, spec.settings.frequency, spec.settings.exponent)
        if len(spec.members) > _MOST_RADIOS:
            raise SettingError(
                "backend",
                f"emane takes {_MOST_RADIOS} radios at the most, not {len(spec.members)}. "
                "Use `ns3` or `link`.",
            )
        if (curve := spec.settings.curve) and not curve.is_file():
            raise SettingError("curve", f"there is no file {curve}")

    def start(self) -> None:
        if not self._members:
            return
        self._propagation.warm_up()
        self._emulator.start(
            self.spec.settings, self._members, self.context.folder(), self._feeds_losses
        )
        # The control port answers before the radios run, and they lose events until they do.
        unready = list(self._members)

        def all_ready() -> bool:
            self._announce_places()
            unready[:] = itertools.dropwhile(self._knows_everyone, unready)
            return not unready

        self._emulator.child.wait_until(all_ready, START_TIMEOUT, "take the vehicles' places")
        self._emulator.longest_silence = 0.0  # a slow start harms no packet

    def move(self) -> None:
        if (self.context.states.position[self._members] != self._places).any():
            self._announce_places()

    def configure(self, spec: NetworkSpec[EmaneSettings]) -> None:
        if (power := spec.settings.power_dbm) != self.spec.settings.power_dbm:
            for _, phy in self._emulator.layers.values():
                self._emulator.wait(self._emulator.ask(wire.change_request(phy, "txpower", power)))
        super().configure(spec)

    def send(self, packets: list[Send]) -> None:
        for packet in packets:
            sender = self._senders[packet.source]
            self._pending.add(packet)
            if len(sender) > self.spec.settings.queue and self._is_full(packet.source):
                self._pending.abandon(packet.id, packet.time_ns, "queue_full")
            elif self._pending.of(packet.id):
                sender.waiting.append(Flight(packet))
                self._release(sender)

    def set_radio(self, vehicle: int, on: bool) -> None:
        reason, sender = self.context.off_reason, self._senders[vehicle]
        self._pending.set_radio(vehicle, on, reason)
        if on or not sender:
            return
        waiting = list(sender.waiting)
        sender.waiting.clear()
        self._emulator.wait(self._count_aired(vehicle))
        self._recalled.update(flight.packet.id for flight in sender.inside)
        for flight in (*sender.inside, *waiting):
            self._flights.pop(flight.packet.id, None)
            self._pending.abandon(flight.packet.id, self.context.time_ns, reason)

    def advance(self, until_ns: int) -> int | None:
        if not self._members:
            return None
        # Polls count from the wall clock, so that a run that is behind need not make them up.
        now_ns = max(until_ns, self.context.wall_ns())
        if now_ns >= self._check_at_ns:
            self._check_at_ns = now_ns + _IDLE_POLL_NS
            self._emulator.child.check()
        self._listen()
        next(self._checking_losses)
        if self._emulator.longest_silence > _SILENCE_TO_REPORT:
            self._warn(f"it took over {_SILENCE_TO_REPORT} s to answer")
        return now_ns + _POLL_NS if self._flights else self._check_at_ns

    def finish(self) -> dict[str, Any]:
        """Waits for the fate of what is on the air. What is still queued stays in flight."""
        for sender in self._senders.values():
            sender.waiting.clear()
        for vehicle, sender in self._senders.items():
            if sender.inside:
                self._emulator.wait(self._count_aired(vehicle))
        aired = [flight for flight in self._flights.values() if flight.aired_ns is not None]
        while any(self._pending.of(flight.packet.id) for flight in aired):
            time.sleep(_POLL_NS / SECOND)
            self._listen()
            next(self._checking_losses)
        if self._members:
            self._emulator.child.check()
        return {"model": self.spec.settings.model}

    def close(self) -> None:
        self._emulator.close()

    def _announce_places(self) -> None:
        members, positions = self._members, self.context.states.position
        places = self._places = positions[members]
        fixes = (part.tolist() for part in to_geodetic(self._origin, *places.T))
        self._emulator.announce(wire.location_event(zip(members, *fixes, strict=True)))
        loss_db = self._propagation.matrix_db(members, positions)
        self._loss_db = loss_db.tolist()
        if self._feeds_losses:
            for receiver, losses in zip(members, loss_db.T.tolist(), strict=True):
                event = wire.path_loss_event(receiver, zip(members, losses, strict=True))
                self._emulator.announce(event)

    def _knows_everyone(self, vehicle: int) -> bool:
        names = ["LocationEventInfoTable"]
        if self._feeds_losses:
            names.append("PathlossEventInfoTable")
        _, phy = self._emulator.layers[vehicle]
        tables = self._emulator.wait(self._emulator.tables(phy, *names))
        return all(len(rows) == len(self._members) for rows in tables.values())

    def _is_full(self, vehicle: int) -> bool:
        """Asks EMANE how many have gone: a packet that nobody heard still looks queued here."""
        sender = self._senders[vehicle]
        if self.context.wall_ns() > sender.counted_ns + _POLL_NS:
            self._emulator.wait(self._count_aired(vehicle))
        return len(sender) > self.spec.settings.queue

    def _release(self, sender: Sender) -> None:
        for flight in sender.release(self.context.wall_ns()):
            packet = flight.packet
            self._flights[packet.id] = flight
            payload = packet_count(packet.id).to_bytes(_TAG_BYTES) + packet.data
            raw = wire.pack_packet(packet.source, packet.destination or wire.EVERYONE, payload)
            self._emulator.transmit(packet.source, raw)

    def _listen(self) -> None:
        now_ns = self.context.wall_ns()
        zero_ns = time.time_ns() - now_ns
        for receiver, raw, unix_ns in self._emulator.receive():
            if not (packet := wire.unpack_packet(raw)):
                continue
            source, destination, payload = packet
            if destination not in (receiver, wire.EVERYONE):
                continue
            identity = packet_id(source, int.from_bytes(payload[:_TAG_BYTES]))
            if receiver not in self._pending.of(identity):
                if identity not in self._recalled:
                    self._warn("it delivered a packet that had been given up")
                continue
            flight = self._flights[identity]
            if flight.aired_ns is None:
                self._senders[source].aired(flight.number, now_ns)
                self._release(self._senders[source])
            rssi_dbm = math.nan
            if self._knows_rssi:
                loss_db = self._loss_db[self._rows[source]][self._rows[receiver]]
                rssi_dbm = self.spec.settings.power_dbm - loss_db
            self._pending.deliver(identity, receiver, unix_ns - zero_ns, rssi_dbm)
            self._forget_if_settled(identity)

    def _forget_if_settled(self, packet: int) -> None:
        if not self._pending.of(packet):
            del self._flights[packet]

    def _check_losses(self) -> Iterator[None]:
        """Looks into packets that have not arrived. While all do, it asks EMANE nothing."""
        while True:
            started_ns = self.context.wall_ns()
            for vehicle, sender in self._senders.items():
                if (
                    sender.inside
                    and sender.inside[0].given_ns < started_ns - _CHECK_LOSSES_EVERY_NS
                ):
                    yield from self._count_aired(vehicle)
            missing = defaultdict(list)
            for flight in self._flights.values():
                if self._overdue_ns(flight, started_ns) > _MISSING_AFTER_NS:
                    for receiver in self._pending.of(flight.packet.id):
                        missing[receiver].append(flight)
            for receiver, flights in missing.items():
                yield from self._explain(receiver, flights, started_ns)
            yield
            while self.context.wall_ns() < started_ns + _CHECK_LOSSES_EVERY_NS:
                yield

    def _overdue_ns(self, flight: Flight, now_ns: int) -> int:
        if flight.aired_ns is None:
            return 0
        airtime_ns = nanoseconds(8 * len(flight.packet.data) / self.spec.settings.rate)
        return now_ns - flight.aired_ns - airtime_ns

    def _count_aired(self, vehicle: int) -> Asking[None]:
        sender = self._senders[vehicle]
        tables = yield from self._emulator.tables(self._emulator.layers[vehicle][0], *SENT_TABLES)
        sender.counted_ns = now_ns = self.context.wall_ns()
        sender.aired(packets_sent(vehicle, tables), now_ns)
        self._release(sender)

    def _explain(self, receiver: int, flights: list[Flight], now_ns: int) -> Asking[None]:
        for layer in self._emulator.layers[receiver]:
            tables = yield from self._emulator.tables(layer, *DROP_TABLES)
            self._reasons.update(receiver, layer, tables)
        self._listen()
        for flight in flights:
            packet = flight.packet
            if receiver not in self._pending.of(packet.id):
                continue
            reason = self._reasons.claim(packet.source, receiver, packet.destination == BROADCAST)
            if reason is None and self._overdue_ns(flight, now_ns) > _GIVEN_UP_AFTER_NS:
                reason = "overload"
            if reason in _SIGNS_OF_OVERLOAD:
                self._warn(f"it lost packets as `{reason}`")
            if reason:
                self._pending.drop(packet.id, receiver, flight.given_ns, reason)
                self._forget_if_settled(packet.id)

    def _warn(self, sign: str) -> None:
        if not self._warned:
            self._warned = True
            self.context.log(
                f"network {self.spec.name}: emane is not keeping up with the wall clock: {sign}. "
                "Its delays and losses are then the machine's, not the radio's. Use fewer radios "
                "or packets, or the `ns3` backend, which need not keep up.",
                level="WARNING",
            )
