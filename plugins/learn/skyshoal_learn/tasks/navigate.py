"""`navigate`: reach goals without collisions, knowing the others only by their broadcasts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal import Scenario
from skyshoal_common.compiled import Runner, Table, kernel
from skyshoal_learn.task import Episode, Task
from skyshoal_learn.truth import Floats, Truth
from skyshoal_swarm import Swarm

HEIGHT, SPEED, RADIUS, RANGE = 10.0, 3.0, 1.0, 30.0
ARRIVED_WITHIN = 1.0
_CELL, _JITTER = 5.0, 0.75
"""Starts and goals lie this near the middles of distinct cells, so that no two touch."""
_SAFE_GAP, _SIGHT, _MAX_AGE = 1.0, 10.0, 1.0
_COMPILE_FROM = 16
"""Rows. An aircraft's one row must not wait for numba in mid-air."""
_OWN, _EACH = 3, 6
"""The columns of an observation for the vehicle itself, and for each neighbour."""


class Navigate(Task):
    """Observations and actions are in each vehicle's own frame: towards its goal, and to the left
    of that. So what is learnt for one direction holds for all."""

    action_size = 2

    def __init__(self, vehicles: int = 4, neighbours: int = 3) -> None:
        if vehicles < 1 or neighbours < 1:
            raise ValueError("navigate needs at least 1 of `vehicles` and of `neighbours`")
        self.vehicles, self.neighbours = vehicles, neighbours
        self.observation_size = _OWN + _EACH * neighbours
        self._side = math.ceil(2 * math.sqrt(vehicles))
        # Time for the longest way, and as much as a detour and stopping take.
        self.steps = round((math.sqrt(2) * _CELL * (self._side - 1) / SPEED + 8) / self.period)

    def scenario(self) -> Scenario:
        return Scenario(
            networks={"air": {"range": RANGE, "delay": 0.005}},
            vehicles=[{"count": self.vehicles, "radius": RADIUS}],
        )

    def draw(self, rng: np.random.Generator) -> Episode:
        side, count = self._side, self.vehicles
        cells = rng.random((2, side * side)).argsort()[:, :count]
        points = rng.uniform(-_JITTER, _JITTER, (2, count, 3))
        points[..., 0] += cells % side * _CELL
        points[..., 1] += cells // side * _CELL
        points[..., 2] = HEIGHT
        return Episode(positions=points[0], briefing=points[1])

    def observe(self, swarm: Swarm, briefing: Floats) -> Floats:
        near = swarm.heard(_MAX_AGE, float, 6).nearest(self.neighbours)
        seen = np.zeros((len(swarm), _OWN + _EACH * self.neighbours))
        see = Runner(compile=len(swarm) >= _COMPILE_FROM).function(_see)
        see(swarm.position, swarm.velocity, briefing, near.known, near.age, near.data, seen)
        return seen

    def act(self, swarm: Swarm, briefing: Floats, action: Floats) -> None:
        position, velocity = swarm.position, np.empty((len(swarm), 3))
        steer = Runner(compile=len(swarm) >= _COMPILE_FROM).function(_steer)
        steer(position, briefing, action, velocity)
        swarm.set_velocity(velocity)
        swarm.broadcast(np.concatenate((position, swarm.velocity), axis=1))

    def reward(self, truth: Truth) -> Floats:
        rewards = np.empty(truth.clearance.shape)
        pay = Runner(compile=True).function(_pay)
        pay(truth.previous, truth.position, truth.briefing, truth.clearance, rewards)
        return rewards

    def score(self, truth: Truth) -> dict[str, NDArray[Any]]:
        there = np.linalg.norm(truth.briefing - truth.position, axis=2) < ARRIVED_WITHIN
        return {"arrived": there & ~truth.collided, "collided": truth.collided}


@kernel
def _way(here: Table, goal: Table) -> tuple[float, float, float]:
    """The level distance to the goal, and the east and north of its direction."""
    east, north = goal[0] - here[0], goal[1] - here[1]
    distance = math.sqrt(east * east + north * north)
    return (distance, east / distance, north / distance) if distance else (0.0, 1.0, 0.0)


@kernel
def _turned(x: float, y: float, cos: float, sin: float, scale: float) -> tuple[float, float]:
    """Turned anticlockwise, and scaled."""
    return (x * cos - y * sin) * scale, (x * sin + y * cos) * scale


@kernel
def _see(
    position: Table, velocity: Table, goal: Table, known: Table, age: Table, said: Table, out: Table
) -> None:
    for row in range(len(out)):
        here, moving, seen = position[row], velocity[row], out[row]
        distance, cos, sin = _way(here, goal[row])
        seen[0] = min(distance, _SIGHT) / SPEED
        seen[1], seen[2] = _turned(moving[0], moving[1], cos, -sin, 1 / SPEED)
        for place in range(known.shape[1]):
            if not known[row, place]:
                break
            packet, stale, at = said[row, place], age[row, place], _OWN + _EACH * place
            east = packet[0] + packet[3] * stale - here[0]
            north = packet[1] + packet[4] * stale - here[1]
            apart = math.sqrt(east * east + north * north)
            # All fade with distance, so that a neighbour out of sight looks like none.
            nearness = 2 * max(0.0, 1 - apart / _SIGHT)
            seen[at], seen[at + 1] = nearness, stale * nearness / 2
            seen[at + 2], seen[at + 3] = _turned(east, north, cos, -sin, nearness / (apart + 1e-9))
            east, north = packet[3] - moving[0], packet[4] - moving[1]
            seen[at + 4], seen[at + 5] = _turned(east, north, cos, -sin, nearness / SPEED)


@kernel
def _steer(position: Table, goal: Table, action: Table, velocity: Table) -> None:
    for row in range(len(velocity)):
        _, cos, sin = _way(position[row], goal[row])
        ahead, left = action[row, 0], action[row, 1]
        speed = SPEED / max(1.0, math.sqrt(ahead * ahead + left * left))
        velocity[row, 0], velocity[row, 1] = _turned(ahead, left, cos, sin, speed)
        velocity[row, 2] = min(max(goal[row, 2] - position[row, 2], -1.0), 1.0)


@kernel
def _pay(before: Table, after: Table, goal: Table, clearance: Table, rewards: Table) -> None:
    """Metres of progress, a little for being there, and a loss for coming close or touching."""
    for world in range(len(rewards)):
        for row in range(rewards.shape[1]):
            was = _way(before[world, row], goal[world, row])[0]
            now = _way(after[world, row], goal[world, row])[0]
            gap = clearance[world, row]
            danger = 0.5 * max(0.0, 1 - gap / _SAFE_GAP) + (gap < 0)
            rewards[world, row] = 0.5 * (was - now) + 0.1 * max(0.0, 1 - now) - danger
