"""`navigate`, with its radio, beside other learning environments: agent-steps a CPU second.

A peer that is not installed (`pip install mpe2 vmas`) is left out. Every side takes random actions
on one thread, in a process of its own. Ours includes the start of each episode.
"""

import json
import sys
import time
from importlib.util import find_spec

import numpy as np
from measure import in_process, row

SECONDS = 1.0
WEATHER = {"loss": (0, 0.4), "delay": (0.002, 0.2), "wind": (0, 5)}


def rate(step, agents, steps_a_round=1):
    for _ in range(min(steps_a_round, 12)):
        step()
    steps, began = 0, time.process_time()
    while (spent := time.process_time() - began) < SECONDS:
        for _ in range(steps_a_round):
            step()
        steps += steps_a_round
    return steps * agents / spent


def pettingzoo_rate(env, steps_a_round=1):
    env.reset(seed=0)
    agents = list(env.agents)
    choices = [{agent: env.action_space(agent).sample() for agent in agents} for _ in range(8)]

    def step():
        if not env.agents:
            env.reset()
        choices.append(choices.pop(0))
        env.step(choices[0])

    return rate(step, len(agents), steps_a_round)


def ours(agents, worlds=0, **conditions):
    from skyshoal_learn import parallel_env, vector_env

    if not worlds:
        env = parallel_env("navigate", vehicles=agents, **conditions)
        return pettingzoo_rate(env, env.task.steps)
    batch, rng = (
        vector_env("navigate", vehicles=agents, worlds=worlds, **conditions),
        np.random.default_rng(0),
    )
    batch.reset(seed=0)
    shape = batch.action_space.shape
    return rate(lambda: batch.step(rng.uniform(-1, 1, shape)), agents * worlds, batch.task.steps)


def mpe2(agents):
    from mpe2 import simple_spread_v4

    return pettingzoo_rate(simple_spread_v4.parallel_env(N=agents, max_cycles=150))


def vmas(agents, worlds=1, collisions=False):
    import torch
    from vmas import make_env

    torch.set_num_threads(1)
    side = max(1, agents**0.5 / 2)  # or it finds no room to place them
    room = {"world_spawning_x": side, "world_spawning_y": side}
    env = make_env("navigation", worlds, n_agents=agents, collisions=collisions, **room)
    return rate(lambda: env.step(list(torch.rand(agents, worlds, 2) * 2 - 1)), agents * worlds)


def measure(*cases):
    """Each case is a function's name and its keywords."""
    return in_process("learning.py", cases=cases)


def compare(workload, target, mine, theirs):
    """`theirs` maps each peer to its rate."""
    if not theirs:
        row(workload, target, f"{mine:,.0f}; no peer is installed")
        return
    peer = max(theirs, key=theirs.get)
    ratio = mine / theirs[peer]
    measured = f"{ratio:.3g}x ({mine:,.0f} against {theirs[peer]:,.0f} for {peer})"
    row(workload, target, measured, ratio >= 2 if target else None)


def main():
    sizes, batch = (4, 32, 256), {"agents": 4, "worlds": 1024}
    singles = [{"agents": agents} for agents in sizes]
    mine = measure(*(("ours", case) for case in [*singles, batch, batch | WEATHER]))
    cases = {"mpe2": singles, "vmas": [*singles, batch | {"collisions": True}, batch]}
    peers = {
        name: measure(*((name, case) for case in cases[name])) for name in cases if find_spec(name)
    }
    for index, agents in enumerate(sizes):
        theirs = {name: rates[index] for name, rates in peers.items()}
        compare(f"`navigate`, {agents} agents", "2x the fastest", mine[index], theirs)
    for workload, target, own, index in [
        ("1,024 worlds of 4, beside VMAS with collisions", "2x", 3, 3),
        ("The same, with loss, delay and wind drawn for each world", "", 4, 3),
        ("1,024 worlds of 4, beside VMAS without collisions", "aim at 2x", 3, 4),
    ]:
        theirs = {"vmas": peers["vmas"][index]} if "vmas" in peers else {}
        compare(workload, target, mine[own], theirs)


if __name__ == "__main__":
    if sys.argv[1:]:
        asked = json.loads(sys.argv[1])["cases"]
        print(json.dumps([globals()[name](**keywords) for name, keywords in asked]))
    else:
        main()
