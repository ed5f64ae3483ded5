"""An agent that flies a mission file, on any vehicle backend."""

import asyncio
import contextlib
import math
from pathlib import Path

from skyshoal import CommandError, Node, ScenarioError, Vec3
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_local
from skyshoal_planner.waypoints import LAND, RETURN, TAKEOFF, WAYPOINT, Item, read_mission

_LOITER_FOR_EVER, _LOITER_TIME, _LOITER_TO_HEIGHT, _SPLINE = 17, 19, 31, 82
_VTOL_TAKEOFF, _VTOL_LAND, _DELAY, _CONDITION_DELAY, _JUMP, _CHANGE_SPEED = (
    84,
    85,
    93,
    112,
    177,
    178,
)
_LAST_NAVIGATION = 95
_PLACES = (WAYPOINT, _SPLINE, _LOITER_FOR_EVER, _LOITER_TIME, _LOITER_TO_HEIGHT)
_KNOWN = (*_PLACES, TAKEOFF, _VTOL_TAKEOFF, LAND, _VTOL_LAND, RETURN, _DELAY)
_ABOVE_SEA, _ABOVE_GROUND = (0, 5), (3, 6, 10, 11)
_FARTHEST = 100_000


async def mission(me: Node, file: Path, speed: float | None = None) -> dict[str, float]:
    """Flies the waypoints, takeoffs, landings, loiters, delays, jumps and changes of speed.

    Returns the time taken, the route's distance and turning, and the energy if the vehicle has a
    `current` sensor. A vehicle that does not fly skips takeoffs and ignores heights.
    """
    flight = _Flight(me, file, speed)
    started = me.time
    await flight.fly(read_mission(file))
    took = me.time - started
    result = {"time": took, "distance": flight.distance, "turn_degrees": flight.turning}
    result["mean_speed"] = flight.distance / took if took else 0.0
    with contextlib.suppress(ValueError):
        result["energy"] = me.sensor("current").energy
    return {name: round(value, 2) for name, value in result.items()}


class _Flight:
    def __init__(self, me: Node, file: Path, speed: float | None) -> None:
        self._me, self._file, self._speed = me, file, speed
        lat, lon, alt = me.origin
        self._origin = Origin(lat=lat, lon=lon, alt=alt)
        self._ground = me.abilities.ground
        self._last = me.position
        self._course: float | None = None
        self._path: list[Vec3] = []
        self._airborne = False
        self.distance = self.turning = 0.0

    async def fly(self, items: list[Item]) -> None:
        self._check(items)
        index = 0
        jumps: dict[int, int] = {}
        while index < len(items):
            item, index = items[index], index + 1
            if item.command == _JUMP:
                await self._finish_path()
                target, repeats = item.params[:2]
                jumps[index] = jumps.get(index, 0) + 1
                if repeats < 0 or jumps[index] <= repeats:
                    index = [each.number for each in items].index(int(target))
                    await asyncio.sleep(0.1)
            else:
                await self._obey(item)
        await self._finish_path()

    def _check(self, items: list[Item]) -> None:
        """Before takeoff, so that a mission never fails half flown."""
        for item in items:
            problem = ""
            if item.command <= _LAST_NAVIGATION and item.command not in _KNOWN:
                problem = f"navigation command {item.command} is not supported"
            elif item.command == _JUMP and item.params[0] not in {each.number for each in items}:
                problem = "it jumps to no item"
            elif item.command in _PLACES and item.frame not in _ABOVE_SEA + _ABOVE_GROUND:
                problem = f"frame {item.frame} is not latitude and longitude"
            elif item.command in _PLACES and self._place(item).distance(self._me.home) > _FARTHEST:
                problem = "it is over 100 km away. Set the scenario's `origin` near the mission"
            if problem:
                raise ScenarioError(f"{self._file}: item {item.number}: {problem}")
        handled = {*_KNOWN, _CONDITION_DELAY, _JUMP, _CHANGE_SPEED}
        if others := {item.command for item in items} - handled:
            self._me.log.warning(
                "commands %s do not move the vehicle, and are skipped", sorted(others)
            )

    async def _obey(self, item: Item) -> None:
        command, me = item.command, self._me
        if command in (TAKEOFF, _VTOL_TAKEOFF):
            await self._finish_path()
            await self._take_off(self._place(item).up)
        elif command in _PLACES:
            if not self._airborne:
                await self._take_off(self._place(item).up)
            self._add(self._place(item))
            if command == _LOITER_FOR_EVER:
                await self._finish_path()
                await asyncio.Event().wait()
            elif item.params[0] > 0 and command != _LOITER_TO_HEIGHT:
                await self._finish_path()
                await asyncio.sleep(item.params[0])
        elif command in (LAND, _VTOL_LAND, RETURN):
            east, north, _ = me.home if command == RETURN else self._place(item)
            if self._airborne:
                self._add(Vec3(east, north, self._last.up))
                await self._finish_path()
            await me.land()
            self._airborne = False
        elif command in (_DELAY, _CONDITION_DELAY):
            await self._finish_path()
            await asyncio.sleep(max(item.params[0], 0))
        elif command == _CHANGE_SPEED and item.params[0] in (0, 1) and item.params[1] > 0:
            await self._finish_path()
            self._speed = item.params[1]

    async def _take_off(self, up: float) -> None:
        self._airborne = True
        if self._me.abilities.takes_off:
            if up <= self._ground:
                raise CommandError(f"{self._file}: its takeoff height is not above the ground")
            await self._me.takeoff(up - self._ground)
            self._last = self._last._replace(up=up)

    def _place(self, item: Item) -> Vec3:
        east, north, up = to_local(self._origin, item.lat, item.lon, item.alt)
        if not (item.lat or item.lon):
            east, north, _ = self._last
        if item.frame not in _ABOVE_SEA:
            up = self._ground + item.alt
        can = self._me.abilities
        if can.planar or (not item.alt and can.takes_off):
            up = self._last.up
        return Vec3(float(east), float(north), float(up))

    def _add(self, point: Vec3) -> None:
        east, north, _ = point - self._last
        self.distance += point.distance(self._last)
        if math.hypot(east, north) > 0.1:
            course = math.degrees(math.atan2(east, north))
            if self._course is not None:
                self.turning += abs(math.remainder(course - self._course, 360))
            self._course = course
        self._last = point
        self._path.append(point)

    async def _finish_path(self) -> None:
        path, self._path = self._path, []
        await self._me.follow_path(path, self._speed)


mission.check = lambda file, **_: read_mission(file)  # type: ignore[attr-defined]
