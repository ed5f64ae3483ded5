"""`connect`: keep two wandering stations linked, by flying relays between them."""

import asyncio
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal import Scenario
from skyshoal_learn.task import Episode, Task
from skyshoal_learn.truth import Floats, Truth
from skyshoal_swarm import Heard, Swarm

HEIGHT, SPEED, RANGE = 10.0, 5.0, 40.0
_STATION_SPEED, _MAX_AGE, _SECONDS_A_HOP = 0.5, 1.0, 0.4
_WORD, _NEWS, _SIZE = 3, 4, 10
"""A packet holds its sender's position, a word of the policy's choice, and from `_NEWS` on the
freshest that it knows of each station: when that spoke, and its east and north."""


class Connect(Task):
    """An action is a velocity east and north, whether to transmit, and a word to send along."""

    action_size = 4
    steps = 400

    def __init__(self, vehicles: int = 4, neighbours: int = 2) -> None:
        if vehicles < 1 or neighbours < 1:
            raise ValueError("connect needs at least 1 of `vehicles` and of `neighbours`")
        self.vehicles, self.neighbours = vehicles, neighbours
        self.observation_size = 9 + 5 * neighbours
        self._span = RANGE * max(1.1, 0.6 * (vehicles + 1))

    def scenario(self) -> Scenario:
        stations = [
            {"backend": "rover", "agent": f"{__name__}:station", "params": {"which": which}}
            for which in range(2)
        ]
        return Scenario(
            networks={"air": {"range": RANGE, "delay": 0.005}},
            vehicles=[{"count": self.vehicles}, *stations],
        )

    def draw(self, rng: np.random.Generator) -> Episode:
        """Each relay is told where the stations start, and its place in the chain from 0 to 1."""
        count, angle = self.vehicles, rng.uniform(0, math.tau)
        end = np.array([math.sin(angle), math.cos(angle), 0]) * self._span / 2
        # Evenly round a circle, so that no two touch.
        turns = math.tau * (rng.permutation(count) + rng.random()) / count
        circle = np.column_stack([np.sin(turns), np.cos(turns), np.zeros(count)]) * (count + 2)
        relays = circle + np.append(rng.uniform(-0.3, 0.3, 2) * self._span, HEIGHT)
        places = np.arange(1, count + 1) / (count + 1)
        briefing = np.column_stack([np.tile([*-end[:2], *end[:2]], (count, 1)), places])
        return Episode(np.vstack([relays, -end, end]), briefing)

    def observe(self, swarm: Swarm, briefing: Floats) -> Floats:
        here, rows = swarm.position[:, None, :2], len(swarm)
        news = _news(swarm.heard(dtype=float, shape=_SIZE))
        is_heard = news[:, :, :1] > 0
        stations = np.where(is_heard, news[:, :, 1:], briefing[:, :4].reshape(rows, 2, 2))
        stale = np.where(is_heard[..., 0], np.minimum(swarm.time - news[:, :, 0], 5) / 5, 1)
        near = swarm.heard(_MAX_AGE, float, _SIZE).nearest(self.neighbours)
        offsets = (near.data[:, :, :2] - here) * near.known[:, :, None] / RANGE
        columns = [
            briefing[:, 4],
            swarm.velocity[:, :2] / SPEED,
            (stations - here).reshape(rows, 4) / RANGE,
            stale,
            near.known,
            offsets.reshape(rows, -1),
            near.age,
            near.data[:, :, _WORD],
        ]
        return np.column_stack(columns)

    def act(self, swarm: Swarm, briefing: Floats, action: Floats) -> None:
        position, news = swarm.position, _news(swarm.heard(dtype=float, shape=_SIZE))
        climb = np.clip(HEIGHT - position[:, 2], -1, 1)
        swarm.set_velocity(np.column_stack([action[:, :2] * SPEED, climb]))
        packet = np.column_stack([position, action[:, 3], news.reshape(len(swarm), -1)])
        swarm.broadcast(packet, where=action[:, 2] >= 0)

    def reward(self, truth: Truth) -> Floats:
        """1 while linked, less a little for each packet, and 1 for touching."""
        rewards: Floats = self._linked(truth) - 0.01 * (truth.action[:, :, 2] >= 0)
        return rewards - (truth.clearance < 0)

    def score(self, truth: Truth) -> dict[str, NDArray[Any]]:
        return {"linked": self._linked(truth), "collided": truth.collided}

    def _linked(self, truth: Truth) -> NDArray[np.bool_]:
        """(worlds, 1): whether packets have brought each station fresh news of the other."""
        linked = np.ones(len(truth.position), bool)
        for which, swarm in enumerate(truth.swarms[1:3]):
            assert swarm is not None
            spoke = _news(swarm.heard(dtype=float, shape=_SIZE))[:, 1 - which, 0]
            linked &= (spoke > 0) & (swarm.time - spoke < _SECONDS_A_HOP * (self.vehicles + 1))
        return linked[:, None]


async def station(swarm: Swarm, which: int) -> None:
    """Says where it is ten times a second, and takes a new direction every ten seconds."""
    packet, first = np.zeros((len(swarm), _SIZE)), _NEWS + 3 * which
    while True:
        angle = math.tau * swarm.uniform()
        way = np.column_stack([np.sin(angle), np.cos(angle), np.zeros(len(swarm))])
        swarm.set_velocity(way * _STATION_SPEED)
        for _ in range(100):
            packet[:, :3] = position = swarm.position
            packet[:, first], packet[:, first + 1 : first + 3] = swarm.time, position[:, :2]
            swarm.broadcast(packet)
            await asyncio.sleep(0.1)


def _news(heard: Heard) -> Floats:
    """(rows, 2, 3): the freshest that each vehicle has heard of each station, or zeros."""
    parts = [
        heard.nearest(1, -heard.data[:, first]).data[:, :, first : first + 3]
        for first in (_NEWS, _NEWS + 3)
    ]
    return np.concatenate(parts, axis=1)
