"""`parallel_env`: one world as a PettingZoo environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from skyshoal import Result, Scenario
from skyshoal_learn.rollout import Observations
from skyshoal_learn.task import Task
from skyshoal_learn.truth import Floats
from skyshoal_learn.worlds import Worlds

ByAgent = dict[str, Any]


class TaskEnv(ParallelEnv):  # type: ignore[misc]
    """Agents are named by their vehicles' ids: `vehicle_1` and so on."""

    render_mode = None

    def __init__(self, worlds: Worlds) -> None:
        self._worlds, task = worlds, worlds.task
        self.task = task
        self.metadata = {"name": f"skyshoal_{type(task).__name__.lower()}", "render_modes": []}
        self._rows = {f"vehicle_{row + 1}": row for row in range(worlds.shape[1])}
        self.possible_agents = list(self._rows)
        self.agents: list[str] = []
        seen, acted = (task.observation_size,), (task.action_size,)
        self.observation_spaces = {agent: Box(-np.inf, np.inf, seen) for agent in self._rows}
        self.action_spaces = {agent: Box(-1, 1, acted) for agent in self._rows}
        self._seen: Observations | None = None
        self._recorded = False
        self.state_space = Box(-np.inf, np.inf, (len(self._rows) * task.observation_size,))

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """`options={"record": folder}` records this episode, for `skyshoal view`."""
        folder = (options or {}).get("record")
        self.agents, self._recorded = [], bool(folder)
        self._seen = self._worlds.reset(seed, [folder] if folder else [])[0]
        self.agents = list(self._rows)
        return dict(zip(self.agents, self._seen, strict=True)), {agent: {} for agent in self.agents}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        worlds, agents = self._worlds, self.agents
        if not agents:
            raise RuntimeError("no episode is under way: call `reset` first")
        seen, *figures = worlds.step(self._table(actions)[None])
        self._seen = seen[0]
        (paid,), (ends,), (cuts,) = (each.tolist() for each in figures)
        observations, rewards, terminated, truncated = {}, {}, {}, {}
        for agent in agents:
            row = self._rows[agent]
            observations[agent], rewards[agent] = self._seen[row], paid[row]
            terminated[agent], truncated[agent] = ends[row], cuts[row]
        infos: ByAgent = {agent: {} for agent in agents}
        if any(terminated.values()) or any(truncated.values()):
            self.agents = [agent for agent in agents if not worlds.ended[0, self._rows[agent]]]
            for name, values in worlds.score().items():
                for agent in set(agents).difference(self.agents):
                    infos[agent][name] = values[0, self._rows[agent]].item()
        if worlds.over:
            worlds.close()
        return observations, rewards, terminated, truncated, infos

    def state(self) -> Observations:
        """Every agent's observation in a row, for a centralised critic."""
        if self._seen is None:
            raise RuntimeError("there is no state yet: call `reset` first")
        return self._seen.flatten()

    def render(self) -> None:
        """Draws nothing. Record the episode, and open it with `skyshoal view`."""

    def close(self) -> None:
        self.agents = []
        self._worlds.close()

    @property
    def result(self) -> Result:
        """Of the episode that has just ended, if it was recorded."""
        if not self._recorded:
            raise RuntimeError('for a result, record the episode: `reset(options={"record": DIR})`')
        return self._worlds.rollouts[0].session.result

    def episode(self, seed: int) -> tuple[Scenario, Floats]:
        """The scenario and the briefing that `reset(seed)` would draw."""
        draw = self._worlds.episodes.draw(seed)
        return self._worlds.episodes.scenario_of(draw), draw.briefing

    def _table(self, actions: Mapping[str, Any]) -> Floats:
        shape = (self.task.action_size,)
        table = np.zeros((len(self._rows), *shape))
        if not actions.keys() <= self._rows.keys():
            unknown = actions.keys() - self._rows.keys()
            raise ValueError(f"there is no agent {unknown.pop()!r}: see `possible_agents`")
        for agent in self.agents:
            if agent not in actions:
                raise ValueError(f"{agent} has no action")
            if (action := np.asarray(actions[agent])).shape != shape:
                raise ValueError(
                    f"{agent}: the action must have the shape {shape}, not {action.shape}"
                )
            table[self._rows[agent]] = action
        return table


def parallel_env(task: str | Task | type[Task], **options: Any) -> TaskEnv:
    """`task` is a bundled one's name, or a `Task`.

    `loss`, `delay` and `wind` are each a number, or (low, high) to draw from for each episode.
    `set` changes the scenario as `--set` does. `take_off=True` starts the learners on the ground,
    and the episode once they are up. Other keywords are the task's own.
    """
    return TaskEnv(Worlds(task, 1, **options))
