"""A relay race: each vehicle hops east, and on arriving tells the next one to go.

This is the first experiment of the UB-ANC Emulator paper, and the place to start reading.
An agent is an ordinary `async def`. It runs once for each vehicle, and `me` is that vehicle.
"""

import asyncio

from skyshoal import Node


async def relay(
    me: Node, height: float = 5.0, hop: float = 5.0, hover: float = 20.0
) -> dict[str, float]:
    # The scenario's `params` fill the keyword arguments. Ids count from 1.
    if me.id > 1:
        packet = await me.receive()
        me.log.info("vehicle %d says go", packet.source)

    armed = me.time
    # Each of these returns when the vehicle has done it. Positions are (east, north, up).
    await me.takeoff(height)
    east, north, up = me.home
    await me.goto((east + hop, north, up + height))

    # Radios lose packets, so say it once a second for as long as we hover. Timers and
    # asyncio.sleep run on the scenario's clock: these 20 s pass in a few milliseconds.
    if me.id + 1 in me.ids:
        me.send(me.id + 1, b"go")
        reminder = me.every(1.0, lambda: me.send(me.id + 1, b"go"))
        await asyncio.sleep(hover)
        reminder.cancel()
    else:
        await asyncio.sleep(hover)

    landing = me.time
    await me.land()
    # What an agent returns goes into summary.json.
    return {"armed": round(armed, 2), "landing": round(landing, 2), "disarmed": round(me.time, 2)}
