"""The benchmarks' flock as an array agent."""

import asyncio

import numpy as np

from skyshoal_swarm import Swarm


async def fly_squares(swarm):
    corners = 100 * np.exp(2j * np.pi * swarm.uniform(1)) * [1, 1 + 1j, 1j, 0]
    paths = swarm.home[:, None] + np.stack([corners.real, corners.imag, 0 * corners.real], axis=2)
    while True:
        await swarm.follow_path(paths, 5)


async def array_flock(swarm: Swarm):
    """Each round, every vehicle tells its position, and its neighbours' latest are listed."""
    flying = asyncio.create_task(fly_squares(swarm))
    while not flying.done():
        swarm.broadcast(swarm.position)
        await asyncio.sleep(0.1)
        swarm.heard(max_age=1.0)
