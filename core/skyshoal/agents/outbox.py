"""Where agents' packets go: by a route that the network gave ahead, or else to the network."""

from array import array
from typing import TYPE_CHECKING, Any
from zlib import crc32

from skyshoal.agents.inbox import Packet
from skyshoal.messages import ROUTED_ROW, Fate, Outcomes, Ready, Routed, Routes, Send, round_up

if TYPE_CHECKING:
    from skyshoal.agents.host import AgentHost

_pack_row = ROUTED_ROW.pack


class Outbox:
    """A host's sends on one network."""

    def __init__(self, host: "AgentHost", network: str, ready: Ready) -> None:
        self.network, self.component, self.capabilities = network, ready.name, ready.capabilities
        self._host, self._loop, self.mtu = host, host.loop, ready.mtu
        self._packet_ids, self._deliveries = host.packet_ids, host.deliveries
        self._alone = len(host.hosted) == len(host.ids)
        self._routes: dict[int, bytes] = {}
        self._delay_ns = 0
        self._unrouted: list[Send] = []
        self._for_other_hosts: list[Fate] = []
        self._rows, self._receivers = bytearray(), bytearray()

    def follow(self, routes: Routes) -> None:
        self._routes, self._delay_ns = routes.receivers, routes.delay_ns

    def prepare(self, data: object) -> tuple[bytes, str]:
        """The bytes to send, and the class of a typed message."""
        data, kind = self._host.kinds.encode(data)
        if len(data) > self.mtu:
            raise ValueError(
                f"{len(data):,} bytes is over the MTU of network {self.network!r}, "
                f"{self.mtu:,} bytes. Split the message."
            )
        return data, kind

    def send(self, source: int, to: int, data: Any, kind: str = "") -> None:
        if type(data) is not bytes or len(data) > self.mtu:
            data, kind = self.prepare(data)
        self._packet_ids[source] = packet_id = self._packet_ids[source] + 1
        now, packed = self._loop.now, self._routes.get(source << 16 | to)
        if packed is None:
            if not self._unrouted:
                self._host.expect_reply()
            self._unrouted.append(Send(now, source, packet_id, to, data, kind))
            return
        arrival = now + self._delay_ns
        self._rows += _pack_row(now, packet_id, arrival, len(data), crc32(data), len(packed), to)
        if not packed:
            return
        self._receivers += packed
        receivers = (to,) if to else array("H", packed)
        if not (self._alone or self._host.hosted.issuperset(receivers)):
            sent = Send(now, source, packet_id, to, data, kind)
            self._for_other_hosts.append(Fate(sent, arrival, packed))
        if kind:
            sent = Send(now, source, packet_id, to, data, kind)
            self._deliveries.add(Outcomes(self.network, [Fate(sent, arrival, packed)]))
        else:
            packet = Packet(source, data, self.network, now / 1e9, arrival / 1e9)
            self._deliveries.schedule(now, (arrival, self.network, packet_id, receivers, packet))

    def flush(self) -> None:
        """At the end of a window."""
        host = self._host
        if packets := self._unrouted:
            host.publish(f"sends/{self.component}", packets, packets[0].time_ns)
            packets.clear()
        if fates := self._for_other_hosts:
            wake_ns = round_up(fates[0].time_ns, host.plan.clock.resolution_ns)
            host.publish("outcomes", Outcomes(self.network, fates), wake_ns)
            fates.clear()

    def record(self) -> None:
        if self._rows:
            routed = Routed(self.network, bytes(self._rows), bytes(self._receivers))
            self._host.publish("routed", routed)
            self._rows.clear()
            self._receivers.clear()
