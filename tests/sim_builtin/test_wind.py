"""No vehicle goes faster through the air or water than it can."""

import asyncio
import math

import numpy as np
import pytest

from skyshoal import CommandError


async def attempt(me, target, speed=None):
    try:
        await me.goto(target, speed)
    except CommandError as error:
        return [str(error), me.time]
    return [me.position.distance(target), me.time]


@pytest.mark.parametrize("gusts", [0, 2])
def test_a_multirotor_is_blown_away_by_a_gale_with_one_warning(simulate, gusts):
    result = simulate("idle", duration=60, position=[0, 0, 20], wind=[60, 0, 0], gusts=gusts)
    drift = result.table("states")["v_east"]
    assert drift[200:].mean() == pytest.approx(60 - 20, abs=0.1 + gusts)
    assert drift[30] > 20
    (warning,) = result.summary["warnings"]
    assert "cannot make headway" in warning


@pytest.mark.parametrize(
    ("backend", "up", "keys"),
    [
        ("multirotor", 50, {"wind": [0, -21, 0]}),
        ("multirotor", 50, {"wind": [25, 0, 0]}),
        ("multirotor", 50, {"wind": [0, 25, 0]}),
        ("plane", 50, {"wind": [0, -20, 0]}),
        ("plane", 50, {"wind": [20, 0, 0]}),
        ("auv", -50, {"current": [0, -3, 0]}),
        ("auv", -50, {"current": [0, 0, -1]}),
    ],
)
def test_a_goto_that_cannot_be_done_raises(simulate, backend, up, keys):
    params = {"target": (0, 252, up)}
    result = simulate(attempt, params=params, backend=backend, position=[0, 0, up], **keys)
    text, when = result.results[1]
    assert "cannot make headway" in text
    assert 4.5 < when < 40


@pytest.mark.parametrize(
    ("backend", "wind", "speed", "over_ground"),
    [
        ("multirotor", [0, -16, 0], 10, 4),
        ("multirotor", [16, 0, 0], 15, 12),
        ("plane", [0, -20, 0], 25, 5),
        ("plane", [15, 0, 0], 25, 20),
        ("plane", [0, 10, 0], 18, 28),
    ],
)
def test_a_strong_wind_leaves_the_ground_speed_of_the_wind_triangle(
    simulate, backend, wind, speed, over_ground
):
    params = {"target": (0, 1000, 50), "speed": speed}
    result = simulate(attempt, params=params, backend=backend, position=[0, 0, 50], wind=wind)
    states = result.table("states")
    halfway = np.argmax(states["north"] > 600)
    assert states["v_north"][halfway] == pytest.approx(over_ground, rel=0.01)
    assert abs(states["east"][halfway]) < 15
    assert result.results[1][0] < (60 if backend == "plane" else 0.3)
    assert not result.summary["warnings"]


@pytest.mark.parametrize(("wind", "speed"), [(0, 28), (0, 12), (9, 18), (16, 18), (20, 28)])
def test_a_plane_reaches_near_and_far_targets_on_every_side(simulate, wind, speed):
    async def agent(me):
        for _ in range(6):
            angle, far = me.rng.uniform(0, math.tau), me.rng.choice([70, 120, 300])
            east, north, _ = me.position
            target = (east + far * math.cos(angle), north + far * math.sin(angle), 80)
            await me.goto(target, speed)
            assert me.position.distance(target) < 60
        return True

    keys = {"backend": "plane", "count": 6, "position": [0, 0, 50], "wind": [wind, 0, 0]}
    assert list(simulate(agent, duration=2000, **keys).results.values()) == [True] * 6


def test_it_still_lands_in_a_gale(simulate):
    async def agent(me):
        await me.land()
        await asyncio.sleep(1)
        return me.position.up, me.velocity.norm()

    assert simulate(agent, position=[0, 0, 20], wind=[30, 0, 0]).results[1] == [0, 0]
