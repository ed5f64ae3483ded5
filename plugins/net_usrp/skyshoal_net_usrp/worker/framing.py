"""Frames, and how they are found again in a stream of bits.

    16 x 0x55 | access code | length, length | whitened (header, body, CRC-32) | 8 x 0x55

The preamble settles the receiver's loops, and the tail pushes the last bits through its filters.
"""

import hashlib
import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BROADCAST = 0
LONGEST_BODY = 8192

_PREAMBLE, _TAIL = b"\x55" * 16, b"\x55" * 8
_ACCESS_CODE = bytes.fromhex("acdda4e2f28c20fc")
_WRONG_BITS_ALLOWED = 6
_LENGTHS, _HEADER, _CRC = struct.Struct(">HH"), struct.Struct(">BHHI"), struct.Struct(">I")
_SHORTEST = _HEADER.size + _CRC.size
_CODE_SIGNS = np.unpackbits(np.frombuffer(_ACCESS_CODE, np.uint8)).astype(np.float32) * 2 - 1
_LEAD_BITS = 8 * (len(_ACCESS_CODE) + _LENGTHS.size)
SHORTEST_FRAME_BITS = 8 * (len(_PREAMBLE) + _SHORTEST + len(_TAIL)) + _LEAD_BITS
_WHITENER = np.frombuffer(hashlib.shake_128(b"skyshoal").digest(LONGEST_BODY + _SHORTEST), np.uint8)


class Kind(IntEnum):
    DATA = 0
    ACK_WANTED = 1
    REPEAT = 2
    ACK = 3


class Frame(NamedTuple):
    kind: int
    source: int
    destination: int
    number: int
    """The sender's count of packets. An acknowledgement has the number that it answers."""
    body: bytes = b""


class Found(NamedTuple):
    frame: Frame
    start: int
    end: int
    """Where it lay in the stream, in bits."""


def encode(frame: Frame, network: str) -> bytes:
    content = _HEADER.pack(*frame[:4]) + frame.body
    content += _checksum(content, network)
    lengths = _LENGTHS.pack(len(content), len(content))
    return _PREAMBLE + _ACCESS_CODE + lengths + _whiten(content) + _TAIL


class Deframer:
    """Finds frames in bits that come in pieces of any size.

    Every access code is followed up on its own, so a long frame that breaks off does not hide
    the short ones that follow within its stated length.
    """

    def __init__(self, network: str) -> None:
        self._network = network
        self._bits: NDArray[np.uint8] = np.zeros(0, np.uint8)
        self._first = self._searched = 0
        self._awaited: list[tuple[int, int]] = []

    def feed(self, bits: NDArray[np.uint8]) -> list[Found]:
        self._bits = np.concatenate([self._bits, bits & 1])
        total = self._first + len(self._bits)
        self._search(total)
        complete = [span for span in self._awaited if span[1] <= total]
        self._awaited = [span for span in self._awaited if span[1] > total]
        found = [Found(frame, *span) for span in complete if (frame := self._decode(*span))]
        keep = min([self._searched, *(start for start, _ in self._awaited)])
        self._bits, self._first = self._bits[keep - self._first :], keep
        return found

    def _search(self, total: int) -> None:
        places = total - _LEAD_BITS + 1 - self._searched
        if places <= 0:
            return
        signs = self._bits[self._searched - self._first :].astype(np.float32) * 2 - 1
        agreement = np.correlate(signs, _CODE_SIGNS)[:places]
        for place in np.flatnonzero(agreement >= len(_CODE_SIGNS) - 2 * _WRONG_BITS_ALLOWED):
            start = self._searched + int(place) + _LEAD_BITS
            length, again = _LENGTHS.unpack(self._bytes(start - 8 * _LENGTHS.size, start))
            if length == again and _SHORTEST <= length <= len(_WHITENER):
                self._awaited.append((start, start + 8 * length))
        self._searched += places

    def _decode(self, start: int, end: int) -> "Frame | None":
        content = _whiten(self._bytes(start, end))
        content, checksum = content[: -_CRC.size], content[-_CRC.size :]
        if checksum != _checksum(content, self._network):
            return None
        return Frame._make((*_HEADER.unpack_from(content), content[_HEADER.size :]))

    def _bytes(self, start: int, end: int) -> bytes:
        return np.packbits(self._bits[start - self._first : end - self._first]).tobytes()


def _checksum(content: bytes, network: str) -> bytes:
    """The network's name is summed but not sent, so other networks' frames fail the check."""
    return _CRC.pack(zlib.crc32(network.encode() + content))


def _whiten(content: bytes) -> bytes:
    """A long run of equal bits would starve the clock recovery and shift the slicer's level."""
    return bytes(np.frombuffer(content, np.uint8) ^ _WHITENER[: len(content)])
