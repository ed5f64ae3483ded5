"""Ordinary code gives one digest in any process, or the summary says why it cannot."""

import asyncio
import json
import os
import random
import subprocess
import sys

import numpy as np
import pytest

import skyshoal

PRELUDE = """
import asyncio, contextlib, contextvars, enum, itertools, random, time
import numpy as np
from random import choice
NAMES = {"north", "south", "east", "west", "up", "down"}
COUNT = contextvars.ContextVar("count", default=0)
class Track:
    def __init__(self, n): self.n = n
async def after(k, seconds=0.1):
    await asyncio.sleep(seconds)
    return k
"""
REPEATABLE = """
async def waits(me):
    done, _ = await asyncio.wait([asyncio.create_task(after(k)) for k in range(8)])
    gathered, _ = await asyncio.wait([asyncio.gather(after(k)) for k in range(8)])
    completed = [await each for each in asyncio.as_completed([after(k) for k in range(8)])]
    return [task.result() for task in done], [each.result() for each in gathered], completed
async def cancels(me):
    order = []
    async def watch(k):
        try: await asyncio.sleep(100)
        finally: order.append(k)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(1), asyncio.TaskGroup() as group:
            for k in range(8): group.create_task(watch(k))
    return order, len(asyncio.all_tasks()), asyncio.current_task().get_name()
async def sets_of_awaitables(me):
    futures = {asyncio.get_running_loop().create_future(): k for k in range(8)}
    tasks = {asyncio.create_task(after(k)) for k in range(8)}
    coroutines = {after(k) for k in range(8)}
    return [futures[f] for f in set(futures)], await asyncio.gather(*tasks, *coroutines)
async def sets_of_values(me):
    Role = enum.Enum("Role", "A B C D E")
    return (
        [name for name in NAMES], list(NAMES), ",".join(NAMES), set(NAMES).pop(), f"{NAMES}",
        next(iter(NAMES)), max(NAMES, key=lambda _: 0), list(itertools.combinations(NAMES, 2)),
        [t.n for t in {Track(n) for n in range(8)}], [role.name for role in set(Role)],
        list({(n, None) for n in range(8)}),
    )
async def generators(me):
    await asyncio.sleep(random.random() + np.random.rand())
    return choice(range(999)), np.random.default_rng().random(), random.Random().random()
async def variables(me):
    seen = []
    def count(*_):
        COUNT.set(COUNT.get() + 1)
        seen.append(COUNT.get())
    me.on_packet(count)
    me.every(0.3, count)
    me.every(0.2, lambda: me.broadcast(b""))
    await asyncio.sleep(1)
    return seen
async def harmless(me):
    known = {id(me): 1}
    return "up" in NAMES, id(me) in known, hash(7), len({Track(1), Track(1)})
async def main(me):
    parts = waits, cancels, sets_of_awaitables, sets_of_values, generators, variables, harmless
    return [await part(me) for part in parts]
"""


def test_one_digest_with_any_hash_seed_and_any_split(project, run, cli):
    folder = project(
        {"a.py": PRELUDE + REPEATABLE, "s.toml": 'vehicles = [{ count = 3, agent = "a.py:main" }]'}
    )
    states = random.getstate(), np.random.get_state()[1].tolist()
    first = run(folder / "s.toml")
    assert first.summary["reproducible"], first.summary["not_reproducible"]
    assert states == (random.getstate(), np.random.get_state()[1].tolist())
    assert first.results[1][0][2] == list(range(8))
    assert first.results[1][4] != first.results[2][4]
    assert run(folder / "s.toml", workers=2).digest == first.digest
    assert cli("run", folder / "s.toml", "--out", "out").returncode == 0
    assert skyshoal.Result(folder.parent / "out").digest == first.digest


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("id(me) % 7", "`id`"),
        ("len(sorted([Track(1), Track(2)], key=id))", "`id`"),
        ("hash(Track(1))", "`hash` of a Track"),
        ("len([t for t in {Track(1), Track(1)}])", "order of a set"),
        ("time.time()", "`time.time`"),
        ("getattr(random, 'random')()", "global generator"),
        ("getattr(np.random, 'rand')()", "global generator"),
    ],
)
def test_what_cannot_repeat_is_named(project, run, expression, cause):
    folder = project({"a.py": f"{PRELUDE}async def main(me): return {expression}"})
    summary = run(skyshoal.Scenario(vehicles=[{"agent": f"{folder}/a.py:main"}])).summary
    assert not summary["reproducible"]
    (reason,) = summary["not_reproducible"]
    assert cause in reason and ("a.py:12" in reason or "global" in cause)


def test_the_command_fixes_the_hash_seed_and_a_script_is_told(project, cli):
    folder = project(
        {
            "a.py": "async def main(me): return hash('north')",
            "s.toml": 'vehicles = [{ agent = "a.py:main" }]',
        }
    )
    results = []
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        cli("run", folder / "s.toml", "--out", seed, env=environment, check=True)
        results.append(skyshoal.Result(folder.parent / seed))
    assert results[0].digest == results[1].digest and results[0].summary["reproducible"]
    script = "import json, skyshoal; print(json.dumps(skyshoal.run('s.toml').summary))"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=environment)
    assert "`hash` of a str" in json.loads(output)["not_reproducible"][0]


def pick(names):
    return list(names), random.random()


def test_an_agent_given_as_a_function_repeats_too_and_is_left_as_it_was(simulate):
    async def agent(me):
        await asyncio.sleep(0)
        return pick({"d", "c", "b", "a", "e", "f"})

    code = pick.__code__
    first, second = simulate(agent), simulate(agent)
    assert first.summary["reproducible"] and first.results == second.results
    assert first.results[1][0] == list("abcdef")
    assert pick.__code__ is code
