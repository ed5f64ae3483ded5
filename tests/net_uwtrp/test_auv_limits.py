import asyncio
import math

import numpy as np
import pytest

from skyshoal import RunFailed, ScenarioError


@pytest.fixture
def dive(simulate):
    return lambda agent, **keys: simulate(agent, backend="auv", position=[0, 0, -20], **keys)


def holding(velocity, seconds):
    async def agent(me):
        me.set_velocity(velocity)
        await asyncio.sleep(seconds)

    return agent


def column(result, *names):
    states = result.table("states")
    return [states[name] for name in names]


def test_speed_turn_and_depth_rates_are_limited(dive):
    result = dive(holding((0, -9, -9), 60), max_speed=2, turn_rate=0.1, depth_rate=0.25)
    east, north, up, heading = column(result, "v_east", "v_north", "v_up", "heading")
    assert np.hypot(east, north).max() == pytest.approx(2)
    assert -up.min() == pytest.approx(0.25)
    assert np.abs(np.diff(np.unwrap(heading))).max() == pytest.approx(0.1 * 0.5, rel=1e-4)


@pytest.mark.parametrize(("rate", "end"), [(-0.5, -30), (0.5, 0)])
def test_a_velocity_stops_at_the_greatest_depth_and_at_the_surface(dive, rate, end):
    (up,) = column(dive(holding((1, 0, rate), 100), max_depth=30), "up")
    assert up[-1] == pytest.approx(end)
    assert -30.000001 <= up.min() <= up.max() <= 0


def test_a_target_or_start_that_is_too_deep_is_refused(dive):
    async def agent(me):
        await me.goto((0, 0, -50))

    with pytest.raises(RunFailed, match="CommandError"):
        dive(agent, max_depth=30)
    with pytest.raises(ScenarioError, match="max_depth"):
        dive(agent, max_depth=10)


def test_it_holds_station_by_stemming_the_current_and_pays_for_it(dive):
    result = dive(holding((0, 0, 0), 200), current=[1, 0, 0])
    drift, heading, energy, time = column(result, "v_east", "heading", "energy", "time")
    assert (drift[-1], heading[-1]) == pytest.approx((0, 1.5 * math.pi), abs=0.01)
    power = (energy[-1] - energy[-100]) / (time[-1] - time[-100])
    assert power == pytest.approx(30 + 60 * (1 / 1.5) ** 3, rel=0.01)


@pytest.mark.parametrize("current", [(0.8, 0, 0), (0, -0.1, 0), (-1, 1, 0.1)])
def test_it_arrives_and_surfaces_across_a_current(dive, current):
    async def agent(me):
        await me.goto((60, 40, -35))
        there = me.position
        await me.land()
        return [there.distance((60, 40, -35)), me.position.up]

    assert dive(agent, current=current, duration=600).results[1] == pytest.approx([0, 0], abs=0.3)


def test_too_strong_a_current_sweeps_it_away_with_a_warning(dive):
    result = dive(holding((0, 0, 0), 100), current=[3, 0, 0])
    assert column(result, "v_east")[0][-1] == pytest.approx(0.5, abs=0.01)
    assert "cannot stem the current" in str(result.summary["warnings"])


def test_a_dead_auv_floats_up_with_the_current(dive):
    kill = {"at": 0, "action": "kill", "vehicles": [2]}
    result = dive(holding((0, 0, 0), 150), count=2, current=[0, 0.5, 0], events=[kill])
    _, north, up = result.vehicles[2]["position"]
    assert up == 0
    assert north == pytest.approx(0.5 * 20 / 0.2, rel=0.1)


def test_the_depth_sensor_reads_depth_and_pressure(dive):
    async def agent(me):
        await asyncio.sleep(2)
        reading = me.sensor("depth")
        return [reading.depth, reading.pressure]

    expected = [20, 101_325 + 1025 * 9.81 * 20]
    assert dive(agent, sensors=["depth"]).results[1] == pytest.approx(expected, rel=0.005)
