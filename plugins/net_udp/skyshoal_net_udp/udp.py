"""Carries packets in real datagrams, and finds out what became of them.

A receiver in this process reports its own arrivals. One on another machine sends receipts. A
packet with neither by its timeout is `unknown`: it was lost, or its receipt was.
"""

import codecs
import secrets
import time
from collections import Counter, OrderedDict, defaultdict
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
)
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_net_udp.settings import UdpSettings
from skyshoal_net_udp.sockets import Sockets
from skyshoal_net_udp.wire import Codec, Data, Datagram, Hello, Receipts

_POLL_NS = SECOND // 1000
_RECEIPTS_EVERY_NS = SECOND // 5
_RECEIPTS_A_DATAGRAM = 100
_HELLO_EVERY = 0.1
_REMEMBERED = 10_000
"""How many packets from other machines are kept in mind, to know a duplicate."""
_COUNT_MASK = 2**32 - 1


class Udp(Network[UdpSettings]):
    wall_clock = True

    def __init__(self, spec: NetworkSpec[UdpSettings], context: NetworkContext) -> None:
        super().__init__(spec, context)
        self.mtu = spec.settings.mtu
        self._local = [vehicle for vehicle in spec.members if vehicle in context.run.local]
        self._remote = frozenset(spec.members) - context.run.local
        self._timeout_ns = nanoseconds(spec.settings.timeout)
        self._life = secrets.randbits(32)
        self._sockets = Sockets()
        self._awaited: OrderedDict[int, tuple[int, set[int]]] = OrderedDict()
        """By packet, oldest first: its deadline, and the receivers not yet accounted for."""
        self._heard: set[int] = set()
        self._seen: OrderedDict[tuple[int, ...], None] = OrderedDict()
        self._id_offsets: dict[tuple[int, int], int] = {}
        self._highest_count: Counter[int] = Counter()
        self._owed: defaultdict[tuple[int, int, int], list[tuple[int, int]]] = defaultdict(list)
        self._receipts_due_ns = 0
        self._counts = dict.fromkeys(("received", "foreign", "duplicate", "late", "untimed"), 0)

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
        self._sockets.open(settings, self._local)
        self.hardware = self._sockets.leave_the_machine
        if not self.context.run.unattended:
            self._wait_for_the_others()

    def send(self, packets: list[Send]) -> None:
        for packet in packets:
            self._transmit(packet)
            self._listen()  # or a burst to a vehicle of this process would overflow its socket

    def advance(self, until_ns: int) -> int | None:
        now_ns = self.context.wall_ns()  # before listening: what came by then is not given up
        self._listen()
        while self._awaited:
            packet, (deadline_ns, receivers) = next(iter(self._awaited.items()))
            if deadline_ns > now_ns:
                break
            for receiver in sorted(receivers):
                self._settle(packet, receiver, until_ns, "unknown")
        if self._owed and until_ns >= self._receipts_due_ns:
            self._send_receipts()
            self._receipts_due_ns = until_ns + _RECEIPTS_EVERY_NS
        if not (self._awaited or (self._remote and self._local)):
            return None
        return max(until_ns, now_ns) + _POLL_NS  # a run that is behind need not make up polls

    def finish(self) -> dict[str, Any]:
        self._listen()
        self._send_receipts()
        for packet, (_, receivers) in list(self._awaited.items()):
            # The ledger would show the rest of a partly heard broadcast as nothing at all.
            if len(receivers) < len(self._receivers(self.ledger.open[packet])):
                for receiver in sorted(receivers):
                    self._settle(packet, receiver, self.context.time_ns, "unknown")
        return {"datagrams": self._counts}

    def close(self) -> None:
        self._sockets.close()

    def _wait_for_the_others(self) -> None:
        """So that the swarm starts together, and no first packet goes to a closed port."""
        wait = self.spec.settings.wait
        deadline = time.monotonic() + wait
        while (silent := self._remote - self._heard) and time.monotonic() < deadline:
            for vehicle in silent:
                self._emit(Hello(*self._header(self._local[0], vehicle), wants_answer=True))
            next_hello = time.monotonic() + _HELLO_EVERY
            while self._remote - self._heard and time.monotonic() < next_hello:
                self._listen(_HELLO_EVERY)
        if silent and wait:
            self.context.log(
                f"network {self.spec.name}: started without vehicles {sorted(silent)}, which did "
                f"not answer within {wait:g} s. Check `addresses` and `key_file`, or raise `wait`.",
                level="WARNING",
            )

    def _header(self, source: int, destination: int) -> tuple[int, int, int, tuple[int, int, int]]:
        east, north, up = (round(100 * x) for x in self.context.states.position[source].tolist())
        return source, destination, self._life, (east, north, up)

    def _emit(self, datagram: Datagram) -> None:
        self._sockets.send(datagram.source, datagram.destination, self._codec.encode(datagram))

    def _receivers(self, packet: Send) -> list[int]:
        if packet.destination != BROADCAST:
            return [packet.destination]
        return [vehicle for vehicle in self.spec.members if vehicle != packet.source]

    def _transmit(self, packet: Send) -> None:
        receivers, now_ns = self._receivers(packet), self.context.wall_ns()
        if not receivers:
            self.ledger.close(packet.id, packet.time_ns)
            return
        self._awaited[packet.id] = now_ns + self._timeout_ns, set(receivers)
        unix_ns = time.time_ns() - max(0, now_ns - packet.time_ns)
        header = self._header(packet.source, packet.destination)
        raw = self._codec.encode(
            Data(*header, packet.id & _COUNT_MASK, unix_ns, packet.kind, packet.data)
        )
        if packet.destination == BROADCAST and self.spec.settings.broadcast:
            refusals = [self._sockets.send(packet.source, BROADCAST, raw)] * len(receivers)
        else:
            refusals = [self._sockets.send(packet.source, each, raw) for each in receivers]
        for receiver, refusal in zip(receivers, refusals, strict=True):
            if refusal:
                self._settle(packet.id, receiver, packet.time_ns, refusal)

    def _settle(self, packet: int, receiver: int, time_ns: int, reason: str = "") -> None:
        _, receivers = self._awaited.get(packet, (0, set()))
        if receiver not in receivers:
            self._counts["late"] += 1
            return
        time_ns = max(time_ns, self.ledger.open[packet].time_ns)
        if reason:
            self.ledger.drop(packet, receiver, time_ns, reason)
        else:
            self.ledger.deliver(packet, receiver, time_ns)
        receivers.remove(receiver)
        if not receivers:
            del self._awaited[packet]
            self.ledger.close(packet, time_ns)

    def _listen(self, timeout: float = 0.0) -> None:
        for receiver, raw in self._sockets.receive(timeout):
            datagram = self._codec.decode(raw)
            if datagram is None or datagram.destination not in (receiver, BROADCAST):
                self._ignore()
            elif datagram.source in self._remote:
                self._from_afar(receiver, datagram)
            elif datagram.life != self._life:
                self._ignore()
            elif isinstance(datagram, Data) and datagram.source != receiver:
                packet = datagram.source << 32 | datagram.count
                self._settle(packet, receiver, self.context.wall_ns())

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

    def _from_afar(self, receiver: int, datagram: Datagram) -> None:
        source = datagram.source
        self._heard.add(source)
        self.context.states.position[source] = [cm / 100 for cm in datagram.position_cm]
        if isinstance(datagram, Data):
            self._adopt(receiver, datagram)
        elif isinstance(datagram, Hello):
            if datagram.wants_answer:
                self._emit(Hello(*self._header(receiver, source), wants_answer=False))
        elif datagram.your_life == self._life:
            for count, transit_ns in datagram.arrivals:
                if packet := self.ledger.open.get(receiver << 32 | count):
                    arrival_ns = min(packet.time_ns + transit_ns, self.context.wall_ns())
                    self._settle(packet.id, source, arrival_ns)

    def _adopt(self, receiver: int, data: Data) -> None:
        source, identity = data.source, (receiver, data.source, data.life, data.count)
        if identity in self._seen:
            self._counts["duplicate"] += 1
            return
        self._seen[identity] = None
        if len(self._seen) > _REMEMBERED:
            self._seen.popitem(last=False)
        self._counts["received"] += 1
        # A packet keeps its sender's id, unless the sender has restarted and counts anew.
        offset = self._id_offsets.setdefault((source, data.life), self._highest_count[source])
        self._highest_count[source] = max(self._highest_count[source], offset + data.count + 1)
        packet = source << 32 | (offset + data.count) & _COUNT_MASK
        now_ns, transit_ns = self.context.wall_ns(), self._transit_ns(data)
        sent_ns = max(0, now_ns - transit_ns)
        self.ledger.adopt(Send(sent_ns, source, packet, data.destination, data.payload, data.kind))
        self.ledger.deliver(packet, receiver, now_ns)
        self.ledger.close(packet, now_ns)
        if self.spec.settings.receipts:
            self._owed[receiver, source, data.life].append((data.count, transit_ns))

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
        for (receiver, source, life), arrivals in self._owed.items():
            for first in range(0, len(arrivals), _RECEIPTS_A_DATAGRAM):
                some = arrivals[first : first + _RECEIPTS_A_DATAGRAM]
                self._emit(Receipts(*self._header(receiver, source), life, some))
        self._owed.clear()


def _secret(settings: UdpSettings) -> bytes:
    """Without the line end and byte-order mark that editors add, and differ in."""
    if settings.key_file is None:
        return b""
    return settings.key_file.read_bytes().removeprefix(codecs.BOM_UTF8).strip()
