"""`goto` and `follow_path` keep to the straight line, at the speeds that they are given."""

import math
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest

from skyshoal import CommandError
from skyshoal_sim_builtin.multirotor import Multirotor


def track(result, *names):
    states = result.table("states")
    return np.transpose([states[name] for name in names or ("east", "north", "up")])


def distances(places, path):
    """From each place to the nearest point of the path."""
    gaps = []
    for start, end in pairwise(np.array(path, float)):
        share = np.clip((places - start) @ (end - start) / math.dist(start, end) ** 2, 0, 1)
        gaps.append(np.linalg.norm(start + share[:, None] * (end - start) - places, axis=1))
    return np.min(gaps, axis=0)


async def follow(me, points, **limits):
    await me.follow_path(points, **limits)


async def hop(me, points, **limits):
    for point in points:
        await me.goto(point, **limits)


STEEP = [(0, 0, 50), (60, 0, 50), (100, 0, 15), (200, 0, 15), (200, 20, 70), (200, 300, 90)]


@pytest.mark.parametrize("agent", [follow, hop])
@pytest.mark.parametrize(
    ("backend", "shift", "within"), [("multirotor", 0, 1.5), ("unicycle", 0, 2.5), ("auv", -99, 3)]
)
def test_steep_legs_are_flown_straight(simulate, agent, backend, shift, within):
    path = [(east, north, up + shift) for east, north, up in STEEP]
    keys = {"backend": backend, "position": path[0], "heading": math.pi / 2}
    places = track(simulate(agent, params={"points": path[1:]}, duration=2000, **keys))
    assert distances(places, path).max() < within
    for point in path:
        assert np.linalg.norm(places - point, axis=1).min() < 2
    assert places[-1] == pytest.approx(path[-1], abs=0.3)


@pytest.mark.parametrize(
    "keys",
    [
        pytest.param(
            {"backend": "xplane", "standin": True, "timeout": 60},
            marks=pytest.mark.needs("X-Plane stand-in"),
        ),
        pytest.param(
            {"backend": "ardupilot"},
            marks=[pytest.mark.unpackaged, pytest.mark.needs("arducopter")],
        ),
    ],
    ids=["xplane", "ardupilot"],
)
def test_other_backends_fly_the_same_line(simulate, keys):
    path = [(0, 0, 0), (0, 0, 25), (25, 0, 8), (90, 0, 20)]

    async def agent(me):
        await me.takeoff(25)
        await me.follow_path(path[2:], 8, descent=0.8)

    result = simulate(agent, **keys)
    assert distances(track(result), path).max() < 2
    assert track(result, "v_up").min() == pytest.approx(-0.8, abs=0.25)


def test_a_plane_follows_a_slope_and_circles_for_what_is_too_steep(simulate):
    path = [(0, 0, 50), (0, 1000, 120), (0, 2000, 120), (0, 2200, 300), (0, 3000, 300)]
    places = track(simulate(follow, params={"points": path[1:]}, backend="plane", position=path[0]))
    assert distances(places[places[:, 1] < 2000], path).max() < 2
    assert places[places[:, 1] > 2400, 2].min() > 298


def test_speed_changes_between_legs_without_a_stop(simulate):
    params = {"points": [(100, 0, 9), (200, 0, 9), (400, 0, 9)], "speed": [8, 3, None]}
    east, speed = track(simulate(follow, params=params, position=[0, 0, 9]), "east", "v_east").T
    assert np.interp([60, 102, 150, 198, 300], east, speed) == pytest.approx(
        [8, 3, 3, 3, 10], abs=0.4
    )
    assert speed[(east > 20) & (east < 380)].min() > 2.5


@pytest.mark.parametrize("agent", [follow, hop])
@pytest.mark.parametrize(("backend", "up"), [("multirotor", 9), ("unicycle", 9), ("auv", -30)])
def test_climb_and_descent_speeds_are_kept(simulate, agent, backend, up):
    params = {"points": [(0, 0, up + 9), (0, 5, up)], "climb": 0.4, "descent": 0.2}
    result = simulate(agent, params=params, backend=backend, position=[0, 0, up])
    climb = track(result, "v_up")
    assert (climb.max(), climb.min()) == pytest.approx((0.4, -0.2), rel=0.02)


def test_close_points_do_not_slow_a_straight_path(simulate):
    params = {"points": [(index / 5, 0, 9) for index in range(1501)], "speed": 15}
    dense = simulate(follow, params=params, position=[0, 0, 9]).sim_time
    params["points"] = params["points"][-1:]
    assert dense < 1.2 * simulate(follow, params=params, position=[0, 0, 9]).sim_time


def test_limits_that_make_no_sense_raise(simulate):
    async def agent(me):
        with pytest.raises(CommandError, match=r"descent of 4 m/s.* 1\.5"):
            await me.goto((0, 0, 5), descent=4)
        with pytest.raises(ValueError, match="climb must be a positive"):
            await me.follow_path([(0, 0, 5)], climb=[math.nan])
        with pytest.raises(ValueError, match="speed has 1 entries for 2 points"):
            await me.follow_path([(0, 0, 5), (9, 0, 5)], [3])
        return True

    assert simulate(agent, position=[0, 0, 9]).results[1]


@pytest.mark.parametrize("sides", [3, 4, 12, 36, 400])
def test_no_target_lies_off_the_path_and_gentle_bends_keep_their_speed(simulate, sides):
    angles = np.linspace(0, math.tau, sides + 1)
    path = [(70 * math.cos(angle), 70 * math.sin(angle), 9) for angle in angles]
    with mock.patch.object(Multirotor, "obey", autospec=True, side_effect=Multirotor.obey) as obey:
        result = simulate(follow, params={"points": path[1:], "speed": 8}, position=path[0])
    commands = [call.args[2] for call in obey.call_args_list]
    targets = np.array([command.target for command in commands if command.action == "steer"])
    assert distances(targets, path).max() < 0.5001
    # Braking from 8 m/s, ArduCopter's loops overshoot a corner by about 3 m.
    assert distances(track(result), path).max() < (3.6 if sides < 12 else 2.5)
    assert sides < 36 or result.sim_time < 70 * math.tau / 8 + 10
