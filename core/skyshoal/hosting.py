"""For plugins that run components in other processes, or that host a form of agent of their own."""

from skyshoal.agents.commands import Commander
from skyshoal.agents.host import AgentHost
from skyshoal.agents.loop import Blocked
from skyshoal.agents.services import Services
from skyshoal.agents.watchdog import Watchdog
from skyshoal.backend.component import close_all
from skyshoal.kernel.bus import Bus, Peer
from skyshoal.kernel.endpoint import decode, encode
from skyshoal.placement import build
from skyshoal.process import FIXED_HASH_SEED, own_process, signals_as_requests

__all__ = [
    "FIXED_HASH_SEED",
    "AgentHost",
    "Blocked",
    "Bus",
    "Commander",
    "Peer",
    "Services",
    "Watchdog",
    "build",
    "close_all",
    "decode",
    "encode",
    "own_process",
    "signals_as_requests",
]
