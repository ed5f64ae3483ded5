"""The two environments' interfaces, and the bundled tasks."""

import gc
import json
import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from skyshoal import Scenario, ScenarioError
from skyshoal_learn import Episode, Task, parallel_env, vector_env


class Climb(Task):
    """Each vehicle is done when it reaches its own height."""

    observation_size, action_size, steps = 1, 1, 40

    def scenario(self):
        return Scenario(vehicles=[{"count": 2}])

    def draw(self, rng):
        return Episode([[0, 0, 10], [9, 0, 10]], briefing=[[10.2], [rng.uniform(10.5, 11)]])

    def observe(self, swarm, briefing):
        return briefing - swarm.position[:, 2:]

    def act(self, swarm, briefing, action):
        swarm.set_velocity(action * [0, 0, 1])

    def reward(self, truth):
        return np.ones((len(truth.position), 1))

    def end(self, truth):
        return truth.position[:, :, 2] > truth.briefing[:, :, 0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", ["navigate", "connect", Climb])
def test_pettingzoo_accepts_it(task):
    def make():
        return parallel_env(task, loss=(0, 0.5), delay=(0, 0.1), wind=(0, 3))

    env = make()
    parallel_api_test(env, num_cycles=160)
    env.close()
    parallel_seed_test(make, num_cycles=20)


def test_a_pickled_copy_plays_the_same_episodes():
    env = parallel_env("navigate", vehicles=3, wind=(1, 5))
    copy, seen = pickle.loads(pickle.dumps(env)), []
    for each in (env, copy):
        each.reset(seed=5)
        for _ in range(3):
            each.step({agent: [1, 0] for agent in each.agents})
        seen.append(each.state().tolist())
        each.close()
    assert seen[0] == seen[1] and len(seen[0]) == 3 * 21


@pytest.mark.parametrize("block", range(2))
def test_the_manuals_code_runs(block, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/learning.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)[block], {})
    assert ("arrived", "vehicle_5")[block] in capsys.readouterr().out


def test_agents_leave_one_by_one():
    env, left = parallel_env(Climb), []
    env.reset(seed=0)
    while env.agents:
        _, _, terminated, truncated, _ = env.step({agent: [1] for agent in env.agents})
        left += [agent for agent in terminated if terminated[agent]]
        assert not any(truncated.values())
    assert left == ["vehicle_1", "vehicle_2"]
    with pytest.raises(RuntimeError, match="call `reset`"):
        env.step({})


def test_a_batch_starts_anew_when_its_last_world_ends():
    batch = vector_env(Climb, worlds=3)
    first, _ = batch.reset(seed=0)
    actions = np.ones((3, 2, 1)) * [[[1]], [[1]], [[0]]]
    steps = [batch.step(actions) for _ in range(40)]
    batch.close()
    seen, rewards, terminated, truncated = (np.array([step[n] for step in steps]) for n in range(4))
    assert terminated.sum(axis=0).tolist() == [[1, 1], [1, 1], [0, 0]]
    assert truncated.sum(axis=0).tolist() == [[0, 0], [0, 0], [1, 1]]
    assert (rewards.sum(axis=0) == (terminated | truncated).argmax(axis=0) + 1).all()
    assert steps[-1][4]["active"].tolist() == [[False, False], [False, False], [True, True]]
    assert steps[-1][4]["final_obs"][2] == pytest.approx(first[2])
    assert seen[-1][:, 0] == pytest.approx(0.2) and (seen[-1][:, 1] != first[:, 1]).all()
    assert batch.observation_space.contains(seen[-1])
    assert [step[4]["restarted"].tolist() for step in steps] == [[False] * 3] * 39 + [[True] * 3]


def test_a_used_folder_is_refused_and_the_episode_goes_on(tmp_path):
    batch = vector_env(Climb, worlds=2)
    batch.reset(seed=0, options={"record": tmp_path})
    with pytest.raises(ScenarioError, match=r"^record: .*0 is in use"):
        batch.reset(seed=7, options={"record": tmp_path})
    batch.step(np.zeros((2, 2, 1)))
    assert batch.seeds == [0, 1]
    batch.close()


@pytest.mark.parametrize("victims", [[2], [1, 2]])
def test_a_lost_vehicle_is_terminated(victims):
    env = parallel_env(Climb, set={"events": [{"at": 0.25, "action": "kill", "vehicles": victims}]})
    env.reset(seed=0)
    for _ in range(3):
        _, _, terminated, _, _ = env.step({agent: [0] for agent in env.agents})
    env.close()
    assert terminated == {"vehicle_1": 1 in victims, "vehicle_2": True}


def test_an_episode_can_start_with_a_takeoff(tmp_path):
    env = parallel_env(Climb, take_off=True)
    seen, _ = env.reset(seed=0, options={"record": tmp_path / "run"})
    env.close()
    assert seen["vehicle_1"] == pytest.approx([0.2], abs=0.5)
    assert env.result.sim_time > 7


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"vehicle_2": [math.nan]}, r"vehicle 2: the action \[nan\] is not finite"),
        ({"vehicle_2": [math.inf]}, "vehicle 2: .* not finite"),
        ({"vehicle_2": [0, 0]}, r"vehicle_2: the action must have the shape \(1,\), not \(2,\)"),
        ({"vehicle_2": 0}, "vehicle_2: the action must have the shape"),
        ({}, "vehicle_2 has no action"),
        ({"vehicle_2": [0], "vehicle_3": [0]}, "no agent 'vehicle_3'"),
    ],
)
def test_a_bad_action_names_its_vehicle_and_loses_nothing(actions, message):
    env = parallel_env(Climb)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step({"vehicle_1": [0]} | actions)
    assert len(env.step({"vehicle_1": [0], "vehicle_2": [0]})[0]) == 2
    env.close()


def test_bad_actions_in_a_batch():
    batch, actions = vector_env(Climb, worlds=3), np.zeros((3, 2, 1))
    batch.reset(seed=0)
    with pytest.raises(ValueError, match=r"here \(3, 2, 1\), not \(2, 3, 1\)"):
        batch.step(actions.reshape(2, 3, 1))
    actions[2, 0] = math.nan
    with pytest.raises(ValueError, match="world 2, vehicle 1: "):
        batch.step(actions)
    batch.close()


@pytest.mark.parametrize(
    ("method", "value", "message"),
    [
        ("observe", np.zeros(4), r"Broken.observe must give the shape \(4, 1\)"),
        ("observe", [[0], [0], [0], [math.nan]], "world 1, vehicle 2"),
        ("reward", np.zeros(2), "Broken.reward must give the shape"),
        ("reward", math.nan, "Broken.reward gave a value that is not finite"),
        ("draw", Episode([[0, 0, 1]], [[0], [0]]), "`positions` must be finite and of shape"),
        ("draw", Episode(np.ones((2, 3)), [0, 0]), "`briefing` must have the shape"),
    ],
)
def test_a_faulty_task_is_named(method, value, message):
    batch = vector_env(type("Broken", (Climb,), {method: lambda *_: value}), worlds=2)
    with pytest.raises(ValueError, match=message):
        batch.reset(seed=0)
        batch.step(np.zeros((2, 2, 1)))
    batch.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "navigat"}, "Did you mean 'navigate'"),
        ({"loss": 30}, "loss must be a number or"),
        ({"delay": (0.2, 0.1)}, "delay must be a number or"),
        ({"worlds": 0}, "worlds must be"),
        ({"wind": 3, "set": {"vehicles.0.backend": "rover"}}, "'rover' has none"),
        ({"set": ["networks.air.rang=5"]}, "networks.air.rang: unknown key"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((ValueError, ScenarioError), match=message):
        vector_env(**{"task": "navigate", "worlds": 2} | options)


def test_navigate_sees_others_only_through_packets():
    for loss, hears in ((0, True), (1, False)):
        batch = vector_env("navigate", worlds=20, loss=loss)
        assert not batch.reset(seed=0)[0][:, :, 3:].any()
        for _ in range(3):
            seen, *_ = batch.step(np.zeros((20, 4, 2)))
        batch.close()
        assert seen[:, :, 3:].any() == hears


def test_connect_links_the_stations_only_if_relays_line_up_and_transmit():
    batch = vector_env("connect", worlds=3)
    seen, _ = batch.reset(seed=0)
    for _ in range(300):
        place, west, east = seen[:, :, :1], seen[:, :, 3:5], seen[:, :, 5:7]
        actions = np.ones((3, 4, 4))
        actions[:, :, :2] = 4 * (west + (east - west) * place)
        actions[1, :, 2] = -1  # silent
        actions[2, :, :2] = 0  # still
        seen, rewards, *_ = batch.step(actions)
    batch.close()
    assert rewards.round(2).tolist() == [[0.99] * 4, [0] * 4, [-0.01] * 4]


def test_an_environment_that_is_dropped_completes_its_recording(tmp_path):
    env = parallel_env(Climb)
    env.reset(options={"record": tmp_path / "run"})
    env.step({agent: [1] for agent in env.agents})
    del env
    gc.collect()
    assert json.loads((tmp_path / "run/summary.json").read_text())["sim_time"] == 0.1
