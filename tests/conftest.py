import functools
import itertools
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

import skyshoal
from skyshoal import hooks
from skyshoal.registry import Registry

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    # Shrinking a failure reruns whole simulations for minutes, and the seed repeats it anyway.
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def run(tmp_path):
    """`skyshoal.run` into a fresh folder."""
    outs = (tmp_path / f"run-{number}" for number in itertools.count())
    return lambda scenario, **options: skyshoal.run(scenario, out=next(outs), **options)


@pytest.fixture
def simulate(run):
    """Runs one agent function; keywords that the top level does not know go to its group."""

    def simulate(agent, options=None, **keys):
        top_level = ("seed", "duration", "networks", "events", "clock", "inbox", "origin")
        top = {key: keys.pop(key) for key in top_level if key in keys}
        return run(skyshoal.Scenario(**top, vehicles=[{"agent": agent, **keys}]), **options or {})

    return simulate


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a scratch folder."""

    def cli(*arguments, **options):
        command = [sys.executable, "-m", "skyshoal", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return cli


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "needs(*programs): skip unless on PATH, or found by `doctor`"
    )
    config.addinivalue_line("markers", "unpackaged: needs a program that Debian does not have")
    config.addinivalue_line("markers", "slow: over about 2 CPU s; left to `make test-slow`")
    config.addinivalue_line(
        "markers", "wall_clock: can fail on a busy machine; `make test-slow` runs it alone"
    )


@functools.cache
def is_installed(program):
    check = Registry().checks.get(program)
    return hooks.resolve(check.function)().ok if check else shutil.which(program)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not is_installed(program):
                pytest.skip(f"{program} is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that Debian has, so any other skip there is a test that silently went."""
    report = yield
    if (
        report.skipped
        and os.environ.get("SKYSHOAL_NO_SKIPS")
        and not item.get_closest_marker("unpackaged")
    ):
        report.outcome, report.longrepr = "failed", f"may not skip in CI: {report.longrepr[2]}"
    return report


@pytest.fixture
def project(tmp_path):
    """Writes files, by their paths, into one folder, and gives that folder."""

    def write(files):
        for name, text in files.items():
            path = tmp_path / "project" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))
        return tmp_path / "project"

    return write


@pytest.fixture(scope="session")
def like_windows():
    """An environment for child processes, in which Python has only what Windows has."""
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(
            [str(Path(__file__).parent / "portability/windows"), os.environ.get("PYTHONPATH", "")]
        ).rstrip(os.pathsep),
        "PYTHONHASHSEED": "random",
        "PYTHONIOENCODING": "cp1252",
        "PYTHONWARNDEFAULTENCODING": "1",
    }
