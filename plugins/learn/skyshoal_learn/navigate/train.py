"""Trains `navigate` with Stable-Baselines3's PPO, and saves the policy that the scenario flies.

pip install stable-baselines3
python train.py
"""

import sys
import time
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from skyshoal_learn import Policy, vector_env

STEPS = 2_000_000


class SharedPolicy(VecEnv):  # type: ignore[misc]
    """Shows each vehicle of each world as one environment, so that they all train one policy."""

    def __init__(self, batch: Any, seed: int) -> None:
        self.batch, self.first_seed = batch, seed
        observations = Box(-np.inf, np.inf, (batch.task.observation_size,))
        actions = Box(-1, 1, (batch.task.action_size,))
        super().__init__(batch.num_envs * batch.vehicles, observations, actions)

    def reset(self) -> Any:
        return self.batch.reset(seed=self.first_seed)[0].reshape(self.num_envs, -1)

    def step_async(self, actions: Any) -> None:
        self.actions = actions.reshape(self.batch.action_space.shape)

    def step_wait(self) -> Any:
        seen, rewards, terminated, truncated, info = self.batch.step(self.actions)
        done = (terminated | truncated).ravel()
        infos: list[dict[str, Any]] = [{} for _ in done]
        for row in done.nonzero()[0]:
            infos[row]["terminal_observation"] = info["final_obs"].reshape(len(done), -1)[row]
            infos[row]["TimeLimit.truncated"] = truncated.flat[row]
        return seen.reshape(len(done), -1), rewards.flatten(), done, infos

    def close(self) -> None:
        self.batch.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.batch, attr_name)] * self.num_envs

    def env_is_wrapped(self, *_: Any, **__: Any) -> list[bool]:
        return [False] * self.num_envs

    def set_attr(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError("the vehicles share one environment")

    env_method = set_attr


def export(model: Any) -> Policy:
    modules = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    linear = [each for each in modules if isinstance(each, torch.nn.Linear)]
    return Policy([(each.weight.detach().numpy(), each.bias.detach().numpy()) for each in linear])


def arrivals(policy: Policy, **conditions: Any) -> float:
    """The share of vehicles that end at their goal with no collision, on unseen seeds."""
    batch = vector_env("navigate", vehicles=4, worlds=500, **conditions)
    seen, info = batch.reset(seed=1_000_000)
    while "arrived" not in info:
        seen, _, _, _, info = batch.step(policy(seen))
    batch.close()
    return float(info["arrived"].mean())


def main(path: str = "policy.npz") -> None:
    torch.set_num_threads(1)
    batch = vector_env(
        "navigate", vehicles=4, worlds=64, loss=(0, 0.4), delay=(0.002, 0.2), wind=(0, 5)
    )
    model = PPO(
        "MlpPolicy",
        SharedPolicy(batch, seed=0),
        learning_rate=lambda left: 2e-3 * left,
        n_steps=batch.task.steps // 2,
        batch_size=1600,
        n_epochs=4,
        gamma=0.97,
        gae_lambda=0.9,
        policy_kwargs={"log_std_init": -0.5},
        seed=0,
    )
    model.learn(STEPS)
    batch.close()
    print(f"Trained for {time.process_time() / 60:.1f} CPU minutes.")
    policy = export(model)
    policy.save(path)
    print(f"Arrivals: {arrivals(policy):.1%}; with 30% loss: {arrivals(policy, loss=0.3):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
