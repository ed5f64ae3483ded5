"""Batches of packets, and of their outcomes: the one form in which they pass through a run.

Each packet is a packed row. One agent's `send` adds a row with `struct`, an array agent adds
thousands with numpy, and whatever reads them can do so either way.
"""

import struct
from array import array
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from skyshoal.columns import ATTEMPT_BLANKS
from skyshoal.messages import Fate, Send

PACKET_COLUMNS = np.dtype(
    {
        "names": ["sent_ns", "time_ns", "id", "flow", "size", "crc"],
        "formats": ["i8", "i8", "i8", "u4", "u4", "u4"],
        "itemsize": 40,
    }
)
"""`time_ns` is when its fate was decided, and until then when it was sent."""

_ROW_BYTES = PACKET_COLUMNS.itemsize
_RAW_ROW = np.dtype((np.void, _ROW_BYTES))
_FEW = 32
"""Python goes through fewer packets than this faster than numpy starts."""
pack_row = struct.Struct("=3q3I4x").pack
read_times_and_ids = struct.Struct("=3q16x").iter_unpack
_read_rows = struct.Struct("=3qI12x").iter_unpack


def flow_of(source: Any, destination: Any) -> Any:
    """One number for both ends. A broadcast's is just its source."""
    return destination << 16 | source


def flow_destination(flow: Any) -> Any:
    return flow >> 16


def flow_source(flow: Any) -> Any:
    return flow & 0xFFFF


def count_ids(receivers: list[bytes]) -> bytes:
    """`Outcomes.counts`, from each packet's receivers."""
    return array("q", [len(ids) >> 1 for ids in receivers]).tobytes()


class Packets(msgspec.Struct, array_like=True, gc=False):
    rows: bytearray = msgspec.field(default_factory=bytearray)
    data: list[bytes] = []
    kinds: dict[int, str] = {}
    """By id, for the packets that hold typed messages."""
    loops_back: bool = False
    """Whether any may be for its own sender."""
    block: bytes = b""
    """In place of `data`, from an array agent: payloads of one size, end to end."""

    def count(self) -> int:
        return len(self.rows) // _ROW_BYTES

    def payloads(self) -> list[bytes]:
        """`data`, into which this moves the `block`."""
        if self.block:
            self.data, self.block = self._block_items().tolist(), b""
        return self.data

    def add(self, packet: Send, time_ns: int | None = None) -> None:
        self.payloads().append(packet.data)
        sent_ns, data = packet.time_ns, packet.data
        flow = flow_of(packet.source, packet.destination)
        when = sent_ns if time_ns is None else time_ns
        self.rows += pack_row(sent_ns, when, packet.id, flow, len(data), crc32(data))
        if packet.kind:
            self.kinds[packet.id] = packet.kind
        if packet.source == packet.destination:
            self.loops_back = True

    def extend(self, other: "Packets") -> None:
        size, other_size = len(self.block) * len(other.rows), len(other.block) * len(self.rows)
        if other.block and not self.data and size == other_size:
            self.block += other.block
        else:
            self.payloads().extend(other.payloads())
        self.rows += other.rows
        self.kinds |= other.kinds
        self.loops_back |= other.loops_back

    def take(self) -> "Packets":
        """Moves them all into a new batch."""
        taken = Packets(self.rows, self.data, self.kinds, self.loops_back, self.block)
        self.rows, self.data, self.kinds = bytearray(), [], {}
        self.loops_back, self.block = False, b""
        return taken

    def select(self, chosen: NDArray[np.bool_]) -> "Packets":
        rows = self.row_items()[chosen]
        data = list(compress(self.data, chosen.tolist())) if self.data else []
        block = self._block_items()[chosen].tobytes() if self.block else b""
        return Packets(bytearray(rows), data, dict(self.kinds), self.loops_back, block)

    def table(self) -> NDArray[np.void]:
        return np.frombuffer(self.rows, PACKET_COLUMNS)

    def row_items(self) -> NDArray[np.void]:
        """Each row as one item of raw bytes, which numpy copies faster than it does fields."""
        return np.frombuffer(self.rows, _RAW_ROW)

    def times(self) -> memoryview:
        """The column `time_ns`, for Python to read or change."""
        return memoryview(self.rows).cast("q")[1::5]

    def ids(self) -> Sequence[int]:
        """The column `id`, for Python to read."""
        return memoryview(self.rows).cast("q")[2::5]

    def span(self) -> tuple[int, int]:
        """The least and the greatest `time_ns`."""
        if self.count() < _FEW:
            return min(times := self.times()), max(times)
        column = self.table()["time_ns"]
        return column.item(column.argmin()), column.item(column.argmax())

    def flows(self) -> Sequence[int]:
        """The column `flow`, for Python to read."""
        return memoryview(self.rows).cast("I")[6::10]

    def sends(self) -> list[Send]:
        kind = self.kinds.get
        return [
            Send(sent_ns, flow & 0xFFFF, packet, flow >> 16, data, kind(packet, ""))
            for (sent_ns, _, packet, flow), data in zip(
                _read_rows(self.rows), self.payloads(), strict=True
            )
        ]

    def _block_items(self) -> NDArray[np.void]:
        return np.frombuffer(self.block, f"V{len(self.block) // self.count()}")


class Outcomes(msgspec.Struct, array_like=True, gc=False):
    """What became of packets. From `later_ns` on, a column has an entry an attempt, or is empty."""

    network: str
    packets: Packets
    counts: bytes
    """int64: how many attempts each packet has, which is at least one."""
    receivers: bytes
    """uint16, one an attempt."""
    later_ns: bytes = b""
    """int64, added to the packet's `time_ns`."""
    reason: bytes = b""
    """uint8 index into `reasons`; 0 is delivered."""
    rssi_dbm: bytes = b""
    """float32; NaN where unknown."""
    hops: bytes = b""
    """uint8; 1 where it went straight."""
    reasons: tuple[str, ...] = ()
    delay_ns: int = 0
    """Added to every packet's `time_ns`."""

    @classmethod
    def of(cls, network: str, fates: Iterable[Fate]) -> "Outcomes":
        packets, receivers = Packets(), []
        for fate in fates:
            if fate.receivers:
                packets.add(fate.packet, fate.time_ns)
                receivers.append(fate.receivers)
        return cls(network, packets, count_ids(receivers), b"".join(receivers))

    def attempts_each(self) -> NDArray[np.int64]:
        """`counts` as an array."""
        return np.frombuffer(self.counts, np.int64)

    def select(self, chosen: NDArray[np.bool_]) -> "Outcomes":
        """Those of some of the packets."""
        attempts = chosen.repeat(self.attempts_each())
        columns = {
            name: np.frombuffer(column, blank.dtype)[attempts].tobytes()
            for name, blank in {"receivers": np.uint16(0), **ATTEMPT_BLANKS}.items()
            if (column := getattr(self, name))
        }
        counts = self.attempts_each()[chosen].tobytes()
        packets = self.packets.select(chosen)
        return msgspec.structs.replace(self, packets=packets, counts=counts, **columns)
