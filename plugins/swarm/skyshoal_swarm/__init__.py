"""Array agents: one `async def` drives a whole group of vehicles through numpy arrays."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skyshoal.hooks import AgentForm, CliCommand, Example, RunOption, hookimpl

if TYPE_CHECKING:
    from skyshoal_swarm.check import RowCheck, check_rows
    from skyshoal_swarm.heard import Heard, Nearest
    from skyshoal_swarm.swarm import Swarm

SKYSHOAL_API = 1

__all__ = ["Heard", "Nearest", "RowCheck", "Swarm", "check_rows"]

# Loaded on first use, so that every other command starts without numpy.
_LAZY = {
    "Heard": "heard",
    "Nearest": "heard",
    "RowCheck": "check",
    "Swarm": "swarm",
    "check_rows": "check",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


@hookimpl
def skyshoal_agent_forms() -> list[AgentForm]:
    return [AgentForm("swarm", f"{__name__}.swarm:Swarm", f"{__name__}.host:SwarmHost")]


@hookimpl
def skyshoal_options() -> list[RunOption]:
    return [RunOption("rows_alone", "Give each vehicle of an array agent a swarm of its own.")]


@hookimpl
def skyshoal_commands() -> list[CliCommand]:
    summary = "Check that an array agent would do the same on separate vehicles."
    return [CliCommand("check-rows", summary, f"{__name__}.check:command")]


@hookimpl
def skyshoal_examples() -> list[Example]:
    scenario = Path(__file__).parent / "boids" / "scenario.toml"
    return [Example("boids", "500 drones flock by radio, as one array agent.", scenario)]
