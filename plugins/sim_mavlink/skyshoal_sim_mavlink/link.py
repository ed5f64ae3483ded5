"""MAVLink frames over a byte channel, and the telemetry log of one vehicle."""

import contextlib
import re
import socket
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from pymavlink.dialects.v20 import ardupilotmega as mav

from skyshoal import BackendError

__all__ = ["OUR_COMPONENT", "Link", "LoopbackPort", "Message", "Port", "Tlog", "UrlPort", "mav"]

Message = Any
"""One of pymavlink's generated message classes."""

OUR_SYSTEM, OUR_COMPONENT = 255, mav.MAV_COMP_ID_ONBOARD_COMPUTER
"""ArduPilot's ground-station failsafe watches system 255, so it notices if we die."""

_MARKER = re.compile(b"[\xfd\xfe]")
_SHORTEST_FRAME, _SIGNATURE = 8, 13
_MOST_READS = 1000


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

        self._connection = mavutil.mavlink_connection(url, baud=baud, retries=1)
        # Left alone, pymavlink prints a line for each read of a closed TCP connection.
        self._connection.handle_eof = self._connection.handle_disconnect = self._hung_up

    def read(self) -> bytes:
        return self._connection.recv(4096) or b""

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

    def __init__(self, port: Port) -> None:
        self.port = port
        self.garbage = 0
        """Bytes that were no part of any known message."""
        self._codec = mav.MAVLink(None, OUR_SYSTEM, OUR_COMPONENT)
        self._pending = bytearray()

    def send(self, message: Message) -> bytes:
        frame: bytes = message.pack(self._codec)
        self._codec.seq = (self._codec.seq + 1) % 256
        self.port.write(frame)
        return frame

    def receive(self) -> Iterator[Message]:
        pending = self._pending
        for _ in range(_MOST_READS):
            if not (data := self.port.read()):
                break
            pending += data
        while len(pending) >= _SHORTEST_FRAME:
            length = _frame_length(pending)
            if length > len(pending):
                return
            if length and (message := self._decode(pending[:length])):
                del pending[:length]
                yield message
            else:
                marker = _MARKER.search(pending, 1)
                skipped = marker.start() if marker else len(pending)
                self.garbage += skipped
                del pending[:skipped]

    def _decode(self, frame: bytearray) -> Message | None:
        try:
            message = self._codec.decode(frame)
        except mav.MAVError:
            return None
        # An unknown message has no checksum that we can test, so it may be noise.
        return None if isinstance(message, mav.MAVLink_unknown) else message


def _frame_length(data: bytearray) -> int:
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
