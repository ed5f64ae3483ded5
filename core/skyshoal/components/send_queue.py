"""Packets that wait for a network to reach their time of sending."""

from skyshoal.messages import NEVER
from skyshoal.packets import Packets


class SendQueue:
    def __init__(self) -> None:
        self.ready = Packets()
        """Add to this directly only what is sent by the time of the next `release`."""
        self.first_ns = NEVER
        """When the next of the others is sent."""
        self._later: list[tuple[int, int, Packets]] = []

    def add(self, packets: Packets, span: tuple[int, int] | None = None) -> None:
        """`span` is that of the packets, if the caller knows it."""
        first_ns, last_ns = span or packets.span()
        self._later.append((first_ns, last_ns, packets))
        self.first_ns = min(self.first_ns, first_ns)

    def release(self, until_ns: int) -> None:
        """Moves those that are sent by then into `ready`."""
        batches, self._later, self.first_ns = self._later, [], NEVER
        for batch in batches:
            first_ns, last_ns, packets = batch
            if last_ns <= until_ns:
                self.ready.extend(packets)
            elif first_ns > until_ns:
                self._later.append(batch)
                self.first_ns = min(self.first_ns, first_ns)
            else:
                sent = packets.table()["time_ns"] <= until_ns
                self.ready.extend(packets.select(sent))
                self.add(packets.select(~sent))
