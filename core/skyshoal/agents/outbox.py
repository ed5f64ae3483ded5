"""Where agents' packets wait for their network."""

from collections.abc import Callable
from typing import Any

from skyshoal.agents.loop import Blocked, VirtualLoop
from skyshoal.agents.typed import Kinds
from skyshoal.components.storms import describe_storm, most_sends
from skyshoal.messages import Ready, Send


class Outbox:
    """A host's sends on one network."""

    def __init__(
        self,
        ready: Ready,
        packets: list[Send],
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
        if len(data) > self.mtu:
            raise ValueError(
                f"{len(data):,} bytes is over the MTU of network {self.network!r}, "
                f"{self.mtu:,} bytes. Split the message."
            )
        return data, kind

    def send(self, source: int, to: int, data: Any, kind: str = "") -> None:
        if type(data) is not bytes or len(data) > self.mtu:
            data, kind = self.prepare(data)
        packets = self.packets
        if not packets:
            self._on_first()
        elif len(packets) >= self._most:
            raise Blocked(describe_storm(packets, f"{len(packets):,} sends"))
        self._packet_ids[source] = packet_id = self._packet_ids[source] + 1
        packets.append(Send(self._loop.now, source, packet_id, to, data, kind))
