"""What routing puts on the air. A frame's `kind` tells it from an agent's own broadcast."""

import struct
from typing import NamedTuple

CONTROL = "!"
"""The kind of a router's own message, which travels as it is."""
DATA = ">"
"""Starts the kind of a routed packet. The packet's own kind follows."""

_FIELDS = struct.Struct("!HHIHIBB")
HEADER_BYTES = _FIELDS.size
MOST_ROUTERS_BYTES = 255


class Data(NamedTuple):
    source: int
    destination: int
    number: int
    """The source's count of packets."""
    session: int
    """Tells a source that has restarted, and counts anew, from its former self."""
    age_us: int
    """Machines share no time zero, so a packet carries its age and not when it was sent."""
    hops: int
    header: bytes
    payload: bytes

    def encode(self) -> bytes:
        return _FIELDS.pack(*self[:6], len(self.header)) + self.header + self.payload

    @classmethod
    def decode(cls, frame: bytes) -> "Data":
        source, destination, number, session, age_us, hops, size = _FIELDS.unpack_from(frame)
        end = HEADER_BYTES + size
        header, payload = frame[HEADER_BYTES:end], frame[end:]
        return cls(source, destination, number, session, age_us, hops, header, payload)
