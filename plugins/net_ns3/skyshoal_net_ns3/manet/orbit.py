"""Vehicles circle, slightly out of step, so the links between them come and go.

The agents know nothing of that: the first sends to the last, and the network finds the way.
"""

import asyncio
import math

from skyshoal import Node, Vec3

RADIUS = 20.0
HEIGHT = 5.0
SPEED = 5.0
START = 20.0
"""When the circling begins. By then everyone has reached their circle."""


async def orbit(
    me: Node, rate: float = 1.0, spread_deg: float = 20.0, laps: float = 20, send_from: float = 200
) -> dict[str, int]:
    """Each vehicle starts at a random angle round its circle, from 0 to `spread_deg`."""
    phase = math.radians(me.rng.uniform(0, spread_deg))
    centre = me.home + Vec3(0, 0, HEIGHT)
    counts = {"sent": 0, "received": 0}

    def outward() -> Vec3:
        angle = phase + max(0.0, me.time - START) * SPEED / RADIUS
        return Vec3(math.cos(angle), math.sin(angle), 0)

    def circle() -> None:
        # Fly along the circle, with a pull towards the point where we should be by now.
        out = outward()
        error = centre + out * RADIUS - me.position
        me.set_velocity(Vec3(-out.north, out.east, 0) * SPEED + error)

    def send() -> None:
        if me.time >= send_from:
            me.send(me.ids[-1], counts["sent"].to_bytes(7))
            counts["sent"] += 1

    def count(_: object) -> None:
        counts["received"] += 1

    me.on_packet(count)
    await me.takeoff(HEIGHT)
    await me.goto(centre + outward() * RADIUS)
    await asyncio.sleep(START - me.time)

    timers = [me.every(0.2, circle)]
    if me.id == 1:
        timers.append(me.every(1 / rate, send))
    await asyncio.sleep(laps * math.tau * RADIUS / SPEED)
    for timer in timers:
        timer.cancel()
    await me.land()
    return counts
