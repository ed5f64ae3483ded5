"""What a datagram holds: a MessagePack array, then a keyed hash of it."""

import hashlib
import hmac
from typing import Annotated

import msgspec

_SEAL_BYTES = 8

_Vehicle = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
_Session = Annotated[int, msgspec.Meta(ge=0)]
_Time = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class _Header(msgspec.Struct, array_like=True, frozen=True):
    source: _Vehicle
    destination: _Vehicle
    session: _Session
    """A random number that the sender's process draws as it starts."""
    stamp_ns: _Time
    """Since then, by the sender's clock. No two datagrams of a session have the same."""
    position_cm: tuple[int, int, int]
    """The sender's, so that `range` works between processes."""


class Data(_Header, tag=1, frozen=True):
    count: _Count
    """The sender's count of packets, which with `source` makes the packet's id."""
    unix_ns: _Time
    kind: str
    payload: bytes


class Receipts(_Header, tag=2, frozen=True):
    your_session: _Session
    arrivals: list[tuple[_Count, _Time]]
    """Each packet's count, and the nanoseconds that it took."""


class Hello(_Header, tag=3, frozen=True):
    """Asks for an `Answer`, which proves that the other's session is running now."""


class Answer(_Header, tag=4, frozen=True):
    your_session: _Session
    your_stamp_ns: _Time


Datagram = Data | Receipts | Hello | Answer


class Codec:
    """The hash covers the network's name, so that other networks' datagrams fail like garbage."""

    def __init__(self, network: str, secret: bytes = b"") -> None:
        self._key = hashlib.blake2s(
            msgspec.msgpack.encode(["skyshoal/2", network, secret])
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
