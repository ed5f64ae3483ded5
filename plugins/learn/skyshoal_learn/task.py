"""`Task`: a scenario with observation, action, reward and end, as functions of arrays."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal import Scenario
from skyshoal_learn.truth import Floats, Truth
from skyshoal_swarm import Swarm


class Episode(NamedTuple):
    """What a task draws anew for each world."""

    positions: ArrayLike
    """(all vehicles, 3): where each starts, in the order of their ids."""
    briefing: ArrayLike
    """(learners, any): what each is told before the start, such as its goal."""


class Task(ABC):
    """The scenario's first group learns. Other groups run their own agents.

    `observe` and `act` run on the vehicles, so each row may use only its own row of the swarm and
    the briefing. A task keeps no state of its own: it serves many worlds and episodes at once.
    """

    observation_size: int
    action_size: int
    steps = 200
    """The most steps in an episode."""
    period = 0.1
    """Seconds from one action to the next."""

    @abstractmethod
    def scenario(self) -> Scenario:
        """One world. Its first group needs no `agent`."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Episode: ...

    @abstractmethod
    def observe(self, swarm: Swarm, briefing: Floats) -> ArrayLike:
        """(rows, `observation_size`), from what each vehicle senses and hears."""

    @abstractmethod
    def act(self, swarm: Swarm, briefing: Floats, action: Floats) -> None:
        """Commands and sends. `action` is (rows, `action_size`), from -1 to 1."""

    @abstractmethod
    def reward(self, truth: Truth) -> ArrayLike:
        """(worlds, learners), or (worlds, 1) for a team's."""

    def end(self, truth: Truth) -> ArrayLike:
        """Whose episode ends before `steps`, in the shape of a reward."""
        return False

    def score(self, truth: Truth) -> dict[str, NDArray[Any]]:
        """Figures for the `info` of an episode's last step, each in the shape of a reward."""
        return {}
