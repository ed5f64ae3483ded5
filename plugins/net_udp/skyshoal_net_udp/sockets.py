"""A socket for each vehicle that this process hosts, and where the others listen."""

import ipaddress
import selectors
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from skyshoal import BackendError
from skyshoal.backend import BROADCAST
from skyshoal_common.addresses import split_address
from skyshoal_net_udp.settings import UdpSettings

_BUFFER_BYTES = 4_000_000
_MOST_AT_ONCE = 500
"""From one socket, so that a flood cannot keep the vehicle's agent from running."""


class Sockets:
    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._selector = self._cleanup.enter_context(selectors.DefaultSelector())
        self._own: dict[int, socket.socket] = {}
        self._addresses: dict[int, tuple[str, int]] = {}

    def resolve(self, settings: UdpSettings) -> None:
        """Looks up names once, so that the addresses that are judged are those that are used."""
        self._addresses = {vehicle: _find(text) for vehicle, text in settings.addresses.items()}
        if settings.broadcast:
            self._addresses[BROADCAST] = _find(settings.broadcast)

    def open(self, settings: UdpSettings, local: Sequence[int]) -> None:
        for vehicle in local:
            own = self._listen(vehicle, self._addresses.get(vehicle, ("127.0.0.1", 0)))
            self._own[vehicle], self._addresses[vehicle] = own, own.getsockname()
            if settings.broadcast:
                own.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, True)
                # Windows gives broadcasts to a socket on the vehicle's own address. Other systems
                # give them only to one on the broadcast address, which Windows cannot bind.
                host, port = self._addresses[BROADCAST]
                address = (own.getsockname()[0] if sys.platform == "win32" else host, port)
                if address != own.getsockname():
                    self._listen(vehicle, address, shared=True)

    @property
    def leave_the_machine(self) -> bool:
        return not all(
            ipaddress.ip_address(host).is_loopback for host, _ in self._addresses.values()
        )

    def send(self, source: int, destination: int, raw: bytes) -> str:
        """Returns why the system refused the datagram, or nothing."""
        try:
            self._own[source].sendto(raw, self._addresses[destination])
        except BlockingIOError:
            return "queue_full"
        except OSError:  # a mesh loses and regains its routes as vehicles move
            return "no_route"
        return ""

    def receive(self, timeout: float = 0.0) -> Iterator[tuple[int, bytes]]:
        """The datagrams that wait, each with the vehicle that got it."""
        if not self._own:  # Windows refuses to wait on no sockets
            time.sleep(max(timeout, 0.0))
            return
        for key, _ in self._selector.select(timeout):
            vehicle, listener = key.data
            for _ in range(_MOST_AT_ONCE):
                try:
                    yield vehicle, listener.recv(65_536)
                except BlockingIOError:
                    break
                except ConnectionResetError:  # how Windows reports a send to a closed port
                    continue

    def close(self) -> None:
        self._cleanup.close()

    def _listen(
        self, vehicle: int, address: tuple[str, int], shared: bool = False
    ) -> socket.socket:
        try:
            listener = self._cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, shared)
            with suppress(OSError):  # macOS refuses a size past its limit, where Linux cuts it
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            if sys.platform == "darwin":
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65_536)  # 9 kB by default
            listener.bind(address)
        except OSError as error:
            raise BackendError(
                f"vehicle {vehicle} cannot listen on {address[0]}:{address[1]}: {error.strerror}. "
                "The address must be this machine's and the port free. To host every vehicle "
                "here, remove `addresses` and `broadcast`; each then needs one open file."
            ) from None
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ, (vehicle, listener))
        return listener


def _find(text: str) -> tuple[str, int]:
    host, port = split_address(text)
    try:
        return socket.gethostbyname(host), port
    except (OSError, UnicodeError) as error:
        raise BackendError(f"cannot find the host {host!r}: {error}. Use its address.") from None
