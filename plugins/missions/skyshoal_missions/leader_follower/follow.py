"""A convoy. Vehicle 1 flies a route, and each of the others trails the one before it.

Nobody can see anybody: every 100 ms a vehicle sends its position to the next, in a 74-byte
packet as in the UB-ANC Emulator paper. Add loss or delay to the network and watch the gaps.
"""

import asyncio
import struct

from skyshoal import Node, Vec3

# East, north, up, whether the sender has arrived, and padding up to 74 bytes.
REPORT = struct.Struct("<3d?49x")
ROUTE = ((60, 0, 0), (90, 30, 0), (90, 70, 0))


async def convoy(
    me: Node, gap: float = 10.0, height: float = 5.0, speed: float = 3.0
) -> dict[str, float]:
    arrived = False

    def report() -> None:
        me.send(me.id + 1, REPORT.pack(*me.position, arrived))

    await me.takeoff(height)
    if me.id + 1 in me.ids:
        me.every(0.1, report)

    if me.id == 1:
        start = me.position
        await me.follow_path([start + corner for corner in ROUTE], speed)
        result = {}
    else:
        result = {"gap": await trail(me, gap, height)}

    # Keep reporting for a while, so that the next vehicle hears that we have arrived.
    arrived = True
    await asyncio.sleep(5)
    return result


async def trail(me: Node, gap: float, height: float) -> float:
    """Follows until the vehicle ahead has arrived and we have closed up. Returns the last gap."""
    previous, speed = None, 0.0
    async for packet in me.packets():
        if packet.source != me.id - 1:
            continue
        *position, ahead_has_arrived = REPORT.unpack(packet.data)
        ahead = Vec3(*position)
        distance = ahead.distance(me.position)
        me.record("gap", distance)
        if ahead_has_arrived and abs(distance - gap) < 0.3 and me.velocity.norm() < 0.3:
            break

        # Steering at the spot behind would always lag it. So match the speed at which the
        # vehicle ahead draws away, and add a pull that closes what is left of the error.
        direction = (ahead - me.position).unit()
        if previous and packet.sent_at > previous[0]:
            moved = (ahead - previous[1]).dot(direction) / (packet.sent_at - previous[0])
            speed += 0.5 * (moved - speed)
        previous = packet.sent_at, ahead

        # Unlike a velocity, a target is safe to leave standing if the next packet never comes.
        # `steer` returns at once, and brakes for its target, so aim one braking distance on.
        lead = speed * abs(speed) / 2.5 + 0.35 * speed
        east, north, _ = ahead.toward(me.position, gap - lead)
        me.steer((east, north, me.home.up + height))
    return round(distance, 2)
