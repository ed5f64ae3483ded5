"""Children that die or hang and disks that fill, at seeded moments, through the command line.

Each must give a named error and a readable recording, and leave nothing behind. Ports and network
namespaces go with the last process that holds them, so it is processes that are looked for.
"""

import contextlib
import csv
import os
import random
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from signal import SIGKILL, SIGSTOP

import pytest

from skyshoal import Result
from skyshoal.backend import Child, free_port

pytestmark = pytest.mark.slow

needs, unpackaged = pytest.mark.needs, pytest.mark.unpackaged

AGENT = """
import asyncio, os, time
async def agent(me, moment: float = 1e6, result: int = 0):
    me.every(0.1, lambda: me.broadcast(me.rng.randbytes(20)))
    me.on_packet(lambda packet: None)
    try:
        await asyncio.sleep(moment - me.time)
        open("moment", "w").close()
        while not os.path.exists("struck"):
            time.sleep(0.01)
        await asyncio.sleep(1e6)
    except asyncio.CancelledError:
        return "x" * result
"""
SCENARIO = """
duration = 600
clock.patience = 120
[[vehicles]]
count = 2
agent = "a.py:agent"
"""
# The command, with less patience for a hung child.
MAIN = "from skyshoal import children, cli; children.PATIENCE = 1; cli.main()"
SKYSHOAL = [sys.executable, "-c", MAIN]
NS3, USRP, EMANE = (f"--set=networks.air.backend={name}" for name in ("ns3", "usrp", "emane"))
ARDUPILOT = "--set=vehicles.0.backend=ardupilot"
SITL = [needs("arducopter"), unpackaged]
PAGE = os.sysconf("SC_PAGE_SIZE")
START = 3
"""Pages that a run needs to begin: its scenario, the copy of its agent, and the list of copies."""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


class Bench:
    """Starts commands, and knows all their descendants by the TMPDIR that they inherit."""

    def __init__(self, folder, seed):
        self.folder, self.temporary, self.rng = folder, folder / "tmp", random.Random(seed)
        self.temporary.mkdir()
        (folder / "a.py").write_text(AGENT)
        (folder / "s.toml").write_text(SCENARIO)

    def start(self, *command):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | {"TMPDIR": str(self.temporary)}
        return subprocess.Popen(command, cwd=self.folder, env=environment, **pipes)

    def processes(self, pattern=""):
        found = []
        for each in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                ours = f"TMPDIR={self.temporary}\0".encode() in (each / "environ").read_bytes()
                if ours and re.search(pattern, (each / "cmdline").read_text()):
                    found.append(int(each.name))
        return sorted(found)

    def strike(self, pattern, blow, starting):
        if starting:
            wait_for(lambda: self.processes(pattern))
            time.sleep(self.rng.uniform(0, 0.1))
        else:
            wait_for((self.folder / "moment").exists)
        os.kill(self.rng.choice(wait_for(lambda: self.processes(pattern))), blow)
        (self.folder / "struck").touch()

    def ending(self, process, status=1):
        errors = process.communicate(timeout=120)[1]
        assert process.returncode == status and "Traceback" not in errors, errors
        assert not self.processes() and not list(self.temporary.iterdir())
        return errors

    def on_disk(self, room, *arguments):
        """Runs with `room` bytes free in disk/, which keeps what it holds before and after."""
        disk = self.folder / "disk"
        disk.mkdir(exist_ok=True)
        (disk / "other").write_text("someone else's")
        script = f"""
            mv disk stored && mkdir disk && mount -t tmpfs none disk && cp -a stored/. disk &&
            used=$(df -B1 --output=used disk | tail -1) &&
            mount -o remount,size=$((used + {room})) disk || exit 9
            {shlex.join([*SKYSHOAL, *arguments, "--out=disk/out"])}
            status=$?
            rm -r stored && cp -a disk stored && umount disk && mv -T stored disk && exit $status
        """
        errors = self.ending(self.start("unshare", "-rm", "sh", "-c", script))
        assert re.search(r"error: .*No space left on device\. Free some space", errors, re.S), (
            errors
        )
        assert (disk / "other").read_text() == "someone else's"
        assert not list(disk.rglob("*.partial"))
        return errors


@pytest.fixture
def bench(tmp_path_factory, request):
    bench = Bench(tmp_path_factory.mktemp("b"), request.node.name)  # short, for a socket's path
    yield bench
    for pid in bench.processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, SIGKILL)


@pytest.fixture
def mounts(tmp_path):
    trial = f"unshare -rm mount -t tmpfs none {shlex.quote(str(tmp_path))}"
    if subprocess.run(trial, shell=True, capture_output=True).returncode:
        pytest.skip("this system lets users make no mount namespace")


def child(named, pattern, *options, marks=()):
    return pytest.param(
        named, pattern, options, marks=marks, id=named + "-sitl" * (len(options) > 2)
    )


# `test_every_backend` kills each in mid-run.
@pytest.mark.parametrize(
    ("blow", "when"),
    [(SIGKILL, "start"), (SIGKILL, "end"), (SIGSTOP, "start"), (SIGSTOP, "middle")],
    ids=lambda value: getattr(value, "name", value),
)
@pytest.mark.parametrize(
    ("named", "pattern", "options"),
    [
        child("worker", r"skyshoal_hosts\.worker", "--workers=2"),
        child("ns3", "ns3-bridge-[0-9a-f]+\0", NS3, marks=needs("ns-3")),
        child(
            "usrp",
            "-m\0worker",
            USRP,
            "--set=networks.air.patience=3",
            marks=needs("gnuradio-config-info"),
        ),
        child("emane", "/emane\0", EMANE, marks=[needs("EMANE"), unpackaged]),
        child("ardupilot", "/arducopter\0", ARDUPILOT, marks=SITL),
        child(
            "ardupilot",
            "/arducopter\0",
            ARDUPILOT,
            "--set=vehicles.0.physics=sitl",
            "--set=vehicles.0.count=1",
            marks=SITL,
        ),
    ],
)
def test_a_child_that_dies_or_hangs_is_named(bench, named, pattern, options, blow, when):
    moment = 0.1 if when == "start" else bench.rng.uniform(1.1, 1.5)
    duration = moment + bench.rng.uniform(0.15, 0.3) if when == "end" else 600
    changes = f"--set=vehicles.0.params.moment={moment}", f"--set=duration={duration}"
    process = bench.start(*SKYSHOAL, "run", "s.toml", "--out=out", *changes, *options)
    bench.strike(pattern, blow, when == "start")
    errors = bench.ending(process)
    what = "killed by signal 9" if blow == SIGKILL else "hung|stopped answering|not answered"
    assert re.search(f"error: .*{named}.*({what})", errors), errors
    result = Result(bench.folder / "out")
    assert result.status == "failed" and result.summary["error"] in errors
    assert result.table("sends")["sent_at"].max(initial=0) >= (when != "start") * 0.9


def test_a_slow_child_is_not_taken_for_hung(tmp_path, monkeypatch):
    monkeypatch.setattr("skyshoal.children.PATIENCE", 0.3)
    work = "import time\nwhile time.process_time() < 1: pass\nprint(flush=True)\ntime.sleep(600)"
    slow = Child("it", [sys.executable, "-c", work], tmp_path / "log", stdout=subprocess.PIPE)
    try:
        slow.wait_for_file(slow.process.stdout, computing=True)
        assert slow.process.stdout.read(1) == b"\n"
        with pytest.raises(RuntimeError, match="it hung"):
            slow.wait_for_file(slow.process.stdout, computing=True)
    finally:
        slow.stop()


@pytest.mark.parametrize("blow", [SIGKILL, SIGSTOP], ids=lambda blow: blow.name)
def test_a_joined_host_that_dies_or_hangs_is_named(bench, blow):
    address = f"127.0.0.1:{free_port()}"
    options = f"--listen={address}", "--set=vehicles.0.host=far", "--set=duration=1e5"
    process = bench.start(*SKYSHOAL, "run", "s.toml", "--out=out", *options)
    with bench.start(*SKYSHOAL, "join", address, "--name=far") as host:
        recording, size = bench.folder / "out/run.mcap", bench.rng.randrange(5000, 50_000)
        wait_for(lambda: recording.exists() and recording.stat().st_size > size)
        host.send_signal(blow)
        errors = process.communicate(timeout=120)[1]
        host.kill()
    assert process.returncode == 1 and "host 'far' vanished" in errors
    assert "Traceback" not in errors and len(Result(recording.parent).table("sends")["packet"])


@pytest.mark.parametrize("starting", [True, False], ids=["start", "middle"])
@pytest.mark.parametrize("blow", [SIGKILL, SIGSTOP], ids=lambda blow: blow.name)
def test_a_sweep_repeats_the_run_of_a_job_that_dies_or_hangs(bench, blow, starting):
    changes = "--set=duration=3", f"--set=vehicles.0.params.moment={bench.rng.uniform(1, 2)}"
    process = bench.start(*SKYSHOAL, "sweep", "s.toml", "--out=out", "--jobs=1", *changes)
    bench.strike(r"skyshoal_sweep\.child", blow, starting)
    bench.ending(process, status=0)
    (folder,) = (bench.folder / "out/runs").iterdir()
    assert Result(folder).sim_time == 3 and not (bench.folder / "out/unfinished").exists()


@unpackaged
@pytest.mark.parametrize(
    ("least", "most", "options"),
    [
        pytest.param(START, START, [], id="first-block"),
        pytest.param(START + 3, 30, [], id="recording"),
        pytest.param(START + 3, 30, ["--workers=2"], id="workers"),
        pytest.param(
            8, 30, ["--set=duration=2", "--set=vehicles.0.params.result=2000000"], id="summary"
        ),
        pytest.param(8, 30, [NS3, "--set=networks.air.pcap=true"], id="ns3", marks=needs("ns-3")),
        pytest.param(START, START + 2, [EMANE], id="emane", marks=needs("EMANE")),
        pytest.param(START, 12, [ARDUPILOT], id="ardupilot-boot", marks=SITL),
        pytest.param(
            300,
            600,
            [ARDUPILOT, "--set=vehicles.0.parameters={LOG_BACKEND_TYPE=1,LOG_DISARMED=1}"],
            id="ardupilot-logs",
            marks=SITL,
        ),
    ],
)
def test_a_run_that_fills_the_disk_says_so_and_reads(bench, mounts, least, most, options):
    bench.on_disk(bench.rng.randint(least, most) * PAGE, "run", "s.toml", *options)
    result = Result(bench.folder / "disk/out")
    assert result.status in ("failed", "crashed")
    assert len(result.table("states")["time"]) or least == START or ARDUPILOT in options


@unpackaged
@pytest.mark.parametrize("pages", range(START))
def test_a_disk_too_full_to_begin_is_left_as_it_was(bench, mounts, pages):
    bench.on_disk(pages * PAGE, "run", "s.toml")
    assert os.listdir(bench.folder / "disk") == ["other"]


@unpackaged
@pytest.mark.parametrize(("least", "most"), [(0, 0), (1, 8), (20, 50)])
def test_a_sweep_that_fills_the_disk_keeps_its_runs_and_resumes(bench, mounts, least, most):
    sweep, out = ["sweep", "s.toml", "--set=duration=20", "--jobs=2"], bench.folder / "disk/out"
    bench.ending(bench.start(*SKYSHOAL, *sweep, f"--out={out}"), status=0)
    before = {path: path.read_bytes() for path in out.glob("runs/**/*") if path.is_file()}
    bench.on_disk(bench.rng.randint(least, most) * PAGE, *sweep, "--seeds=12")
    assert before == {path: path.read_bytes() for path in before}
    assert {Result(folder).status for folder in out.glob("runs/*")} == {"ok"}
    assert "ok" in (out / "results.csv").read_text()
    bench.ending(bench.start(*SKYSHOAL, *sweep, "--seeds=12", f"--out={out}"), status=0)
    with (out / "results.csv").open() as table:
        assert [row["status"] for row in csv.DictReader(table)] == ["ok"] * 12
