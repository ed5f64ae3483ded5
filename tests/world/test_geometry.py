"""Lines of sight, against shapely's exact clipping and finely sampled terrain."""

import numpy as np
import pytest
import shapely
from scipy.interpolate import RegularGridInterpolator

from skyshoal import Scenario
from skyshoal.backend import world_of
from skyshoal.registry import Registry
from skyshoal.scenario import resolve
from skyshoal_world import geometry

WALL = {"footprint": [[40, -20], [60, -20], [60, 20], [40, 20]], "height": 30}
HOOK = {"footprint": [[0, 0], [90, 5], [80, 70], [60, 20], [10, 60]], "height": 25}
TOWN = {"town": {"size": 400}, "obstacles": [HOOK, {"center": [-9, 9], "radius": 7, "height": 40}]}


def world(seed=0, **table):
    scenario = Scenario(seed=seed, world=table, vehicles=[{"agent": "idle"}])
    return world_of(resolve(scenario, Registry(), check_agents=False))


def links(count, reach, low, high):
    return np.random.default_rng(1).uniform(
        [-reach, -reach, low], [reach, reach, high], (2, count, 3)
    )


def first_building(prisms, start, end):
    """The least share of the line that lies in a footprint and under its top."""
    line, first = shapely.LineString([start[:2], end[:2]]), np.inf
    outlines = [shapely.Polygon(prisms.outline(index)) for index in range(len(prisms.tops))]
    for inside, top in zip(shapely.intersection(outlines, line), prisms.tops, strict=True):
        for part in shapely.get_parts(inside) if not inside.is_empty else ():
            enter, leave = sorted(line.project(shapely.get_parts(part.boundary), normalized=True))
            over_enter, over_leave = (
                start[2] + (end[2] - start[2]) * s - top for s in (enter, leave)
            )
            if over_enter < 0:
                first = min(first, enter)
            elif over_leave < 0:
                first = min(first, enter + (leave - enter) * over_enter / (over_enter - over_leave))
    return first


def test_lines_hit_buildings_where_shapely_says():
    town = world(**TOWN)
    starts, ends = links(400, 260, 0, 45)
    expected = [first_building(town.buildings, *link) for link in zip(starts, ends, strict=True)]
    assert 0.3 < np.isfinite(expected).mean() < 0.8
    assert town.first_hit(starts, ends) == pytest.approx(expected, abs=1e-5)
    outdoors = starts[:, 2] > town.surface(starts)
    crossed = town.skyline(starts, ends)[2] > 0
    assert (crossed == np.isfinite(expected))[outdoors].all()


def test_lines_hit_terrain_where_fine_sampling_says():
    hills = world(hills={"size": 1000, "width": 300})
    east, north = hills.terrain.axes()
    height = RegularGridInterpolator((north, east), hills.terrain.heights)
    starts, ends = links(200, 600, -40, 30)
    shares = np.linspace(0, 1, 4001)[1:-1]
    points = starts[:, None] + (ends - starts)[:, None] * shares[:, None]
    depth = height(points[..., 1::-1].clip(-499.999999, 499.999999)) - points[..., 2]
    expected = np.where((depth > 0).any(axis=1), shares[(depth > 0).argmax(axis=1)], np.inf)
    assert 0.2 < np.isfinite(expected).mean() < 0.8
    assert hills.first_hit(starts, ends) == pytest.approx(expected, abs=5e-4)
    clear_ends = (depth[:, 0] < -2) & (depth[:, -1] < -2) & np.isfinite(expected)
    rise, fall, walls, _ = hills.skyline(starts, ends)
    assert (np.isinf(walls) == np.isfinite(expected)).all()
    lengths = np.hypot(*(ends - starts).T[:2])
    for found, parts in ((rise, shares), (fall, 1 - shares)):
        steepest = (depth / parts).max(axis=1) / lengths
        assert found[clear_ends] == pytest.approx(steepest[clear_ends], abs=0.002)


def test_the_skyline_of_a_building():
    ends = [[200, 0, 10], [200, 0, 210], [0, 9, 9]]
    rise, fall, walls, _ = world(obstacles=[WALL]).skyline([0, 0, 10], ends)
    assert rise.tolist() == pytest.approx([20 / 40, -20 / 40, -np.inf])
    assert fall.tolist() == pytest.approx([20 / 140, -20 / 160, -np.inf])
    assert walls.tolist() == [2, 0, 0]


def test_what_rests_on_a_roof_sees_the_sky_and_not_the_street_below():
    block = world(obstacles=[WALL])
    assert block.surface([[50, 0, 0], [0, 0, 0]]).tolist() == [30, 0]
    ends = [[0, 0, 30], [50, 0, 90], [35, 0, 0], [50, 0, 10]]
    assert block.blocked([50, 0, 30], ends).tolist() == [False, False, True, True]


@pytest.mark.slow
def test_compiled_and_plain_give_the_same_bits(monkeypatch):
    both = world(hills={"size": 1000}, **TOWN)
    starts, ends = links(200, 260, -10, 60)
    answers = []
    for most in (np.inf, -1):
        monkeypatch.setattr(geometry, "_MOST_PLAIN_POINTS", most)
        found = both.surface(starts), both.first_hit(starts, ends), *both.skyline(starts, ends)
        answers.append(np.array(found).tobytes())
    assert answers[0] == answers[1]


def test_a_town_follows_from_its_seed_and_keeps_its_count_and_clearing():
    one, again, other = (world(seed, town={"count": 300}).buildings for seed in (1, 1, 2))
    assert len(one.tops) == 300
    assert np.array_equal(one.walls, again.walls) and not np.array_equal(one.walls, other.walls)
    assert shapely.distance(shapely.box(*one.boxes.T), shapely.Point(0, 0)).min() >= 40
