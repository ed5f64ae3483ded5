from skyshoal.hooks import Backend, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_networks() -> list[Backend]:
    summary = "Radios take turns, one packet a slot."
    return [Backend("tdma", summary, "skyshoal_tdma.tdma:Tdma", "skyshoal_tdma.tdma:Settings")]
