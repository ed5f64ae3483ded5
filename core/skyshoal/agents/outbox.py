"""Where agents' packets go: by a route that the network gave ahead, or else to the network."""

from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from zlib import crc32

from skyshoal.agents.inbox import Packet
from skyshoal.components.luck import Luck
from skyshoal.messages import ROUTED_ROW, Fate, Outcomes, Ready, Routed, Routes, Send, round_up

if TYPE_CHECKING:
    from skyshoal.agents.host import AgentHost

_pack_row = ROUTED_ROW.pack


class Outbox:
    """A host's sends on one network."""

    def __init__(self, host: "AgentHost", network: str, ready: Ready) -> None:
        self.network, self.component, self.capabilities = network, ready.name, ready.capabilities
        self.mtu = ready.mtu
        self._host, self._loop, self._hosted = host, host.loop, host.hosted
        self._packet_ids, self._deliveries = host.packet_ids, host.deliveries
        self._alone = len(host.hosted) == len(host.ids)
        self._luck = Luck(host.context, network)
        self._routes = Routes(network, {})
        self._unrouted: list[Send] = []
        self._for_other_hosts: list[Outcomes] = []
        self._unrecorded = self._blank_record()

    def follow(self, routes: Routes) -> None:
        if (routes.loss, routes.jitter_ns) != (self._routes.loss, self._routes.jitter_ns):
            self.record()  # its columns are there for every packet, or for none
        self._routes = routes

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
        now, routes = self._loop.now, self._routes
        if (packed := routes.receivers.get(source << 16 | to)) is None:
            if not self._unrouted:
                self._host.expect_reply()
            self._unrouted.append(Send(now, source, packet_id, to, data, kind))
            return
        arrival, record = now + routes.delay_ns, self._unrecorded
        record.rows += _pack_row(now, packet_id, arrival, len(data), crc32(data), len(packed), to)
        if not packed:
            return
        record.receivers += packed
        receivers: Sequence[int] = (to,) if to else array("H", packed)
        all_here = self._alone or self._hosted.issuperset(receivers)
        if all_here and not (kind or routes.loss or routes.jitter_ns):
            network, at = self.network, arrival / 1e9
            packet = Packet(source, data, network, now / 1e9, at)
            self._deliveries.schedule(now, arrival, (at, network, packet_id, receivers, packet))
            return
        sent = Send(now, source, packet_id, to, data, kind)
        outcomes = Outcomes(self.network, [Fate(sent, arrival, packed)])
        if routes.loss:
            outcomes.reason = self._luck.lost(routes.loss, packet_id, receivers)
            record.lost += outcomes.reason
        if routes.jitter_ns:
            outcomes.later_ns = self._luck.later_ns(routes.jitter_ns, source, now, receivers)
            record.later_ns += outcomes.later_ns
        self._deliveries.add(outcomes)
        if not all_here:
            self._for_other_hosts.append(outcomes)

    def flush(self) -> None:
        """At the end of a window."""
        host = self._host
        if packets := self._unrouted:
            host.publish(f"sends/{self.component}", packets, packets[0].time_ns)
            packets.clear()
        if singles := self._for_other_hosts:
            fates = [each.fates[0] for each in singles]
            later_ns = b"".join([each.later_ns for each in singles])
            lost = b"".join([each.reason for each in singles])
            wake_ns = round_up(fates[0].time_ns, host.plan.clock.resolution_ns)
            host.publish("outcomes", Outcomes(self.network, fates, later_ns, lost), wake_ns)
            singles.clear()

    def record(self) -> None:
        if self._unrecorded.rows:
            self._host.publish("routed", self._unrecorded)
            self._unrecorded = self._blank_record()

    def _blank_record(self) -> Routed:
        return Routed(self.network, bytearray(), bytearray(), bytearray(), bytearray())
