"""`Node`: all that an agent knows of the world."""

import logging
import operator
import random
import struct
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from skyshoal.agents.commands import PerLeg
from skyshoal.agents.inbox import Handler, Inbox, Packet
from skyshoal.agents.loop import Timer
from skyshoal.agents.outbox import Outbox
from skyshoal.agents.services import Services
from skyshoal.backend import World
from skyshoal.errors import suggest
from skyshoal.messages import BROADCAST, SECOND, Abilities, nanoseconds
from skyshoal.vec import Vec3


class _Capability(Protocol):
    name: ClassVar[str]

    def __init__(self, me: "Node") -> None: ...

    def on_post(self, data: bytes) -> None: ...


C = TypeVar("C", bound=_Capability)

_three_floats = struct.Struct("3d").unpack_from
_new = tuple.__new__


class Handle(NamedTuple):
    cancel: Callable[[], None]


class Node:
    """One vehicle, as its agent sees it. Units are SI; positions are (east, north, up)."""

    def __init__(self, host: Services, vehicle: int) -> None:
        self.id = vehicle
        """Ids count from 1, in the order of the scenario's groups."""
        self.ids = host.ids
        """Every vehicle's id, this one's too."""
        self._host, self._loop, self._commander = host, host.loop, host.commanders[vehicle]
        self._inbox = Inbox(vehicle, host.plan.inbox, host.loop, host.handlers)
        outboxes = host.networks.outboxes
        self._outboxes = [outboxes[name] for name in host.plan.vehicle(vehicle).networks]
        self._outbox_to: dict[int, Outbox] = {}
        self._positions = host.positions
        self._table, self._row = host.table, vehicle * host.states.table.strides[0]
        self._timers = 0
        self._rng: random.Random | None = None
        self._log: logging.Logger | None = None
        self._capabilities: dict[type, _Capability] = {}
        self.home = self.position
        """Where the vehicle started."""

    @property
    def time(self) -> float:
        """Seconds on the scenario's clock."""
        return self._loop.now / SECOND

    @property
    def position(self) -> Vec3:
        """Metres from the origin, as of the vehicle's latest step."""
        if (here := self._positions[self.id]) is None:
            here = self._positions[self.id] = _new(Vec3, _three_floats(self._table, self._row))
        return here

    @property
    def velocity(self) -> Vec3:
        """Metres a second over the ground."""
        return _new(Vec3, _three_floats(self._table, self._row + 24))

    @property
    def heading(self) -> float:
        """Radians clockwise from north, from 0 to 2π."""
        return float(self._host.states.heading[self.id])

    @property
    def battery(self) -> float:
        """The share of the battery that is left, from 1 to 0. NaN where the vehicle cannot tell."""
        return float(self._host.states.battery[self.id])

    @property
    def networks(self) -> tuple[str, ...]:
        """The names of this vehicle's networks, first choice first."""
        return tuple(outbox.network for outbox in self._outboxes)

    @property
    def abilities(self) -> Abilities:
        """What the vehicle can do: `takes_off`, `cruise_speed`, `top_speed` and so on."""
        return self._commander.abilities

    @property
    def origin(self) -> tuple[float, float, float]:
        """Latitude, longitude and altitude of position (0, 0, 0)."""
        origin = self._host.plan.origin
        return origin.lat, origin.lon, origin.alt

    @property
    def world(self) -> World:
        """The map that the vehicle carries: the terrain and buildings, but nothing that moves."""
        return self._host.context.world

    # Made on first use. cached_property would expose __dict__, which slows every attribute.
    @property
    def rng(self) -> random.Random:
        """This vehicle's own generator, seeded from the run's seed."""
        self._rng = self._rng or self._host.context.random("agent", self.id)
        return self._rng

    @property
    def log(self) -> logging.Logger:
        """Its lines go into the recording, with this vehicle's id and the scenario's time."""
        self._log = self._log or self._host.logger(self.id)
        return self._log

    async def takeoff(self, height: float) -> None:
        """Arms and climbs to `height` above the ground. In the air, moves to that height."""
        await self._commander.complete(self._commander.takeoff(self.position, height))

    async def goto(
        self,
        position: Sequence[float],
        speed: float | None = None,
        *,
        climb: float | None = None,
        descent: float | None = None,
    ) -> None:
        """Goes in a straight line, as fast as `speed` (horizontal), `climb` and `descent` allow."""
        await self._commander.complete(self._commander.goto(position, speed, climb, descent))

    async def follow_path(
        self,
        points: Iterable[Sequence[float]],
        speed: PerLeg = None,
        *,
        climb: PerLeg = None,
        descent: PerLeg = None,
    ) -> None:
        """Passes through the points, slowing for corners, and stops at the last.

        Each limit is one number, or a list with an entry for the leg to each point.
        """
        if points := list(points):
            await self._commander.complete(self._commander.path(points, speed, climb, descent))

    async def land(self) -> None:
        """Returns landed and disarmed. A rover stops, and an AUV surfaces."""
        await self._commander.complete(self._commander.land())

    async def recharge(self, level: float = 1.0) -> None:
        """Lands on the charger beneath, and waits until `battery` has reached `level`."""
        command = self._commander.recharge(self.position, level, self.world)
        if self.abilities.takes_off or self.abilities.planar:
            await self.land()
        await self._commander.complete(command)

    def steer(self, position: Sequence[float], speed: float | None = None) -> None:
        """Heads for `position` until the next command. Returns at once."""
        self._commander.steer(position, speed)

    def set_velocity(self, velocity: Sequence[float], yaw_rate: float | None = None) -> None:
        """Holds `velocity`, as far as the vehicle's limits allow, until the next command."""
        self._commander.set_velocity(velocity, yaw_rate)

    def send(self, to: int, data: object, network: str | None = None) -> None:
        """Sends on `network`, or on the first of this vehicle's networks that `to` shares."""
        to = operator.index(to)
        if network is not None:
            outbox = self._outbox(network, to)
        elif to in self._outbox_to:
            outbox = self._outbox_to[to]
        else:
            outbox = self._outbox_to[to] = self._outbox(None, to)
        outbox.send(self.id, to, data)

    def broadcast(self, data: object, network: str | None = None) -> None:
        """Sends to everyone in reach on `network`, or on each of this vehicle's networks."""
        outboxes = self._outboxes
        if network is not None or not outboxes:
            self._outbox(network, None).send(self.id, BROADCAST, data)
        elif len(outboxes) == 1:
            outboxes[0].send(self.id, BROADCAST, data)
        else:
            # All or none: the narrowest network is asked first.
            payload, kind = min(outboxes, key=lambda outbox: outbox.mtu).prepare(data)
            for outbox in outboxes:
                outbox.send(self.id, BROADCAST, payload, kind)

    def receive(self) -> Coroutine[Any, Any, Packet]:
        """Await it for the oldest unread packet."""
        return self._inbox.__anext__()

    def packets(self) -> AsyncIterator[Packet]:
        """For `async for`: each packet as it arrives, starting with any that wait unread."""
        return self._inbox

    def on_packet(self, callback: Handler, kind: type | None = None) -> Handle:
        """Calls back for each packet, starting with any that wait unread.

        With `kind`, it takes the typed messages of that class, and no other reader sees them.
        """
        self._inbox.listen(_callable(callback), kind)
        return Handle(partial(self._inbox.unlisten, callback, kind))

    def every(self, period: float, callback: Callable[[], Any]) -> Timer:
        """Calls back every `period` seconds, first at a seeded moment within one period."""
        if not 1e-9 <= period <= 1e9:
            raise ValueError(f"the period must be a positive number of seconds, not {period}")
        period_ns = nanoseconds(period)
        self._timers += 1
        phase_ns = 1 + self._host.context.seed("every", self.id, self._timers) % period_ns
        timer = Timer(_callable(callback), (), self.id, period_ns=period_ns)
        return self._loop.schedule(self._loop.now + phase_ns, timer)

    def sensor(self, name: str) -> Any:
        """The latest reading: a named tuple of the sensor's fields, and `time`."""
        if (reading := self._host.readings.read(self.id, name)) is None:
            raise ValueError(
                f"this vehicle has no sensor {name!r}: add it to `sensors` in the scenario. "
                + suggest(name, self._host.plan.vehicle(self.id).sensors)
            )
        return reading

    def record(self, name: str, value: float) -> None:
        """Adds a point to a time series for the report."""
        self._host.context.record(self.id, str(name), value, self._loop.now)

    def use(self, capability: type[C]) -> C:
        """A typed extra that a plugin defines. Raises `CommandError` where no backend has it."""
        if capability not in self._capabilities:
            if capability.name:
                self._host.posts.provider(self.id, capability.name)
            made = self._capabilities[capability] = capability(self)
            self._host.posts.connect(self.id, capability.name, made.on_post)
        return self._capabilities[capability]  # type: ignore[return-value]

    def _outbox(self, network: str | None, to: int | None) -> Outbox:
        if network is not None and network not in self.networks:
            raise ValueError(
                f"this vehicle is not on a network {network!r}. {suggest(network, self.networks)}"
            )
        if to is not None and not 1 <= to <= len(self.ids):
            raise ValueError(f"there is no vehicle {to}: ids run from 1 to {len(self.ids)}")
        for outbox in self._outboxes:
            if network in (None, outbox.network) and (
                to is None or outbox.network in self._host.plan.vehicle(to).networks
            ):
                return outbox
        if to is None:
            raise ValueError("this vehicle has no network: see `networks` in the scenario")
        raise ValueError(f"vehicle {to} is not on {network or 'any network of this vehicle'}")


def _callable(callback: Any) -> Any:
    if not callable(callback):
        raise TypeError(f"pass a function, not {callback!r}. Did you call it by mistake?")
    return callback
