"""Agents' files import each other as scripts do, and leave no trace in the process."""

import sys
import types

import pytest

import skyshoal

ORDERS = """
    import asyncio, dataclasses, pickle
    @dataclasses.dataclass(frozen=True)
    class Order:
        n: int
    async def main(me):
        await asyncio.sleep(0.2)
        me.broadcast(Order(7))
        me.broadcast(pickle.dumps(Order(8)))
"""
FOLLOWER = """
    import pickle
    from {} import Order
    async def main(me):
        first, second = await me.receive(), await me.receive()
        return [first.data == Order(7), pickle.loads(second.data) == Order(8)]
"""


def scenario(folder, *agents):
    return skyshoal.Scenario(vehicles=[{"agent": f"{folder / each}:main"} for each in agents])


@pytest.mark.parametrize(
    ("leader", "module", "others"),
    [
        ("leader.py", "leader", {}),
        ("team/leader.py", "team.leader", {}),
        ("team/leader.py", "team.leader", {"team/__init__.py": ""}),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_an_agent_that_another_imports_loads_once(project, run, leader, module, others, order):
    folder = project({leader: ORDERS, "follower.py": FOLLOWER.format(module), **others})
    results = run(scenario(folder, *[leader, "follower.py"][::order])).results
    assert [True, True] in results.values()


@pytest.mark.parametrize("workers", [0, 2])
def test_each_folder_has_its_own_modules(project, run, workers):
    agent = """
        import os, sys
        sys.path.insert(0, os.path.join(os.path.dirname(__file__), "vendor"))
        import config, extra
        from lib.tools import TOOL
        async def main(me):
            import late
            return config.NAME, TOOL, late.NAME, extra.NAME
    """
    for name in ("scout", "relay"):
        files = {"agent.py": agent, "lib/tools.py": "from config import NAME as TOOL"}
        files |= dict.fromkeys(["config.py", "late.py", "vendor/extra.py"], f"NAME = {name!r}")
        folder = project({f"{name}/{path}": text for path, text in files.items()})
    result = run(scenario(folder, "scout/agent.py", "relay/agent.py"), workers=workers)
    assert result.results == {1: ["scout"] * 4, 2: ["relay"] * 4}


def test_a_neighbouring_package_is_fresh_in_each_run(project, run):
    agent = """
        from kit import state
        async def main(me):
            state.calls.append(state.VERSION)
            return state.calls
    """
    for version in (1, 2, 2):
        files = {"kit/__init__.py": "", "kit/state.py": f"VERSION, calls = {version}, []"}
        assert run(scenario(project({"a.py": agent, **files}), "a.py")).results[1] == [version]


def test_the_callers_modules_and_the_librarys_are_left_alone(project, run, monkeypatch):
    theirs = types.ModuleType("config")
    monkeypatch.setitem(sys.modules, "config", theirs)
    agent = "import config, random\nasync def main(me): return config.N, hasattr(random, 'gauss')"
    folder, path = project({"random.py": agent, "config.py": "N = 3"}), list(sys.path)
    assert run(scenario(folder, "random.py")).results[1] == [3, True]
    assert sys.modules["config"] is theirs and sys.path == path
    assert not [name for name in sys.modules if "@" in name]
