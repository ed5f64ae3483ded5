"""AUVs keep formation on a leader that surveys a box, with sound as their only link.

Nothing here names a network. Compare --set networks.sea.backend=aloha, or link.
"""

import asyncio
import contextlib
import itertools
import struct

from skyshoal import Node, Packet, Vec3

# At 1,000 bit/s every byte costs 8 ms, so send decimetres and cm/s: 12 bytes.
REPORT = struct.Struct("<2i2h")


async def formation(
    me: Node, beat: float = 6.0, side: float = 300.0, speed: float = 1.0, time: float = 1200.0
) -> dict[str, float | None]:
    """Everyone reports once a `beat` how far it has come from home. Vehicle 1 leads."""
    errors: list[float] = []
    leader: Packet | None = None
    heard, longest_silence = 0, 0.0

    def report() -> None:
        moved, velocity = (me.position - me.home) * 10, me.velocity * 100
        me.broadcast(REPORT.pack(*map(round, (*moved[:2], *velocity[:2]))))

    def listen(packet: Packet) -> None:
        nonlocal leader, heard, longest_silence
        heard += 1
        if packet.source == 1:
            if leader:
                longest_silence = max(longest_silence, packet.arrived_at - leader.arrived_at)
            leader = packet

    def keep_place() -> None:
        if leader is None:
            return
        east, north, v_east, v_north = REPORT.unpack(leader.data)
        velocity = Vec3(v_east, v_north, 0) / 100
        # A report is seconds old when it arrives, so reckon where the leader is by now.
        place = me.home + Vec3(east, north, 0) / 10 + velocity * (me.time - leader.sent_at)
        errors.append(place.distance(me.position))
        me.record("place_error", errors[-1])
        me.set_velocity(velocity + (place - me.position).unit() * min(0.1 * errors[-1], 1.0))

    me.on_packet(listen)
    # With equal beats, two ALOHA senders that collide once would collide for ever.
    me.every(beat * me.rng.uniform(0.98, 1.02), report)
    if me.id == 1:
        corners = itertools.cycle([(0, side, 0), (side, side, 0), (side, 0, 0), (0, 0, 0)])
        survey = [me.home + next(corners) for _ in range(1 + int(time * speed / side))]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(time):
                await me.follow_path(survey, speed)
        return {"heard": heard}
    me.every(2.0, keep_place)
    await asyncio.sleep(time)
    mean_error = sum(errors) / len(errors) if errors else None
    return {"heard": heard, "longest_silence": longest_silence, "mean_error": mean_error}
