"""A trained policy, as a function and as an ordinary agent."""

import math

import numpy as np
import pytest

import skyshoal
from skyshoal import Scenario, ScenarioError
from skyshoal_learn import Policy, parallel_env, vector_env
from skyshoal_swarm import check_rows

EXAMPLE = Scenario.load("navigate")
WEIGHTS = EXAMPLE.folder / "policy.npz"
GOALS = EXAMPLE.table["vehicles"][0]["params"]["briefing"]


def assert_all_arrived(result):
    assert result.summary["world"]["collisions"] == 0
    for entry, goal in zip(result.summary["vehicles"].values(), GOALS, strict=True):
        assert math.dist(entry["position"], [*goal[:2], 0]) < 1


def test_a_policy_computes_its_layers_and_survives_a_file(tmp_path):
    layers = [([[1, -1], [0.5, 0]], [0, -0.25]), ([[0.5, 1]], [0.125])]
    Policy(layers).save(tmp_path / "weights")
    expected = 0.5 * math.tanh(-1) + math.tanh(0.25) + 0.125
    assert Policy.load(tmp_path / "weights")([1, 2]) == pytest.approx([expected])
    assert Policy(layers, "relu")([[1, 2], [9, 0]]).tolist() == [[0.375], [1]]


def test_the_bundled_policy_arrives_where_straight_flight_collides():
    def arrivals(decide, **conditions):
        batch = vector_env("navigate", worlds=100, **conditions)
        seen, info = batch.reset(seed=2_000_000)
        while "arrived" not in info:
            seen, *_, info = batch.step(decide(seen))
        batch.close()
        return info["arrived"].mean()

    assert arrivals(Policy.load(WEIGHTS), loss=0.3) > 0.9
    assert arrivals(lambda seen: seen[:, :, :1] * [1, 0]) < 0.8


def test_the_example_arrives_and_needs_its_radio():
    assert_all_arrived(skyshoal.run("navigate", record=False))
    deaf = skyshoal.run("navigate", record=False, set={"networks.air.loss": 1})
    assert deaf.summary["world"]["collisions"] > 0


def test_each_vehicle_flies_it_from_its_own_row():
    assert check_rows("navigate").same


def test_the_agent_flies_a_policy_exactly_as_the_environment_does(tmp_path):
    env, policy = parallel_env("navigate", loss=0.2), Policy.load(WEIGHTS)
    seen, _ = env.reset(seed=7, options={"record": tmp_path / "env"})
    while env.agents:
        seen, *_ = env.step({agent: policy(each) for agent, each in seen.items()})
    scenario, briefing = env.episode(7)
    (tmp_path / "mine.py").write_text(
        "from skyshoal_learn import Policy, run_policy\n"
        "from skyshoal_learn.tasks import Navigate\n"
        "from skyshoal_swarm import Swarm\n"
        "async def fly(swarm: Swarm, goals):\n"
        f"    await run_policy(swarm, Navigate(), Policy.load({str(WEIGHTS)!r}), goals)\n"
    )
    agent = {"agent": f"{tmp_path}/mine.py:fly", "params": {"goals": briefing.tolist()}}
    changes = {f"vehicles.0.{key}": value for key, value in agent.items()}
    flown = skyshoal.run(scenario, set=changes, out=tmp_path / "agent")
    for axis in ("east", "north"):
        assert (flown.table("states")[axis] == env.result.table("states")[axis]).all()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"weights": "scenario.toml"}, "scenario.toml: not a policy"),
        ({"weights": "missing.npz"}, "missing.npz"),
        ({"task": "navigat"}, "no task 'navigat'"),
        ({"briefing": GOALS[:3]}, "briefing: needs 3 numbers for each id up to 4"),
        ({"options": {"neighbours": 2}}, "maps 21 numbers to 2, and 'navigate' needs 15 to 2"),
        ({"options": {"colour": 2}}, "options: .*colour"),
    ],
)
def test_bad_parameters_are_refused_before_the_run(params, message):
    changes = {f"vehicles.0.params.{key}": value for key, value in params.items()}
    with pytest.raises(ScenarioError, match=message):
        skyshoal.run("navigate", record=False, set=changes)


def test_layers_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="as many inputs"):
        Policy([(np.zeros((3, 2)), np.zeros(3)), (np.zeros((1, 4)), np.zeros(1))])


@pytest.mark.needs("arducopter", "ns-3")
@pytest.mark.unpackaged
def test_it_flies_arducopter_over_ns3():
    changes = {"vehicles.0.backend": "ardupilot", "networks.air.backend": "ns3"}
    assert_all_arrived(skyshoal.run("navigate", record=False, set=changes))
