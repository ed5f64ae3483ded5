"""IPv4 addresses as users write them, and the sockets that go with them."""

import socket

from skyshoal import BackendError
from skyshoal_common.addresses import Address, split_address

XPLANE_PORT = 49000
BEACON = ("239.255.1.1", 49707)


def xplane_address(text: str) -> Address:
    return split_address(text, default_port=XPLANE_PORT)


def open_udp(host: str, port: int, setting: str) -> socket.socket:
    """A non-blocking socket. `setting` is what the user should change if it cannot be had."""
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        udp.bind((host, port))
    except (OSError, UnicodeError) as error:
        udp.close()
        raise BackendError(f"cannot listen on {host}:{port}: {error}. Check {setting}.") from None
    udp.setblocking(False)
    return udp


def route(peer: Address, bind: str | None) -> tuple[str, Address]:
    """The one local address that faces `peer`, and `peer` in numbers. Nothing is sent."""
    with open_udp(bind or "", 0, "`bind`") as probe:
        try:
            probe.connect(peer)
        except (OSError, UnicodeError) as error:
            way = f" from {bind}. Check it and `bind`" if bind else ". Check the address"
            raise BackendError(f"cannot reach {peer[0]}:{peer[1]} ({error}){way}.") from None
        return probe.getsockname()[0], probe.getpeername()
