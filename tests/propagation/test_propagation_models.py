"""Each model against its closed form, written out here a second time with plain numbers."""

import cmath
import math
from math import exp, log10, pi

import numpy as np
import pytest
from scipy.special import fresnel

from skyshoal.registry import Registry

LIGHT = 299_792_458
FAR_AWAY = {"center": [0, 90_000], "radius": 1, "height": 1}


def free_space(distance, frequency=2.4e9):
    return 20 * np.log10(4 * pi * distance * frequency / LIGHT)


def exact_knife_edge(parameter):
    sine, cosine = fresnel(parameter)
    return -20 * log10(math.hypot(1 - cosine - sine, cosine - sine) / 2)


def wall(east, height, thickness=0.001):
    corners = [[east, -900], [east + thickness, -900], [east + thickness, 900], [east, 900]]
    return {"footprint": corners, "height": height}


@pytest.mark.parametrize("frequency", [433e6, 2.4e9, 5.8e9])
@pytest.mark.parametrize(("near", "far"), [(500, 500), (60, 900), (2000, 150)])
def test_an_edge_loses_what_the_fresnel_integrals_say(loss_db, frequency, near, far):
    parameters = np.linspace(-0.75, 5, 24)
    scale = math.sqrt(2 * frequency / LIGHT * (1 / near + 1 / far))
    starts, ends = ([[east, 0, 100 - v / scale] for v in parameters] for east in (0, near + far))
    world = {"obstacles": [wall(near, 100)]}
    found = loss_db(starts, ends, world, frequency, wall_loss_db=100)
    expected = [exact_knife_edge(each) for each in parameters]
    assert found - free_space(near + far, frequency) == pytest.approx(expected, abs=0.2)


def test_an_edge_on_a_sloping_path(loss_db):
    start, edge, end = np.array([[0, 0, 2], [200, 0, 44], [500, 0, 102]])
    detour = math.dist(start, edge) + math.dist(edge, end) - math.dist(start, end)
    expected = exact_knife_edge(2 * math.sqrt(detour * 2.4e9 / LIGHT))
    found = loss_db([start, end], [end, start], {"obstacles": [wall(200, 44)]})
    assert found - free_space(math.dist(start, end)) == pytest.approx([expected] * 2, abs=0.2)


def test_two_edges_act_as_one_where_the_horizons_meet(loss_db):
    two = {"obstacles": [wall(100, 12), wall(800, 14)]}
    one = {"obstacles": [wall(500, 20)]}
    path = [0, 0, 10], [1000, 0, 10]
    assert loss_db(*path, two) == pytest.approx(loss_db(*path, one), abs=0.01)


def test_a_signal_goes_through_walls_where_that_loses_less(loss_db):
    world = {"obstacles": [wall(40, 80, thickness=20)]}
    starts, ends = [[0, 0, 5], [50, 0, 5], [50, 0, 5]], [[100, 0, 5], [150, 0, 5], [50, 0, 105]]
    found = loss_db(starts, ends, world, wall_loss_db=9) - free_space(100)
    assert found == pytest.approx([18, 9, 9])


def test_what_is_out_of_the_way_takes_nothing(loss_db):
    world = {"obstacles": [wall(50, 10)]}
    starts, ends = [[0, 0, 30], [-100, 0, 0], [9, 9, 0]], [[100, 0, 30], [0, 0, 0], [9, 9, 100]]
    assert loss_db(starts, ends, world) == pytest.approx([free_space(100)] * 3)
    assert loss_db([0, 0, 1], [100, 0, 1], world, obstruction=False) == pytest.approx(
        free_space(100)
    )


def test_two_rays(loss_db):
    distances = np.geomspace(30, 100_000, 60)
    ends = [[each, 0, 9.8] for each in distances]
    slant = np.hypot(distances, 8)
    expected = np.maximum(free_space(slant), 40 * np.log10(slant) - 20 * log10(2 * 10))
    assert loss_db([0, 0, 1.8], ends, propagation="two_ray") == pytest.approx(expected)

    def summed(level):
        direct, reflected, graze = (
            math.hypot(level, 8),
            math.hypot(level, 12),
            math.atan2(12, level),
        )
        z = math.sqrt(15 - math.cos(graze) ** 2) / 15
        reflection, k = (math.sin(graze) - z) / (math.sin(graze) + z), 2 * pi * 2.4e9 / LIGHT
        field = cmath.rect(1 / direct, k * direct) + cmath.rect(
            reflection / reflected, k * reflected
        )
        return -20 * log10(abs(field) / (2 * k))

    found = loss_db([0, 0, 1.8], ends, propagation="two_ray_phase")
    assert found == pytest.approx([summed(each) for each in distances], abs=1e-3)
    assert found[-1] == pytest.approx(expected[-1], abs=0.3)


def test_heights_count_from_the_terrain(loss_db, world):
    keys = {"propagation": "two_ray", "obstruction": False}
    hills = {"hills": {"seed": 1}}
    start, end = ([*place, world(hills).ground(place) + 2] for place in ([-900, 0], [1500, 0]))
    assert abs(start[2] - 2) > 1 < abs(end[2] - 2)
    expected = 40 * log10(math.dist(start, end)) - 20 * log10(2.2 * 2.2)
    assert loss_db(start, end, hills, **keys) == pytest.approx(expected)


def test_a_hill_takes_what_an_edge_at_its_horizons_would(loss_db, world):
    hills = {"hills": {"seed": 1}}
    east = np.linspace(-1500, 1500, 3001)
    for north in (-700, 0, 400):
        ground = world(hills).ground(np.column_stack([east, np.full(len(east), north)]))
        start, end = [-1500, north, ground[0] + 3], [1500, north, ground[-1] + 3]
        above = (ground - np.linspace(start[2], end[2], len(east)))[1:-1]
        rise, fall = max(above / (1500 + east[1:-1])), max(above / (1500 - east[1:-1]))
        near = 3000 * fall / (rise + fall)
        assert rise > 0
        parameter = rise * near * math.sqrt(2 * 2.4e9 / LIGHT * (1 / near + 1 / (3000 - near)))
        found = loss_db(start, end, hills) - free_space(math.dist(start, end))
        assert found == pytest.approx(exact_knife_edge(parameter), abs=0.5)


def report(area, level, h, f):
    """Tables B-1 and B-2: the chance of sight, and the losses with it and without."""
    mast = {"rma": 35, "uma": 25, "umi": 10}[area]
    d, friis = math.hypot(level, h - mast), 20 * log10(40 * pi * f / 3)

    def chance(d1, p1):
        return 1 if level <= d1 else d1 / level + exp(-level / p1) * (1 - d1 / level)

    if area == "rma" and h > 10:
        los = max(23.9 - 1.8 * log10(h), 20) * log10(d) + friis
        p = chance(max(1350.8 * log10(h) - 1602, 18), max(15021 * log10(h) - 16053, 1000))
        return 1 if h > 40 else p, los, max(los, -12 + (35 - 5.3 * log10(h)) * log10(d) + friis)
    if area == "rma":
        bend = 2 * pi * 35 * h * f * 1e9 / 3e8

        def first(d):
            return 20 * log10(d) + friis + 0.4779 * log10(d) - 0.7009 + 0.001398 * d

        los = first(d) if level <= bend else first(bend) + 40 * log10(d / bend)
        nlos = (
            119.5325 + 38.6334 * (log10(d) - 3) + 20 * log10(f) - 3.2 * log10(11.75 * h) ** 2 + 4.97
        )
        return exp(-(level - 10) / 1000), los, max(los, nlos)
    bend = 4 * (mast - 1) * (h - 1) * f * 1e9 / 3e8
    if area == "uma":
        los = 28 + 22 * log10(d) + 20 * log10(f)
        if h > 22.5:
            p = chance(max(460 * log10(h) - 700, 18), 4300 * log10(h) - 3800)
            nlos = -17.5 + (46 - 7 * log10(min(h, 100))) * log10(d) + friis
            return 1 if h > 100 else p, los, nlos
        if level > bend:
            los = 28 + 40 * log10(d) + 20 * log10(f) - 9 * log10(bend**2 + (25 - h) ** 2)
        lift = 0 if h <= 13 else ((h - 13) / 10) ** 1.5
        p = chance(18, 63) * (1 + lift * 5 / 4 * (level / 100) ** 3 * exp(-level / 150))
        return p, los, max(los, 13.54 + 39.08 * log10(d) + 20 * log10(f) - 0.6 * (h - 1.5))
    if h > 22.5:
        los = max(friis + 20 * log10(d), 30.9 + (22.25 - 0.5 * log10(h)) * log10(d) + 20 * log10(f))
        p = chance(max(294.05 * log10(h) - 432.94, 18), 233.98 * log10(h) - 0.95)
        return p, los, max(los, 32.4 + (43.2 - 7.6 * log10(h)) * log10(d) + 20 * log10(f))
    los = 32.4 + 21 * log10(d) + 20 * log10(f)
    if level > bend:
        los = 32.4 + 40 * log10(d) + 20 * log10(f) - 9.5 * log10(bend**2 + (10 - h) ** 2)
    nlos = 35.3 * log10(d) + 22.4 + 21.3 * log10(f) - 0.3 * (h - 1.5)
    return chance(18, 36), los, max(los, nlos)


AREAS = pytest.mark.parametrize(("area", "mast"), [("rma", 35), ("uma", 25), ("umi", 10)])


@AREAS
@pytest.mark.parametrize("ghz", [0.7, 2.0])
def test_tr_36777_takes_line_of_sight_from_the_world(loss_db, area, mast, ghz):
    cases = [(d, h) for d in (40, 300, 1500, 3900) for h in (1.5, 8, 15, 23, 38, 90, 250)]
    _, in_sight, hidden = np.transpose([report(area, *case, ghz) for case in cases])
    ends, keys = [[d, 0, h] for d, h in cases], {"propagation": f"3gpp_{area}_av"}
    for obstacle, expected in (FAR_AWAY, in_sight), (wall(20, 999), hidden):
        for path in ([0, 0, mast], ends), (ends, [0, 0, mast]):
            found = loss_db(*path, {"obstacles": [obstacle]}, ghz * 1e9, **keys)
            assert found == pytest.approx(expected, abs=0.002)


@AREAS
@pytest.mark.parametrize(("level", "height"), [(120, 1.5), (300, 20), (1500, 30), (2000, 120)])
def test_tr_36777_draws_line_of_sight_without_a_world(loss_db, area, mast, level, height):
    starts = np.random.default_rng(1).uniform(0, 1e5, (4000, 3)) * [1, 1, 0] + [0, 0, mast]
    ends = starts + np.array([level, 0, height - mast])
    found = loss_db(starts, ends, None, 2e9, propagation=f"3gpp_{area}_av")
    chance, in_sight, hidden = report(area, level, height, 2.0)
    assert np.minimum(abs(found - in_sight), abs(found - hidden)).max() < 0.002
    if hidden > in_sight + 0.01:
        assert np.mean(abs(found - in_sight) < 0.002) == pytest.approx(chance, abs=0.025)


def test_no_model_gains_more_than_it_declares(loss_db):
    random = np.random.default_rng(2)
    starts, ends = 10 ** random.uniform(-1, [4, 1, 2.6], (2, 5000, 3))
    free = loss_db(starts, ends)
    for name, model in Registry().offered("propagation_models").items():
        assert (free - loss_db(starts, ends, propagation=name)).max() <= model.gain_db + 1e-9, name


def test_shadowing_belongs_to_the_places(loss_db):
    def shadow(starts, ends, seed=1):
        shadowing = {"deviation_db": 6, "distance": 40}
        return loss_db(starts, ends, seed=seed, correlated_shadowing=shadowing) - loss_db(
            starts, ends
        )

    starts, ends = np.random.default_rng(3).uniform(0, 20_000, (2, 5000, 3))
    here = shadow(starts, ends)
    assert (here.mean(), here.std()) == pytest.approx((0, 6), abs=0.2)
    assert np.mean(abs(here) > 12) == pytest.approx(0.0455, abs=0.01)
    assert shadow(starts, starts + 3).std() == pytest.approx(6, abs=0.2)
    assert (shadow(ends, starts) == here).all() and (
        shadow(starts[7:9], ends[7:9]) == here[7:9]
    ).all()
    assert abs(np.corrcoef(here, shadow(starts, ends, seed=2))[0, 1]) < 0.05
    for step in [4, 0, 0], [0, 40, 0], [0, 0, 40], [200, 0, 0]:
        alike = [
            np.corrcoef(shadow(starts, ends, s), shadow(starts + step, ends, s))[0, 1]
            for s in (1, 2, 3)
        ]
        assert np.mean(alike) == pytest.approx(exp(-max(step) / 40), abs=0.08)
