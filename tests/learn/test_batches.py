"""A world in a batch against that world as an ordinary, recorded run."""

import numpy as np
import pytest

from skyshoal import RunFailed
from skyshoal_learn import parallel_env, vector_env
from skyshoal_learn.tasks import Connect, Navigate

WEATHER = {"loss": (0.1, 0.6), "delay": (0.001, 0.25), "wind": (0, 4)}
NOISE = {"vehicles.0.gusts": 1.5, "networks.air.jitter": 0.03, "vehicles.0.sensors": ["gps"]}


class Noisy(Navigate):
    """Sees every kind of seeded draw."""

    def __init__(self, **options):
        super().__init__(**options)
        self.observation_size, self.steps = self.observation_size + 2, 25

    def observe(self, swarm, briefing):
        extra = swarm.sensor("gps").east, swarm.uniform()
        return np.column_stack([super().observe(swarm, briefing), *extra])


class Answering(Noisy):
    """Also unicasts to the one whom it heard longest ago, who may have left its reach."""

    def act(self, swarm, briefing, action):
        super().act(swarm, briefing, action)
        heard = swarm.heard()
        far = heard.nearest(1, -heard.age)
        swarm.send(far.source[:, 0], np.tile(swarm.position, 2), where=far.known[:, 0])


class ShortConnect(Connect):
    steps = 40


def play(env, actions, **reset):
    """Observations and rewards of world after world, as (steps, worlds, vehicles, any)."""
    seen, rows = env.reset(**reset)[0], []
    for action in actions:
        before, (seen, rewards, *_) = seen, env.step(action)
        rows.append(np.dstack([before, rewards]))
    env.close()
    return np.array(rows)


def random_actions(env, steps):
    return np.random.default_rng(0).uniform(-1, 1, (steps, *env.action_space.shape))


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (Noisy, NOISE),
        (Noisy, NOISE | {"networks.air.range": None}),
        (Noisy, NOISE | {"networks.air.model": "path_loss", "networks.air.bitrate": 20_000}),
        (Answering, NOISE | {"networks.air.range": 11}),
        (ShortConnect, {}),
    ],
)
def test_a_world_in_a_batch_matches_that_world_as_a_plain_run(task, settings, tmp_path):
    batch = vector_env(task, worlds=5, set=settings, **WEATHER)
    actions = random_actions(batch, batch.task.steps)
    together = play(batch, actions, seed=10)
    assert len(batch._worlds.rollouts) == 1
    for world in (0, 3):
        one = vector_env(task, worlds=1, set=settings, **WEATHER)
        record = {"record": tmp_path / str(world)}
        alone = play(one, actions[:, [world]], seed=10 + world, options=record)
        assert (alone[:, 0] == together[:, world]).all()
    assert (together[:, 0] != together[:, 3]).any()


def test_later_episodes_match_too_and_each_plays_again_from_its_seed():
    batch = vector_env(Noisy, worlds=3, set=NOISE, **WEATHER)
    one = vector_env(Noisy, worlds=1, set=NOISE, **WEATHER)
    actions = random_actions(batch, 40)
    together = play(batch, actions, seed=4)
    assert (play(one, actions[:, [2]], seed=6)[:, 0] == together[:, 2]).all()
    assert (play(one, actions[25:, [1]], seed=batch.seeds[1])[:, 0] == together[25:, 1]).all()


def test_neither_packets_nor_collisions_cross_worlds():
    """Two hundred lone vehicles crowd one 10 m square, with radios that reach for ever."""
    batch = vector_env("navigate", vehicles=1, worlds=200, set={"networks.air.range": None})
    batch.reset(seed=0)
    for action in random_actions(batch, 20):
        seen, *_ = batch.step(action)
        assert not seen[:, :, 3:].any()
    (rollout,) = batch._worlds.rollouts
    assert np.isinf(rollout.truth.clearance).all()
    batch.close()


def test_a_unicast_into_another_world_fails():
    class Calling(Navigate):
        def act(self, swarm, briefing, action):
            swarm.send(1, swarm.position)

    batch = vector_env(Calling, worlds=2)
    with pytest.raises(RunFailed, match="sent to vehicle 1, which is in another world"):
        play(batch, random_actions(batch, 3), seed=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"events": [{"at": 0.5, "action": "radio_off", "vehicles": [1]}]},
        {"networks.air.bit_error_rate": 0.001},
        {"vehicles.0.sensors": ["gps", "range_bearing"]},
    ],
)
def test_what_cannot_share_a_run_gets_a_session_for_each_world(settings):
    batch = vector_env(Noisy, worlds=2, set=NOISE | settings)
    one = vector_env(Noisy, worlds=1, set=NOISE | settings)
    actions = random_actions(batch, 12)
    together = play(batch, actions, seed=0)
    assert len(batch._worlds.rollouts) == 2
    assert (play(one, actions[:, [1]], seed=1)[:, 0] == together[:, 1]).all()


def test_each_world_has_its_own_loss_and_delay():
    class Counting(Navigate):
        def observe(self, swarm, briefing):
            heard, seen = swarm.heard(dtype=float, shape=6), super().observe(swarm, briefing)
            seen[:, 0] = heard.sum(heard.age <= 0.1) / 3
            seen[:, 1] = heard.sum(heard.age) / 3
            return seen

    lossy = vector_env(Counting, worlds=8, loss=(0, 1), set={"networks.air.delay": 0})
    fresh = play(lossy, np.zeros((100, 8, 4, 2)), seed=0)[1:, :, :, 0].mean(axis=(0, 2))
    losses = [draw.loss for draw in lossy._worlds.draws]
    assert np.ptp(losses) > 0.5
    assert 1 - fresh == pytest.approx(losses, abs=0.05)

    slow = vector_env(Counting, worlds=8, delay=(0, 1))
    ages = play(slow, np.zeros((15, 8, 4, 2)), seed=0)[-1, :, :, 1].mean(axis=1)
    waits = ages - [draw.delay for draw in slow._worlds.draws]
    assert ((waits >= 0) & (waits <= 0.1)).all()


def test_collisions_agree_with_the_recording(tmp_path):
    """Ten vehicles fly straight at their goals, and some meet."""
    env = parallel_env("navigate", vehicles=10)
    seen, _ = env.reset(seed=1, options={"record": tmp_path / "run"})
    while env.agents:
        seen, *_, infos = env.step({agent: [min(each[0], 1), 0] for agent, each in seen.items()})
    table = env.result.table("encounters")
    hit = table["kind"] == "collision"
    recorded = {*table["vehicle"][hit].tolist(), *table["other"][hit].tolist()}
    assert 0 < len(recorded) < 10
    for vehicle in range(1, 11):
        collided = vehicle in recorded
        assert infos[f"vehicle_{vehicle}"] == {"collided": collided, "arrived": not collided}
