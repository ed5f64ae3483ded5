import asyncio

import numpy as np
import pytest

from skyshoal.backend import Control
from skyshoal_sim_xplane.feed import FeedSettings, StateFeed

HOVERING = {"backend": "unicycle", "count": 3, "position": [0, 0, 10]}


def listener(seconds, look, **settings):
    async def agent(me):
        seen = []
        async for frame in me.use(StateFeed).frames(FeedSettings(**settings)):
            seen.append(look(me, *frame))
            if me.time > seconds:
                return seen

    return agent


@pytest.mark.parametrize("own", [False, True])
def test_states_are_as_old_as_the_network_makes_them(simulate, own):
    def ages(me, own, neighbours):
        others = list(neighbours.values())
        return [me.time - state.time for state in (own, *others)], [s.position[1] for s in others]

    keys = {"networks": {"air": {"delay": 0.4}}, "start_speed": 3}
    result = simulate(listener(2, ages, own=own), **HOVERING, **keys)
    (own_age, *others), (north, _) = result.results[1][-1]
    assert own_age == pytest.approx(0.4 * own + 0.95 / 30, abs=1e-3)
    assert others == pytest.approx([0.4 + 0.95 / 30] * 2, abs=1e-3)
    assert north == pytest.approx(3 * (2 - 0.4), abs=0.01)


def test_noise_is_seeded_sized_and_independent_between_vehicles(simulate):
    def heard(me, own, neighbours):
        first = neighbours.get(me.id - 1)
        return first and [first.position.up, first.velocity.east, first.heading]

    def errors(seed):
        agent = listener(
            4, heard, position_noise=0.5, velocity_noise=0.1, heading_noise=0.02, rate=220
        )
        results = simulate(agent, **HOVERING, heading=1, seed=seed).results
        return np.array([results[2][-800:], results[3][-800:]]) - (10, 0, 1)

    second, third = both = errors(1)
    assert second.std(axis=0) == pytest.approx([0.5, 0.1, 0.02], rel=0.1)
    assert abs(second.mean(axis=0) / second.std(axis=0)).max() < 0.15
    assert abs(np.corrcoef(second[:, 0], third[:, 0])[0, 1]) < 0.15
    assert (errors(1) == both).all() and (errors(2) != both).all()


def test_topology_changes_at_run_time(simulate):
    control = Control()

    async def agent(me):
        heard = []
        async for _, neighbours in me.use(StateFeed).frames(FeedSettings(max_silence=0.2)):
            if me.time > 0.5 and [list(neighbours)] != heard[-1:]:
                heard.append(list(neighbours))
                if me.id == 3 and len(heard) == 1:
                    values = {"topology": [[2, 3]]}
                    control.apply({"action": "set", "network": "air", "values": values})
            if me.time > 5:
                return heard

    networks = {"air": {"topology": [[1, 2], [1, 3]]}}
    results = simulate(agent, {"control": control}, **HOVERING, networks=networks).results
    assert results == {1: [[]], 2: [[1], []], 3: [[1], [1, 2], [2]]}


def test_the_turn_rate_is_right_on_a_slower_backend_and_other_packets_pass(simulate):
    async def agent(me):
        me.set_velocity((0, 0, 0), yaw_rate=0.5)
        await asyncio.sleep(5)
        rates = asyncio.create_task(listener(7, lambda me, own, _: own.turn_rate, own=True)(me))
        await asyncio.sleep(1)
        me.send(me.id, b"mine")
        return (await me.receive()).data.decode(), await rates

    text, rates = simulate(agent, backend="multirotor", position=[0, 0, 10]).results[1]
    assert text == "mine"
    assert rates[10:] == pytest.approx([0.5] * len(rates[10:]), rel=0.01)
