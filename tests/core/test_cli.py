import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from skyshoal.registry import Registry

ROOT = Path(__file__).parents[2]


def test_run_prints_a_table_and_writes_a_new_folder(cli, tmp_path):
    done = cli("run", "relay", "--set", "networks.air.range=5", "--seed", 4)
    assert done.returncode == 0
    assert "21 out_of_range" in done.stdout and "kJ" in done.stdout
    (folder,) = (tmp_path / "runs").iterdir()
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["format"], summary["status"], summary["sim_time"]) == (1, "ok", 150)
    assert "seed = 4" in (folder / "scenario.toml").read_text()


def test_a_copied_example_checks_and_fails_with_status_1_once_broken(cli, tmp_path):
    assert cli("new", "relay", "mine").returncode == 0
    assert cli("new", "relay", "mine").returncode == 2
    assert "ok" in cli("check", "mine/scenario.toml").stdout
    agent = tmp_path / "mine/relay.py"
    agent.write_text(agent.read_text().replace("await me.land()", "1 / 0"))
    done = cli("run", "mine/scenario.toml")
    assert done.returncode == 1
    assert "relay.py" in done.stderr and "ZeroDivisionError" in done.stderr


@pytest.mark.slow
def test_listings(cli):
    assert "leader-follower" in cli("examples").stdout
    assert "multirotor" in cli("plugins").stdout
    assert "bit_error_rate" in cli("plugins", "link").stdout
    assert "'link'" in cli("plugins", "lnik").stderr
    assert cli("doctor").returncode == 0


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "skyshoal", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "doctor" in done.stdout
    assert not imported & {"numpy", "asyncio", "zmq", "attrs", "rich"}


@pytest.mark.parametrize("example", Registry().examples)
def test_every_example_checks(example):
    from skyshoal.scenario import Scenario, resolve

    assert resolve(Scenario.load(example), Registry()).vehicles


def test_the_settings_page_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "docs/make_settings.py", "-"], text=True)
    assert page == (ROOT / "docs/settings.md").read_text(), "run `make docs`"


WHEEL_CHECK = """
import sys
checkout = tuple(sys.argv[2:])
sys.path[:] = [sys.argv[1], *(entry for entry in sys.path if not entry.startswith(checkout))]
import skyshoal
from skyshoal import hooks
from skyshoal.registry import Registry
registry = Registry()
assert skyshoal.__file__.startswith(sys.argv[1]) and not registry.problems, registry.problems
for kind in ("vehicles", "networks", "sensors", "agents", "commands", "observers", "checks"):
    for item in getattr(registry, kind).values():
        for field in {"factory", "settings", "function"} & set(item._fields):
            hooks.resolve(getattr(item, field))
assert all(example.scenario.is_file() for example in registry.examples.values())
assert skyshoal.run("leader-follower").status == "ok"
print(*sorted(set(registry.owners.values())))
"""


def test_the_wheel_holds_every_file_and_loads_every_entry_point(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    for package in [ROOT / "core/skyshoal", *ROOT.glob("plugins/*/skyshoal_*")]:
        assert (package / "py.typed").exists()
        for file in package.rglob("*.*"):
            assert (
                file.parent.name == "__pycache__"
                or (tmp_path / "site" / file.relative_to(package.parent)).exists()
            )
    command = [
        sys.executable,
        "-c",
        WHEEL_CHECK,
        tmp_path / "site",
        ROOT / "core",
        ROOT / "plugins",
    ]
    loaded = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    plugins = {package.parent.name for package in ROOT.glob("plugins/*/skyshoal_*")}
    assert set(loaded) == {"core", *plugins} - {"common"}
