"""Keeps account of a network's packets, so that none can vanish without a reason."""

import math
from array import array
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from skyshoal.messages import BROADCAST, Fate, Send
from skyshoal.packets import Outcomes, Packets

_Attempt = tuple[int, int, int, float, int]
"""Receiver, time, reason, RSSI and hops."""


class Ledger:
    """A packet is open from its send until its fate is reported. Open packets are in flight.

    A unicast closes with its first outcome, and a broadcast with `close`. Reports on a closed
    packet are ignored, so a retry that gives up after a lost acknowledgement counts only once.
    """

    def __init__(self, network: str) -> None:
        self.network = network
        self.open: dict[int, Send] = {}
        """The open packets, by id, as their agents sent them."""
        self.reasons: tuple[str, ...] = ("",)
        self._attempted: set[int] = set()
        self._singles: dict[int, tuple[Send, list[_Attempt]]] = {}
        self._batches: list[Outcomes] = []
        self._rows: dict[int, bytes] = {}
        self._payloads: dict[int, bytes] = {}
        self._kinds: dict[int, str] = {}
        """These three hold, by id, the packets of a backend that `takes_batches`."""

    def deliver(
        self, packet: int, receiver: int, time_ns: int, rssi_dbm: float = math.nan, hops: int = 1
    ) -> None:
        self._report(packet, (receiver, time_ns, 0, rssi_dbm, hops))

    def drop(
        self, packet: int, receiver: int, time_ns: int, reason: str, rssi_dbm: float = math.nan
    ) -> None:
        """For a broadcast that never left its sender, the receiver is `BROADCAST`."""
        self._report(packet, (receiver, time_ns, self.code(reason), rssi_dbm, 1))

    def close(self, packet: int, time_ns: int, reason: str = "out_of_range") -> None:
        """No more outcomes will come. A packet that had none is dropped, once, with `reason`."""
        if packet in self.open and packet not in self._attempted:
            self.drop(packet, self.open[packet].destination, time_ns, reason)
        self.open.pop(packet, None)
        self._attempted.discard(packet)

    def adopt(self, packet: Send) -> None:
        """Opens a packet that was sent outside this run, by another member of a real swarm."""
        self.open[packet.id] = packet

    def settle(
        self,
        fates: list[Fate],
        *,
        later_ns: NDArray[np.int64] | None = None,
        reason: NDArray[np.uint8] | None = None,
        rssi_dbm: NDArray[np.floating] | None = None,
        hops: bytes = b"",
    ) -> None:
        """Reports every attempt of many packets at once, and closes them: the fast way.

        The arrays have an entry an attempt, in order. `reason` holds values from `code`.
        """
        close = self.open.pop
        for fate in fates:
            fate.packet = close(fate.packet.id)
        outcomes = Outcomes.of(self.network, fates)
        if later_ns is not None:
            outcomes.later_ns = later_ns.astype(np.int64).tobytes()
        if reason is not None and reason.any():
            outcomes.reason = reason.astype(np.uint8).tobytes()
        if rssi_dbm is not None:
            outcomes.rssi_dbm = rssi_dbm.astype(np.float32).tobytes()
        outcomes.hops = hops
        if outcomes.counts:
            self._batches.append(outcomes)

    def settle_with(
        self, decide: Callable[[Packets], Outcomes], times_ns: Iterable[tuple[int, int]]
    ) -> None:
        """Closes packets, given as pairs of a time and an id, with what `decide` makes of them."""
        packets = Packets()
        for time_ns, packet in times_ns:
            packets.add(self.open.pop(packet), time_ns)
        if packets.data:
            self._batches.append(decide(packets))

    def settle_batch(
        self, ids: list[int], time_ns: NDArray[np.int64], counts: bytes, receivers: bytes
    ) -> Outcomes:
        """For a backend that `takes_batches`: closes these packets, each at its `time_ns`.

        The other two are as in the `Outcomes` that it returns, for the caller to add columns to.
        """
        rows = bytearray().join(map(self._rows.pop, ids))
        packets = Packets(rows, list(map(self._payloads.pop, ids)))
        if kinds := self._kinds:
            packets.kinds = {packet: kinds.pop(packet) for packet in ids if packet in kinds}
        packets.table()["time_ns"] = time_ns
        self._batches.append(outcomes := Outcomes(self.network, packets, counts, receivers))
        return outcomes

    def open_batch(self, packets: Packets) -> None:
        """For the kernel."""
        ids = list(packets.ids())
        self._rows.update(zip(ids, packets.row_items().tolist(), strict=True))
        self._payloads.update(zip(ids, packets.payloads(), strict=True))
        self._kinds |= packets.kinds

    def open_all(self, packets: Packets) -> list[Send]:
        """For the kernel. Returns them in time order."""
        sends = packets.sends()
        sends.sort()
        self.open.update({packet.id: packet for packet in sends})
        return sends

    def code(self, reason: str) -> int:
        if reason not in self.reasons:
            self.reasons += (reason,)
        return self.reasons.index(reason)

    @property
    def in_flight(self) -> int:
        """Open packets with no outcome yet. Each counts as one attempt."""
        return len(self._rows) + len(self.open) - len(self._attempted)

    def take(self) -> Iterable[Outcomes]:
        """For the kernel: the outcomes reported since the last call."""
        if not (self._batches or self._singles):
            return ()
        batches, self._batches = self._batches, []
        if self._singles:
            fates, later, attempts = [], [], []
            for packet, reported in self._singles.values():
                receivers, times, *_ = zip(*reported, strict=True)
                first = min(times)
                fates.append(Fate(packet, first, array("H", receivers).tobytes()))
                later += [time - first for time in times]
                attempts += reported
            self._singles.clear()
            _, _, reasons, rssi, hops = zip(*attempts, strict=True)
            outcomes = Outcomes.of(self.network, fates)
            outcomes.later_ns = array("q", later).tobytes() if any(later) else b""
            outcomes.reason = bytes(reasons) if any(reasons) else b""
            outcomes.rssi_dbm = b"" if all(map(math.isnan, rssi)) else array("f", rssi).tobytes()
            outcomes.hops = bytes(hops) if max(hops) > 1 else b""
            batches.append(outcomes)
        return batches

    def _report(self, packet_id: int, attempt: _Attempt) -> None:
        packet = self.open.get(packet_id)
        if packet is None:
            return
        if packet_id in self._singles:
            self._singles[packet_id][1].append(attempt)
        else:
            self._singles[packet_id] = (packet, [attempt])
        if packet.destination == BROADCAST and attempt[0] != BROADCAST:
            self._attempted.add(packet_id)
        else:
            del self.open[packet_id]
            self._attempted.discard(packet_id)
