"""The link model: a fast, adjustable stand-in for any radio."""

from skyshoal.hooks import Backend, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_networks() -> list[Backend]:
    summary = (
        "A range disk or path loss, with bit rate, topology and interference. Ideal by default."
    )
    return [Backend("link", summary, f"{__name__}.link:Link", f"{__name__}.settings:LinkSettings")]


@hookimpl
def skyshoal_defaults() -> dict[str, str]:
    return {"networks": "link"}
