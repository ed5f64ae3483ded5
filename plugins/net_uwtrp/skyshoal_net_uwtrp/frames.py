"""The bytes in the water. Addresses count from 0, and a set of them is a bitmap."""

import struct
from binascii import crc_hqx
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

ALL = 255
"""As an address: everyone, or nobody in particular."""
SEQUENCES = 1 << 14
LONGEST_FRAGMENT = 255
MOST_ROWS = 3

_START = struct.Struct(">BB")
_TOKEN = struct.Struct(">BBBHH")
_ROW = struct.Struct(">BH3s3shBH")
_SEGMENT = struct.Struct(">HBB")
_CRC = 2
_ROUTED, _CUT = 0x8000, 0x4000
_KIND, _MORE, _LEAVING, _ROWS_SHIFT = 0x07, 0x08, 0x10, 5


class Kind(IntEnum):
    DATA = 0
    """ALOHA's only frame."""
    ANNOUNCE = 1
    APPLY = 2
    PASS = 3
    LOAN = 4
    """A pass out of turn. The token comes straight back."""
    INVITE = 5
    STALE = 6
    """The answer to an outdated pass: the newest token that the sender knows of."""


class Token(NamedTuple):
    owner: int
    epoch: int
    round: int
    """The paper calls this field RTN."""
    hop: int
    members: int
    visited: int
    """Who has had this round's turn. A station here but not in `members` was skipped."""

    def lead_over(self, other: "Token") -> int:
        """Positive if this token supersedes the other, and 0 for the same pass."""
        if self.epoch != other.epoch:
            return serial_lead(self.epoch, other.epoch, 1 << 8)
        if self.owner != other.owner:
            return other.owner - self.owner
        if self.round != other.round:
            return serial_lead(self.round, other.round, 1 << 16)
        return self.hop - other.hop


class Row(NamedTuple):
    """What a vehicle says of itself for the shared table."""

    address: int
    version: int
    position: tuple[int, int, int]
    top_speed_dm_s: int
    energy_wh: int
    sending: bool
    links: int


class Segment(NamedTuple):
    """A payload, or fragment `part` of its `parts`. Each fragment takes a sequence number."""

    origin: int
    destination: int
    via: int
    """Who is to take it from this frame."""
    sequence: int
    part: int
    parts: int
    data: bytes

    @property
    def payload(self) -> tuple[int, int]:
        """Names the payload that it belongs to."""
        return self.origin, (self.sequence - self.part) % SEQUENCES

    def routed(self, sender: int) -> bool:
        return self.origin != sender or self.via != self.destination

    def size(self, sender: int) -> int:
        return _SEGMENT.size + 2 * self.routed(sender) + 2 * (self.parts > 1) + len(self.data)


class Frame(NamedTuple):
    kind: Kind
    source: int
    successor: int = ALL
    """The paper calls this field DR."""
    token: Token | None = None
    rows: tuple[Row, ...] = ()
    segments: tuple[Segment, ...] = ()
    more: bool = False
    """The sender has data left."""
    leaving: bool = False


def serial_lead(one: int, other: int, modulus: int) -> int:
    """How far one wrapping counter is ahead of another. Swapping them always flips the sign."""
    ahead = (one - other) % modulus
    return ahead if (2 * ahead, other) < (modulus, one) else ahead - modulus


def addresses(bitmap: int) -> Iterator[int]:
    while bitmap:
        lowest = bitmap & -bitmap
        yield lowest.bit_length() - 1
        bitmap ^= lowest


class Codec:
    """For a network of `count` modems, which sets the width of the bitmaps."""

    segment_header = _SEGMENT.size + 4
    """At its longest."""

    def __init__(self, count: int) -> None:
        self._width = (count + 7) // 8
        self.plain_header = _START.size + _CRC
        self.token_header = self.plain_header + _TOKEN.size + 2 * self._width
        self.row_size = _ROW.size + self._width

    def encode(self, frame: Frame) -> bytes:
        width = self._width
        control = frame.kind | _MORE * frame.more | _LEAVING * frame.leaving
        data = _START.pack(control | len(frame.rows) << _ROWS_SHIFT, frame.source)
        if token := frame.token:
            data += _TOKEN.pack(frame.successor, *token[:4])
            data += token.members.to_bytes(width) + token.visited.to_bytes(width)
        for row in frame.rows:
            east, north = (metres.to_bytes(3, signed=True) for metres in row.position[:2])
            speed = row.top_speed_dm_s << 1 | row.sending
            data += _ROW.pack(*row[:2], east, north, row.position[2], speed, row.energy_wh)
            data += row.links.to_bytes(width)
        for segment in frame.segments:
            routed, cut = segment.routed(frame.source), segment.parts > 1
            head = segment.sequence | _ROUTED * routed | _CUT * cut
            data += _SEGMENT.pack(head, segment.destination, len(segment.data))
            data += bytes((segment.origin, segment.via) * routed)
            data += bytes((segment.part, segment.parts) * cut) + segment.data
        return data + crc_hqx(data, 0xFFFF).to_bytes(_CRC)

    def decode(self, data: bytes) -> Frame:
        if crc_hqx(data, 0xFFFF):
            raise ValueError("the frame fails its CRC")
        at = 0

        def take(size: int) -> bytes:
            nonlocal at
            at += size
            return data[at - size : at]

        def bitmap() -> int:
            return int.from_bytes(take(self._width))

        control, source = take(_START.size)
        kind, successor, token = Kind(control & _KIND), ALL, None
        if kind >= Kind.PASS:
            successor, owner, epoch, number, hop = _TOKEN.unpack(take(_TOKEN.size))
            token = Token(owner, epoch, number, hop, bitmap(), bitmap())
        rows, segments = [], []
        for _ in range(control >> _ROWS_SHIFT):
            address, version, east, north, up, speed, energy = _ROW.unpack(take(_ROW.size))
            place = int.from_bytes(east, signed=True), int.from_bytes(north, signed=True), up
            rows.append(Row(address, version, place, speed >> 1, energy, bool(speed & 1), bitmap()))
        while at < len(data) - _CRC:
            head, destination, size = _SEGMENT.unpack(take(_SEGMENT.size))
            origin, via = take(2) if head & _ROUTED else (source, destination)
            part, parts = take(2) if head & _CUT else (0, 1)
            segments.append(
                Segment(origin, destination, via, head % SEQUENCES, part, parts, take(size))
            )
        more, leaving = bool(control & _MORE), bool(control & _LEAVING)
        return Frame(kind, source, successor, token, tuple(rows), tuple(segments), more, leaving)
