"""Collisions and near misses, against a brute-force search of finely sampled tracks."""

import asyncio
import itertools
import subprocess
import sys

import numpy as np
import pytest

import skyshoal
from skyshoal import Scenario, ScenarioError
from skyshoal_world import boxes, encounters, watch


async def wander(me):
    while True:
        me.steer([me.rng.uniform(0, 14), me.rng.uniform(0, 14), me.rng.uniform(9, 12)])
        await asyncio.sleep(me.rng.uniform(1, 4))


async def cross(me, to):
    await me.goto(to, speed=20)
    await asyncio.sleep(3)


async def hop(me):
    await me.takeoff(5)
    await asyncio.sleep(1)


def crowd(**tables):
    """Three simulators, with steps that do not divide each other, and one that rests."""
    groups = [
        {"count": 9, "position": [0, 0, 10], "agent": wander},
        {"count": 9, "position": [2.5, 2.5, 11], "agent": wander, "step": 0.07, "radius": 0.8},
        {"backend": "static", "position": [7, 7, 8.5], "agent": "idle", "radius": 1.5},
    ]
    return Scenario(duration=28, vehicles=groups, **tables)


def brute_force(result, radii, near_miss):
    states, times = result.table("states"), np.arange(0, result.sim_time, 0.0005)
    tracks = {}
    for vehicle in radii:
        own = states["vehicle"] == vehicle
        axes = [states[axis][own] for axis in ("east", "north", "up")]
        tracks[vehicle] = np.array([np.interp(times, states["time"][own], x) for x in axes])
    for one, other in itertools.combinations(radii, 2):
        distance = np.linalg.norm(tracks[one] - tracks[other], axis=0)
        touch = radii[one] + radii[other]
        edges = np.flatnonzero(np.diff(distance < max(touch, near_miss), prepend=0, append=0))
        for first, last in edges.reshape(-1, 2):
            closest = first + distance[first:last].argmin()
            kind = "collision" if distance[closest] < touch else "near_miss"
            yield one, other, times[closest], kind, distance[closest]


def listed(result):
    table = result.table("encounters")
    columns = (table[name].tolist() for name in ("vehicle", "other", "time", "kind", "distance"))
    return sorted(zip(*columns, strict=True))


def test_encounters_equal_a_brute_force_search(tmp_path):
    result = skyshoal.run(crowd(), out=tmp_path)
    radii = dict(enumerate([0.5] * 9 + [0.8] * 9 + [1.5], 1))
    expected, found = sorted(brute_force(result, radii, 2.0)), listed(result)
    assert len(found) == len(expected) > 100
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, abs=0.005)
    collisions = sum(kind == "collision" for *_, kind, _ in expected)
    counts = {"collisions": collisions, "near_misses": len(found) - collisions, "crashes": 0}
    assert result.summary["world"] == counts


def test_encounters_do_not_depend_on_how_the_run_is_cut(monkeypatch):
    whole = skyshoal.run(crowd(), record=False)
    monkeypatch.setattr(watch, "_MOST_WAITING_BYTES", 0)
    monkeypatch.setattr(encounters, "_MOST_STEPS_AT_ONCE", 100)
    monkeypatch.setattr(boxes, "_FEW_PAIRS", 0)
    assert skyshoal.run(crowd(), record=False).digest == whole.digest


def head_on(offset=0.0, **world):
    groups = [
        {"position": [-150, 0, 20], "agent": cross, "params": {"to": [150, 0, 20]}, "step": 0.2},
        {"position": [153, offset, 20], "agent": cross, "params": {"to": [-150, offset, 20]}},
    ]
    return Scenario(vehicles=groups, **({"world": world} if world else {}))


@pytest.mark.parametrize(
    ("offset", "world", "kinds"),
    [
        (0, {}, ["collision"]),
        (1.5, {}, ["near_miss"]),
        (2.5, {}, []),
        (2.5, {"near_miss": 3}, ["near_miss"]),
    ],
)
def test_fast_vehicles_cannot_pass_through_each_other(tmp_path, offset, world, kinds):
    found = skyshoal.run(head_on(offset, **world), out=tmp_path).table("encounters")
    assert found["kind"].tolist() == kinds
    assert found["distance"] == pytest.approx([offset] * len(kinds), abs=1e-6)
    assert found["north"] == pytest.approx([offset / 2] * len(kinds))


def test_a_collision_can_kill_both_and_a_near_miss_does_not():
    hit = skyshoal.run(head_on(on_collision="kill"), record=False)
    assert [entry["ended"] for entry in hit.vehicles.values()] == ["collided"] * 2
    assert hit.summary["world"]["collisions"] == 1
    missed = skyshoal.run(head_on(1.5, on_collision="kill"), record=False)
    assert not any("ended" in entry for entry in missed.vehicles.values())


@pytest.mark.parametrize(
    ("other", "collisions"), [({"backend": "static", "agent": "idle"}, 0), ({"agent": hop}, 1)]
)
def test_those_put_down_together_collide_only_if_they_leave_together(other, collisions):
    result = skyshoal.run(Scenario(duration=9, vehicles=[{"agent": hop}, other]), record=False)
    assert result.summary["world"] == {"collisions": collisions, "near_misses": 0, "crashes": 0}


def test_too_dense_a_crowd_is_not_counted_and_says_so():
    group = {"count": 1500, "spacing": 0, "backend": "static", "agent": "idle", "idle_power": 1}
    summary = skyshoal.run(Scenario(duration=0.3, vehicles=[group]), record=False).summary
    assert summary["world"]["collisions"] is None
    assert "too many vehicles" in summary["warnings"][0]


def test_a_negative_radius_is_refused():
    with pytest.raises(ScenarioError, match=r"vehicles\.0\.radius: must be from 0"):
        skyshoal.run(Scenario(vehicles=[{"agent": hop, "radius": -1}]), record=False)


def test_boxes_overlap_as_comparing_them_all_says():
    rng = np.random.default_rng(0)
    lows = rng.uniform(-100, 100, (2, 3, 300))
    highs = lows + rng.pareto(1.2, lows.shape) * 8
    found = boxes.overlapping((lows[0], highs[0]), (lows[1], highs[1]))
    meet = (lows[0][:, :, None] <= highs[1][:, None]) & (highs[0][:, :, None] >= lows[1][:, None])
    assert sorted(zip(*found, strict=True)) == sorted(map(tuple, np.argwhere(meet.all(axis=0))))


def test_a_small_run_counts_without_numba_or_scipy():
    code = (
        "import skyshoal, sys;"
        "result = skyshoal.run('flock', set={'vehicles.0.count': 10, 'duration': 9}, record=False);"
        "assert 'collisions' in result.summary['world'];"
        "assert not {'numba', 'scipy', 'shapely'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
