"""A sender hovers at 20 stops, 5 m apart, and a receiver on the ground counts what it hears."""

import asyncio
import contextlib
import struct

from skyshoal import Node

STOPS = 20
STEP = 5.0
HEIGHT = 5.0
# The number of the stop, padded to the paper's 7 bytes.
PROBE = struct.Struct("<B6x")


async def sender(me: Node, packets: int = 1000, rate: float = 100.0) -> None:
    """The paper sends one packet a second. No battery lasts those five hours, so we send faster."""
    await me.takeoff(HEIGHT)
    for stop in range(STOPS):
        await me.goto((STEP * (stop + 1), 0, HEIGHT))
        # `goto` returns within 0.3 m, and near the limit that much changes the count.
        await asyncio.sleep(3)
        for _ in range(packets):
            me.broadcast(PROBE.pack(stop))  # on every network that the vehicle has
            await asyncio.sleep(1 / rate)


async def receiver(me: Node, patience: float = 60.0) -> dict[str, list[int]]:
    """Returns, for each network, how many packets came from each stop."""
    heard = {network: [0] * STOPS for network in me.networks}
    with contextlib.suppress(TimeoutError):
        while True:
            async with asyncio.timeout(patience):
                packet = await me.receive()
            (stop,) = PROBE.unpack(packet.data)
            heard[packet.network][stop] += 1
    return heard
