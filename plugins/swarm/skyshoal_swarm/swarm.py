"""`Swarm`: all that an array agent knows of the world."""

import logging
import math
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from skyshoal.backend import SECOND, Abilities, Command, World
from skyshoal.errors import suggest
from skyshoal.hosting import Commander, Services
from skyshoal_swarm.commands import Commands
from skyshoal_swarm.heard import Heard
from skyshoal_swarm.radios import Radios
from skyshoal_swarm.receiver import Receiver
from skyshoal_swarm.rows import chosen_rows, per_row

Where = ArrayLike | None
"""A boolean for each row. `None` is all of them."""


class Swarm:
    """A group of vehicles, a row each, in the order of `ids`. Every array that it gives is a copy.

    Wherever a call takes a row a vehicle, one row will do for all, except for a packet's `data`.
    Commands pass over the rows that are not `alive`.
    """

    def __init__(self, host: Services, vehicles: Sequence[int], receiver: Receiver) -> None:
        ids = self._ids = np.array(vehicles)
        self._host, self._receiver = host, receiver
        unbroken = vehicles[-1] - vehicles[0] + 1 == len(ids)
        self._picks = slice(vehicles[0], vehicles[-1] + 1) if unbroken else ids
        self._commands = Commands(host, ids, receiver.runner)
        phases_ns = np.array([host.phase_ns(each) for each in vehicles])
        self._radios = Radios(host, ids, phases_ns, receiver.runner)
        self._alive, self._running = np.ones((2, len(ids)), bool)
        self._row_of = np.full(len(host.states), -1, np.int32)
        self._row_of[ids] = np.arange(len(ids))
        self._dice, self._draws = host.context.dice("swarm", of=ids[:, None]), 0
        self._home = self.position
        self.log: logging.Logger = host.logger(vehicles[0])
        """Its lines go into the recording, under the first vehicle's id."""

    def __len__(self) -> int:
        return len(self._ids)

    @property
    def ids(self) -> NDArray[np.int64]:
        return self._ids.copy()

    @property
    def all_ids(self) -> Sequence[int]:
        """Every vehicle's id, in this group or another."""
        return self._host.ids

    @property
    def time(self) -> float:
        return self._host.loop.now / SECOND

    @property
    def position(self) -> NDArray[np.float64]:
        return self._host.states.position[self._picks].copy()

    @property
    def velocity(self) -> NDArray[np.float64]:
        return self._host.states.velocity[self._picks].copy()

    @property
    def heading(self) -> NDArray[np.float64]:
        return np.array(self._host.states.heading[self._picks])

    @property
    def battery(self) -> NDArray[np.float64]:
        """The share that is left, from 1 to 0. NaN where a vehicle cannot tell."""
        return np.array(self._host.states.battery[self._picks])

    @property
    def home(self) -> NDArray[np.float64]:
        """Where each vehicle started."""
        return self._home.copy()

    @property
    def alive(self) -> NDArray[np.bool_]:
        """False once a vehicle is killed, crashed, flat, or taken over by a person."""
        return self._alive.copy()

    @property
    def busy(self) -> NDArray[np.bool_]:
        """Whether each vehicle is in the middle of an awaited command."""
        return self._commands.busy.copy()

    @property
    def abilities(self) -> Abilities:
        """What the first vehicle can do. A group's vehicles are of one kind."""
        return self._commands.commanders[0].abilities

    @property
    def networks(self) -> tuple[str, ...]:
        return self._radios.networks

    @property
    def origin(self) -> tuple[float, float, float]:
        origin = self._host.plan.origin
        return origin.lat, origin.lon, origin.alt

    @property
    def world(self) -> World:
        return self._host.context.world

    def uniform(self, *shape: int) -> NDArray[np.float64]:
        """Random numbers from 0 to 1, with this shape for each row.

        A row's draws follow from the seed, its vehicle and the number of calls so far.
        """
        return self._dice.uniform(*self._keys(shape)).reshape(len(self), *shape)

    def normal(self, *shape: int) -> NDArray[np.float64]:
        """As `uniform`, but from the standard normal distribution."""
        return self._dice.normal(*self._keys(shape)).reshape(len(self), *shape)

    def steer(
        self, position: ArrayLike, speed: ArrayLike | None = None, *, where: Where = None
    ) -> None:
        """Heads for `position` until the next command. Returns at once."""
        self._commands.steer(self._able(where), position, speed)

    def set_velocity(
        self, velocity: ArrayLike, yaw_rate: ArrayLike | None = None, *, where: Where = None
    ) -> None:
        """Holds `velocity`, as far as the vehicles' limits allow, until the next command."""
        self._commands.set_velocity(self._able(where), velocity, yaw_rate)

    async def takeoff(self, height: ArrayLike, *, where: Where = None) -> None:
        """Returns when every vehicle has climbed to its height above the ground."""
        heights, here = per_row("height", height, len(self)).tolist(), self.position.tolist()
        await self._commands.complete(
            self._able(where), lambda one, row: one.takeoff(here[row], heights[row])
        )

    async def goto(
        self, position: ArrayLike, speed: ArrayLike | None = None, *, where: Where = None
    ) -> None:
        """Returns when every vehicle has arrived."""
        targets, speeds = per_row("position", position, len(self), 3).tolist(), self._speeds(speed)
        await self._commands.complete(
            self._able(where), lambda one, row: one.goto(targets[row], speeds[row])
        )

    async def follow_path(
        self, points: ArrayLike, speed: ArrayLike | None = None, *, where: Where = None
    ) -> None:
        """`points` has the shape (rows, points, 3). Returns when every vehicle is at its last."""
        length = np.shape(points)[-2] if np.ndim(points) > 1 else 1
        paths, speeds = (
            per_row("points", points, len(self), length, 3).tolist(),
            self._speeds(speed),
        )
        if length:
            await self._commands.complete(
                self._able(where), lambda one, row: one.path(paths[row], speeds[row])
            )

    async def land(self, *, where: Where = None) -> None:
        """Returns when every vehicle has landed and disarmed."""
        await self._commands.complete(self._able(where), lambda one, row: one.land())

    async def recharge(self, level: ArrayLike = 1.0, *, where: Where = None) -> None:
        """Lands on the chargers beneath, and returns when every `battery` has reached `level`."""
        levels, here = per_row("level", level, len(self)).tolist(), self.position.tolist()

        def command(one: Commander, row: int) -> Command:
            return one.recharge(here[row], levels[row], self.world)

        self._commands.check(self._able(where), command)
        if self.abilities.takes_off or self.abilities.planar:
            await self.land(where=where)
        await self._commands.complete(self._able(where), command)

    def broadcast(
        self, data: ArrayLike, network: str | None = None, *, where: Where = None
    ) -> None:
        """A packet from each vehicle, holding the raw bytes of its row.

        Each leaves at its vehicle's seeded phase, within 0.1 s, as a `Node`'s would.
        """
        self._radios.broadcast(chosen_rows(where, self._running), data, network)

    def send(
        self, to: ArrayLike, data: ArrayLike, network: str | None = None, *, where: Where = None
    ) -> None:
        """As `broadcast`, but each packet is for one vehicle's id."""
        self._radios.send(chosen_rows(where, self._running), to, data, network)

    def heard(
        self,
        max_age: float = math.inf,
        dtype: DTypeLike | None = None,
        shape: int | tuple[int, ...] = (),
    ) -> Heard:
        """The latest packet that each vehicle has from each sender, if sent within `max_age`.

        It takes the packets that are as large as a row of what this swarm last sent, and reads
        them as such rows. Give `dtype` and `shape` for other packets, or before any send.
        """
        if not max_age >= 0:
            raise ValueError(f"max_age must be at least 0 seconds, not {max_age}")
        if dtype is None and shape != ():
            raise ValueError(f"`shape` needs a `dtype`, as in `heard(dtype=float, shape={shape})`")
        like = self._radios.like if dtype is None else np.empty(shape, dtype)
        if like is None:
            raise ValueError(
                "this swarm has sent nothing, so say how to read packets, as in "
                "`heard(dtype=float, shape=3)`"
            )
        now_ns, receiver = self._host.loop.now, self._receiver
        since_ns = now_ns - round(min(max_age * SECOND, now_ns))
        entries = receiver.latest(like.nbytes).since(since_ns, self._row_of)
        return Heard(entries, now_ns, like, self.position, receiver.runner)

    def sensor(self, name: str) -> Any:
        """The latest readings: a named tuple with an array for each field, and `time`.

        A field that is a list, such as a camera's `detections`, is a named tuple of arrays with an
        entry for each item. Its `row` says whose that is.
        """
        first = int(self._ids[0])
        if (columns := self._host.readings.read_many(self._ids, name)) is None:
            raise ValueError(
                f"these vehicles have no sensor {name!r}: add it to `sensors` in the scenario. "
                + suggest(name, self._host.plan.vehicle(first).sensors)
            )
        return columns

    def record(self, name: str, values: ArrayLike, *, where: Where = None) -> None:
        """Adds a point to each vehicle's time series for the report."""
        rows = chosen_rows(where, self._running)
        chosen = per_row("values", values, len(self)).take(rows).tolist()
        times, names = repeat(self._host.loop.now), repeat(str(name))
        self._host.context.notes.series += zip(
            times, self._ids.take(rows).tolist(), names, chosen, strict=False
        )

    def _able(self, where: Where) -> NDArray[np.intp]:
        return chosen_rows(where, self._alive)

    def _speeds(self, speed: ArrayLike | None) -> list[float | None]:
        return [None] * len(self) if speed is None else per_row("speed", speed, len(self)).tolist()

    def _keys(self, shape: tuple[int, ...]) -> tuple[Any, ...]:
        self._draws += 1
        own_ids = self._host.context.own_ids(self._ids)
        return self._draws, own_ids[:, None] << 32 | np.arange(math.prod(shape))
