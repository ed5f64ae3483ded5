"""What a datagram holds: a MessagePack array, then a keyed hash of it."""

import hashlib
import hmac
from typing import Annotated

import msgspec

_SEAL_BYTES = 8

_Vehicle = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
_Time = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class _Header(msgspec.Struct, array_like=True, frozen=True):
    source: _Vehicle
    destination: _Vehicle
    life: _Count
    """Drawn as the sender starts, to tell a restarted vehicle's packets from duplicates."""
    position_cm: tuple[int, int, int]
    """The sender's, so that `range` works between processes."""


class Data(_Header, tag=1, frozen=True):
    count: _Count
    """The low half of the packet's id."""
    unix_ns: _Time
    kind: str
    payload: bytes


class Receipts(_Header, tag=2, frozen=True):
    your_life: _Count
    arrivals: list[tuple[_Count, _Time]]
    """Each packet's count, and the nanoseconds that it took."""


class Hello(_Header, tag=3, frozen=True):
    wants_answer: bool


Datagram = Data | Receipts | Hello


class Codec:
    """The hash covers the network's name, so that other networks' datagrams fail like garbage."""

    def __init__(self, network: str, secret: bytes = b"") -> None:
        self._key = hashlib.blake2s(
            msgspec.msgpack.encode(["skyshoal/1", network, secret])
        ).digest()
        self._decoder = msgspec.msgpack.Decoder(Datagram)

    def encode(self, datagram: Datagram) -> bytes:
        body = msgspec.msgpack.encode(datagram)
        return body + self._seal(body)

    def decode(self, raw: bytes) -> Datagram | None:
        body = raw[:-_SEAL_BYTES]
        if not hmac.compare_digest(raw[-_SEAL_BYTES:], self._seal(body)):
            return None
        try:
            datagram: Datagram = self._decoder.decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
        return datagram

    def _seal(self, body: bytes) -> bytes:
        return hashlib.blake2s(body, key=self._key, digest_size=_SEAL_BYTES).digest()
