"""An agent that flies a mission file, on any vehicle backend."""

import asyncio
import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from skyshoal import Node, ScenarioError
from skyshoal.backend import Abilities, world_of
from skyshoal.hooks import resolve
from skyshoal.scenario import Origin, Plan, VehicleSpec
from skyshoal_planner.missions.reading import read_mission
from skyshoal_planner.missions.route import RETURN_HEIGHT, Options, Route
from skyshoal_planner.missions.site import Site
from skyshoal_planner.missions.steps import Glide, Land, Leg, Step, Takeoff, Wait, landing_run

_LONGEST_PATH = 5000
"""Legs in one command. An endless mission stops for a moment after so many."""
_UNKNOWN = Abilities(takes_off=False, floor=-math.inf)
"""A vehicle for which no height is wrong."""
_LAPS_CHECKED = 2
"""Further laps of a loop repeat the legs of the second."""


async def mission(
    me: Node,
    file: Path,
    speed: float | None = None,
    return_height: float = RETURN_HEIGHT,
    continue_after_landing: bool = False,
) -> dict[str, float]:
    """Flies what ArduPilot flies in AUTO.

    Returns the time taken, the route's distance and turning, and the energy if the vehicle has a
    `current` sensor. A vehicle that does not fly skips takeoffs.
    """
    options = Options(speed, return_height, continue_after_landing)
    lat, lon, alt = me.origin
    started, meter = me.time, _Meter()
    with _naming(file):
        contents = read_mission(file)

        def route() -> Route:
            site = Site(
                contents, Origin(lat=lat, lon=lon, alt=alt), me.position, me.world, me.abilities
            )
            return Route(contents, site, me.abilities, options)

        # Again before takeoff, since an autopilot tells where and what it is only once it is up.
        for warning in _rehearse(route()):
            me.log.warning("%s: %s", Path(file).name, warning)
        await _fly(me, route().steps(), meter)
    took = me.time - started
    result = {"time": took, "distance": meter.distance, "turn_degrees": meter.turning}
    result["mean_speed"] = meter.distance / took if took else 0.0
    with contextlib.suppress(ValueError):
        result["energy"] = me.sensor("current").energy
    return {name: round(value, 2) for name, value in result.items()}


def _check_group(group: Sequence[VehicleSpec[Any]], plan: Plan, file: Path, **params: Any) -> None:
    options = Options(**params)
    if not (options.speed is None or options.speed > 0) or options.return_height < 0:
        raise ScenarioError("`speed` must be above 0, and `return_height` at least 0")
    with _naming(file):
        contents, world = read_mission(file), world_of(plan)
        # Only a fence or a world makes much depend on where in the group a vehicle starts.
        for vehicle in group if contents.fence or not world.empty else group[:1]:
            can = resolve(vehicle.backend.factory).expected_abilities(vehicle) or _UNKNOWN
            site = Site(contents, plan.origin, vehicle.position, world, can)
            _rehearse(Route(contents, site, can, options))


mission.check_group = _check_group  # type: ignore[attr-defined]


def _rehearse(route: Route) -> list[str]:
    """Raises whatever flying the route would, and returns its warnings."""
    for _ in route.steps(_LAPS_CHECKED):
        pass
    return route.warnings


@contextlib.contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except ScenarioError as error:
        raise ScenarioError(f"{file}: {error}") from None


class _Meter:
    def __init__(self) -> None:
        self.distance = self.turning = 0.0
        self._course: float | None = None

    def add(self, leg: Leg) -> None:
        east, north, _ = leg.end - leg.start
        self.distance += leg.end.distance(leg.start)
        if math.hypot(east, north) > 0.1:
            course = math.degrees(math.atan2(east, north))
            if self._course is not None:
                self.turning += abs(math.remainder(course - self._course, 360))
            self._course = course


async def _fly(me: Node, steps: Iterable[Step], meter: _Meter) -> None:
    legs: list[Leg] = []
    for step in chain(steps, [Wait(0)]):
        if isinstance(step, Leg):
            legs.append(step)
            meter.add(step)
        if legs and (not isinstance(step, Leg) or len(legs) == _LONGEST_PATH):
            _, ends, speeds, climbs, descents = map(list, zip(*legs, strict=True))
            await me.follow_path(ends, speeds, climb=climbs, descent=descents)
            legs.clear()
        match step:
            case Takeoff(height):
                await me.takeoff(height)
            case Wait(math.inf):
                await asyncio.Event().wait()
            case Wait(seconds) if seconds:
                await asyncio.sleep(seconds)
            case Land():
                await me.land()
            case Glide(leg):
                meter.add(leg)
                await _glide(me, leg)
                await me.land()


async def _glide(me: Node, leg: Leg) -> None:
    can = me.abilities
    gliding = asyncio.create_task(me.goto(leg.end, leg.speed))
    while not gliding.done():
        east, north, height = me.position - leg.end
        run = landing_run(can, leg.speed or can.cruise_speed, height)
        # Any nearer than two radii, it would start to circle the place.
        if math.hypot(east, north) <= max(run, 2 * can.turn_radius):
            gliding.cancel()
        await asyncio.wait([gliding], timeout=0.1)
    if not gliding.cancelled():
        gliding.result()
