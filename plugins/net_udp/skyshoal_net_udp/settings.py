"""The UDP network's settings."""

from pathlib import Path

import attrs

from skyshoal.backend import SettingError, setting
from skyshoal_common.addresses import split_address

LARGEST_PAYLOAD = 64_000
"""Leaves room in one datagram for the header and a typed message's class name."""


@attrs.frozen
class UdpSettings:
    addresses: dict[int, str] = setting(
        dict,
        "Each vehicle's own HOST:PORT, by id. `fly` needs them all. Default: free loopback ports.",
    )
    broadcast: str | None = setting(
        None,
        "The subnet's broadcast address, as HOST:PORT. Default: a copy to each vehicle.",
    )
    key_file: Path | None = setting(
        None, "A file with a secret that every vehicle has. Addresses beyond loopback need it."
    )
    mtu: int = setting(
        LARGEST_PAYLOAD, "The largest payload in bytes.", least=1, most=LARGEST_PAYLOAD
    )
    receipts: bool = setting(
        True, "Tell senders on other machines, five times a second, which packets arrived."
    )
    timeout: float = setting(
        2.0, "Seconds after which a packet not known to have arrived is `unknown`.", least=0.5
    )
    wait: float = setting(
        10.0, "Under `fly`: the most seconds to wait for the others before starting.", least=0
    )

    def __attrs_post_init__(self) -> None:
        named = {f"addresses.{vehicle}": text for vehicle, text in self.addresses.items()}
        if self.broadcast is not None:
            named["broadcast"] = self.broadcast
        owners: dict[tuple[str, int], str] = {}
        for key, text in named.items():
            try:
                owner = owners.setdefault(split_address(text), key)
            except ValueError as error:
                raise SettingError(key, str(error)) from None
            if owner != key:
                raise SettingError(key, f"is the same as {owner}. Give it another host or port.")
