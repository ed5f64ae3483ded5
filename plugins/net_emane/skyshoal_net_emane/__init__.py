"""EMANE, the real-time radio emulator, as a network backend."""

from skyshoal.hooks import Backend, Check, hookimpl

SKYSHOAL_API = 1
_SYSTEMS = ("Linux",)


@hookimpl
def skyshoal_networks() -> list[Backend]:
    summary = "A real EMANE process, with RF Pipe or 802.11abg radios. Wall-clock."
    return [
        Backend(
            "emane",
            summary,
            f"{__name__}.emane:Emane",
            f"{__name__}.settings:EmaneSettings",
            _SYSTEMS,
        )
    ]


@hookimpl
def skyshoal_checks() -> list[Check]:
    return [Check("EMANE", f"{__name__}.install:examine", _SYSTEMS)]
