"""A GNU Radio packet modem, on real USRPs or in simulated air."""

from pathlib import Path

from skyshoal.hooks import Backend, Check, Example, hookimpl

SKYSHOAL_API = 1
_SYSTEMS = ("Linux",)


@hookimpl
def skyshoal_networks() -> list[Backend]:
    summary = "A GNU Radio packet modem, on real USRPs or in simulated air."
    return [
        Backend(
            "usrp",
            summary,
            f"{__name__}.backend:Usrp",
            f"{__name__}.settings:UsrpSettings",
            _SYSTEMS,
        )
    ]


@hookimpl
def skyshoal_examples() -> list[Example]:
    summary = "A convoy whose first two vehicles talk by software radio, and the rest by emulation."
    return [Example("mixed-radios", summary, Path(__file__).parent / "mixed_radios/scenario.toml")]


@hookimpl
def skyshoal_checks() -> list[Check]:
    return [
        Check("GNU Radio", f"{__name__}.install:check_gnuradio", _SYSTEMS),
        Check("USRP", f"{__name__}.install:check_device", _SYSTEMS),
    ]
