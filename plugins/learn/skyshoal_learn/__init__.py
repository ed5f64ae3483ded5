"""Learning: tasks as PettingZoo and batched environments, and trained policies as agents."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skyshoal.hooks import Agent, Example, hookimpl

if TYPE_CHECKING:
    from skyshoal_learn.agents import run_policy
    from skyshoal_learn.parallel import parallel_env
    from skyshoal_learn.policy import Policy
    from skyshoal_learn.task import Episode, Task
    from skyshoal_learn.truth import Truth
    from skyshoal_learn.vector import vector_env

SKYSHOAL_API = 1

__all__ = ["Episode", "Policy", "Task", "Truth", "parallel_env", "run_policy", "vector_env"]

# Loaded on first use, so that every other command starts without numpy and PettingZoo.
_LAZY = {
    "Episode": "task",
    "Policy": "policy",
    "Task": "task",
    "Truth": "truth",
    "parallel_env": "parallel",
    "run_policy": "agents",
    "vector_env": "vector",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


@hookimpl
def skyshoal_agents() -> list[Agent]:
    return [Agent("policy", "Flies a trained policy.", f"{__name__}.agents:policy")]


@hookimpl
def skyshoal_examples() -> list[Example]:
    scenario = Path(__file__).parent / "navigate" / "scenario.toml"
    return [Example("navigate", "A learnt policy flies four drones past each other.", scenario)]
