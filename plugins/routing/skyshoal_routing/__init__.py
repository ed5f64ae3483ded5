"""Routing as a layer on every network. To write a protocol, subclass `Router`."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from skyshoal.hooks import (
    Example,
    NetworkLayer,
    RecordedTable,
    Ref,
    ScenarioKey,
    hookimpl,
    hookspec,
)

if TYPE_CHECKING:
    from skyshoal_routing.router import BROADCAST, CONGESTION, RoutedPacket, Router, RouterSettings

__all__ = ["BROADCAST", "CONGESTION", "RoutedPacket", "Router", "RouterKind", "RouterSettings"]

SKYSHOAL_API = 1


class RouterKind(NamedTuple):
    """A `Router` class that scenarios can name."""

    name: str
    summary: str
    factory: Ref


class Hooks(Protocol):
    @hookspec
    def skyshoal_routers(self) -> Iterable[RouterKind]:
        """Routers."""


@hookimpl
def skyshoal_hooks() -> list[type]:
    return [Hooks]


@hookimpl
def skyshoal_routers() -> list[RouterKind]:
    return [
        RouterKind(name, summary, f"{__name__}.routers.{name}:{name.title()}")
        for name, summary in [
            ("flood", "Every vehicle repeats each packet once."),
            ("geographic", "Towards the destination's position, and round voids (GPSR)."),
            ("carry", "Vehicles carry copies until they meet the destination (spray and wait)."),
            ("oracle", "Shortest paths, known at no cost. In simulation only."),
        ]
    ]


@hookimpl
def skyshoal_network_keys() -> list[ScenarioKey]:
    return [
        ScenarioKey(
            "routing",
            "How unicasts cross several hops: none (the default), flood, geographic, carry, oracle "
            "or file.py:Class; on ns3 also aodv, olsr or dsdv. A broadcast is always one hop.",
            str,
            f"{__name__}.choice:check",
        ),
        ScenarioKey(
            "routers",
            "A table of settings for each router, by its name or that of its class.",
            dict[str, dict[str, Any]],
            f"{__name__}.choice:check",
        ),
    ]


@hookimpl
def skyshoal_network_layers() -> list[NetworkLayer]:
    return [NetworkLayer("routing", f"{__name__}.layer:RoutingLayer")]


@hookimpl
def skyshoal_recorded_tables() -> list[RecordedTable]:
    columns = {"network": str, "packet": int, "sender": int, "receiver": int, "outcome": str}
    return [RecordedTable("hops", "Each hop that a routed packet tried.", columns)]


@hookimpl
def skyshoal_examples() -> list[Example]:
    summary = "Random flows among wandering vehicles, to compare routers against load and speed."
    scenario = Path(__file__).parent / "routing_study/scenario.toml"
    return [Example("routing-study", summary, scenario)]


if not TYPE_CHECKING:
    # Every command imports this file, and most need no router.
    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.router"), name)
