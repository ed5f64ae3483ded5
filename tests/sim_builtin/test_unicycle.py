import asyncio
import math

import numpy as np
import pytest

from skyshoal import ScenarioError
from skyshoal.testing import VehicleContract


class TestUnicycle(VehicleContract):
    vehicle = {"backend": "unicycle"}


def test_each_input_is_followed_with_its_own_lag(simulate):
    async def agent(me):
        me.set_velocity((0, 4, 2), yaw_rate=0.3)
        await asyncio.sleep(12)

    lags = {"speed_lag": 2, "turn_lag": 7, "climb_lag": 4}
    states = simulate(agent, backend="unicycle", position=[0, 0, 10], **lags).table("states")
    start = states["time"][np.flatnonzero(states["v_up"])[0] - 1]
    time = states["time"][-1] - start

    def risen(lag):
        return 1 - math.exp(-time / lag)

    speed = math.hypot(states["v_east"][-1], states["v_north"][-1])
    assert speed == pytest.approx(4 * risen(2), rel=1e-4)
    assert states["heading"][-1] == pytest.approx(0.3 * (time - 7 * risen(7)), rel=1e-4)
    assert states["up"][-1] == pytest.approx(10 + 2 * (time - 4 * risen(4)), rel=1e-4)


def test_it_cannot_slide_sideways_or_sink_into_the_ground(simulate):
    async def agent(me):
        me.set_velocity((5, 0, -3), yaw_rate=0)
        await asyncio.sleep(10)
        return me.position

    assert simulate(agent, backend="unicycle", position=[0, 0, 2]).results[1] == [0, 0, 0]


def test_it_coasts_at_its_start_speed(simulate):
    keys = {"backend": "unicycle", "position": [0, 0, 5], "heading": math.pi / 2, "duration": 10}
    position = simulate("idle", start_speed=2, **keys).vehicles[1]["position"]
    assert position == pytest.approx([20, 0, 5], abs=0.1)
    with pytest.raises(ScenarioError, match="start_speed: is over `max_speed`"):
        simulate("idle", start_speed=99, **keys)


@pytest.mark.parametrize("backend", ["rover", "auv", "unicycle"])
@pytest.mark.parametrize(("asked", "warnings"), [(-0.2, 0), (-0.6, 1)])
def test_a_yaw_rate_past_the_limit_is_cut_with_a_warning(simulate, backend, asked, warnings):
    async def agent(me):
        me.set_velocity((0, 0, 0), yaw_rate=asked)
        await asyncio.sleep(80)
        before = me.heading
        await asyncio.sleep(2)
        return math.remainder(me.heading - before, math.tau) / 2

    start = [0, 0, 10 * (backend == "unicycle")]
    result = simulate(agent, backend=backend, turn_rate=0.25, position=start)
    assert result.results[1] == pytest.approx(max(asked, -0.25), abs=1e-3)
    expected = ["vehicle 1: a yaw rate was cut to the vehicle's limits"] * warnings
    assert result.summary["warnings"] == expected
