"""The ns-3 backend's settings."""

from pathlib import Path
from typing import Literal

import attrs

from skyshoal.backend import SettingError, setting

Standard = Literal["802.11a", "802.11b", "802.11g", "802.11n", "802.15.4"]
Propagation = Literal["friis", "log_distance", "three_log_distance", "two_ray"]


@attrs.frozen
class Ns3Settings:
    profile: Literal["open-air", "ub-anc"] = setting(
        "open-air", "Supplies the radio keys that are left out."
    )
    standard: Standard | None = setting(
        None, "802.11a, 802.11b, 802.11g (open-air), 802.11n or 802.15.4. ub-anc has 802.11b."
    )
    bitrate: float | None = setting(
        None, "Bits a second on the air: one of the standard's rates.", above=0
    )
    routing: Literal["none", "aodv", "olsr", "dsdv"] = setting(
        "none", "How unicasts cross several hops. A broadcast is always one hop."
    )
    propagation: Propagation | None = setting(
        None, "friis (open-air), log_distance (ub-anc), three_log_distance or two_ray."
    )
    exponent: float | None = setting(None, "Of `log_distance`; 3 if unset.", least=1, most=10)
    fading: Literal["none", "rayleigh", "nakagami"] = setting(
        "none", "Multipath fading, drawn for each frame and receiver."
    )
    power_dbm: float | None = setting(
        None, "Transmit power; 16.02 if unset, or 0 for 802.15.4.", least=-100, most=100
    )
    sensitivity_dbm: float | None = setting(
        None, "The weakest signal that a receiver locks on to.", least=-200, most=100
    )
    queue: int = setting(500, "Packets that a radio's queue holds.", least=1, most=1_000_000)
    host_latency: float = setting(
        0.001, "A send reaches the radio up to this many seconds later, seeded.", least=0, most=10
    )
    attributes: dict[str, bool | int | float | str] = setting(
        dict, 'Any ns-3 attributes, such as "ns3::WifiPhy::TxGain" = 3. They override the rest.'
    )
    pcap: bool = setting(False, "Write a capture for each vehicle into the run's folder.")
    routing_tables: float | None = setting(
        None, "Write every routing table to `routes.txt` at this interval in seconds.", least=0.001
    )
    ns3_dir: Path | None = setting(
        None, "A built ns-3 tree or its install prefix, in place of the system's."
    )

    def __attrs_post_init__(self) -> None:
        if self.routing_tables and self.routing == "none":
            raise SettingError("routing_tables", "there are none without routing. Set `routing`.")
