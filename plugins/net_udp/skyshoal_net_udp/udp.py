"""Carries packets in real datagrams, and finds out what became of them.

A receiver in this process reports its own arrivals. One on another machine sends receipts. A
packet with neither by its timeout is `unknown`: it was lost, or its receipt was.
"""

import codecs
import ipaddress
import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from skyshoal import ScenarioError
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
from skyshoal_common.addresses import split_address
from skyshoal_common.pending import PendingReceivers
from skyshoal_net_udp.replays import ReplayFilter
from skyshoal_net_udp.settings import UdpSettings
from skyshoal_net_udp.sockets import Sockets
from skyshoal_net_udp.wire import Answer, Codec, Data, Datagram, Hello, Receipts

_POLL_NS = SECOND // 1000
_RECEIPTS_EVERY_NS = SECOND // 5
_RECEIPTS_A_DATAGRAM = 100
_HELLO_EVERY = 0.1
_MAX_AGE_NS = 10 * SECOND
"""A datagram that was under way for longer than this, and than `timeout`, counts as a replay."""
_KEY_NEEDED = (
    "is needed for addresses beyond loopback, or anyone on the network could pose as a vehicle. "
    'Make one with `python -c "import secrets; print(secrets.token_hex())" > swarm.key`, copy it '
    'to every vehicle, and set key_file = "swarm.key".'
)


class Udp(Network[UdpSettings]):
    can_be_real = True
    wall_clock = True

    def __init__(self, spec: NetworkSpec[UdpSettings], context: NetworkContext) -> None:
        super().__init__(spec, context)
        self.mtu = spec.settings.mtu
        self._local = [vehicle for vehicle in spec.members if vehicle in context.run.local]
        self._remote = frozenset(spec.members) - context.run.local
        self._timeout_ns = nanoseconds(spec.settings.timeout)
        self._filter = ReplayFilter(max(_MAX_AGE_NS, self._timeout_ns))
        self._sockets = Sockets()
        self._pending = PendingReceivers(self.ledger, spec.members)
        self._deadlines: OrderedDict[int, int] = OrderedDict()
        """By packet, oldest first: when its pending receivers become `unknown`."""
        self._id_offsets: dict[tuple[int, int], int] = {}
        self._highest_count: Counter[int] = Counter()
        self._owed: defaultdict[tuple[int, int, int], list[tuple[int, int]]] = defaultdict(list)
        """Receipts to send, by receiver, sender and the sender's session."""
        self._receipts_due_ns = 0
        self._next_hello: dict[int, float] = {}
        self._counts = dict.fromkeys(("received", "foreign", "late", "untimed"), 0)

    @classmethod
    def check(cls, spec: NetworkSpec[UdpSettings], plan: Plan) -> None:
        settings = spec.settings
        for vehicle in settings.addresses:
            if vehicle not in spec.members:
                raise SettingError(f"addresses.{vehicle}", "is not a vehicle of this network")
        if settings.key_file and not (settings.key_file.is_file() and _secret(settings)):
            raise SettingError(
                "key_file", f"{settings.key_file} must be a file with a secret in it"
            )
        for text in filter(None, [*settings.addresses.values(), settings.broadcast]):
            if not settings.key_file and _is_remote_number(split_address(text)[0]):
                raise SettingError("key_file", _KEY_NEEDED)

    def start(self) -> None:
        settings = self.spec.settings
        if not self._local:
            return
        missing = [vehicle for vehicle in self.spec.members if vehicle not in settings.addresses]
        if self._remote and missing:
            raise ScenarioError(
                f"networks.{self.spec.name}.addresses: vehicles on separate machines must know "
                f"where to find each other, and vehicle {missing[0]} has no address. Write "
                'addresses = { 1 = "HOST:PORT", 2 = "HOST:PORT" }'
            )
        self._codec = Codec(self.spec.name, _secret(settings))
        self._sockets.resolve(settings)
        self.hardware = self._sockets.leave_the_machine
        if self.hardware and not settings.key_file:
            raise ScenarioError(f"networks.{self.spec.name}.key_file: {_KEY_NEEDED}")
        self._sockets.open(settings, self._local)
        if not self.context.run.unattended:
            self._wait_for_the_others()

    def send(self, packets: list[Send]) -> None:
        for packet in packets:
            self._transmit(packet)
            self._listen()  # or a burst to a vehicle of this process would overflow its socket

    def set_radio(self, vehicle: int, on: bool) -> None:
        self._pending.set_radio(vehicle, on, self.context.off_reason)

    def advance(self, until_ns: int) -> int | None:
        now_ns = self.context.wall_ns()  # before listening: what came by then is not given up
        self._listen()
        while self._deadlines:
            packet, deadline_ns = next(iter(self._deadlines.items()))
            if deadline_ns > now_ns and self._pending.of(packet):
                break
            del self._deadlines[packet]
            self._pending.give_up(packet, until_ns, "unknown")
        if self._owed and until_ns >= self._receipts_due_ns:
            self._send_receipts()
            self._receipts_due_ns = until_ns + _RECEIPTS_EVERY_NS
        if not (self._deadlines or (self._remote and self._local)):
            return None
        return max(until_ns, now_ns) + _POLL_NS  # a run that is behind need not make up polls

    def finish(self) -> dict[str, Any]:
        self._listen()
        self._send_receipts()
        for packet in list(self.ledger.open.values()):
            # The ledger would show the rest of a partly heard broadcast as nothing at all.
            if len(self._pending.of(packet.id)) < len(self._pending.receivers(packet)):
                self._pending.give_up(packet.id, self.context.time_ns, "unknown")
        replayed = self._filter.replays + self._filter.held
        refused = {"duplicate": self._filter.duplicates, "replayed": replayed}
        if replayed:
            self.context.log(
                f"network {self.spec.name}: refused {replayed} datagrams that were not shown to be "
                "new. They were replayed, or their sender cannot hear this vehicle.",
                level="WARNING",
            )
        return {"datagrams": self._counts | refused}

    def close(self) -> None:
        self._sockets.close()

    def _wait_for_the_others(self) -> None:
        """So that the swarm starts together, and no first packet goes to a closed port."""
        wait = self.spec.settings.wait
        deadline = time.monotonic() + wait
        while (silent := self._remote - self._filter.answered) and time.monotonic() < deadline:
            self._greet(silent)
            self._listen(_HELLO_EVERY)
        if silent and wait:
            self.context.log(
                f"network {self.spec.name}: started without vehicles {sorted(silent)}, which did "
                f"not answer within {wait:g} s. Check `addresses` and `key_file`, or raise `wait`.",
                level="WARNING",
            )

    def _greet(self, vehicles: Iterable[int]) -> None:
        now = time.monotonic()
        for vehicle in vehicles:
            if now >= self._next_hello.get(vehicle, 0):
                self._next_hello[vehicle] = now + _HELLO_EVERY
                self._emit(Hello(*self._header(self._local[0], vehicle)))

    def _header(
        self, source: int, destination: int
    ) -> tuple[int, int, int, int, tuple[int, int, int]]:
        east, north, up = (round(100 * x) for x in self.context.states.position[source].tolist())
        return source, destination, self._filter.session, self._filter.stamp(), (east, north, up)

    def _emit(self, datagram: Datagram) -> None:
        self._sockets.send(datagram.source, datagram.destination, self._codec.encode(datagram))

    def _transmit(self, packet: Send) -> None:
        receivers, now_ns = self._pending.receivers(packet), self.context.wall_ns()
        self._pending.add(packet)
        self._deadlines[packet.id] = now_ns + self._timeout_ns
        unix_ns = time.time_ns() - max(0, now_ns - packet.time_ns)
        header = self._header(packet.source, packet.destination)
        raw = self._codec.encode(
            Data(*header, packet_count(packet.id), unix_ns, packet.kind, packet.data)
        )
        if packet.destination == BROADCAST and self.spec.settings.broadcast:
            refusals = [self._sockets.send(packet.source, BROADCAST, raw)] * len(receivers)
        else:
            refusals = [self._sockets.send(packet.source, each, raw) for each in receivers]
        for receiver, refusal in zip(receivers, refusals, strict=True):
            if refusal:
                self._pending.drop(packet.id, receiver, packet.time_ns, refusal)

    def _arrived(self, packet: int, receiver: int, time_ns: int) -> None:
        if not self._pending.deliver(packet, receiver, time_ns):
            self._counts["late"] += 1

    def _listen(self, timeout: float = 0.0) -> None:
        for receiver, raw in self._sockets.receive(timeout):
            datagram = self._codec.decode(raw)
            if datagram is None or datagram.destination not in (receiver, BROADCAST):
                self._ignore()
            elif datagram.source in self._remote:
                if isinstance(datagram, Hello):  # answering a replayed one does no harm
                    header = self._header(receiver, datagram.source)
                    self._emit(Answer(*header, datagram.session, datagram.stamp_ns))
                for fresh in self._filter.admit(receiver, datagram):
                    self._take_remote(fresh.receiver, fresh.datagram)
            elif datagram.session != self._filter.session:
                self._ignore()
            elif isinstance(datagram, Data) and datagram.source != receiver:
                packet = packet_id(datagram.source, datagram.count)
                self._arrived(packet, receiver, self.context.wall_ns())
        if self._remote:
            self._greet(self._filter.to_greet())

    def _ignore(self) -> None:
        self._count_and_warn(
            "foreign",
            "ignoring datagrams that are not this swarm's. If they should be, compare the "
            "network's name, `addresses` and `key_file` on every vehicle, and each one's --id.",
        )

    def _count_and_warn(self, counter: str, warning: str) -> None:
        self._counts[counter] += 1
        if self._counts[counter] == 1:
            self.context.log(f"network {self.spec.name}: {warning}", level="WARNING")

    def _take_remote(self, receiver: int, datagram: Datagram) -> None:
        source = datagram.source
        self.context.states.position[source] = [cm / 100 for cm in datagram.position_cm]
        if isinstance(datagram, Data):
            self._adopt(receiver, datagram)
        elif isinstance(datagram, Receipts) and datagram.your_session == self._filter.session:
            for count, transit_ns in datagram.arrivals:
                if packet := self.ledger.open.get(packet_id(receiver, count)):
                    arrival_ns = min(packet.time_ns + transit_ns, self.context.wall_ns())
                    self._arrived(packet.id, source, arrival_ns)

    def _adopt(self, receiver: int, data: Data) -> None:
        source = data.source
        self._counts["received"] += 1
        # A packet keeps its sender's id, unless the sender has restarted and counts anew.
        offset = self._id_offsets.setdefault((source, data.session), self._highest_count[source])
        self._highest_count[source] = max(self._highest_count[source], offset + data.count + 1)
        packet = packet_id(source, packet_count(offset + data.count))
        now_ns, transit_ns = self.context.wall_ns(), self._transit_ns(data)
        sent_ns = max(0, now_ns - transit_ns)
        self.ledger.adopt(Send(sent_ns, source, packet, data.destination, data.payload, data.kind))
        self.ledger.deliver(packet, receiver, now_ns)
        self.ledger.close(packet, now_ns)
        if self.spec.settings.receipts:
            self._owed[receiver, source, data.session].append((data.count, transit_ns))

    def _transit_ns(self, data: Data) -> int:
        """Processes share no time zero, so this rests on the two machines' calendar clocks."""
        transit_ns = time.time_ns() - data.unix_ns
        if 0 <= transit_ns <= self._timeout_ns:
            return transit_ns
        self._count_and_warn(
            "untimed",
            f"by the two clocks, a packet from vehicle {data.source} took "
            f"{transit_ns / SECOND:.3f} s. Such packets are delivered with no delay recorded. "
            "Synchronise the machines' clocks, by GPS or NTP.",
        )
        return 0

    def _send_receipts(self) -> None:
        for (receiver, source, session), arrivals in self._owed.items():
            for first in range(0, len(arrivals), _RECEIPTS_A_DATAGRAM):
                some = arrivals[first : first + _RECEIPTS_A_DATAGRAM]
                self._emit(Receipts(*self._header(receiver, source), session, some))
        self._owed.clear()


def _is_remote_number(host: str) -> bool:
    """False for a name, which only `start` looks up."""
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_loopback
    return False


def _secret(settings: UdpSettings) -> bytes:
    """Without the line end and byte-order mark that editors add, and differ in."""
    if settings.key_file is None:
        return b""
    return settings.key_file.read_bytes().removeprefix(codecs.BOM_UTF8).strip()
