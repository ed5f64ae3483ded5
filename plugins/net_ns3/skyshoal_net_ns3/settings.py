"""The ns-3 backend's settings."""

from pathlib import Path

import attrs

from skyshoal.backend import setting
from skyshoal_common.radio import RadioSettings


@attrs.frozen
class Ns3Settings(RadioSettings):
    arp: bool | None = setting(
        None,
        "Whether aodv, olsr and dsdv must ask for neighbours' addresses, which costs them packets "
        "that other routers do not lose. Default: only with the profile ub-anc.",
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
