"""Finds simulators by the beacons that they multicast. It only listens."""

import ipaddress
import select
import socket
import time

from skyshoal import BackendError
from skyshoal_common.addresses import Address
from skyshoal_sim_xplane import codec
from skyshoal_sim_xplane.addresses import BEACON

_ROUND = 1.5
"""Seconds in which every simulator is heard: each announces itself once a second."""


def discover(count: int, bind: str | None, timeout: float) -> list[Address]:
    """Exactly `count` simulators, in order of address. With more, one may be somebody else's."""
    found: dict[Address, str] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(BEACON)
            membership = socket.inet_aton(BEACON[0]) + socket.inet_aton(bind or "0.0.0.0")
            listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        except OSError as error:
            raise BackendError(
                f"cannot listen for X-Plane's beacons: {error}. Set `bind` to this machine's "
                "address on the simulators' LAN."
            ) from None
        began = time.monotonic()
        while time.monotonic() < began + (timeout if len(found) < count else _ROUND):
            if select.select([listener], [], [], 0.1)[0]:
                datagram, (host, _) = listener.recvfrom(2048)
                beacon = codec.decode(datagram)
                if isinstance(beacon, codec.Beacon) and beacon.application == beacon.role == 1:
                    found[host, beacon.port] = beacon.name
    addresses = sorted(found, key=lambda each: (ipaddress.IPv4Address(each[0]), each[1]))
    if len(addresses) != count:
        heard = ", ".join(f"{host}:{port} ({found[host, port]!r})" for host, port in addresses)
        raise BackendError(
            f"{count} X-Plane simulators are needed, and beacons came from {heard or 'none'}. List "
            "yours in `addresses`, or check that each is the master under Settings > Network and "
            "that `bind` is on their LAN."
        )
    return addresses
