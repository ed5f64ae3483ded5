"""Network addresses as users write them."""


def split_address(text: str) -> tuple[str, int]:
    """HOST:PORT as a socket takes it. Raises `ValueError`, worded for the user."""
    host, _, port = text.strip().rpartition(":")
    if not host or ":" in host or not port.isdecimal() or not 0 < int(port) < 65_536:
        raise ValueError(
            f"must be HOST:PORT, with an IPv4 address or a name and a port from 1 to 65535, "
            f"not {text!r}"
        )
    return host.lower(), int(port)
