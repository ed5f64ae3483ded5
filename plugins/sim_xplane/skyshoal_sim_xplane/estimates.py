"""The bandwidth of a link simulator's two LANs, as patent CN104880961 estimates it."""

import math
from collections.abc import Iterator

from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_xplane.settings import XPlaneSettings

PACKET_BYTES = 185
"""Five rows of X-Plane's DATA."""
ETHERNET_BYTES = 66
"""What UDP, IPv4 and Ethernet add to each, with the preamble and the gap."""
_LAN_BITRATE = 100e6
_AGENTS = ("autopilot", "formation")


def simulator_lan(count: int, rate: float = 30, size: int = PACKET_BYTES) -> float:
    """Bits a second: each simulator sends its state, and gets its controls and the others'."""
    return count * (count + 1) * 8 * size * rate


def autopilot_lan(count: int, rate: float = 30, size: int = PACKET_BYTES) -> float:
    """Bits a second: a packet each way for each autopilot."""
    return 2 * count * 8 * size * rate


def most_simulators(bitrate: float, rate: float = 30, size: int = PACKET_BYTES) -> int:
    return int((math.sqrt(1 + 4 * bitrate / (8 * size * rate)) - 1) / 2)


def describe(plan: Plan) -> Iterator[str]:
    """Lines for `skyshoal check`, if the scenario is one for a link simulator."""
    if not (count := sum(map(_takes_part, plan.vehicles))):
        return
    rates = [v.settings.rate for v in plan.vehicles if isinstance(v.settings, XPlaneSettings)]
    rate = max(rates, default=30)
    framed = most_simulators(_LAN_BITRATE, rate, PACKET_BYTES + ETHERNET_BYTES)
    yield (
        f"Link simulator, {count} aircraft, {PACKET_BYTES} bytes at {rate} Hz: simulator LAN "
        f"{simulator_lan(count, rate) / 1e3:,.1f} kbit/s, autopilot LAN "
        f"{autopilot_lan(count, rate) / 1e3:,.1f} kbit/s."
    )
    yield (
        f"100 Mbit/s carries {most_simulators(_LAN_BITRATE, rate)} simulators, or {framed} "
        "counting Ethernet's headers."
    )


def _takes_part(vehicle: VehicleSpec[object]) -> bool:
    on_link = str(vehicle.agent).rpartition(":")[2] in _AGENTS
    return on_link or isinstance(vehicle.settings, XPlaneSettings)
