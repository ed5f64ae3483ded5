"""Skyshoal runs a swarm's mission code against vehicles and networks of any fidelity."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skyshoal.errors import BackendError, CommandError, RunFailed, ScenarioError, Superseded
from skyshoal.vec import Vec3

if TYPE_CHECKING:
    from skyshoal.agents.capability import Capability
    from skyshoal.agents.inbox import Packet
    from skyshoal.agents.node import Node
    from skyshoal.record.result import Result
    from skyshoal.scenario.parcel import Parcel
    from skyshoal.scenario.source import Scenario
    from skyshoal.session import Session, run

__version__ = "0.3.0"

__all__ = [
    "BackendError",
    "Capability",
    "CommandError",
    "Node",
    "Packet",
    "Parcel",
    "Result",
    "RunFailed",
    "Scenario",
    "ScenarioError",
    "Session",
    "Superseded",
    "Vec3",
    "run",
]

# Loaded on first use, so that `skyshoal --help` imports neither numpy nor asyncio.
_LAZY = {
    "Capability": "agents.capability",
    "Node": "agents.node",
    "Packet": "agents.inbox",
    "Parcel": "scenario.parcel",
    "Result": "record.result",
    "Scenario": "scenario.source",
    "Session": "session",
    "run": "session",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'skyshoal' has no attribute {name!r}")
        return getattr(import_module(f"skyshoal.{_LAZY[name]}"), name)
