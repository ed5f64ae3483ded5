"""Real UDP sockets: on loopback in one process, or between the vehicles of a real swarm."""

from skyshoal.hooks import Backend, hookimpl

SKYSHOAL_API = 1


@hookimpl
def skyshoal_networks() -> list[Backend]:
    summary = "Real UDP sockets, such as over a Wi-Fi mesh. Wall-clock."
    return [Backend("udp", summary, f"{__name__}.udp:Udp", f"{__name__}.settings:UdpSettings")]
