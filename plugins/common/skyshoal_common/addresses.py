"""Network addresses as users write them."""

import re

Address = tuple[str, int]

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\s\[\]]+)\]|(?P<host>[^\s:\[\]]*))(?::(?P<port>\d{1,5}))?")


def split_address(
    text: str,
    *,
    default_host: str | None = None,
    default_port: int | None = None,
    ipv6: bool = False,
    any_port: bool = False,
) -> Address:
    """HOST:PORT as a socket takes it. Raises `ValueError`, worded for the user.

    A part that has a default may be left out. `ipv6` also allows a host in brackets, as in
    [::1]:7400. `any_port` also allows port 0, for which the system chooses a free one.
    """
    lowest = 0 if any_port else 1
    match = _ADDRESS.fullmatch(text.strip())
    if match and (ipv6 or not match["ipv6"]):
        host = match["ipv6"] or match["host"].lower() or default_host
        port = int(match["port"]) if match["port"] else default_port
        if host and port is not None and lowest <= port <= 65_535:
            return host, port
    hosts = "an IPv4 address, an IPv6 address in brackets" if ipv6 else "an IPv4 address"
    raise ValueError(
        f"must be HOST:PORT, with {hosts} or a name and a port from {lowest} to 65535, not {text!r}"
    )
