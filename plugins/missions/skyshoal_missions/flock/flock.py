"""A flock. Each vehicle flies a square, broadcasts where it is, and remembers its neighbours.

This is also the speed benchmark. Try it with --set vehicles.0.count=1000.
"""

import cmath
import struct

from skyshoal import Node, Packet

POSITION = struct.Struct("3d")


async def flock(
    me: Node, side: float = 100.0, speed: float = 5.0, height: float = 20.0, turned: bool = True
) -> dict[str, int]:
    neighbours: dict[int, bytes] = {}

    # A callback is the cheapest way to take packets. Unpack them when they are needed.
    def remember(packet: Packet) -> None:
        neighbours[packet.source] = packet.data

    me.on_packet(remember)
    # `every` picks a seeded moment within the period, so vehicles do not all send at once.
    me.every(0.1, lambda: me.broadcast(POSITION.pack(*me.position)))

    # `me.rng` follows from the scenario's seed and this vehicle's id. The `random` module does not.
    edge = cmath.rect(side, me.rng.uniform(0, cmath.tau) if turned else 0)
    corners = [edge, edge * (1 + 1j), edge * 1j, 0j]
    east, north, _ = me.home

    # The scenario starts us in the air. On a backend that cannot, this takes off.
    if me.position.up < 1:
        await me.takeoff(height)
    await me.follow_path([(east + c.real, north + c.imag, height) for c in corners], speed)
    return {"met": len(neighbours)}
