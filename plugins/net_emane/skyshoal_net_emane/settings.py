"""The EMANE backend's settings."""

from pathlib import Path
from typing import Literal

import attrs

from skyshoal.backend import SettingError, setting
from skyshoal_common.propagation import PropagationSettings

WIFI_RATES = tuple(1e6 * rate for rate in (1, 2, 5.5, 11, 6, 9, 12, 18, 24, 36, 48, 54))
"""In the order of EMANE's rate index, which counts from 1. The first four are 802.11b."""

Parameters = dict[str, bool | int | float | str]

_RESERVED = {
    "mac": {
        **dict.fromkeys(("datarate", "unicastrate", "multicastrate"), "bitrate"),
        **dict.fromkeys(("queuesize0", "flowcontrolenable"), "queue"),
        "delay": "delay",
        "jitter": "jitter",
        "pcrcurveuri": "curve",
        "msdu0": "mtu",
    },
    "phy": {
        **dict.fromkeys(("frequency", "frequencyofinterest"), "frequency"),
        "txpower": "power_dbm",
        "bandwidth": "bandwidth",
        "propagationmodel": "propagation",
    },
}


@attrs.frozen
class EmaneSettings(PropagationSettings):
    model: Literal["rfpipe", "ieee80211abg"] = setting(
        "rfpipe", "EMANE's radio model. RF Pipe never waits for a clear channel."
    )
    bitrate: float | None = setting(
        None,
        "Bits a second on the air. Default: 1e6, or 11e6 for 802.11, which has fixed rates.",
        least=1000,
        most=1e12,
    )
    power_dbm: float = setting(0.0, "Transmit power.", least=-200, most=200, live=True)
    frequency: float = setting(2.412e9, "Carrier frequency in Hz.", least=1e3, most=1e12)
    bandwidth: float | None = setting(
        None, "In Hz; it sets the noise. Default: 1e6, or 20e6 for 802.11.", least=1, most=1e11
    )
    exponent: float | None = setting(
        None, "Of log-distance path loss. Default: EMANE's own free space.", least=1, most=10
    )
    mtu: int = setting(
        2304, "The largest payload in bytes; at most 0.9 s of airtime.", least=1, most=64_000
    )
    queue: int = setting(255, "Packets that may wait behind the one being sent.", least=0)
    curve: Path | None = setting(None, "An EMANE packet completion curve. Default: the model's.")
    mac: Parameters = setting(dict, "Further parameters of the model, by EMANE's names.")
    phy: Parameters = setting(dict, "Further parameters of the physical layer, likewise.")
    program: Path | None = setting(None, "The `emane` program. Default: the one on PATH.")
    isolate: bool = setting(
        True, "Run it in a network namespace of its own. If false, it uses this machine's loopback."
    )

    def __attrs_post_init__(self) -> None:
        if self.is_wifi and self.rate not in WIFI_RATES:
            rates = ", ".join(f"{rate / 1e6:g}e6" for rate in sorted(WIFI_RATES))
            raise SettingError("bitrate", f"802.11 has only these rates: {rates}")
        for layer, reserved in _RESERVED.items():
            for name in reserved.keys() & getattr(self, layer).keys():
                raise SettingError(f"{layer}.{name}", f"use the network's `{reserved[name]}`")

    @property
    def is_wifi(self) -> bool:
        return self.model == "ieee80211abg"

    @property
    def rate(self) -> float:
        return self.bitrate or (11e6 if self.is_wifi else 1e6)
