"""`vector_env`: many independent worlds as one batch, with arrays in and out."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from skyshoal_learn.rollout import Flags, Observations
from skyshoal_learn.task import Task
from skyshoal_learn.truth import Floats
from skyshoal_learn.worlds import Worlds


class BatchEnv(VectorEnv[Any, Any, Any]):
    """Every array starts with the axes (worlds, vehicles). The worlds start their episodes
    together, in the step in which the last one ends. That step's `info["restarted"]` is true."""

    def __init__(self, worlds: Worlds) -> None:
        self._worlds, self.task = worlds, worlds.task
        self.num_envs, self.vehicles = worlds.shape
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        seen, acted = ((self.vehicles, self.task.observation_size), self.task.action_size)
        self.single_observation_space = Box(-np.inf, np.inf, seen)
        self.single_action_space = Box(-1, 1, (self.vehicles, acted))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def seeds(self) -> list[int]:
        """Of each world's present episode. `reset(seed=...)` on one world plays it again."""
        return [draw.seed for draw in self._worlds.draws]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """`options={"record": folder}` records this episode of world N into `folder/N`."""
        folder = (options or {}).get("record")
        folders = [Path(folder, str(world)) for world in range(self.num_envs)] if folder else []
        return self._worlds.reset(seed, folders), {}

    def step(self, actions: ArrayLike) -> tuple[Observations, Floats, Flags, Flags, dict[str, Any]]:
        worlds = self._worlds
        info: dict[str, Any] = {"active": ~worlds.ended}
        observations, rewards, terminated, truncated = worlds.step(actions)
        if terminated.any() or truncated.any():
            info |= worlds.score() | {"final_obs": observations}
        info["restarted"] = np.full(self.num_envs, worlds.over)
        if worlds.over:
            observations = worlds.reset(None)
        return observations, rewards, terminated, truncated, info

    def close_extras(self, **_: Any) -> None:
        self._worlds.close()


def vector_env(task: str | Task | type[Task], *, worlds: int, **options: Any) -> BatchEnv:
    """It takes what `parallel_env` takes."""
    return BatchEnv(Worlds(task, worlds, **options))
