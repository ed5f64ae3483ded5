import math
from itertools import pairwise

import numpy as np
import pytest
import shapely

import skyshoal
from skyshoal.backend import world_of
from skyshoal.registry import Registry
from skyshoal.scenario import resolve
from skyshoal_navigation import NoPath, find_path, navigate


def world(**table):
    scenario = skyshoal.Scenario(
        seed=1, vehicles=[{"agent": "idle"}], **{"world": table} if table else {}
    )
    return world_of(resolve(scenario, Registry()))


def box(west, south, east, north, **keys):
    return {"footprint": [[west, south], [east, south], [east, north], [west, north]], **keys}


def length(start, path):
    return sum(math.dist(*leg) for leg in pairwise([start, *path]))


def samples(start, path):
    legs = pairwise([start, *path])
    return np.concatenate([np.linspace(a, b, int(math.dist(a, b) * 2) + 2) for a, b in legs])


def test_an_open_way_is_one_leg():
    assert find_path(world(), (0, 0, 10), (300, 5, 40)) == [(300, 5, 40)]
    assert find_path(world(), (0, 0, 2), (300, 5, 2)) == [(0, 0, 5), (300, 5, 5), (300, 5, 2)]
    assert find_path(world(), (0, 0, 10), (0, 0, 1)) == [(0, 0, 1)]
    assert find_path(world(), (0, 0, 10), (0, 0, 10)) == [(0, 0, 10)]


@pytest.mark.parametrize("kind", ["obstacles", "no_fly"])
def test_it_takes_the_shorter_side(kind):
    path = find_path(world(**{kind: [box(40, -30, 60, 20, height=50)]}), (0, 0, 10), (100, 0, 10))
    assert np.array(path) == pytest.approx(
        np.array([(35, 25, 10), (65, 25, 10), (100, 0, 10)]), abs=0.02
    )


def test_it_goes_over_what_the_ceiling_allows():
    block = world(obstacles=[box(40, -300, 60, 300, height=20)])
    path = find_path(block, (0, 0, 10), (100, 0, 10), ceiling=30)
    assert np.array(path) == pytest.approx(np.array([(35, 0, 25), (65, 0, 25), (100, 0, 10)]))
    assert find_path(block, (0, 0, 26), (100, 0, 26)) == [(100, 0, 26)]


def test_it_backs_out_of_a_dead_end():
    walls = [box(50, -40, 55, 40), box(-20, 40, 55, 45), box(-20, -45, 55, -40)]
    path = find_path(world(no_fly=walls), (0, 1, 10), (100, 0, 10))
    assert length((0, 1, 10), path) == pytest.approx(
        math.hypot(25, 34) + 15 + 85 + math.hypot(40, 50), abs=0.1
    )


def test_it_leaves_a_roof_upwards_and_a_wall_outwards():
    block = world(obstacles=[box(40, -20, 60, 20, height=30)])
    assert find_path(block, (50, 0, 30), (200, 0, 0))[0] == (50, 0, 35)
    start = 39, 0, 10
    points = samples(start, find_path(block, start, (100, 0, 10)))
    assert shapely.distance(shapely.box(40, -20, 60, 20), shapely.points(points)).min() > 0.45


def test_it_leaves_a_zone_by_the_nearest_side():
    path = find_path(world(no_fly=[box(-10, -50, 90, 50)]), (0, 0, 20), (-100, 80, 20))
    assert np.array(path) == pytest.approx(np.array([(-15, 0, 20), (-100, 80, 20)]), abs=0.1)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ((50, 0, 10), "inside a building"),
        ((0, 200, 900), "inside a no-fly zone"),
        ((0, 90, -5), "under the ground"),
        ((300, 0, 10), "no way from .* raise `ceiling`"),
    ],
)
def test_it_says_why_there_is_no_path(goal, message):
    yard = [
        box(250, -50, 255, 50),
        box(345, -50, 350, 50),
        box(250, 45, 350, 50),
        box(250, -50, 350, -45),
    ]
    obstacles = [each | {"height": 30} for each in [box(40, -20, 60, 20), *yard]]
    with pytest.raises(NoPath, match=message):
        find_path(
            world(obstacles=obstacles, no_fly=[{"center": [0, 200], "radius": 9}]), (0, 0, 10), goal
        )


def test_an_aircraft_keeps_above_the_water_and_an_auv_above_the_floor():
    sea = world(sea_depth=50)
    assert find_path(sea, (0, 0, 1), (90, 0, 20))[0] == (0, 0, 5)
    assert find_path(sea, (0, 0, -48), (90, 0, -20)) == [(0, 0, -45), (90, 0, -20)]
    assert find_path(world(), (0, 0, -48), (90, 0, -20)) == [(90, 0, -20)]


@pytest.mark.slow
@pytest.mark.parametrize("hills", [{}, {"hills": {"height": 150}}])
def test_paths_through_a_town_keep_their_clearance(hills):
    town = world(town={"size": 1000}, no_fly=[{"center": [100, 50], "radius": 120}], **hills)
    solids = [
        (shapely.Polygon(kind.outline(index)), top)
        for kind in (town.buildings, town.zones)
        for index, top in enumerate(kind.tops)
    ]
    shapes, tops = np.array([s for s, _ in solids]), np.array([top for _, top in solids])
    tree, random = shapely.STRtree(shapes), np.random.default_rng(1)
    places = random.uniform([-500, -500, 4], [500, 500, 35], (200, 3))
    places = places[shapely.distance(shapely.union_all(shapes), shapely.points(places)) > 5][:30]
    places[:, 2] += town.ground(places)
    for start, goal in places.reshape(-1, 2, 3):
        path = find_path(town, start, goal, clearance=3)
        points = samples(start, path)
        assert path[-1] == tuple(goal) and length(start, path) < 1.6 * math.dist(start, goal) + 60
        assert (points[:, 2] - town.ground(points)).min() > 2.7
        at, near = tree.query(shapely.points(points), "dwithin", 2.99)
        assert (points[at, 2] > tops[near] + 2.7).all()


@pytest.mark.parametrize(("backend", "up"), [("multirotor", 10), ("rover", 0)])
def test_a_vehicle_follows_it(run, backend, up):
    async def agent(me):
        if up:
            await me.takeoff(up)
        await navigate(me, (100, 0, up))
        return list(me.position)

    table = {"obstacles": [box(40, -30, 60, 20, height=12)], "no_fly": [box(30, 15, 50, 60)]}
    result = run(skyshoal.Scenario(world=table, vehicles=[{"agent": agent, "backend": backend}]))
    states = result.table("states")
    track = shapely.LineString(np.column_stack([states["east"], states["north"]]))
    assert min(track.distance(shapely.Polygon(each[0]["footprint"])) for each in table.values()) > 3
    assert math.dist(result.results[1], (100, 0, up)) < 2.1


def test_a_long_search_does_not_try_blocked_lines_again(monkeypatch):
    town, intersects, blocked = world(town={"size": 600, "height": 30}), shapely.intersects, []

    def counted(barred, lines):
        hits = intersects(barred, lines)
        blocked.extend(shapely.to_wkb(shapely.normalize(lines[hits])))
        return hits

    monkeypatch.setattr(shapely, "intersects", counted)
    find_path(town, (-320, -290, 20), (320, 290, 20))
    assert 1000 < len(blocked) < 1.1 * len(set(blocked))
