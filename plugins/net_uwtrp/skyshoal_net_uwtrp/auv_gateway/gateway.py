"""A buoy with a modem and a radio links AUVs to drones.

Each AUV reports where it is. Its drone flies above it, and then calls it up to the surface.
"""

import struct

from skyshoal import Node

BUOY = 1
# Whom a message is from and finally for, then a position in metres.
MESSAGE = struct.Struct("<2B2h")


def tell(me: Node, other: int) -> None:
    me.send(BUOY, MESSAGE.pack(me.id, other, round(me.position.east), round(me.position.north)))


async def buoy(me: Node) -> None:
    async for packet in me.packets():
        # A unicast takes whichever network the two vehicles share.
        me.send(MESSAGE.unpack(packet.data)[1], packet.data)


async def diver(me: Node, pairs: int) -> dict[str, float]:
    me.set_velocity((0, 1, 0))
    me.every(8, lambda: tell(me, me.id + pairs))
    await me.receive()
    called_at = me.time
    await me.land()
    return {"called_at": called_at, "surfaced_at": me.time}


async def spotter(me: Node, height: float = 30.0) -> None:
    await me.takeoff(height)
    async for packet in me.packets():
        auv, _, east, north = MESSAGE.unpack(packet.data)
        me.steer((east, north, height))
        if me.position.distance((east, north, height)) < 20:
            tell(me, auv)
