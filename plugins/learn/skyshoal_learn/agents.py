"""A trained policy as an ordinary array agent, and the agent of vehicles that are learning."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skyshoal import ScenarioError
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_learn.policy import Policy
from skyshoal_learn.rollout import Observations, observe
from skyshoal_learn.task import Task
from skyshoal_learn.tasks import make_task
from skyshoal_swarm import Swarm


async def run_policy(
    swarm: Swarm, task: Task, decide: Callable[[Observations], ArrayLike], briefing: ArrayLike
) -> None:
    """Observes and acts for one episode, just as in training, and then stops the vehicles.

    `briefing` has a row for each vehicle id from 1, so that it also serves a swarm of one row.
    """
    own = np.asarray(briefing, float)[swarm.ids - 1]

    def name_row(row: int) -> str:
        return f"vehicle {swarm.ids[row]}"

    for _ in range(task.steps):
        action = np.asarray(decide(observe(task, swarm, own, name_row)), float)
        if action.shape != (shape := (len(swarm), task.action_size)):
            raise ValueError(f"the policy must give the shape {shape}, not {action.shape}")
        if not (finite := np.isfinite(action).all(axis=1)).all():
            raise ValueError(f"{name_row(int(finite.argmin()))}: its action is not finite")
        task.act(swarm, own, np.clip(action, -1, 1))
        await asyncio.sleep(task.period)
    swarm.set_velocity([0, 0, 0])


async def policy(
    swarm: Swarm,
    task: str,
    weights: Path,
    briefing: list[list[float]],
    height: float = 10.0,
    options: dict[str, Any] | None = None,
) -> None:
    """Takes off, flies one episode of a bundled task, and lands."""
    made = make_task(task, {"vehicles": len(briefing)} | (options or {}))
    decide = Policy.load(weights)
    if swarm.abilities.takes_off:
        await swarm.takeoff(height)
    await run_policy(swarm, made, decide, briefing)
    await swarm.land()


def _check_policy(
    group: Sequence[VehicleSpec[Any]],
    plan: Plan,
    task: str,
    weights: Path,
    briefing: list[list[float]],
    options: dict[str, Any] | None = None,
    **_: Any,
) -> None:
    try:
        made = make_task(task, {"vehicles": len(briefing)} | (options or {}))
    except (TypeError, ValueError) as error:
        raise ScenarioError(f"options: {error}") from None
    width = np.shape(made.draw(np.random.default_rng(0)).briefing)[1]
    if len(briefing) < group[-1].id or any(len(row) != width for row in briefing):
        raise ScenarioError(f"briefing: needs {width} numbers for each id up to {group[-1].id}")
    network = Policy.load(weights)
    if (network.inputs, network.outputs) != (made.observation_size, made.action_size):
        raise ScenarioError(
            f"weights: {weights} maps {network.inputs} numbers to {network.outputs}, and {task!r} "
            f"needs {made.observation_size} to {made.action_size}. Give the `options` of training."
        )


policy.check_group = _check_policy  # type: ignore[attr-defined]


async def wait(swarm: Swarm, heights: list[float] | None = None) -> None:
    """The environment acts for these vehicles between its session's steps."""
    if heights:
        await swarm.takeoff(heights)
    await asyncio.Event().wait()
