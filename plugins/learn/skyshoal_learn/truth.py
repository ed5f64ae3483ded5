"""What really happened in a step. Rewards may know it, and vehicles may not."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import States
from skyshoal_common.compiled import Runner, Table, kernel
from skyshoal_swarm import Swarm

Floats = NDArray[np.float64]


class Truth:
    """Arrays start with the axes (worlds, learners), unless said otherwise."""

    def __init__(
        self,
        states: States,
        ids: NDArray[np.int64],
        radii: Floats,
        briefing: Floats,
        swarms: Sequence[Swarm | None],
    ) -> None:
        self._states, self._ids, self._radii = states, ids, radii
        self._learners = briefing.shape[1]
        self._measure = Runner(compile=True).function(_measure_clearance)
        self.briefing = briefing
        self.swarms = swarms
        """Each group's `Swarm`, or None if it has `Node` agents. Its rows go world by world."""
        self.time = 0.0
        self.everyone = States(states.table.take(ids, axis=0).reshape(ids.size, -1))
        """The `States` of all vehicles, learners or not. Its rows go world by world."""
        self._track = self._read()
        self.position = self.previous = self._track[:, : self._learners]
        """`previous` is the position before this step."""
        self.action = np.zeros((*briefing.shape[:2], 0))
        self.clearance = np.full(briefing.shape[:2], math.inf)
        """The least gap to another vehicle's `radius` in this step. Below 0 they collided."""
        self.collided = np.zeros(briefing.shape[:2], bool)
        """At any time in the episode."""

    @property
    def velocity(self) -> Floats:
        return self.everyone.velocity.reshape(*self._ids.shape, 3)[:, : self._learners]

    def advance(self, time: float, action: Floats) -> None:
        """Called by the environment after each step."""
        before, self._track = self._track, self._read()
        self.previous, self.position = self.position, self._track[:, : self._learners]
        self.time, self.action = time, action
        self.clearance = np.empty(self.collided.shape)
        self._measure(before, self._track, self._radii, self.clearance)
        self.collided = self.collided | (self.clearance < 0)

    def _read(self) -> Floats:
        self._states.table.take(self._ids.ravel(), axis=0, out=self.everyone.table, mode="clip")
        return self.everyone.position.copy().reshape(*self._ids.shape, 3)


@kernel
def _measure_clearance(before: Table, after: Table, radii: Table, clearance: Table) -> None:
    """Takes each pair's closest approach along straight lines, so none slips through."""
    for world in range(len(after)):
        start, end = before[world], after[world]
        for one in range(clearance.shape[1]):
            least = math.inf
            for other in range(len(end)):
                square = along = length = 0.0
                for axis in range(3):
                    offset = start[other, axis] - start[one, axis]
                    move = end[other, axis] - end[one, axis] - offset
                    square += offset * offset
                    along -= offset * move
                    length += move * move
                touching = radii[one] + radii[other]
                # Most pairs are too far apart to matter, whatever their move.
                if other == one or square > 2 * ((least + touching) * (least + touching) + length):
                    continue
                share = min(max(along / (length + 1e-300), 0.0), 1.0)
                square += share * (share * length - 2 * along)
                least = min(least, math.sqrt(max(square, 0.0)) - touching)
            clearance[world, one] = least
