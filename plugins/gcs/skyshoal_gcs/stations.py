"""The sockets to ground stations."""

import contextlib
import socket
import time
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from skyshoal import ScenarioError
from skyshoal_common.addresses import split_address

_FORGET_AFTER = 30.0


class Station:
    """`udp:` and `udpout:` send to a station that listens. `udpin:` answers those that call."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.strip().lower().partition(":")
        if scheme not in ("udp", "udpout", "udpin"):
            raise ScenarioError(
                f"--gcs: {url!r} must be udp:HOST:PORT, where the station listens (usually "
                "udp:127.0.0.1:14550), or udpin:HOST:PORT, where it will call"
            )
        try:
            self._address = split_address(rest.removeprefix("//"))
        except ValueError as error:
            raise ScenarioError(f"--gcs: what follows {scheme}: {error}") from None
        self._url, self._listens = url, scheme == "udpin"
        self._callers: dict[Any, float] = {}

    def open(self) -> socket.socket:
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        try:
            # Connected, the socket takes commands from that one station and nobody else.
            (self._socket.bind if self._listens else self._socket.connect)(self._address)
        except (OSError, TypeError) as error:
            self._socket.close()
            raise ScenarioError(f"--gcs: cannot open {self._url}: {error}") from None
        return self._socket

    def send(self, data: bytes) -> None:
        now = time.monotonic()
        self._callers = {who: at for who, at in self._callers.items() if now - at < _FORGET_AFTER}
        for address in self._callers if self._listens else [self._socket.getpeername()]:
            with contextlib.suppress(OSError):  # stations come and go
                self._socket.sendto(data, address)

    def receive(self) -> list[Any]:
        """The messages of one datagram. Garbage gives none, and cannot spoil the next."""
        try:
            data, address = self._socket.recvfrom(65_536)
        except OSError:
            return []
        parser = mavlink.MAVLink(None)
        parser.robust_parsing = True
        messages = [each for each in parser.parse_buffer(data) or () if each.get_msgId() >= 0]
        if messages:
            self._callers[address] = time.monotonic()
        return messages
