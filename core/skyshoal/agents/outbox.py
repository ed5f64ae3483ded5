"""Where agents' packets wait for their network."""

from collections.abc import Callable
from typing import Any
from zlib import crc32

from skyshoal.agents.loop import Blocked, VirtualLoop
from skyshoal.agents.typed import Kinds
from skyshoal.components.storms import describe_storm, most_sends
from skyshoal.messages import Ready
from skyshoal.packets import Packets, pack_row


class Outbox:
    """A host's sends on one network."""

    def __init__(
        self,
        ready: Ready,
        packets: Packets,
        on_first: Callable[[], None],
        loop: VirtualLoop,
        kinds: Kinds,
        packet_ids: list[int],
    ) -> None:
        """Sends are added to `packets`, and `on_first` is called when that was empty."""
        self.component, self.network = ready.name, ready.name.removeprefix("network/")
        self.mtu, self.capabilities = ready.mtu, ready.capabilities
        self.packets, self._on_first = packets, on_first
        self._loop, self._kinds, self._packet_ids = loop, kinds, packet_ids
        self._most = most_sends(len(packet_ids))

    def prepare(self, data: object) -> tuple[bytes, str]:
        """The bytes to send, and the class of a typed message."""
        data, kind = self._kinds.encode(data)
        self.check_size(len(data))
        return data, kind

    def check_size(self, size: int) -> None:
        if size > self.mtu:
            raise ValueError(
                f"{size:,} bytes is over the MTU of network {self.network!r}, "
                f"{self.mtu:,} bytes. Split the message."
            )

    def send(self, source: int, to: int, data: Any, kind: str = "") -> None:
        """Every `Node`'s packets come this way, so it is `Packets.add` with no `Send`."""
        if type(data) is not bytes or (size := len(data)) > self.mtu:
            data, kind = self.prepare(data)
            size = len(data)
        packets, now = self.packets, self._loop.now
        if not packets.data:
            self._on_first()
        elif len(packets.data) >= self._most:
            raise Blocked(describe_storm(packets, f"{self._most:,} sends"))
        self._packet_ids[source] = packet_id = self._packet_ids[source] + 1
        packets.rows += pack_row(now, now, packet_id, to << 16 | source, size, crc32(data))
        packets.data.append(data)
        if kind:
            packets.kinds[packet_id] = kind
        if to == source:
            packets.loops_back = True
