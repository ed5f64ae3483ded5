"""One episode of some worlds, in one session."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal import Session
from skyshoal_learn.episodes import Draw, Episodes
from skyshoal_learn.task import Task
from skyshoal_learn.truth import Floats, Truth
from skyshoal_swarm import Swarm
from skyshoal_world.encounters import RADIUS

Observations = NDArray[np.float32]
Flags = NDArray[np.bool_]


class Rollout:
    def __init__(
        self,
        episodes: Episodes,
        draws: Sequence[Draw],
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        """With a `folder` to record into, or if worlds cannot share a run, give one draw."""
        self.task, self.shape = episodes.task, (len(draws), episodes.learners)
        shared = episodes.most_in_a_plan and folder is None
        source = episodes.plan_of(draws) if shared else episodes.scenario_of(draws[0])
        session = self.session = Session(source, out=folder, record=folder is not None)
        try:
            ids = episodes.ids(len(draws))
            handles = [session.node(int(ids[0, group[0].id - 1])) for group in episodes.groups]
            self._swarm: Swarm = handles[0]
            while episodes.take_off and (session.time == 0 or self._swarm.busy.any()):
                session.step(self.task.period)
            briefing = np.array([draw.briefing for draw in draws])
            self._briefing = briefing.reshape(len(self._swarm), -1)
            radii = np.array([each.keys.get("radius", RADIUS) for each in episodes.plan.vehicles])
            swarms = [each if isinstance(each, Swarm) else None for each in handles]
            self.truth = Truth(session.states, ids, radii, briefing, swarms)
            self._began = session.time
            self.observations = self._observe()
        except BaseException:
            session.close()
            raise

    def step(self, actions: Floats) -> tuple[Floats, Flags]:
        """Returns the rewards, and whose episode has ended. Updates `observations`."""
        task, session, truth = self.task, self.session, self.truth
        if session.done:  # it has lost all its vehicles
            return np.zeros(self.shape), np.ones(self.shape, bool)
        task.act(self._swarm, self._briefing, actions.reshape(len(self._briefing), -1))
        session.step(task.period)
        truth.advance(session.time - self._began, actions)
        if not session.done:
            self.observations = self._observe()
        rewards = self._for_each("reward", task.reward(truth), float).copy()
        if not _is_finite(rewards):
            raise ValueError(f"{type(task).__name__}.reward gave a value that is not finite")
        lost = ~self._swarm.alive.reshape(self.shape)
        ends = task.end(truth)
        return rewards, lost if ends is False else lost | self._for_each("end", ends, bool)

    def score(self) -> dict[str, NDArray[Any]]:
        scores = self.task.score(self.truth).items()
        return {name: self._for_each("score", value, None) for name, value in scores}

    def _observe(self) -> Observations:
        return observe(self.task, self._swarm, self._briefing, self._name).reshape(*self.shape, -1)

    def _name(self, row: int) -> str:
        world, place = divmod(row, self.shape[1])
        return f"world {world}, " * (self.shape[0] > 1) + f"vehicle {place + 1}"

    def _for_each(self, method: str, values: ArrayLike, kind: Any) -> NDArray[Any]:
        array = np.asarray(values, kind)
        if array.shape == self.shape:
            return array
        # One axis would broadcast along the learners, even where it was meant for the worlds.
        if array.shape not in ((), (self.shape[0], 1)):
            raise ValueError(
                f"{type(self.task).__name__}.{method} must give the shape (worlds, learners) or "
                f"(worlds, 1), here {self.shape}, not {array.shape}"
            )
        return np.full(self.shape, array)


def observe(
    task: Task, swarm: Swarm, briefing: Floats, name_row: Callable[[int], str]
) -> Observations:
    """The task's observations, checked."""
    seen, name = np.array(task.observe(swarm, briefing), np.float32), type(task).__name__
    if seen.shape != (shape := (len(swarm), task.observation_size)):
        raise ValueError(f"{name}.observe must give the shape {shape}, not {seen.shape}")
    if not _is_finite(seen):
        vehicle = name_row(int(np.isfinite(seen).all(axis=1).argmin()))
        raise ValueError(f"{name}.observe gave {vehicle} a value that is not finite")
    return seen


def _is_finite(values: NDArray[Any]) -> bool:
    """Counting is several times as fast as `all`, on the small arrays of one world."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)
