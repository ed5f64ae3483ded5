"""Reynolds's three rules of flocking, from what each drone hears by radio."""

import asyncio

import numpy as np

from skyshoal_swarm import Swarm


async def boids(swarm: Swarm, speed: float = 5.0, gap: float = 15.0) -> dict[str, object]:
    angle = 2 * np.pi * swarm.uniform()
    wish = speed * np.column_stack([np.cos(angle), np.sin(angle), np.zeros(len(swarm))])
    while swarm.time < 60:
        position, velocity = swarm.position, swarm.velocity
        swarm.broadcast(np.hstack([position, velocity]).astype(np.float32))
        heard = swarm.heard(max_age=0.5)
        offset = heard.data[:, :3] - position[heard.receiver]
        distance = np.linalg.norm(offset, axis=1, keepdims=True)
        away = -offset * np.maximum(gap - distance, 0) / np.maximum(distance, 0.1)
        pull = 0.02 * offset + heard.data[:, 3:] - velocity[heard.receiver]
        wish += 0.1 * (heard.sum(pull) / np.maximum(heard.count, 1)[:, None] + heard.sum(away) / 2)
        wish[:, 2] = 0
        wish *= speed / np.maximum(np.linalg.norm(wish, axis=1, keepdims=True), 0.1)
        swarm.set_velocity(wish)
        await asyncio.sleep(0.1)
    return {"neighbours": heard.count, "heading": swarm.heading}
