"""For agents: a path round the known map, and avoiding the vehicles that they hear or sense."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from skyshoal.hooks import Example, hookimpl

if TYPE_CHECKING:
    from skyshoal_navigation.avoidance import Avoidance
    from skyshoal_navigation.routes import NoPath, find_path, navigate

__all__ = ["Avoidance", "NoPath", "find_path", "navigate"]

SKYSHOAL_API = 1


@hookimpl
def skyshoal_examples() -> list[Example]:
    return [
        Example(name, summary, Path(__file__).parent / name.replace("-", "_") / "scenario.toml")
        for name, summary in [
            ("search-and-rescue", "20 drones search a town, share out 30 targets, and recharge."),
            ("crossing", "100 drones swap places, avoiding those that they hear."),
        ]
    ]


if not TYPE_CHECKING:
    # Every command imports this file, and most need neither numpy nor shapely.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "avoidance" if name == "Avoidance" else "routes"
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
