"""Each drone flies to the spot opposite its own, so that all of their paths meet in the middle."""

import asyncio

from skyshoal import Node
from skyshoal_navigation import Avoidance


async def cross(
    me: Node, height: float = 20.0, speed: float = 8.0, separation: float = 4.0, avoid: bool = True
) -> dict[str, float]:
    # From here on it broadcasts where it is, and notes the beacons that reach it.
    avoidance = Avoidance(me, separation=separation)
    await me.takeoff(height)
    began, goal = me.time, (-me.home.east, -me.home.north, me.position.up)
    if avoid:
        await avoidance.goto(goal, speed)
    else:
        await me.goto(goal, speed)
    crossing_time = me.time - began

    # Others are still on their way, so go on making room for a while.
    await (avoidance.hold(10) if avoid else asyncio.sleep(10))
    await me.land()
    return {"crossing_time": round(crossing_time, 1)}
