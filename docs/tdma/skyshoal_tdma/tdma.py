from collections import deque

import attrs

from skyshoal.backend import BROADCAST, Network, Send, SettingError, nanoseconds, setting


@attrs.frozen
class Settings:
    slot: float = setting(0.01, "Seconds in each radio's turn.", least=1e-6, most=3600)
    bitrate: float = setting(250_000.0, "Bits a second.", above=0)
    queue: int = setting(16, "Packets that a radio can hold.", least=1)

    def __attrs_post_init__(self) -> None:
        if self.slot * self.bitrate < 8:
            raise SettingError("slot", "is too short for one byte at this `bitrate`")


class Tdma(Network[Settings]):
    def start(self) -> None:
        settings = self.spec.settings
        self.slot_ns = nanoseconds(settings.slot)
        self.mtu = int(settings.slot * settings.bitrate / 8)
        self.min_delay_ns = self.slot_ns
        self.turns = {member: turn for turn, member in enumerate(self.spec.members)}
        # For each radio that has packets: when the slot of each one ends, and the packet.
        self.queues: dict[int, deque[tuple[int, Send]]] = {}

    def send(self, packets: list[Send]) -> None:
        frame_ns = len(self.turns) * self.slot_ns
        for packet in packets:
            self.advance(packet.time_ns)
            queue = self.queues.setdefault(packet.source, deque())
            if len(queue) >= self.spec.settings.queue:
                self.ledger.drop(packet.id, packet.destination, packet.time_ns, "queue_full")
                continue
            free_ns = queue[-1][0] if queue else packet.time_ns
            wait_ns = (self.turns[packet.source] * self.slot_ns - free_ns) % frame_ns
            queue.append((free_ns + wait_ns + self.slot_ns, packet))

    def advance(self, until_ns: int) -> int | None:
        while self.queues:
            source = min(self.queues, key=lambda radio: self.queues[radio][0][0])
            end_ns, packet = self.queues[source][0]
            if end_ns > until_ns:
                return end_ns
            self.queues[source].popleft()
            if not self.queues[source]:
                del self.queues[source]
            for receiver in self.turns if packet.destination == BROADCAST else [packet.destination]:
                if receiver != source:
                    self.ledger.deliver(packet.id, receiver, end_ns)
            self.ledger.close(packet.id, end_ns)
        return None

    def set_radio(self, vehicle: int, on: bool) -> None:
        if not on:
            for _, packet in self.queues.pop(vehicle, ()):
                self.ledger.drop(packet.id, packet.destination, self.context.time_ns, "radio_off")
