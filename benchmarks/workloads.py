"""The benchmarks' agents: flock and chain, and the flock written in each ordinary way."""

import asyncio
import cmath
import struct

import attrs

from skyshoal import Vec3

POSITION = struct.Struct("3d")


@attrs.frozen
class Here:
    position: Vec3


async def fly_squares(me):
    edge, (east, north, up) = cmath.rect(100, me.rng.uniform(0, cmath.tau)), me.home
    corners = [edge, edge * (1 + 1j), edge * 1j, 0j]
    while True:
        await me.follow_path([(east + c.real, north + c.imag, up) for c in corners], 5)


async def flock(me, reading="callback", timing="every", typed=False, padding=0, sensors=()):
    neighbours, tail = {}, bytes(padding)

    def remember(packet):
        neighbours[packet.source] = packet.data

    def ignore(packet):
        pass

    def steer(packet):
        neighbours[packet.source] = packet.data
        me.steer(Vec3(*POSITION.unpack(packet.data)).toward(me.position, 30))

    def chase(packet):
        neighbours[packet.source] = packet.data
        me.steer(POSITION.unpack(packet.data), 1)

    async def iterate():
        async for packet in me.packets():
            neighbours[packet.source] = packet.data

    async def receive():
        while True:
            packet = await me.receive()
            neighbours[packet.source] = packet.data

    def announce():
        me.broadcast(POSITION.pack(*me.position))

    def announce_otherwise():
        for name in sensors:
            me.sensor(name)
        me.broadcast(Here(me.position) if typed else POSITION.pack(*me.position) + tail)

    tell = announce_otherwise if typed or padding or sensors else announce

    async def sleep_loop():
        while True:
            tell()
            await asyncio.sleep(0.1)

    callback = {"callback": remember, "ignore": ignore, "steer": steer, "chase": chase}.get(reading)
    jobs = [asyncio.Event().wait() if callback in (steer, chase) else fly_squares(me)]
    if callback:
        me.on_packet(callback)
    else:
        jobs.append(iterate() if reading == "packets" else receive())
    if timing == "every":
        me.every(0.1, tell)
    else:
        jobs.append(sleep_loop())
    await asyncio.gather(*jobs)


async def chain(me):
    def follow(packet):
        me.steer(Vec3(*POSITION.unpack(packet.data)).toward(me.position, 10), 5)

    if me.id < len(me.ids):
        me.every(0.1, lambda: me.send(me.id + 1, POSITION.pack(*me.position)))
    me.on_packet(follow)
    await (fly_squares(me) if me.id == 1 else asyncio.Event().wait())


async def thinker(me):
    """The flock, with about 2 ms of arithmetic ten times a second."""
    me.every(0.1, lambda: sum(number * number for number in range(40_000)))
    await flock(me)
