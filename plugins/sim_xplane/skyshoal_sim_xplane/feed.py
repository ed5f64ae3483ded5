"""The link simulator's state feed: each agent hears others' states through the run's networks."""

import asyncio
import math
import random
from collections.abc import AsyncIterator
from typing import NamedTuple

import attrs

from skyshoal import Capability, CommandError, Node, Packet, Vec3
from skyshoal.backend import SECOND, nanoseconds, setting
from skyshoal_sim_xplane.controls import Dials, Instruments

# Moments within a frame: just after the vehicles' step, and just before their next.
_SAMPLE, _LAST_SEND, _HAND_OVER = 0.05, 0.5, 0.95
_STILL = 0.25
"""Seconds without a change of state after which a vehicle is known not to be turning."""


@attrs.frozen
class State:
    time: float
    """When the sender was in this state."""
    position: Vec3
    velocity: Vec3
    heading: float
    turn_rate: float
    """Of the heading, in rad/s."""
    dials: Dials | None = None
    """From a backend that has `Instruments`."""


@attrs.frozen
class FeedSettings:
    rate: float = setting(30.0, "Frames a second.", least=0.01, most=1000)
    own: bool = setting(False, "Pass the vehicle's own state through the network too.")
    network: str | None = setting(None, "The network to use. Default: all of the vehicle's.")
    max_silence: float = setting(
        1.0, "Seconds after which a silent neighbour is forgotten.", above=0, infinite=True
    )
    position_noise: float = setting(0.0, "Deviation on each axis, in metres.", least=0)
    velocity_noise: float = setting(0.0, "Deviation on each axis, in m/s.", least=0)
    heading_noise: float = setting(0.0, "Deviation in radians.", least=0)


class Frame(NamedTuple):
    own: State
    neighbours: dict[int, State]
    """The newest state of each vehicle that is heard, by id."""


class StateFeed(Capability):
    """`async for own, neighbours in me.use(StateFeed).frames(): ...`

    Delay, jitter, loss and topology are the network's. Noise is added at the sender, as its
    sensors would add it.
    """

    def __init__(self, me: Node) -> None:
        super().__init__(me)
        self._heard: dict[int, Packet] = {}
        self._changed: State | None = None
        self._random = random.Random(me.rng.getrandbits(64))
        try:
            self._instruments: Instruments | None = me.use(Instruments)
        except CommandError:
            self._instruments = None

    async def frames(self, settings: FeedSettings | None = None) -> AsyncIterator[Frame]:
        """Sends this vehicle's state, and yields what it has heard, once a frame.

        All vehicles sample at the same instants, so that their states can be compared. With
        `own`, nothing is yielded while the vehicle does not hear itself.
        """
        me, settings = self.me, settings or FeedSettings()
        period = nanoseconds(1 / settings.rate) / SECOND
        # Radios that all sent at the same instant would collide.
        send_at = self._random.uniform(_SAMPLE, _LAST_SEND)
        listening = me.on_packet(self._hear, kind=State)
        try:
            while True:
                start = math.ceil(me.time / period) * period
                await asyncio.sleep(start + _SAMPLE * period - me.time)
                state = self._disturb(self._sample(start), settings)
                await asyncio.sleep(start + send_at * period - me.time)
                me.broadcast(state, settings.network)
                if settings.own:
                    me.send(me.id, state, settings.network)
                await asyncio.sleep(start + _HAND_OVER * period - me.time)
                oldest = me.time - max(settings.max_silence, 2 * period)
                neighbours = {n: p.data for n, p in self._heard.items() if p.arrived_at >= oldest}
                if own := neighbours.pop(me.id, None) if settings.own else state:
                    yield Frame(own, neighbours)
        finally:
            listening.cancel()

    def _hear(self, packet: Packet) -> None:
        # Routes and parallel networks can reorder packets.
        if packet.data.time > self._heard.setdefault(packet.source, packet).data.time:
            self._heard[packet.source] = packet

    def _sample(self, time: float) -> State:
        me, last = self.me, self._changed
        if self._instruments:
            dials = self._instruments.dials
            turning = dials.pitch_rate * math.sin(dials.roll) + dials.yaw_rate * math.cos(
                dials.roll
            )
            turn_rate = turning / math.cos(dials.pitch)
            return State(time, me.position, me.velocity, me.heading, turn_rate, dials)
        # A backend may step more slowly than the feed, so measure between changes of state.
        if last and (last.position, last.heading) == (me.position, me.heading):
            turn_rate = last.turn_rate if time - last.time < _STILL else 0.0
            return State(time, me.position, me.velocity, me.heading, turn_rate)
        turned = math.remainder(me.heading - last.heading, math.tau) if last else 0.0
        turn_rate = turned / (time - last.time) if last else 0.0
        self._changed = State(time, me.position, me.velocity, me.heading, turn_rate)
        return self._changed

    def _disturb(self, state: State, settings: FeedSettings) -> State:
        if not (settings.position_noise or settings.velocity_noise or settings.heading_noise):
            return state
        gauss = self._random.gauss
        position, velocity = (
            Vec3(*[gauss(value, deviation) for value in vector])
            for vector, deviation in (
                (state.position, settings.position_noise),
                (state.velocity, settings.velocity_noise),
            )
        )
        heading = gauss(state.heading, settings.heading_noise) % math.tau
        return State(state.time, position, velocity, heading, state.turn_rate, state.dials)
