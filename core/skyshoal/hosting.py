"""For plugins that run components in other processes, or that host a form of agent of their own."""

from skyshoal.agents.commands import Commander
from skyshoal.agents.host import AgentHost
from skyshoal.agents.services import Services
from skyshoal.backend.component import close_all
from skyshoal.kernel.bus import Bus, Peer
from skyshoal.kernel.endpoint import decode, encode
from skyshoal.placement import build
from skyshoal.process import FIXED_HASH_SEED, own_process, signals_as_requests

__all__ = [
    "FIXED_HASH_SEED",
    "AgentHost",
    "Bus",
    "Commander",
    "Peer",
    "Services",
    "build",
    "close_all",
    "decode",
    "encode",
    "own_process",
    "signals_as_requests",
]
