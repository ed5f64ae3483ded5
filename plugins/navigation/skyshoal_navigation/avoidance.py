"""`Avoidance`: moves a vehicle while it keeps clear of those that it has heard or sensed."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from skyshoal import CommandError, Node, Superseded, Vec3
from skyshoal_navigation.orca import (
    FIRM,
    Floats,
    Limits,
    Neighbours,
    best_velocity,
    braking_limits,
    orca_limits,
)
from skyshoal_navigation.pursuit import Pursuit
from skyshoal_navigation.routes import CLEARANCE, path_for
from skyshoal_navigation.traffic import Beacon, Traffic
from skyshoal_world.landscape import Landscape

_MOST_NEIGHBOURS = 12
_RESPONSE = 0.5
"""Seconds that a vehicle takes to act on a new velocity."""
_KEEP_RIGHT = 0.6
"""Radians that a vehicle turns when it is brought to a stand, so that a crowd circles."""
_MAP_MARGIN = 2.0
"""Metres that giving way leaves to the ground, to walls and to no-fly zones."""
_COMPASS = np.array(
    [(math.sin(k * math.tau / 12), math.cos(k * math.tau / 12), 0) for k in range(12)]
)
_PROBES = np.concatenate([_COMPASS, [(0, 0, -1)]])


class _Pause(asyncio.Future[None]):
    """A sleep that calls back in the very call that cancels it. A task learns of that only later,
    when stopping the vehicle would undo the canceller's next command."""

    def __init__(self, seconds: float, on_cancel: Callable[[], None]) -> None:
        super().__init__()
        self._on_cancel = on_cancel
        self._timer = self.get_loop().call_later(seconds, self.set_result, None)

    def cancel(self, msg: object = None) -> bool:
        self._timer.cancel()
        self._on_cancel()
        return super().cancel(msg)


class Avoidance:
    """From its making, the vehicle broadcasts beacons and listens for those of others."""

    def __init__(
        self,
        me: Node,
        *,
        separation: float = 4.0,
        horizon: float = 5.0,
        period: float = 0.2,
        beacon_period: float | None = None,
        memory: float = 3.0,
        network: str | None = None,
        sensor: str | None = None,
    ) -> None:
        numbers = {"separation": separation, "horizon": horizon, "period": period, "memory": memory}
        for name, value in numbers.items():
            if not 0 < value < math.inf:
                raise ValueError(f"{name} must be a positive number, not {value}")
        self._me, self._separation, self._horizon = me, separation, horizon
        self._period, self._network = period, network
        self._traffic = Traffic(me, memory, sensor)
        self._gave_way_at = -math.inf
        self._steering: Pursuit | None = None
        silent = beacon_period == math.inf
        self._timer = None if silent else me.every(beacon_period or period, self._announce)

    def close(self) -> None:
        """Stops the beacons, and the listening."""
        if self._timer:
            self._timer.cancel()
        self._traffic.listening.cancel()

    async def goto(self, position: Sequence[float], speed: float | None = None) -> None:
        """As `me.goto`, giving way as it goes."""
        await self.follow_path([position], speed)

    async def navigate(
        self,
        goal: Sequence[float],
        speed: float | None = None,
        *,
        clearance: float = CLEARANCE,
        ceiling: float | None = None,
    ) -> None:
        """As `navigate`, giving way as it goes."""
        await self.follow_path(path_for(self._me, goal, clearance, ceiling), speed)

    async def follow_path(
        self, points: Iterable[Sequence[float]], speed: float | None = None
    ) -> None:
        """As `me.follow_path`, giving way as it goes. It waits while the last point is taken."""
        me, can = self._me, self._me.abilities
        if not (path := [self._reachable(point) for point in points]):
            return
        pursuit = self._pursuit(path, speed)

        def arrived() -> bool:
            near = abs(path[-1] - self._position()) <= max(can.arrival_radius, 0.5)
            return pursuit.on_last_leg and near and abs(me.velocity) <= max(can.arrival_speed, 0.5)

        await self._steer(pursuit, arrived)

    async def hold(self, seconds: float = math.inf) -> None:
        """Stays where it is, but steps aside for others."""
        until = self._me.time + seconds
        await self._steer(self._pursuit([self._position()], None), lambda: self._me.time >= until)

    def safe_velocity(self, wanted: Sequence[float]) -> Vec3:
        """The nearest velocity that keeps clear. To steer by yourself, call this every period."""
        me, can = self._me, self._me.abilities
        if not can.moves or can.least_speed or can.turn_radius:
            raise CommandError("avoidance needs a vehicle that can stop, and move off any way")
        self._gave_way_at = me.time
        wish, velocity = np.array(Vec3(*wanted), float), np.array(me.velocity)
        others = self._threats(velocity, wish)
        top = min(0.999 * can.top_speed, max(can.cruise_speed, math.hypot(*wish[:2])))
        if not len(others.share):
            return self._within_limits(wanted, top)
        acceleration = np.array([can.acceleration, can.acceleration, can.vertical_acceleration])
        lag = self._period + _RESPONSE
        limits = [
            orca_limits(velocity, others, self._separation, self._horizon),
            braking_limits(velocity, others, self._separation, acceleration, lag),
        ]
        safe = best_velocity(wish, *limits)
        if safe is not wish:
            wish = _turned_right(wish, safe)
            safe = best_velocity(wish, *limits, self._map_limits(np.array(wanted, float)))
        return self._within_limits(safe.tolist(), top)

    def _within_limits(self, velocity: Sequence[float], top_speed: float) -> Vec3:
        (east, north, up), can = velocity, self._me.abilities
        share = top_speed / max(math.hypot(east, north), top_speed)
        up = 0.0 if can.planar else min(max(up, -can.descent), can.climb)
        return Vec3(east * share, north * share, up)

    def _announce(self) -> None:
        me = self._me
        gives_way = me.time - self._gave_way_at <= 2 * self._period
        me.broadcast(Beacon.of(me.position, me.velocity, gives_way), self._network)

    def _position(self) -> Vec3:
        here = self._me.position
        return Vec3(here.east, here.north) if self._me.abilities.planar else here

    def _reachable(self, position: Sequence[float]) -> Vec3:
        point, can = Vec3(*map(float, position)), self._me.abilities
        if len(position) != 3 or not abs(point) < 1e12:
            raise ValueError(f"need three finite numbers, not {position!r}")
        if not can.floor <= point.up <= can.ceiling:
            raise CommandError(
                f"cannot reach {point}: `up` must be {can.floor:g} to {can.ceiling:g}"
            )
        return Vec3(point.east, point.north) if can.planar else point

    def _pursuit(self, path: list[Vec3], speed: float | None) -> Pursuit:
        can = self._me.abilities
        speed = can.cruise_speed if speed is None else speed
        if not 0 < speed < math.inf:
            raise ValueError(f"speed must be a positive number, not {speed}")
        if speed > can.top_speed:
            raise CommandError(f"cannot move at {speed:g} m/s: it does up to {can.top_speed:g} m/s")
        return Pursuit([self._position(), *path], speed, can, 1.5 * self._separation)

    async def _steer(self, pursuit: Pursuit, done: Callable[[], bool]) -> None:
        me, self._steering = self._me, pursuit

        def stop() -> None:
            if self._steering is pursuit:
                self._steering = None
                with contextlib.suppress(CommandError):  # it may have crashed, or be on the ground
                    me.set_velocity(Vec3())

        try:
            while True:
                wanted = pursuit.velocity(self._position(), abs(me.velocity))
                if done():
                    return
                me.set_velocity(self.safe_velocity(wanted))
                await _Pause(self._period, on_cancel=stop)
                if self._steering is not pursuit:
                    raise Superseded("a later command replaced this one")
        finally:
            stop()

    def _threats(self, velocity: Floats, wish: Floats) -> Neighbours:
        """The neighbours that could be reached soonest, if within the horizon."""
        others = self._traffic.neighbours()
        if self._me.abilities.planar:
            level = abs(others.offset[:, 2]) < self._separation
            others = Neighbours(*(each[level] for each in others))
            others.offset[:, 2] = others.velocity[:, 2] = 0
        gap = np.linalg.norm(others.offset, axis=1) - self._separation
        closing = np.maximum(
            *(np.linalg.norm(others.velocity - own, axis=1) for own in (velocity, wish))
        )
        seconds = gap / (closing + 1)
        soonest = seconds.argsort(kind="stable")[:_MOST_NEIGHBOURS]
        soonest = soonest[seconds[soonest] < self._horizon]
        return Neighbours(*(each[soonest] for each in others))

    def _map_limits(self, wanted: Floats) -> Limits:
        """Giving way must leave it room to stop before the ground, a wall or a zone."""
        me, can, world = self._me, self._me.abilities, self._me.world
        here, reach = np.array(me.position), _MAP_MARGIN + can.cruise_speed * self._horizon
        room = np.full(len(_PROBES), np.inf)
        if isinstance(world, Landscape):
            start = here + np.array([0, 0, 0.5 * can.planar])
            ends = start + _PROBES * reach
            room = reach * np.minimum(
                world.first_hit(start, ends), world.first_forbidden(start, ends)
            )
        room[-1] = min(room[-1], here[2] - max(can.floor, float(world.ground(here))))
        room = np.append(room, can.ceiling - here[2])
        towards = np.concatenate([_PROBES, [(0, 0, 1)]])
        braking = np.where(towards[:, 2], can.vertical_acceleration, can.acceleration) / 2
        lost = braking * (self._period + _RESPONSE)
        most = np.sqrt(2 * braking * np.maximum(room - _MAP_MARGIN, 0) + lost**2) - lost
        most[-2:] = 0 if can.planar else np.minimum(most[-2:], [can.descent, can.climb])
        most = np.maximum(most, (towards * wanted).sum(axis=1))
        near = np.isfinite(most)
        return Limits(-towards[near], -most[near], np.full(near.sum(), 3 * FIRM))


def _turned_right(wish: Floats, safe: Floats) -> Floats:
    """The more that others hold it back, the more it turns."""
    held_back = 1 - (wish * safe).sum() / max((wish * wish).sum(), 1e-9)
    angle = _KEEP_RIGHT * min(max(held_back, 0), 1)
    sine, cosine, (east, north, up) = math.sin(angle), math.cos(angle), wish
    # Eastbound ones climb and westbound ones sink, and those going up or down also get a side.
    return np.array(
        [cosine * east + sine * (north - up), cosine * north - sine * east, up + sine * east / 2]
    )
