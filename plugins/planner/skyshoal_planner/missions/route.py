"""Turns a mission into the steps that ArduPilot takes in AUTO, for one vehicle.

`check` and the agent both go through this, so nothing that passes the one can fail the other.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise, repeat
from typing import NamedTuple

from skyshoal import ScenarioError, Vec3
from skyshoal.backend import Abilities
from skyshoal_planner.missions import curves
from skyshoal_planner.missions.items import ABOVE_SEA, ABOVE_TERRAIN, FRAMES, Cmd, Item, Mission
from skyshoal_planner.missions.limits import Limits
from skyshoal_planner.missions.sequence import Stage, stages
from skyshoal_planner.missions.site import Site
from skyshoal_planner.missions.steps import Glide, Land, Leg, Step, Takeoff, Wait, landing_run

# ArduCopter's defaults.
RETURN_HEIGHT = 15.0
_LEAST_TAKEOFF = 1.0
_RETURN_PAUSE, _RETURN_SLOPE, _RALLY_RANGE = 5.0, 3.0, 300.0
_CIRCLE_RADIUS, _CIRCLE_RATE, _MOST_TURNS = 10.0, math.radians(20), 255
_PLACING_SPEED = 0.5
_ON_THE_CIRCLE = 3.0
_PAUSE = 0.1

_PLANE_CIRCLE = 1.25
"""The smallest circle that a plane is asked to fly, in its turn radii."""
_RUNWAY_REACH = 150.0
"""Metres from its start within which a landing counts as on a plane's runway."""
_SPEED_TYPES = {0: "speed", 1: "speed", 2: "climb", 3: "descent"}
_PASSED_THROUGH = (
    Cmd.WAYPOINT,
    Cmd.SPLINE,
    Cmd.LOITER_FOR_EVER,
    Cmd.LOITER_TIME,
    Cmd.PLACE_PAYLOAD,
)
"""The vehicle keeps its speed on the way into these, and stops before any other."""
_ENDINGS = (Cmd.LAND, Cmd.VTOL_LAND, Cmd.RETURN)


class Options(NamedTuple):
    speed: float | None = None
    return_height: float = RETURN_HEIGHT
    continue_after_landing: bool = False


class Route:
    """Its steps can be taken once."""

    def __init__(self, mission: Mission, site: Site, can: Abilities, options: Options) -> None:
        self._mission, self._site, self._can, self._options = mission, site, can, options
        self._limits = Limits(mission.fence, site, can)
        self._is_plane, self._is_copter = (
            bool(can.turn_radius),
            can.takes_off and not can.turn_radius,
        )
        self._here = site.start
        self._airborne = site.clearance(site.start) > 0.5
        self._tangent = Vec3()
        """The direction of the last leg, or zero after a stop."""
        self._changes: list[tuple[float, float, Item]] = []
        """Changes of speed that wait: for so many seconds, and until so near the waypoint."""
        self._radius, self._facing = _CIRCLE_RADIUS, Vec3(0, 1)
        self._circling = False
        self._done_here: set[Item] = set()
        """The items flown since it last moved."""
        self.warnings: list[str] = []
        self._speeds: dict[str, float | None] = {}
        self._reset_speeds()

    def steps(self, most_repeats: float = math.inf) -> Iterator[Step]:
        if not self._can.moves:
            raise ScenarioError("this vehicle stays in place. Choose another `backend`.")
        items = self._mission.items
        if skipped := {item.command for item in items if not item.navigates} - set(Cmd):
            self._warn(f"commands {sorted(skipped)} do not move the vehicle, and are skipped")
        for stage, following in pairwise(chain(stages(items, most_repeats), [None])):
            assert stage
            item, then = stage.navigation, following.navigation if following else None
            if item in self._done_here:  # a loop that goes nowhere must still take time
                yield self._stop(_PAUSE)
            self._done_here.add(item)
            try:
                yield from self._stage(stage, then)
            except ScenarioError as error:
                raise ScenarioError(f"item {item.number}: {error}.") from None
            if item.command == Cmd.LOITER_FOR_EVER:
                return
            if then and self._ends(item, then):
                self._warn(
                    f"the mission ends with the landing at item {item.number}, as in AUTO. "
                    "To fly what follows, set `continue_after_landing = true`."
                )
                return

    def _ends(self, item: Item, then: Item) -> bool:
        """A landing disarms. A copter's return does not, so a takeoff may follow at once."""
        if item.command == Cmd.RETURN and then.command == Cmd.TAKEOFF and self._is_copter:
            return False
        return item.command in _ENDINGS and not self._options.continue_after_landing

    def _stage(self, stage: Stage, then: Item | None) -> Iterator[Step]:
        item = stage.navigation
        self._run_alongside(stage.alongside)
        circles_on = self._circling and item.command == Cmd.LOITER_TURNS
        self._circling = item.command == Cmd.LOITER_TURNS
        if item.command not in _PASSED_THROUGH and not (self._is_plane or circles_on):
            yield self._stop()
        match item.command:
            case Cmd.TAKEOFF | Cmd.VTOL_TAKEOFF:
                yield from self._take_off(self._up(item, self._here))
            case Cmd.WAYPOINT | Cmd.SPLINE | Cmd.LOITER_TIME:
                hold = int(item.params[0])
                yield from self._go(item, None if hold > 0 else then)
                if hold > 0 or item.command == Cmd.LOITER_TIME:
                    yield self._stop(max(hold, 0))
            case Cmd.LOITER_FOR_EVER:
                yield from self._go(item)
                yield self._stop(math.inf)
            case Cmd.LOITER_TO_HEIGHT:
                before = self._here.up
                yield from self._go(item)
                if not self._is_plane or abs(self._here.up - before) > 1:
                    yield self._stop()
            case Cmd.LOITER_TURNS:
                yield from self._circle(item)
            case Cmd.LAND | Cmd.VTOL_LAND:
                if self._airborne and self._is_copter and self._follows_terrain(item):
                    yield from self._go(item._replace(alt=0))
                yield from self._land_at(self._site.beneath(item, self._here))
            case Cmd.RETURN:
                yield from self._return()
            case Cmd.PLACE_PAYLOAD if self._is_copter:
                yield from self._place_payload(item)
            case Cmd.DELAY:
                seconds, *time_of_day = item.params
                if seconds <= 0 and max(time_of_day) > 0:
                    raise ScenarioError("a run has no time of day to wait for. Give it seconds")
                yield self._stop(max(seconds, _PAUSE))
            case _:
                raise ScenarioError(
                    f"navigation command {item.command} is not supported. Remove it"
                )

    def _run_alongside(self, items: list[Item]) -> None:
        """A condition holds back the items after it, never the flight."""
        self._changes, seconds, within = [], 0.0, math.inf
        for item in items:
            if item.command == Cmd.CONDITION_DELAY:
                seconds += max(item.params[0], 0)
            elif item.command == Cmd.CONDITION_DISTANCE:
                within = min(within, item.params[0])
            elif item.command == Cmd.CHANGE_SPEED and (seconds or within < math.inf):
                self._changes.append((seconds, within, item))
            elif item.command == Cmd.CHANGE_SPEED:
                self._change_speed(item)
            elif item.command == Cmd.SET_HOME:
                self._set_home(item)

    def _set_home(self, item: Item) -> None:
        home = self._here
        if item.params[0] != 1 and item.has_place:
            home = self._site.beneath(item, home)
            home = home._replace(up=self._up(item, home))
        self._site.home = home

    def _change_speed(self, item: Item) -> None:
        kind, value = item.params[:2]
        if value > 0 and int(kind) in _SPEED_TYPES:
            self._set_speed(_SPEED_TYPES[int(kind)], value, f"item {item.number}")

    def _reset_speeds(self) -> None:
        self._speeds = dict.fromkeys(("speed", "climb", "descent"))
        if self._options.speed:
            self._set_speed("speed", self._options.speed, "`speed`")

    def _set_speed(self, kind: str, value: float, source: str) -> None:
        can = self._can
        most = {"speed": can.top_speed, "climb": can.climb, "descent": can.descent}[kind]
        held = min(max(value, can.least_speed if kind == "speed" else 0), most)
        if held != value:
            self._warn(f"{source}: a {kind} of {value:g} m/s is held to the vehicle's {held:g} m/s")
        self._speeds[kind] = held or None

    def _take_off(self, up: float) -> Iterator[Step]:
        """It never descends."""
        up = max(up, self._here.up + _LEAST_TAKEOFF * (not self._airborne))
        self._airborne, self._tangent = True, Vec3()
        if self._can.takes_off:
            self._move(self._here._replace(up=up))
            yield Takeoff(self._site.clearance(self._here))

    def _take_off_for(self, item: Item) -> Iterator[Step]:
        if not self._airborne:
            yield from self._take_off(self._up(item, self._here) if item.alt else self._here.up)

    def _go(self, item: Item, then: Item | None = None) -> Iterator[Step]:
        yield from self._take_off_for(item)
        start, end = self._here, self._place(item)
        if item.command == Cmd.SPLINE and self._is_copter:
            arriving = Vec3()
            if then and then.command != Cmd.DELAY:
                onward = self._place(then, end)
                arriving = onward - (start if then.command == Cmd.SPLINE else end)
            spline = self._site.spline if self._follows_terrain(item) else curves.spline
            points, radii = zip(*spline(start, end, self._tangent, arriving), strict=True)
            yield from self._along(points, map(self._turning_speed, radii))
            self._tangent = arriving
            return
        follows = self._follows_terrain(item)
        yield from self._along(self._site.over_terrain(start, end) if follows else [end])
        self._tangent = end - start

    def _follows_terrain(self, item: Item) -> bool:
        return FRAMES.get(item.frame) == ABOVE_TERRAIN and self._can.takes_off

    def _along(
        self, points: Iterable[Vec3], most_speeds: Iterable[float] | None = None
    ) -> Iterator[Step]:
        """Split wherever a change of speed falls due. One that is not due by the end is dropped."""
        ends, elapsed = list(points), 0.0
        for end, most in zip(ends, most_speeds or repeat(math.inf), strict=False):
            while self._changes:
                seconds, within, change = self._changes[0]
                left, speed = self._here.distance(end), min(self._speed(), most)
                ahead = max((seconds - elapsed) * speed, self._here.distance(ends[-1]) - within, 0)
                elapsed += min(ahead, left) / speed
                if ahead >= left:
                    break
                yield self._leg(self._here + (end - self._here) * (ahead / left), most)
                self._change_speed(change)
                del self._changes[0]
            yield self._leg(end, most)
        self._changes = []

    def _circle(self, item: Item) -> Iterator[Step]:
        yield from self._take_off_for(item)
        centre = self._place(item)
        turns, _, signed_radius, _ = item.params
        turns = min(int(turns) or turns, _MOST_TURNS)  # only a part of one turn is kept as such
        self._radius = int(abs(signed_radius)) or self._radius
        radius = max(self._radius, _PLANE_CIRCLE * self._can.turn_radius)
        east, north, _ = self._here - centre
        if math.hypot(east, north) < 0.1:  # from the centre, it backs out to the edge
            east, north, _ = self._facing * -1
        clockwise = max(turns, 0) * (-1 if signed_radius < 0 else 1)
        points = curves.circle(centre, radius, math.atan2(east, north), clockwise)
        if follows := self._follows_terrain(item):
            height = self._site.height(centre)
            points = (self._site.at_height(point, height) for point in points)
        edge, *rest = points
        if edge.distance(self._here) > _ON_THE_CIRCLE:
            yield from self._along(self._site.over_terrain(self._here, edge) if follows else [edge])
            if self._is_copter:
                yield self._stop()
        speed = math.inf
        if self._is_copter:
            speed = min(self._turning_speed(radius), _CIRCLE_RATE * radius)
        for point in rest:
            yield self._leg(point, speed)
        self._facing *= -1  # it leaves at speed, so a circle about this place starts ahead

    def _return(self) -> Iterator[Step]:
        """Climbs, flies home or to a nearer rally point, pauses, and lands."""
        self._reset_speeds()
        site, here = self._site, self._here
        goal, least = site.home._replace(up=here.up), self._options.return_height
        for point in self._mission.rally_points:
            rally = site.beneath(point, here)
            if rally.distance(here) < min(goal.distance(here), _RALLY_RANGE):
                goal, least = rally, max(self._options.return_height, point.alt)
        if self._airborne and self._can.takes_off:
            up = max(here.up, site.home.up + min(least, _RETURN_SLOPE * goal.distance(here)))
            goal = goal._replace(up=up)
            if self._is_copter and up > here.up + 0.1:
                yield self._leg(here._replace(up=up))
                yield self._stop()
        if self._is_plane and self._airborne:
            yield self._leg(goal)
        yield from self._land_at(goal, _RETURN_PAUSE * self._is_copter)

    def _land_at(self, above: Vec3, pause: float = 0.0) -> Iterator[Step]:
        if self._can.lands_on_runway:
            if (away := math.dist(above[:2], self._site.start[:2])) > _RUNWAY_REACH:
                raise ScenarioError(
                    f"this plane lands only on its runway, and the place is {away:.0f} m from "
                    "where it starts. Land it there"
                )
            yield from self._land(self._here)
        elif self._is_plane and self._airborne:
            yield from self._glide(above)
        else:
            yield from self._land(above, pause)

    def _land(self, above: Vec3, pause: float = 0.0) -> Iterator[Step]:
        if self._airborne or not self._can.takes_off:
            yield from self._along([above])
            yield self._stop(pause)
        yield Land()
        self._airborne = False
        self._here = self._site.resting(self._here)

    def _glide(self, above: Vec3) -> Iterator[Step]:
        """A plane comes down along a slope. Where that is too steep, it first flies further out."""
        can, way, height = self._can, above - self._here, self._site.clearance(above)
        lining_up = 2 * can.turn_radius
        needed = lining_up + landing_run(can, self._speed(), height)
        if way.norm() < needed:
            outward = self._facing._replace(up=0).unit()
            start = above + outward * (needed + 2 * lining_up)
            if not (self._limits.allow(self._here, start) and self._limits.allow(start, above)):
                self._warn("a landing has no room for an approach, so it spirals down nearby")
                yield from self._land(above)
                return
            yield self._leg(start)
            way = above - start
        yield self._leg(self._here + way.unit() * lining_up)
        place = above - Vec3(0, 0, height)
        yield Glide(self._leg(place._replace(up=max(place.up, can.fence_floor))))
        self._here, self._airborne = place, False

    def _place_payload(self, item: Item) -> Iterator[Step]:
        """Descends to the ground, or as far as the item allows, and climbs back."""
        if not self._airborne:
            raise ScenarioError("it places a payload before any takeoff. Add a takeoff")
        above = self._site.beneath(item, self._here)
        yield self._leg(above)
        yield self._stop()
        height, farthest = self._site.clearance(above), item.params[0]
        stops_short = 0 < farthest < height
        low = above - Vec3(0, 0, farthest if stops_short else max(height - _LEAST_TAKEOFF, 0))
        yield self._leg(low)._replace(descent=min(_PLACING_SPEED, self._can.descent))
        if not stops_short:
            yield from self._land(low)
        yield from self._take_off(above.up)

    def _place(self, item: Item, here: Vec3 | None = None) -> Vec3:
        """A position or an altitude of zero stays as it is."""
        place = self._site.beneath(item, here or self._here)
        if not item.alt and self._follows_terrain(item):
            return self._site.at_height(place, self._site.height(here or self._here))
        if self._can.planar or (not item.alt and self._can.takes_off):
            return place
        return place._replace(up=self._up(item, place))

    def _up(self, item: Item, place: Vec3) -> float:
        moved = self._site.sea_level_moved
        if FRAMES.get(item.frame) == ABOVE_SEA and abs(moved) > 5:
            self._warn(
                "altitudes above sea level are counted from the file's home, which is "
                f"{abs(moved):.0f} m {'below' if moved > 0 else 'above'} the ground here"
            )
        return self._site.up(item, place)

    def _speed(self) -> float:
        return self._speeds["speed"] or self._can.cruise_speed

    def _turning_speed(self, radius: float) -> float:
        return math.sqrt(self._can.acceleration / 2 * radius)

    def _leg(self, end: Vec3, most_speed: float = math.inf) -> Leg:
        leg = Leg(self._here, end, **self._speeds)
        self._limits.check_floor(end)
        self._move(end)
        return leg._replace(speed=most_speed) if most_speed < self._speed() else leg

    def _move(self, end: Vec3) -> None:
        self._limits.check(self._here, end)
        if math.dist(end[:2], self._here[:2]) > 0.1:
            self._facing = end - self._here
        if end.distance(self._here) > 0.1:
            self._done_here.clear()
        self._here = end

    def _stop(self, seconds: float = 0.0) -> Wait:
        self._tangent = Vec3()
        return Wait(seconds)

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
