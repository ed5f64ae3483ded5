"""What is promised on Windows works within its limits, which windows/sitecustomize.py imposes."""

import csv
import re
import signal
import socket
import subprocess
import sys
import urllib.request

import pytest
import zmq

from skyshoal import Parcel, Result, __version__
from skyshoal.hosting import encode
from skyshoal.registry import Registry
from skyshoal_hosts import workers

PROJECT = {
    "größe/agent.py": """
        import asyncio
        async def main(me):
            print("\\N{RIGHTWARDS ARROW}")
            me.log.info("\\N{SNOWMAN}")
            heard = []
            me.on_packet(heard.append)
            await asyncio.sleep(0.2)
            me.broadcast(b"hello")
            await asyncio.sleep(0.3)
            return {"heard": len(heard), "word": "\\N{SNOWMAN}"}
    """,
    "größe/scenario.toml": 'vehicles = [{ count = 3, agent = "agent.py:main" }]',
}


@pytest.fixture
def windows(cli, like_windows):
    def windows(*arguments, status=0):
        done = cli(*arguments, env=like_windows, encoding="cp1252")
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    return windows


@pytest.fixture
def scenario(project):
    return project(PROJECT) / "größe/scenario.toml"


@pytest.mark.parametrize(
    "code",
    [
        "import fcntl",
        "open('a:b', 'w')",
        "f = open('a', 'w'); os.remove('a')",
        "f = open('a', 'w'); open('b', 'w').close(); os.replace('b', 'a')",
        "select.select([os.pipe()[0]], [], [], 0)",
        "subprocess.Popen('true', pass_fds=[1])",
        "exec('open(os.devnull)', {'__name__': 'skyshoal.x', 'os': os})",
    ],
)
def test_the_limits_hold(code, like_windows, tmp_path):
    command = [sys.executable, "-c", f"import os, select, subprocess; {code}"]
    assert not subprocess.run(command, cwd=tmp_path).returncode
    assert subprocess.run(command, cwd=tmp_path, env=like_windows).returncode


@pytest.mark.parametrize("options", [[], ["--workers", 2]], ids=["alone", "workers"])
def test_a_run_has_the_same_digest(options, windows, scenario, run, tmp_path):
    windows("run", scenario, "--out", "out", *options)
    assert Result(tmp_path / "out").digest == run(scenario).digest


def test_a_worker_needs_the_secret_that_it_was_started_with(scenario, run, monkeypatch):
    """A caller with the right name and no secret comes first, and is given nothing."""
    monkeypatch.delattr(socket, "AF_UNIX")
    start = workers.Child
    with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
        stranger.linger = 0

        def call_first(name, command, *arguments, **options):
            assert command[-2].startswith("tcp://127.0.0.1:")
            stranger.connect(command[-2])
            stranger.send_multipart([b"hello", encode((__version__, command[-1]))])
            return start(name, command, *arguments, **options)

        monkeypatch.setattr(workers, "Child", call_first)
        assert run(scenario, workers=1).results[1]["heard"] == 2
        assert not stranger.poll(0)


def test_an_agent_that_blocks_is_stopped(project, cli, like_windows):
    folder = project(
        {
            "a.py": "async def main(me):\n    while True: pass",
            "s.toml": 'clock.patience = 0.2\nvehicles = [{ agent = "a.py:main" }]',
        }
    )
    done = cli("run", folder / "s.toml", env=like_windows)
    assert done.returncode == 1 and "blocks the loop" in done.stderr


@pytest.mark.parametrize("backend", ["wifi", pytest.param("udp", marks=pytest.mark.wall_clock)])
def test_networks_deliver(backend, windows, scenario, tmp_path):
    windows("run", scenario, "--out", "out", "--set", f"networks.air.backend={backend}")
    assert Result(tmp_path / "out").networks["air"]["delivered"] >= 4


@pytest.mark.slow
@pytest.mark.parametrize("example", Registry().examples)
def test_an_example_runs_or_names_the_system_that_it_needs(example, cli, like_windows):
    if example == "formation-autopilots":
        pytest.importorskip("jsbsim")
    done = cli("run", example, "--set", "duration=1", env=like_windows, encoding="cp1252")
    refused = done.returncode == 2 and "and this is Windows" in done.stderr
    assert done.returncode == 0 or refused, done.stderr


@pytest.mark.slow
def test_a_learning_environment_steps_alike(like_windows, tmp_path):
    code = """if True:
        from skyshoal_learn import parallel_env
        env = parallel_env("navigate", vehicles=2)
        env.reset(seed=1)
        for _ in range(3):
            rewards = env.step({agent: env.action_space(agent).high for agent in env.agents})[1]
        env.close()
        print(rewards)
    """
    command = [sys.executable, "-c", code]
    rewards = subprocess.check_output(command, cwd=tmp_path, env=like_windows)
    assert rewards == subprocess.check_output(command, cwd=tmp_path) != b"{}\n"


def test_a_sweep_runs_and_resumes(windows, scenario, run, tmp_path):
    sweep = "sweep", scenario, "--vary", "networks.*.loss=0,1", "--out", "out", "--jobs", 1
    windows(*sweep)
    with (tmp_path / "out/results.csv").open(encoding="utf-8-sig") as file:
        first, second = csv.DictReader(file)
    assert first["digest"] == run(scenario).digest != second["digest"]
    printed = (tmp_path / "out" / second["folder"] / "output.txt").read_text(encoding="utf-8")
    assert printed == "→\n" * 3
    assert "2 finished, 0 to do" in windows(*sweep)


@pytest.mark.slow
def test_a_run_is_repeated_reported_and_exported(windows, scenario, tmp_path):
    windows("run", scenario, "--out", "out")
    windows("run", "out/scenario.toml", "--out", "again")
    assert Result(tmp_path / "again").digest == Result(tmp_path / "out").digest
    windows("report", "out")
    for format in ("csv", "csv", "parquet", "kml", "tlog", "rosbag"):
        windows("export", "out", "--format", format)
    assert "☃" in (tmp_path / "out/export/logs.csv").read_text(encoding="utf-8")


def test_the_viewer_serves_until_ctrl_c(run, scenario, like_windows):
    command = [sys.executable, "-m", "skyshoal", "view", run(scenario).folder]
    # With its hash seed set it does not restart, so that the one process can be signalled.
    environment = like_windows | {"PYTHONHASHSEED": "0"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as viewer:
        try:
            url = re.search(r"http\S+", viewer.stderr.readline())[0]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"<canvas" in opener.open(url).read()
            assert opener.open(f"{url}frame?time=0.3").read()
            viewer.send_signal(signal.SIGINT)
            assert viewer.wait(60) in (0, 130)
        finally:
            viewer.kill()


def test_doctor_and_check_say_what_needs_linux(windows):
    report = windows("doctor")
    for part in ("ns-3", "EMANE", "GNU Radio", "ArduPilot SITL"):
        assert re.search(rf"{part}\W+unavailable\W+needs Linux", report)
    refusal = windows("check", "relay", "--set", "networks.air.backend=ns3", status=2)
    assert "networks.air.backend: 'ns3' needs Linux" in refusal


@pytest.mark.parametrize(
    ("folder", "separator", "place"),
    [
        (r"C:\Users\Zoë\lab", "\\", "C/Users/Zoë/lab"),
        (r"\\server\share\lab", "\\", "server/share/lab"),
        ("/home/zoë/lab", "/", "home/zoë/lab"),
    ],
)
def test_files_from_any_system_run_here(folder, separator, place, tmp_path, run):
    file = separator.join([folder, "code", "a.py"])
    table = {"vehicles": [{"agent": f"{file}:main"}]}
    parcel = Parcel(table, folder, {file: b"async def main(me):\n    return __file__"})
    parcel.unpack(tmp_path / "root")
    result = run(parcel.scenario(tmp_path / "root"))
    assert result.results[1] == str(tmp_path / "root" / place / "code/a.py")
