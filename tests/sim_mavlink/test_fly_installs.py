"""`fly` with only the libraries of onboard.txt, and within Windows' limits."""

import os
import re
import socket
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from skyshoal import Result
from skyshoal.backend import free_port

ROOT = Path(__file__).parents[2]
LISTED = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "onboard.txt").read_text(), re.M))

AGENT = """
    import asyncio
    import numpy as np

    async def main(me):
        await me.takeoff(2)
        me.broadcast(np.array(me.position))
        # Enough lines that the world would turn to numba.
        starts = np.tile([0.0, 0.0, 5.0], (5000, 1))
        return int(me.world.blocked(starts, starts + [100, 0, 0]).sum())
"""
SCENARIO = """
    origin = {{ lat = 43.0008, lon = -78.789 }}
    world.obstacles = [{{ footprint = [[40, -20], [60, -20], [60, 20], [40, 20]], height = 30 }}]
    networks.air.addresses = {{ 1 = "127.0.0.1:{port}" }}
    vehicles = [{{ agent = "agent.py:main", link_timeout = 30, backend = "mavlink" }}]
"""


@pytest.fixture
def onboard(tmp_path):
    """The Python that CI installed from the list, or else ours with all other libraries hidden."""
    if python := os.environ.get("SKYSHOAL_ONBOARD_PYTHON"):
        return python, os.environ
    kept = {*LISTED, "skyshoal"}
    hidden = [
        module
        for module, owners in packages_distributions().items()
        if not kept & set(map(canonicalize_name, owners)) and not module.startswith("skyshoal")
    ]
    assert {"numba", "scipy", "matplotlib"} <= set(hidden)
    code = f"import sys; sys.modules.update(dict.fromkeys({hidden}))"
    (tmp_path / "sitecustomize.py").write_text(code)
    return sys.executable, os.environ | {"PYTHONPATH": str(tmp_path)}


@pytest.mark.wall_clock
@pytest.mark.parametrize("system", ["onboard", "windows"])
def test_it_flies(system, onboard, like_windows, benches, project):
    python, environment = onboard if system == "onboard" else (sys.executable, like_windows)
    scenario = SCENARIO.format(port=free_port(socket.SOCK_DGRAM))
    folder = project({"agent.py": AGENT, "field.toml": scenario})
    command = [python, "-m", "skyshoal", "fly", "field.toml", "--id", "1", "--out", "out"]
    command += ["--url", benches().url, "--allow-arming"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    result = Result(folder / "out")
    assert result.results[1] == 5000 and result.table("states")["up"].max() > 1.5


def test_every_bundled_agent_loads_on_board(onboard):
    code = """if True:
        from skyshoal.hooks import resolve
        from skyshoal.registry import Registry
        registry = Registry()
        assert not registry.problems, registry.problems
        print(len([resolve(agent.function) for agent in registry.agents.values()]))
    """
    python, environment = onboard
    assert int(subprocess.check_output([python, "-c", code], env=environment)) > 3


def test_navigation_without_scipy_fails_on_import_and_not_in_the_air(onboard):
    python, environment = onboard
    command = [python, "-c", "from skyshoal_navigation import navigate"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode and "scipy" in done.stderr


def test_the_listed_versions_are_ones_that_skyshoal_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        if version := LISTED.get(canonicalize_name(wanted.name)):
            assert version in wanted.specifier, wanted
