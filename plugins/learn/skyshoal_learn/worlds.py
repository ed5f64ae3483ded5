"""Independent worlds of one task, stepped together. Both kinds of environment are made of this."""

import os
import secrets
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal import ScenarioError
from skyshoal.backend import derive_seed
from skyshoal_common import compiled
from skyshoal_learn.episodes import Draw, Episodes, Range
from skyshoal_learn.rollout import Flags, Observations, Rollout
from skyshoal_learn.task import Task
from skyshoal_learn.tasks import make_task
from skyshoal_learn.truth import Floats

_SEEDS = 2**62


class Worlds:
    def __init__(
        self,
        task: str | Task | type[Task],
        count: int,
        *,
        loss: Range = None,
        delay: Range = None,
        wind: Range = None,
        set: Mapping[str, Any] | Sequence[str] = (),
        take_off: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise ValueError(f"worlds must be a whole number from 1 up, not {count!r}")
        self.task = make_task(task, options)
        ranges = {"loss": loss, "delay": delay, "wind": wind}
        self._make_anew = partial(Worlds, self.task, count, set=set, take_off=take_off, **ranges)
        self.episodes = Episodes(self.task, set, ranges, take_off)
        self.shape = (int(count), self.episodes.learners)
        self.draws: list[Draw] = []
        """Of the present episode, for each world."""
        self.rollouts: list[Rollout] = []
        weakref.finalize(self, _close, self.rollouts)  # trainers often drop an environment unclosed
        self.ended = np.zeros(self.shape, bool)
        self._ended_count = 0
        self.over = True
        """Whether the episode is over in every world."""
        self._seed, self._episode, self._steps = secrets.randbelow(_SEEDS), 0, 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Trainers copy environments by pickling them. A copy has no episode until it is reset."""
        return self._make_anew, ()

    @compiled.always()
    def reset(
        self, seed: int | None, folders: Sequence[str | os.PathLike[str]] = ()
    ) -> Observations:
        """World `w` goes through the episodes that one world would with the seed `seed + w`."""
        _need_empty(folders)
        if seed is not None:
            if not isinstance(seed, int | np.integer) or not 0 <= seed < _SEEDS:
                raise ValueError(f"seed must be a whole number from 0 to 2**62, not {seed!r}")
            self._seed, self._episode = int(seed), 0
        self.close()
        seeds: Sequence[int] = range(self._seed, self._seed + self.shape[0])
        if self._episode:
            seeds = [derive_seed(each, "episode", self._episode) % _SEEDS for each in seeds]
        self._episode += 1
        self.rollouts.clear()
        self.draws = list(map(self.episodes.draw, seeds))
        size = 1 if folders else self.episodes.most_in_a_plan or 1
        try:
            for first in range(0, len(seeds), size):
                draws, folder = (
                    self.draws[first : first + size],
                    folders[first] if folders else None,
                )
                self.rollouts.append(Rollout(self.episodes, draws, folder))
        except BaseException:
            self.close()
            raise
        self.ended, self.over, self._steps = np.zeros(self.shape, bool), False, 0
        self._ended_count = 0
        return self._observations()

    @compiled.always()
    def step(self, actions: ArrayLike) -> tuple[Observations, Floats, Flags, Flags]:
        """Observations, rewards, and who was terminated or truncated in just this step."""
        if self.over:
            raise RuntimeError("no episode is under way: call `reset` first")
        given, first, parts = self._checked(actions), 0, []
        for rollout in self.rollouts:
            parts.append(rollout.step(given[first : (first := first + rollout.shape[0])]))
        rewards, ends = parts[0] if len(parts) == 1 else map(np.vstack, zip(*parts, strict=True))
        self._steps += 1
        ended, is_last = self.ended, self._steps >= self.task.steps
        terminated = ends > ended
        self.ended = ended | ends
        truncated = ~self.ended if is_last else np.zeros(self.shape, bool)
        if is_last:
            self.ended = np.ones(self.shape, bool)
        if self._ended_count:
            rewards = rewards * ~ended
        self._ended_count = int(np.count_nonzero(self.ended))
        self.over = self._ended_count == self.ended.size
        return self._observations(), rewards, terminated, truncated

    def score(self) -> dict[str, NDArray[Any]]:
        scores = [rollout.score() for rollout in self.rollouts]
        return {name: np.vstack([score[name] for score in scores]) for name in scores[0]}

    def close(self) -> None:
        self.over = True
        _close(self.rollouts)

    def _observations(self) -> Observations:
        return np.concatenate([rollout.observations for rollout in self.rollouts])

    def _checked(self, actions: ArrayLike) -> Floats:
        """Cut to -1 to 1. Vehicles whose episode has ended get zeros."""
        given, shape = np.asarray(actions, float), (*self.shape, self.task.action_size)
        if given.shape != shape:
            raise ValueError(
                f"actions must have the shape (worlds, vehicles, action), here {shape}, not "
                f"{given.shape}"
            )
        if self._ended_count:
            given = np.where(self.ended[:, :, None], 0.0, given)
        if np.count_nonzero(finite := np.isfinite(given)) < given.size:
            world, row, _ = np.argwhere(~finite)[0]
            place = f"world {world}, " * (self.shape[0] > 1) + f"vehicle {row + 1}"
            raise ValueError(f"{place}: the action {given[world, row].tolist()} is not finite")
        cut: Floats = np.minimum(np.maximum(given, -1.0), 1.0)
        return cut


def _need_empty(folders: Sequence[str | os.PathLike[str]]) -> None:
    """Checked for all worlds first, so that a refusal spares the episode that is under way."""
    for folder in map(Path, folders):
        if folder.is_file() or any(folder.glob("*")):
            raise ScenarioError(
                f"record: {folder.absolute()} is in use. Each episode needs a new or empty folder."
            )


def _close(rollouts: list[Rollout]) -> None:
    with ExitStack() as closing:
        for rollout in rollouts:
            closing.callback(rollout.session.close)
