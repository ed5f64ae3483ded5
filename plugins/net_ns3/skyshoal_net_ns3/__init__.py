"""ns-3 as a network backend, in lockstep with the scenario's clock."""

from pathlib import Path

from skyshoal.hooks import Backend, Check, Example, hookimpl

SKYSHOAL_API = 1
_SYSTEMS = ("Linux",)


@hookimpl
def skyshoal_networks() -> list[Backend]:
    summary = "ns-3: 802.11b/a/g/n ad hoc or 802.15.4, with AODV, OLSR or DSDV routing."
    return [
        Backend(
            "ns3", summary, f"{__name__}.network:Ns3", f"{__name__}.settings:Ns3Settings", _SYSTEMS
        )
    ]


@hookimpl
def skyshoal_checks() -> list[Check]:
    return [Check("ns-3", f"{__name__}.build:diagnose", _SYSTEMS)]


@hookimpl
def skyshoal_examples() -> list[Example]:
    here = Path(__file__).parent
    return [
        Example(
            "range-sweep",
            "802.11b reception against distance at four rates, on ns-3.",
            here / "range_sweep/scenario.toml",
        ),
        Example(
            "manet",
            "Seven circling vehicles relay packets with OLSR or AODV, on ns-3.",
            here / "manet/scenario.toml",
        ),
    ]
