"""The `mission` agent. Figures marked AUTO are ArduCopter 4.6.2's, flying the same mission."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from skyshoal import Scenario, ScenarioError, Vec3
from skyshoal.backend import Abilities, World, world_of
from skyshoal.registry import Registry
from skyshoal.scenario import Origin
from skyshoal.scenario.resolver import resolve
from skyshoal_planner.missions.items import Cmd, Item, Mission, Zone
from skyshoal_planner.missions.route import Options, Route
from skyshoal_planner.missions.site import Site
from skyshoal_planner.missions.steps import Land, Leg, Takeoff, Wait
from skyshoal_planner.missions.wpl import format_wpl

FLIGHTS = Path(__file__).parent / "flights"
ORIGIN = {"lat": 10.0, "lon": 20.0, "alt": 100.0}


def lat_lon(east, north):
    return 10 + north / 110_609.5, 20 + east / 109_641.1


def at(east, north, up, command=Cmd.WAYPOINT, *params, frame=3):
    return Item(command, *lat_lon(east, north), up, (*params, 0, 0, 0, 0)[:4], frame)


def do(command, *params, up=0):
    return Item(command, alt=up, params=(*params, 0, 0, 0, 0)[:4])


TAKEOFF = do(Cmd.TAKEOFF, up=10)
REAL = {"backend": "mavlink", "urls": ["tcp:127.0.0.1:5760"]}
"""Only checked, and never connected."""


class Flight:
    def __init__(self, result):
        states = result.table("states")
        self.time, self.warnings = states["time"], " ".join(result.summary["warnings"])
        self.track = np.column_stack([states["east"], states["north"], states["up"]])
        steps = np.diff(self.track, axis=0, prepend=self.track[:1])
        self.flown = np.hypot(*steps[:, :2].T).sum()
        self.velocity = np.gradient(self.track, self.time, axis=0)

    def distances(self, *point):
        return np.linalg.norm(self.track[:, : len(point)] - point, axis=1)

    def visits(self, *point):
        return np.count_nonzero(np.diff((self.distances(*point) < 3).astype(int)) == 1)

    def passing(self, east):
        """The first row at or beyond `east`."""
        return np.flatnonzero(self.track[:, 0] >= east)[0]


@pytest.fixture
def scenario(tmp_path):
    def scenario(mission, origin=ORIGIN, duration=600, params=None, tables=None, **keys):
        file = tmp_path / "mission.txt"
        if isinstance(mission, str):
            file = next(FLIGHTS.glob(f"{mission}.*"))
        else:
            file.write_text(format_wpl([at(0, 0, 100, frame=0), *mission]))
        group = {"agent": "mission", "params": {"file": str(file), **(params or {})}, **keys}
        return Scenario(origin=origin, duration=duration, vehicles=[group], **(tables or {}))

    return scenario


@pytest.fixture
def fly(run, scenario):
    return lambda mission, **keys: Flight(run(scenario(mission, **keys)))


def test_a_steep_leg_reaches_its_height(fly):
    flight = fly("steep-descent")
    assert flight.track[flight.passing(100), 2] == pytest.approx(15, abs=2)


def test_the_mission_ends_with_its_return(fly):
    flight = fly("after-rtl")
    assert flight.flown == pytest.approx(164, rel=0.03)  # AUTO
    assert flight.track[-1] == pytest.approx([0, 0, 0], abs=0.4)
    assert "ends with the landing at item 3" in flight.warnings


def test_a_jump_to_a_tag_repeats(fly):
    flight = fly("jump-tag")
    assert flight.visits(60, 0, 20) == flight.visits(60, 60, 20) == 3
    assert flight.flown == pytest.approx(482, rel=0.02)  # AUTO


def test_altitudes_above_the_sea_count_from_the_files_home(fly):
    flight = fly("sea-level", origin={"lat": 10.0, "lon": 20.0})
    assert flight.track[:, 2].max() == pytest.approx(20, abs=0.5)
    assert "420 m above the ground here" in flight.warnings


def test_a_condition_never_holds_the_flight(fly):
    flight = fly("condition-delay")
    assert flight.velocity[flight.passing(50), 0] > 8
    assert flight.time[flight.passing(149)] == pytest.approx(35.6, rel=0.1)  # AUTO


def test_a_change_of_speed_is_no_stop(fly):
    flight = fly("speed-stop")
    for east in (100, 200):
        assert flight.velocity[flight.passing(east), 0] == pytest.approx(8, abs=0.2)
    assert flight.time[-1] == pytest.approx(59, abs=2)  # AUTO


def test_a_descent_speed_holds(fly):
    flight = fly("descent-speed")
    assert flight.velocity[flight.time > 30, 2].min() == pytest.approx(-0.5, abs=0.03)
    assert flight.time[-1] == pytest.approx(86, rel=0.06)  # AUTO


def test_a_low_return_climbs_first(fly):
    flight = fly("low-rtl")
    returning = (flight.velocity[:, 0] < -1) & (flight.track[:, 0] < 98)
    assert flight.track[returning, 2] == pytest.approx(15, abs=0.5)


def test_loiter_turns_circle_clockwise(fly):
    flight = fly("loiter-turns")
    offsets = (flight.track[:, :2] @ [1j, 1] - 60j)[flight.track[:, 0] > 44]
    assert np.ptp(np.abs(offsets)) < 2
    assert np.median(np.abs(offsets)) == pytest.approx(15, abs=0.3)
    assert np.diff(np.unwrap(np.angle(offsets))).sum() / (2 * np.pi) == pytest.approx(2, abs=0.05)
    assert flight.flown == pytest.approx(271, rel=0.05)  # AUTO
    assert flight.track[-1] == pytest.approx([0, 0, 0], abs=0.4)


@pytest.mark.parametrize("radius", [5, 40, 100])
def test_circles_in_a_row_keep_their_radius_and_rate(fly, radius):
    circle = at(0, radius, 10, Cmd.LOITER_TURNS, 1, 0, radius)
    flight = fly([TAKEOFF, circle, circle])
    offsets = flight.track[:, :2] @ [1j, 1] - radius
    turned = np.unwrap(np.angle(offsets / offsets[0])) / (2 * np.pi)
    lap = (turned > 0.5) & (turned < 1.5)
    assert np.abs(offsets[lap]) == pytest.approx(radius, abs=0.5)
    speed = min(10, np.sqrt(1.25 * radius), np.radians(20) * radius)  # AC_Circle's limits
    assert np.ptp(flight.time[lap]) == pytest.approx(2 * np.pi * radius / speed, rel=0.02)


@pytest.mark.parametrize(
    "landing", [do(Cmd.LAND), at(350, 0, 0, Cmd.LAND), at(250, 0, 0, Cmd.LAND)]
)
def test_a_plane_too_near_its_landing_flies_out_and_back(fly, landing):
    flight = fly([TAKEOFF, at(300, 0, 40), landing], backend="plane")
    east = (landing.lon - 20) * 109_641.1 if landing.has_place else 300
    assert flight.distances(east, 0, 0)[-1] < 30


def test_row_0_is_home_whatever_its_command(fly):
    assert fly("blank-home").track[-1] == pytest.approx([40, 40, 0], abs=0.4)


def test_too_high_a_speed_is_held_with_a_warning(fly):
    flight = fly("too-fast")
    assert flight.velocity[:, 0].max() == pytest.approx(20, abs=1)
    assert "item 3: a speed of 25 m/s is held to the vehicle's 20 m/s" in flight.warnings


def test_decimal_commas(fly):
    flight = fly("decimal-comma")
    assert flight.distances(40, 10, 15.5).min() < 0.4
    assert flight.track[-1] == pytest.approx([0, 0, 0], abs=0.4)


def test_a_plane_flies_a_landing_pattern(fly):
    flight = fly("landing-pattern", backend="plane")
    approach = flight.distances(0, 400).argmin()
    assert flight.track[approach] == pytest.approx([0, 400, 40], abs=25)
    assert flight.track[approach, 2] == pytest.approx(40, abs=2)
    assert flight.track[-1, 2] == 0 and flight.distances(0, 0)[-1] < 25


def test_a_condition_puts_off_a_change_of_speed_or_drops_it(fly):
    def slow(speed):
        return do(Cmd.CHANGE_SPEED, 1, speed)

    flight = fly(
        [
            *(TAKEOFF, do(Cmd.CONDITION_DELAY, 10), slow(3), at(200, 0, 10)),
            *(do(Cmd.CONDITION_DISTANCE, 50), slow(8), at(200, 100, 10)),
            *(do(Cmd.CONDITION_DELAY, 100), slow(2), at(100, 100, 10), at(0, 100, 10)),
        ]
    )
    speeds = [flight.velocity[flight.passing(east), 0] for east in (60, 150)]
    assert speeds == pytest.approx([10, 3], abs=0.7)
    assert flight.time[-1] == pytest.approx(115.6, rel=0.05)  # AUTO


def test_an_endless_mission_does_not_stop_between_laps(fly):
    corners = [at(0, 0, 10), at(50, 0, 10), at(50, 50, 10), at(0, 50, 10)]
    flight = fly([TAKEOFF, *corners, do(Cmd.JUMP, 2, -1)], duration=200)
    assert flight.visits(50, 50, 10) >= 4
    assert np.linalg.norm(flight.velocity[flight.time > 15], axis=1).min() > 0.5


@pytest.mark.parametrize("backend", ["rover", "auv", "plane", "unicycle"])
def test_every_kind_of_vehicle_flies_splines_circles_and_a_return(fly, backend):
    up = -5 if backend == "auv" else 30
    far = 400 if backend == "plane" else 30
    items = [at(far, 0, up, Cmd.SPLINE), at(far, far, up, Cmd.LOITER_TURNS, 1, 0, 8)]
    flight = fly([TAKEOFF, *items, do(Cmd.RETURN)], backend=backend)
    assert flight.time[-1] < 599 and flight.distances(far, 0).min() < far / 10
    assert flight.distances(0, 0, 0)[-1] < (30 if backend == "plane" else 1)


@pytest.mark.parametrize(
    ("mission", "keys", "cause"),
    [
        ("fence", {}, "item 2: the route crosses fence circle 1, an exclusion"),
        ([TAKEOFF, at(9, 0, -5)], {}, "item 2: it is 5.0 m below the ground"),
        ([TAKEOFF, at(9, 0, 20, frame=0)], {}, "item 2: it is 80.0 m below the ground"),
        ([at(9, 0, 5)], {"backend": "auv"}, "item 1: it is at up = 5"),
        ([at(9, 0, 5)], {"backend": "static"}, "stays in place"),
        ([TAKEOFF, at(9, 0, 5, frame=1)], {}, "item 2: frame 1"),
        ([TAKEOFF, at(200_000, 0, 5, Cmd.LAND)], {}, "item 2: .*100 km.*origin"),
        ([TAKEOFF, Item(Cmd.WAYPOINT, -10, -160, 5)], {}, "item 2: .*100 km.*origin"),
        ([TAKEOFF, do(92, 1)], {}, "item 2: navigation command 92"),
        ([TAKEOFF, do(Cmd.DELAY, -1, 12, 30)], {}, "item 2: .*time of day"),
        ([TAKEOFF, do(Cmd.JUMP, 9, 1)], {}, "item 2: there is no item 9"),
        ([TAKEOFF, do(Cmd.JUMP_TO_TAG, 9, 1)], {}, "item 2: there is no tag 9"),
        ([TAKEOFF, do(Cmd.JUMP, 2, -1)], {}, "item 2: it jumps for ever"),
        ([TAKEOFF, do(Cmd.JUMP, 4, -1), at(9, 0, 5), do(Cmd.JUMP, 2, -1)], {}, "jumps for ever"),
        ([TAKEOFF, at(400, 0, 10)], REAL, "item 2: .*400 m.*`fence_radius`"),
        ([TAKEOFF, at(40, 0, 120)], REAL, "item 2: .*cannot go above 100"),
        ([], {}, "nothing to fly"),
        ([TAKEOFF], {"params": {"speed": 0}}, "`speed` must be above 0"),
        ([TAKEOFF], {"params": {"file": "nowhere.plan"}}, "nowhere.plan"),
    ],
)
def test_check_refuses_what_could_not_be_flown(scenario, mission, keys, cause):
    with pytest.raises(ScenarioError, match=f"vehicles.0.params.*{cause}"):
        resolve(scenario(mission, **keys), Registry())


class Hill(World):
    """A ridge 30 m high at east 100."""

    empty = False

    def ground(self, points):
        return np.maximum(30 - np.abs(np.asarray(points)[..., 0] - 100) / 2, 0)

    def blocked(self, starts, ends):
        lines = np.linspace(starts, ends, 200)
        return (lines[..., 2] < self.ground(lines)).any(axis=0)


def steps(items, world=World, options=None, can=None, **parts):
    can = can or Abilities()
    mission = Mission([item._replace(number=n) for n, item in enumerate(items, 1)], **parts)
    site = Site(mission, Origin(**ORIGIN), Vec3(), world(None), can)
    return list(islice(Route(mission, site, can, options or Options()).steps(), 5000))


def corners(items, **parts):
    return [tuple(map(round, leg.end)) for leg in steps(items, **parts) if isinstance(leg, Leg)]


def test_a_terrain_frame_follows_the_ground():
    route = np.array(corners([TAKEOFF, at(200, 0, 10, frame=10)], world=Hill))
    east = np.arange(route[0, 0], 200)
    clearance = np.interp(east, route[:, 0], route[:, 2]) - Hill(None).ground(east[:, None])
    assert clearance == pytest.approx(10, abs=2.5)
    with pytest.raises(ScenarioError, match=r"20\.0 m below the ground"):
        steps([TAKEOFF, at(100, 0, 10)], world=Hill)


@pytest.mark.parametrize(
    "item",
    [
        at(200, 0, 0, frame=10),
        at(200, 0, 10, Cmd.SPLINE, frame=10),
        at(100, 0, 10, Cmd.SPLINE, frame=10),
        at(100, 0, 0, Cmd.LAND, frame=10),
        at(100, 0, 10, Cmd.LOITER_TURNS, 1, 0, 30, frame=10),
    ],
)
def test_every_command_in_a_terrain_frame_keeps_its_height(item):
    route = np.array(corners([TAKEOFF, item], world=Hill))
    assert route[:, 2].max() == pytest.approx(40, abs=1.5)
    assert route[:, 2] - Hill(None).ground(route) == pytest.approx(10, abs=1)


@pytest.mark.parametrize(
    "items", [[at(200, 0, 20)], [at(200, 0, 10, frame=10), do(Cmd.RETURN)]], ids=["leg", "return"]
)
def test_a_way_through_a_hill_is_refused(items):
    with pytest.raises(ScenarioError, match=f"item {len(items) + 1}: .*runs into a hill"):
        steps([TAKEOFF, *items], world=Hill)


class Roof(World):
    """25 m high, within 10 m of the origin."""

    empty = False

    def surface(self, points):
        return 25.0 * (np.abs(np.asarray(points)[..., :2]).max(axis=-1) < 10)


@pytest.mark.parametrize("first", [[TAKEOFF], []])
def test_from_a_roof_heights_count_from_the_roof(first):
    items = [*first, at(40, 0, 10), do(Cmd.RETURN)]
    assert Takeoff(10) in steps(items, world=Roof)
    assert corners(items, world=Roof) == [(40, 0, 35), (40, 0, 40), (0, 0, 40)]


def test_a_way_through_a_building_is_refused(scenario):
    tables = {"world": {"obstacles": [{"center": [50, 0], "radius": 5, "height": 15}]}}
    resolve(scenario([TAKEOFF, at(0, 0, 20), at(100, 0, 20)], tables=tables), Registry())
    with pytest.raises(ScenarioError, match=r"item 2: .*a building"):
        resolve(scenario([TAKEOFF, at(100, 0, 10)], tables=tables), Registry())


@pytest.mark.parametrize(("command", "frame"), [(Cmd.WAYPOINT, 10), (Cmd.SPLINE, 3)])
def test_a_condition_puts_off_a_change_of_speed_on_any_leg(command, frame):
    slow = [do(Cmd.CONDITION_DISTANCE, 50), do(Cmd.CHANGE_SPEED, 1, 2)]
    taken = steps([TAKEOFF, *slow, at(200, 0, 10, command, frame=frame)])
    first = next(step for step in taken if isinstance(step, Leg) and step.speed == 2)
    assert first.start.east == pytest.approx(150, abs=1)


@pytest.mark.parametrize("item", [at(30, 0, 10), TAKEOFF, do(Cmd.LOITER_TO_HEIGHT, up=10)])
def test_an_endless_loop_that_goes_nowhere_takes_time(item):
    assert Wait(0.1) in steps([TAKEOFF, item, do(Cmd.JUMP, 2, -1)])[-5:]


def test_a_circle_about_the_vehicle_starts_behind_it_and_keeps_the_last_radius():
    half = do(Cmd.LOITER_TURNS, 0.5, 0, -20)
    route = corners([TAKEOFF, at(50, 0, 10), half, at(50, 100, 10, Cmd.LOITER_TURNS, 1)])
    assert route[1] == (30, 0, 10) and route[2][1] < 0 and (70, 0, 10) in route
    assert np.hypot(route[-1][0] - 50, route[-1][1] - 100) == pytest.approx(20, abs=0.7)


@pytest.mark.needs("arducopter")
@pytest.mark.unpackaged
def test_it_flies_on_the_firmware_too(fly, scenario):
    quick = {"backend": "ardupilot", "loop_rate": 50}
    assert fly("blank-home", **quick).track[-1] == pytest.approx([40, 40, 0], abs=1)
    with pytest.raises(ScenarioError, match="below the ground"):
        resolve(scenario([TAKEOFF, at(9, 0, -5)], **quick), Registry())


def test_a_plane_with_its_own_approach_lands_on_its_runway_or_is_refused():
    plane = Abilities(turn_radius=60, descent=3, lands_on_runway=True)
    out = [TAKEOFF, at(900, 0, 40)]
    taken = steps([*out, at(20, 0, 0, Cmd.LAND)], can=plane)
    assert isinstance(taken[-1], Land)
    assert {step.end.up for step in taken if isinstance(step, Leg)} == {40}
    with pytest.raises(ScenarioError, match=r"item 3: .*runway.* 900 m"):
        steps([*out, do(Cmd.LAND)], can=plane)


def test_only_takeoffs_and_landings_pass_a_real_vehicles_floor():
    plane = Abilities(fence_floor=5, turn_radius=40, descent=3)
    assert steps([TAKEOFF, at(900, 0, 0, Cmd.LAND)], can=plane)[-1].leg.end.up == 5
    with pytest.raises(ScenarioError, match=r"item 2: .*`floor`"):
        steps([TAKEOFF, at(900, 0, 3)], can=plane)


def test_an_inner_loop_runs_out_for_good():
    a, b, c = at(1, 0, 10), at(2, 0, 10), at(3, 0, 10)
    route = corners([TAKEOFF, a, b, do(Cmd.JUMP, 3, 1), c, do(Cmd.JUMP, 2, 1)])
    assert [east for east, *_ in route] == [1, 2, 2, 3, 1, 2, 3]


def test_only_a_return_or_the_option_lets_it_take_off_again():
    def kinds(landing, **options):
        taken = steps([TAKEOFF, do(landing), TAKEOFF], options=Options(**options))
        return [type(step) for step in taken if isinstance(step, Takeoff | Land)]

    assert kinds(Cmd.LAND) == [Takeoff, Land]
    assert kinds(Cmd.RETURN) == kinds(Cmd.LAND, continue_after_landing=True)
    assert kinds(Cmd.RETURN) == [Takeoff, Land, Takeoff]


def test_a_return_goes_to_a_new_home_or_a_nearer_rally_point_and_climbs_little_when_near():
    out = [TAKEOFF, at(100, 0, 10), do(Cmd.RETURN)]
    assert corners([at(50, 50, 0, Cmd.SET_HOME), *out])[-1] == (50, 50, 15)
    assert corners(out, rally_points=[at(100, 40, 25), at(-50, 0, 5)])[-1] == (100, 40, 25)
    assert corners([do(Cmd.TAKEOFF, up=2), at(3, 0, 2), do(Cmd.RETURN)])[-1] == (0, 0, 9)


def test_the_fence_bounds_returns_and_circles_too():
    ell = [(-9, -9), (109, -9), (109, 109), (91, 109), (91, 9), (-9, 9)]
    fence = [Zone("the ell", True, [lat_lon(*corner) for corner in ell])]
    inside = [TAKEOFF, at(100, 0, 10), at(100, 100, 10)]
    assert corners(inside, fence=fence)[-1] == (100, 100, 10)
    for last in (do(Cmd.RETURN), do(Cmd.LOITER_TURNS, 1, 0, 12)):
        with pytest.raises(ScenarioError, match="item 4: the route leaves the ell"):
            steps([*inside, last], fence=fence)


@pytest.mark.parametrize("speed", [5, 10, 18])
def test_it_does_not_slide_wide_of_a_corner(fly, speed):
    flight = fly([TAKEOFF, do(Cmd.CHANGE_SPEED, 1, speed), at(300, 0, 10), at(300, 150, 10)])
    assert flight.track[:, 0].max() < 301.2 and flight.distances(300, 0).min() < 1


@pytest.mark.parametrize("frame", [3, 10])
def test_over_a_sea_heights_count_from_the_water(fly, frame):
    flight = fly([TAKEOFF, at(40, 0, 10, frame=frame)], tables={"world": {"sea_depth": 30}})
    assert flight.track[-1] == pytest.approx([40, 0, 10], abs=0.5)


def test_it_keeps_its_height_over_hills(fly, scenario):
    tables = {"world": {"hills": {"height": 80, "width": 400, "size": 2000, "seed": 3}}}
    items = [TAKEOFF, at(300, 0, 10, frame=10), at(100, 200, 10, Cmd.SPLINE, frame=10)]
    track = fly(items, tables=tables).track
    ground = world_of(resolve(scenario(items, tables=tables), Registry())).ground(track)
    away = np.hypot(*track[:, :2].T) > 5
    assert np.ptp(ground) > 15 and (track[:, 2] - ground)[away] == pytest.approx(10, abs=1.5)
