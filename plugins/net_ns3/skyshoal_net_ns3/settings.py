"""The ns-3 backend's settings."""

from pathlib import Path
from typing import Literal

import attrs

from skyshoal.backend import SettingError, setting
from skyshoal_common.radio import RadioSettings


@attrs.frozen
class Ns3Settings(RadioSettings):
    routing: Literal["none", "aodv", "olsr", "dsdv"] = setting(
        "none", "How unicasts cross several hops. A broadcast is always one hop."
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
