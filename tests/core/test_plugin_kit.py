"""What a plugin's author does: generate or follow the tutorial, install, list, test and run."""

import os
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

import skyshoal_propagation
from skyshoal import Result, hooks

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
PLUGINS = {"network": "my-radio", "vehicle": "Blimp", "sensor": "5g_probe", "agent": "skyshoal-box"}
PLUGINS["router"] = "my-router"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A new virtual environment. It borrows Skyshoal and its dependencies, to stay offline."""
    folder = tmp_path_factory.mktemp("kit")
    venv.create(folder / "venv", symlinks=True)
    (site,) = folder.glob("venv/lib/*/site-packages")
    ours = sysconfig.get_path("purelib")
    (site / "borrowed.pth").write_text(f"import site; site.addsitedir({ours!r})\n")

    def python(module, *arguments, cwd=folder):
        command = [folder / "venv/bin/python", "-Pm", module, *arguments]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for kind, name in PLUGINS.items():
        python("skyshoal", "new-plugin", kind, name)
    shutil.copytree(DOCS / "tdma", folder / "tdma")
    packages = [f"./{name}" for name in (*PLUGINS.values(), "tdma")]
    python("pip", "install", "--no-index", "--no-deps", "--no-build-isolation", *packages)
    return SimpleNamespace(folder=folder, python=python, listing=python("skyshoal", "plugins"))


@pytest.mark.parametrize(("kind", "name"), [*PLUGINS.items(), ("network", "tdma")])
def test_it_installs_shows_runs_and_passes_its_tests(home, kind, name):
    assert re.search(rf"{kind} +{name} ", home.listing) and "warning" not in home.listing
    home.python("skyshoal", "run", f"{name}/scenario.toml", "--out", f"{name}-run")
    result = Result(home.folder / f"{name}-run")
    assert all(result.results.values()) or result.networks["air"]["delivered"]
    report = home.python("pytest", "-q", cwd=home.folder / name)
    assert " passed" in report and "skipped" not in report


def test_the_tutorial_shows_exactly_its_code():
    page = (DOCS / "plugin-tutorial.md").read_text()
    shown = {}
    for name, code in re.findall(
        r"`([\w/.]+)`[^`\n]*:\n\n```(?:python|toml)\n(.*?)```", page, re.S
    ):
        shown[name] = shown.get(name, "") + code
    files = [path for path in (DOCS / "tdma").rglob("*") if path.suffix in (".py", ".toml")]
    kept = {str(path.relative_to(DOCS / "tdma")): path.read_text() for path in files}
    assert {k: v.split() for k, v in shown.items()} == {k: v.split() for k, v in kept.items()}


def test_the_reference_lists_every_hook():
    listed = re.findall(r"^\| `(skyshoal_\w+)`", (DOCS / "plugins.md").read_text(), re.M)
    specified = [*vars(hooks.Hooks), *vars(skyshoal_propagation.Hooks)]
    assert set(listed) == {name for name in specified if name.startswith("skyshoal_")}


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("network", "link", "taken"),
        ("network", "delay", "taken"),
        ("agent", "sweep", "taken"),
        ("agent", "???", "a-z"),
        ("agent", "full", "not empty"),
        ("agent", "full/file", "cannot write"),
        ("radio", "mine", "network"),
    ],
)
def test_bad_requests_make_nothing(cli, tmp_path, kind, name, message):
    (tmp_path / "full").mkdir()
    (tmp_path / "full/file").touch()
    done = cli("new-plugin", kind, name)
    assert done.returncode == 2 and message in done.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["full", "file"]


def test_faulty_plugins_are_reported_and_the_others_work(cli, tmp_path):
    hook = "from skyshoal.hooks import *\n@hookimpl\ndef skyshoal_{}(): return [{}]"
    sources = {
        "crashing": "import a_missing_library",
        "future": "SKYSHOAL_API = 99",
        "squatter": hook.format("networks", "Backend('link', '', 'no:Such', 'no:Such')"),
        "usurper": hook.format("commands", "CliCommand('run', '', 'no:such')"),
        "meddler": hook.format("options", "RunOption('seed', '', 'N')"),
    }
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    (info := tmp_path / "faulty-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[skyshoal]\n" + "".join(f"{n}={n}\n" for n in sources))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    listing = cli("plugins", env=environment).stdout
    assert re.search(r"'crashing' failed to load.*a_missing_library", listing)
    assert re.search(r"'future' was made for plugin API 99.*API 1", listing)
    assert re.search(r"'squatter' offers 'link'.*'net_link'", listing)
    done = cli("run", "leader-follower", "--seed", 2, "--set", "duration=1", env=environment)
    assert done.returncode == 0 and "'run'" in done.stderr and "--seed" in done.stderr
    assert cli("doctor", env=environment).returncode == 1
