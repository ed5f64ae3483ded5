"""802.11 in ad hoc mode: a shared channel with contention, for thousands of vehicles."""

from skyshoal.hooks import Backend, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_networks() -> list[Backend]:
    summary = "802.11a/b/g/n ad hoc, with carrier sense, retries, interference and queues."
    settings = "skyshoal_common.radio:RadioSettings"
    return [Backend("wifi", summary, f"{__name__}.network:Wifi", settings)]
