import asyncio

from skyshoal import Node


async def beacon(me: Node, rate: float = 1.0) -> None:
    me.on_packet(lambda packet: None)
    while True:
        await asyncio.sleep(me.rng.expovariate(rate))
        me.broadcast(b"here")
