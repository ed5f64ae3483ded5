import asyncio
import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import pdist

import skyshoal
from skyshoal_navigation import Avoidance
from skyshoal_navigation.orca import Limits, Neighbours, best_velocity, orca_limits


def closest_approach(offset, closing, horizon):
    time = np.clip(offset @ closing / (closing @ closing), 0, horizon)
    return np.linalg.norm(offset - time * closing)


def test_two_that_keep_to_their_half_spaces_stay_apart_and_only_just():
    random, tight = np.random.default_rng(1), 0
    for offset, mine, theirs in random.normal(0, 1, (1500, 3, 3)) * [[8], [3], [3]]:
        if np.linalg.norm(offset) < 6:
            continue
        chosen = []
        for own, other, towards in (mine, theirs, offset), (theirs, mine, -offset):
            others = Neighbours(towards[None], other[None], np.array([0.5]))
            (normal,), (least,), _ = orca_limits(own, others, 6, 5)
            chosen.append(own + normal * max(least - normal @ own, 0))
        after = closest_approach(offset, chosen[0] - chosen[1], 5)
        if closest_approach(offset, mine - theirs, 5) < 6:
            tight += 1
            assert after == pytest.approx(6, abs=1e-6)
        else:
            assert (chosen[0] == mine).all()
    assert tight > 50


def test_the_best_velocity_is_what_a_general_solver_finds():
    random = np.random.default_rng(2)
    for _ in range(10):
        wanted, limits = (
            random.normal(0, 3, 3),
            Limits(random.normal(size=(8, 3)), random.normal(size=8), random.uniform(1, 9, 8)),
        )

        def cost(velocity, wanted=wanted, limits=limits):
            past = limits.weight * np.maximum(limits.least - limits.normal @ velocity, 0)
            return past @ past + (velocity - wanted) @ (velocity - wanted)

        assert best_velocity(wanted, limits) == pytest.approx(minimize(cost, wanted).x, abs=1e-3)


@pytest.fixture
def swap():
    """Flies from each start to its goal. Gives the least distance between two, and the tracks."""

    def swap(starts, goals, network=None, world=None, group=None, **options):
        async def agent(me):
            avoidance, (*_, height) = Avoidance(me, **options), starts[me.id - 1]
            if height:
                await me.takeoff(height)
            await asyncio.sleep(25 - me.time)
            if starts[me.id - 1] == goals[me.id - 1]:
                await asyncio.sleep(40)
            else:
                await avoidance.goto(goals[me.id - 1])
            return me.position.distance(goals[me.id - 1])

        vehicles = {"agent": agent, "positions": [[e, n, 0] for e, n, _ in starts], **(group or {})}
        tables = {"networks": {"air": network or {}}} | ({"world": world} if world else {})
        scenario, tracks = skyshoal.Scenario(duration=200, vehicles=[vehicles], **tables), []
        with skyshoal.Session(scenario, seed=1, record=False) as session:
            session.step(25)
            while not session.done:
                session.step(0.1)
                tracks.append(session.states.position[1:].copy())
        misses = session.result.results.values()
        assert len(misses) == len(starts) and max(misses) < 2.1
        return min(pdist(each).min() for each in tracks), np.array(tracks)

    return swap


HEAD_ON = [(-60, 0, 10), (60, 0, 10)]
RING = [(60 * math.sin(k * math.tau / 16), 60 * math.cos(k * math.tau / 16), 10) for k in range(16)]


@pytest.mark.parametrize(
    ("starts", "goals"),
    [
        (HEAD_ON, HEAD_ON[::-1]),
        ([(0, 0, 10), (0, 0, 35)], [(0, 0, 35), (0, 0, 10)]),
        ([(-60, 0, 10), (0, 0, 10)], [(60, 0, 10), (0, 0, 10)]),
        pytest.param(RING, RING[8:] + RING[:8], marks=pytest.mark.slow),
    ],
    ids=["head on", "one above the other", "past one that does not give way", "ring"],
)
def test_they_keep_their_separation(swap, starts, goals):
    assert swap(starts, goals)[0] > 3.3


def test_rovers_do_too(swap):
    starts = [(-15, 0, 0), (15, 0, 0)]
    assert swap(starts, starts[::-1], group={"backend": "rover"})[0] > 3


def test_those_that_hear_nothing_collide(swap):
    assert swap(HEAD_ON, HEAD_ON[::-1], {"loss": 1})[0] < 1


def test_a_sensor_serves_in_place_of_beacons(swap):
    group = {"sensors": ["range_bearing"]}
    keys = {"sensor": "range_bearing", "beacon_period": math.inf}
    starts = [(-60, 0, 10), (0, -60, 10)]
    assert swap(starts, [(60, 0, 10), (0, 60, 10)], group=group, **keys)[0] > 3


def test_giving_way_keeps_off_walls_and_the_ground(swap):
    walls = [
        {"footprint": [[-90, north], [90, north], [90, north + 5], [-90, north + 5]], "height": 60}
        for north in (-8, 3)
    ]
    starts = [(-60, 0, 3), (60, 0, 3)]
    least, tracks = swap(starts, starts[::-1], world={"obstacles": walls})
    assert least > 3 and abs(tracks[..., 1]).max() < 2 and tracks[..., 2].min() > 1


def test_a_later_command_replaces_one_under_way(simulate):
    async def agent(me):
        avoidance = Avoidance(me)
        await me.takeoff(10)
        first = asyncio.create_task(avoidance.goto((500, 0, 10)))
        await asyncio.sleep(1)
        await avoidance.follow_path([(0, 40, 10), (40, 40, 20)])
        assert isinstance(first.exception(), skyshoal.Superseded)
        with pytest.raises(skyshoal.CommandError, match="cannot reach"):
            await avoidance.goto((0, 0, -5))
        return me.position.distance((40, 40, 20))

    assert simulate(agent).results[1] <= 0.5


@pytest.mark.parametrize("lands", [True, False])
def test_cancelling_stops_the_vehicle_but_not_the_next_command(simulate, lands):
    async def agent(me):
        await me.takeoff(5)
        flight = asyncio.create_task(Avoidance(me).goto((500, 0, 5)))
        await asyncio.sleep(5.1)
        flight.cancel()
        await (me.land() if lands else asyncio.sleep(10))
        return [abs(me.velocity), me.position.up]

    assert simulate(agent).results[1] == pytest.approx([0, 0 if lands else 5], abs=0.3)


def test_a_plane_is_refused(simulate):
    async def agent(me):
        await me.takeoff(30)
        await Avoidance(me).goto((500, 0, 30))

    with pytest.raises(skyshoal.RunFailed, match="a vehicle that can stop"):
        simulate(agent, backend="plane")
