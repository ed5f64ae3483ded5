"""Interrupts, kills and full disks: a named error, a readable recording, no stray process."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import attrs
import pytest
from mcap.reader import make_reader

from skyshoal import Result, RunFailed, ScenarioError
from skyshoal.backend import Child, Network
from skyshoal.hooks import Backend, hookimpl

AGENT = """
import asyncio, os, signal
async def agent(me, die_at: float = 1e6):
    open(f"pid-{me.id}", "w").write(str(os.getpid()))
    me.every(0.1, lambda: me.broadcast(me.rng.randbytes(20)))
    me.on_packet(lambda packet: None)
    me.set_velocity((1, 0, 0))
    await asyncio.sleep(3)
    open("flying", "w").close()
    await asyncio.sleep(die_at - me.time)
    os.kill(os.getpid(), signal.SIGKILL)
"""
SCENARIO = """
[[vehicles]]
count = 4
agent = "a.py:agent"
position = [0, 0, 10]
battery_wh = inf
"""


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "a.py").write_text(AGENT)
    (tmp_path / "s.toml").write_text(SCENARIO)

    def launch(*arguments, **options):
        command = [sys.executable, "-m", "skyshoal", "run", "s.toml", "--out", "out", *arguments]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes, **options)

    yield launch
    pids = [int(file.read_text()) for file in tmp_path.glob("pid-*")]
    wait_for(lambda: not any(map(is_alive, pids)))


@pytest.mark.parametrize("workers", ["0", "2"])
def test_ctrl_c_leaves_a_complete_folder(launch, tmp_path, workers):
    process = launch("--workers", workers)
    wait_for((tmp_path / "flying").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["status"] == "interrupted"
    assert (
        len(Result(tmp_path / "out").table("sends")["packet"]) == summary["networks"]["air"]["sent"]
    )
    with (tmp_path / "out/run.mcap").open("rb") as file:
        assert "states" in {channel.topic for _, channel, _ in make_reader(file).iter_messages()}


def test_after_sigkill_the_recording_reads_to_its_last_second(launch, tmp_path):
    process = launch("--set", "vehicles.0.params.die_at=12.9")
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    result = Result(tmp_path / "out")
    assert result.status == "crashed"
    assert result.table("states")["time"].max() >= 11.9
    assert result.networks["air"]["sent"] >= 4 * 118
    assert result.vehicles[1]["distance"] == pytest.approx(11, abs=1)


def test_workers_die_with_the_kernel(launch, tmp_path):
    process = launch("--workers", "2")
    wait_for((tmp_path / "flying").exists)
    worker = int((tmp_path / "pid-1").read_text())
    assert is_alive(worker) and worker != process.pid
    process.kill()
    process.communicate()
    wait_for(lambda: not is_alive(worker))


def test_a_file_that_an_agent_leaves_open_in_a_worker_is_complete(cli, tmp_path):
    (tmp_path / "notes.py").write_text(
        "import atexit, time\n"
        "files = []\n"
        "async def note(me):\n"
        "    atexit.register(time.sleep, 0.2)\n"
        "    files.append(open(f'note-{me.id}', 'w'))\n"
        "    files[-1].write('kept')\n"
    )
    (tmp_path / "s.toml").write_text('vehicles = [{ count = 2, agent = "notes.py:note" }]')
    assert cli("run", "s.toml", "--workers=2").returncode == 0
    assert [path.read_text() for path in tmp_path.glob("note-*")] == ["kept", "kept"]


def test_a_killed_worker_is_named(launch, tmp_path):
    process = launch("--workers", "2", "--set", "vehicles.0.params.die_at=4.5")
    assert "was killed by signal 9" in process.communicate()[1]
    assert process.returncode == 1
    assert Result(tmp_path / "out").table("states")["time"].max() >= 4.4


@pytest.mark.parametrize("room", [9_000, 23_456, 61_001])
def test_a_full_disk_is_named_and_the_recording_reads(launch, tmp_path, room):
    process = launch(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    error = process.communicate()[1]
    assert process.returncode == 1
    assert "cannot write" in error and "run.mcap" in error and "Traceback" not in error
    assert len(Result(tmp_path / "out").table("states")["time"]) > 0


def test_a_recording_cut_anywhere_opens(run):
    folder = run("relay", set={"duration": 3}).folder
    (folder / "summary.json").unlink()
    whole, lengths = (folder / "run.mcap").read_bytes(), []
    for size in range(0, len(whole), 97):
        (folder / "run.mcap").write_bytes(whole[:size])
        lengths.append(Result(folder).sim_time)
    assert lengths == sorted(lengths) and lengths[-1] == 3


def test_other_folders_and_newer_formats_are_refused(run, tmp_path):
    with pytest.raises(ScenarioError, match="not a run's folder"):
        Result(tmp_path)
    result = run("relay", set={"duration": 1})
    (result.folder / "summary.json").write_text(json.dumps(result.summary | {"format": 2}))
    with pytest.raises(ScenarioError, match="Upgrade"):
        Result(result.folder)


def test_a_backend_that_dies_at_start_is_named_with_its_last_output(simulate):
    class Doomed(Network):
        def start(self):
            command = [sys.executable, "-c", "exit('no licence')"]
            child = Child("the engine", command, self.context.folder() / "log")
            child.wait_until(lambda: False, 60, "answer")

        def send(self, packets):
            raise AssertionError

    class Plugin:
        @hookimpl
        def skyshoal_networks(self):
            return [Backend("doomed", "", Doomed, attrs.make_class("Settings", []))]

    with pytest.raises(RunFailed, match=r"(?s)'doomed'.*the engine exited with 1.*no licence"):
        simulate("idle", {"plugins": [Plugin()]}, networks={"air": {"backend": "doomed"}})
