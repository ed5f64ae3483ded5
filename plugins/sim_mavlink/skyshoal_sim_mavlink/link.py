"""MAVLink frames over a byte channel, and the telemetry log of one vehicle."""

import contextlib
import math
import re
import socket
import struct
import time
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, Protocol

from pymavlink.dialects.v20 import ardupilotmega as mav

from skyshoal import BackendError

__all__ = ["Link", "LoopbackPort", "Message", "Port", "Tlog", "UrlPort", "mav"]

Message = Any
"""One of pymavlink's generated message classes."""

OUR_COMPONENT = mav.MAV_COMP_ID_ONBOARD_COMPUTER
STATION_SYSTEM = 255
"""The system id that ground stations have, and that ArduPilot expects of them, by default."""

_MARKER = re.compile(b"[\xfd\xfe]")
_SHORTEST_FRAME, _SIGNATURE = 8, 13
_MOST_LOST = 8
_MOST_READS = 1000
_PROBES_KEPT = 64
_SIGNING_EPOCH = 1_420_070_400
"""Signatures count units of 10 microseconds from the start of 2015."""


class Port(Protocol):
    def read(self) -> bytes:
        """What has arrived, or nothing. Never blocks. Raises `OSError` once it is broken."""

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class LoopbackPort:
    """A UDP port for one child process, which is whoever speaks first."""

    def __init__(self, bound: socket.socket) -> None:
        self._socket, self._connected = bound, False
        bound.setblocking(False)

    def read(self) -> bytes:
        try:
            data, sender = self._socket.recvfrom(4096)
        except (BlockingIOError, ConnectionRefusedError):
            return b""
        if not self._connected:
            self._socket.connect(sender)
            self._connected = True
        return data

    def write(self, data: bytes) -> None:
        if self._connected:
            with contextlib.suppress(ConnectionRefusedError):
                self._socket.send(data)

    def close(self) -> None:
        self._socket.close()


class UrlPort:
    """A serial, UDP or TCP connection, as pymavlink opens it."""

    def __init__(self, url: str, baud: int) -> None:
        from pymavlink import mavutil

        self._is_udp = url.startswith("udp")
        self._connection = mavutil.mavlink_connection(url, baud=baud, retries=1)
        # Left alone, pymavlink prints a line for each read of a closed TCP connection.
        self._connection.handle_eof = self._connection.handle_disconnect = self._hung_up

    def read(self) -> bytes:
        try:
            return self._connection.recv(4096) or b""
        except ConnectionResetError:
            if self._is_udp:  # how Windows reports an earlier send that nobody listened for
                return b""
            raise

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):  # the next read reports it
            self._connection.write(data)

    def close(self) -> None:
        self._connection.close()

    @staticmethod
    def _hung_up() -> None:
        raise ConnectionError("the other end closed the connection")


class Link:
    """Cuts frames out of the stream.

    pymavlink's own scanner trusts the length of a false frame, and so discards up to 280 good
    bytes after one stray marker. This one steps a byte at a time until a checksum holds.
    """

    def __init__(self, port: Port, key: bytes | None = None) -> None:
        """With a key, what we send is signed, and only what is signed with it is heard."""
        self.port = port
        self.garbage = self.unsigned = self.received = 0
        """Bytes that were no part of any known message, frames without a good signature, and
        all bytes."""
        self.probes: dict[int, float] = {}
        """When each recent TIMESYNC of ours was sent, by the number that its answer repeats."""
        self._encoder = mav.MAVLink(None, 0, OUR_COMPONENT)
        self._decoder, self._verifier = mav.MAVLink(None), mav.MAVLink(None)
        self._sequences: dict[int, int] = {}
        self._done_at: dict[Hashable, float] = {}
        self._pending = bytearray()
        self._last_numbers: dict[tuple[int, int], int] = {}
        """The latest sequence number of each system and component."""
        if key:
            self._encoder.signing.secret_key = self._verifier.signing.secret_key = key
            self._encoder.signing.sign_outgoing = True
            # So that a recording of an earlier flight is refused.
            self._verifier.signing.timestamp = _signing_time()

    def due(self, what: Hashable, now: float, period: float) -> bool:
        """True once a period, whichever of the link's vehicles asks."""
        if now - self._done_at.get(what, -math.inf) < period - 1e-6:
            return False
        self._done_at[what] = now
        return True

    def probe(self, now: float) -> Message:
        number = round(now * 1e9) + 1
        self.probes[number] = now
        if len(self.probes) > _PROBES_KEPT:
            del self.probes[next(iter(self.probes))]
        return mav.MAVLink_timesync_message(0, number)

    def send(self, message: Message, system: int) -> bytes:
        encoder = self._encoder
        encoder.srcSystem, encoder.seq = system, self._sequences.get(system, 0)
        self._sequences[system] = (encoder.seq + 1) % 256
        if encoder.signing.sign_outgoing:
            # A companion computer often has no clock of its own, and the autopilot has GPS time.
            times = encoder.signing.timestamp, self._verifier.signing.timestamp, _signing_time()
            encoder.signing.timestamp = max(times)
        frame: bytes = message.pack(encoder)
        self.port.write(frame)
        return frame

    def receive(self) -> Iterator[Message]:
        pending = self._pending
        for _ in range(_MOST_READS):
            if not (data := self.port.read()):
                break
            pending += data
            self.received += len(data)
        while len(pending) >= _SHORTEST_FRAME:
            length = frame_length(pending)
            if length > len(pending):
                return
            if length and (message := self._decode(pending[:length])):
                del pending[:length]
                self._last_numbers[message.get_srcSystem(), message.get_srcComponent()] = (
                    message.get_seq()
                )
                if self._authentic(message):
                    yield message
                else:
                    self.unsigned += 1
            elif length and self._is_of_another_dialect(pending):
                del pending[:length]
            else:
                marker = _MARKER.search(pending, 1)
                skipped = marker.start() if marker else len(pending)
                self.garbage += skipped
                del pending[:skipped]

    def _is_of_another_dialect(self, frame: bytearray) -> bool:
        """PX4 sends such. We cannot test their checksums, but noise keeps no sender's count."""
        number, system, component = frame[4:7]
        last = self._last_numbers.get((system, component))
        kind = int.from_bytes(frame[7:10], "little")
        if frame[0] != mav.PROTOCOL_MARKER_V2 or kind in mav.mavlink_map or last is None:
            return False
        if follows := 0 < (number - last) % 256 <= _MOST_LOST:
            self._last_numbers[system, component] = number
        return follows

    def _authentic(self, message: Message) -> bool:
        signing = self._verifier.signing
        if not signing.secret_key:
            return True
        frame = message.get_msgbuf()
        if not message.get_header().incompat_flags & mav.MAVLINK_IFLAG_SIGNED:
            return False
        # pymavlink notes the time before checking it, so one false frame would shut out the rest.
        times = signing.stream_timestamps.copy()
        sender = message.get_srcSystem(), message.get_srcComponent()
        if not (good := bool(self._verifier.check_signature(frame, *sender))):
            signing.stream_timestamps = times
        return good

    def _decode(self, frame: bytearray) -> Message | None:
        try:
            message = self._decoder.decode(frame)
        except mav.MAVError:
            return None
        # An unknown message has no checksum that we can test, so it may be noise.
        return None if isinstance(message, mav.MAVLink_unknown) else message


def _signing_time() -> int:
    return max(0, round((time.time() - _SIGNING_EPOCH) * 1e5))


def frame_length(data: bytes | bytearray) -> int:
    """Zero if no frame starts here."""
    if data[0] == mav.PROTOCOL_MARKER_V1 and data[5] in mav.mavlink_map:
        return data[1] + 8
    if data[0] == mav.PROTOCOL_MARKER_V2 and data[2] <= mav.MAVLINK_IFLAG_SIGNED:
        return data[1] + 12 + data[2] * _SIGNATURE
    return 0


class Tlog:
    """Both directions, as ground stations write them: microseconds since 1970, then the frame.

    Only `close` and `check` raise, so that a full disk cannot keep a vehicle from being sent home.
    """

    def __init__(self, path: Path, epoch: float) -> None:
        self._file, self._epoch = path.open("wb"), epoch
        self._error: OSError | None = None

    def write(self, now: float, frame: bytes) -> None:
        # Readers take the two lowest bits for the number of the link.
        stamp = struct.pack(">Q", round((self._epoch + now) * 1e6) & ~3)
        if not self._error:  # after a gap, no reader would find the frames again
            self._try(self._file.write, stamp + frame)

    def flush(self) -> None:
        self._try(self._file.flush)

    def check(self) -> None:
        if self._error:
            raise BackendError(f"cannot write {self._file.name}: {self._error.strerror}")

    def close(self) -> None:
        self._try(self._file.close)
        self.check()

    def _try(self, action: Callable[..., object], *arguments: bytes) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self._error = error
