"""One run across machines, with the real commands: on loopback, and in two network namespaces."""

import json
import os
import signal
import subprocess
import sys
import time
import tomllib
from types import SimpleNamespace

import msgspec
import pytest
import zmq

from skyshoal import Result, Scenario, ScenarioError
from skyshoal.backend import free_port
from skyshoal.registry import Registry
from skyshoal.scenario import resolve
from skyshoal.scenario.parcel import Parcel
from skyshoal_hosts.keys import SILENCE, write_keys

pytestmark = pytest.mark.slow

SCENARIO = """
seed = 4
duration = 30
[networks.air]
delay = 0.01
loss = 0.2
host = "pi"
[[vehicles]]
count = 2
agent = "mission.py:chat"
[[vehicles]]
count = 2
agent = "mission.py:chat"
position = [20, 0, 0]
sensors = ["baro"]
host = "pi"
[[vehicles]]
agent = "mission.py:chat"
position = [40, 0, 0]
agent_host = "pi"
"""

MISSION = """
import asyncio, os, time
from pathlib import Path
from helpers.words import GREETING

async def chat(me):
    heard = []
    me.on_packet(lambda packet: heard.append(packet.source))
    me.every(0.5, lambda: me.broadcast(GREETING))
    await me.takeoff(float((Path(__file__).parent / "height.txt").read_text()))
    await asyncio.sleep(2)
    return heard

async def idle(me, flag):
    await me.takeoff(1)
    Path(flag).touch()
    await asyncio.Event().wait()

async def think(me, seconds):
    time.sleep(seconds)
    return os.getpid()

async def fail(me):
    raise KeyError("lost")
"""

# A stand-in for a real drone: its `close` leaves a note.
DRONE = """
import os
from pathlib import Path
from skyshoal import hooks
from skyshoal.registry import Registry

def _drone():
    base = next(b for b in Registry().vehicles.values() if b.name == "multirotor")
    class Drone(hooks.resolve(base.factory)):
        def close(self):
            Path(os.environ["LANDED"]).write_text(self.context.status)
            if "STUCK" in os.environ:
                raise OSError("the motors will not stop")
    return Drone, hooks.resolve(base.settings)

def __getattr__(name):
    if name in ("Drone", "Settings"):
        return _drone()[name == "Settings"]
    raise AttributeError(name)

@hooks.hookimpl
def skyshoal_vehicles():
    return [hooks.Backend("drone", "", "drone:Drone", "drone:Settings")]
"""


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def finish(process):
    output = process.communicate(timeout=120)[0]
    return process.returncode, output


@pytest.fixture
def lab(tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    files = {
        project / "scenario.toml": SCENARIO,
        project / "mission.py": MISSION,
        project / "height.txt": "2",
        project / "helpers/words.py": "GREETING = b'hello'",
        site / "drone.py": DRONE,
        site / "drone-1.dist-info/METADATA": "Name: drone\nVersion: 1\n",
        site / "drone-1.dist-info/entry_points.txt": "[skyshoal]\ndrone = drone\n",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    write_keys(tmp_path / "keys")
    started = []
    lab = SimpleNamespace(project=project, out=tmp_path / "out", address=f"127.0.0.1:{free_port()}")
    lab.landed, lab.flying = tmp_path / "landed", tmp_path / "flying"

    def start(*arguments, inside=(), **environment):
        environment = os.environ | {"PYTHONPATH": site, "LANDED": lab.landed} | environment
        command = [*inside, sys.executable, "-m", "skyshoal", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes))
        return started[-1]

    def listen(*arguments, **options):
        run = start("run", project, "--out", "out", "--listen", lab.address, *arguments, **options)
        assert "Waiting on" in run.stdout.readline()
        return run

    def place(agent, **keys):
        """One drone, on the host."""
        lines = [f"{key} = {value}" for key, value in keys.items()]
        (project / "scenario.toml").write_text(
            f'[[vehicles]]\nbackend = "drone"\nhost = "pi"\nagent = "mission.py:{agent}"\n'
            + "\n".join(lines)
        )

    def hover():
        place("idle", params=f"{{ flag = '{lab.flying}' }}")
        return "--set", "duration=1000", "--speed", "1"

    lab.start, lab.listen, lab.place, lab.hover = start, listen, place, hover
    lab.join = lambda *more, name="pi", **options: start(
        "join", lab.address, "--name", name, *more, **options
    )
    yield lab
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def machines(lab):
    """Two network namespaces with a cable between them, and no other way out."""
    names = [f"skyshoal-{os.getpid()}-{side}" for side in ("run", "pi")]

    def ip(words):
        subprocess.run(["ip", *words.split()], check=True)

    if os.geteuid():
        pytest.skip("network namespaces need root")
    try:
        for name in names:
            ip(f"netns add {name}")
        ip(f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}")
        for number, name in enumerate(names, 1):
            ip(f"-n {name} address add 192.0.2.{number}/24 dev cable")
            ip(f"-n {name} link set cable up")
        lab.address = "192.0.2.1:7400"
        run, pi = (("ip", "netns", "exec", name) for name in names)
        yield SimpleNamespace(run=run, pi=pi, cut=lambda: ip(f"-n {names[1]} link set cable down"))
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


@pytest.mark.needs("ip", "mount")
def test_two_namespaces_give_the_digest_of_one_process(lab, machines, run):
    whole = run(lab.project)
    assert all(whole.results.values())
    kernel = lab.listen("--key", "keys/run.key", "--workers", 1, inside=machines.run)
    hide = f'mount -t tmpfs none "{lab.project}" && exec "$@"'
    host = lab.join("--key", "keys/host.key", inside=(*machines.pi, "sh", "-c", hide, "sh"))
    assert finish(host)[0] == finish(kernel)[0] == 0
    split = Result(lab.out)
    assert (split.digest, split.results) == (whole.digest, whole.results)


@pytest.mark.needs("ip")
def test_off_loopback_both_ends_insist_on_a_key(lab, machines):
    kernel = lab.start("run", lab.project, "--listen", lab.address, inside=machines.run)
    for status, output in map(finish, (kernel, lab.join(inside=machines.pi))):
        assert status == 2 and "skyshoal keys" in output


@pytest.mark.needs("ip")
def test_a_cut_cable_fails_the_run_by_name_and_lands_the_drone(lab, machines):
    kernel = lab.listen("--key", "keys/run.key", *lab.hover(), inside=machines.run)
    host = lab.join("--key", "keys/host.key", inside=machines.pi)
    wait_for(lab.flying.exists)
    machines.cut()
    status, output = finish(kernel)
    assert status == 1 and "host 'pi' vanished" in output
    result = Result(lab.out)
    assert result.status == "failed" and result.table("states")["up"].max() > 0.5
    status, output = finish(host)
    assert status == 1 and "vanished" in output
    assert lab.landed.read_text() == "failed"


def test_a_peer_without_the_key_is_refused_and_the_run_waits_on(lab, tmp_path):
    kernel = lab.listen("--key", "keys")
    write_keys(tmp_path / "other")
    ours, other = (
        tomllib.loads((tmp_path / f / "host.key").read_text()) for f in ("keys", "other")
    )
    # The run's public key is no secret, so knowing it must not be enough.
    (tmp_path / "half.key").write_text(
        f'side = "host"\nsecret = "{other["secret"]}"\npeer = "{ours["peer"]}"'
    )
    for host in [lab.join(), lab.join("--key", "other"), lab.join("--key", "half.key")]:
        status, output = finish(host)
        assert status == 1 and "refused this host" in output
    status, output = finish(lab.join("--key", "keys", name="pie"))
    assert status == 2 and "Did you mean 'pi'?" in output
    assert finish(lab.join("--key", "keys"))[0] == finish(kernel)[0] == 0


def test_stray_messages_are_ignored_and_another_version_is_refused(lab):
    kernel = lab.listen()
    with zmq.Context() as context, context.socket(zmq.DEALER) as peer:
        peer.connect(f"tcp://{lab.address}")
        for message in ([b""], [b"hello", b"\xc1"], [b"ready", b"", b""]):
            peer.send_multipart(message)
        peer.send_multipart([b"hello", msgspec.msgpack.encode(("0.0.1", "pi"))])
        assert peer.poll(60_000) and b"this host 0.0.1" in peer.recv_multipart()[1]
    assert finish(lab.join())[0] == finish(kernel)[0] == 0


def test_a_step_longer_than_the_silence_is_survived(lab):
    lab.place("think", params=f"{{ seconds = {SILENCE + 2} }}")
    host = lab.join()  # either may start first
    kernel = lab.listen()
    assert finish(host)[0] == finish(kernel)[0] == 0
    assert Result(lab.out).results == {1: host.pid}
    assert lab.landed.read_text() == "ok"


@pytest.mark.parametrize(
    ("victim", "sign", "status"),
    [
        ("kernel", signal.SIGKILL, "failed"),
        ("kernel", signal.SIGTERM, "interrupted"),
        ("host", signal.SIGTERM, "failed"),
    ],
)
def test_the_drone_lands_whichever_end_is_stopped(lab, victim, sign, status):
    ends = {"kernel": lab.listen(*lab.hover()), "host": lab.join()}
    wait_for(lab.flying.exists)
    ends[victim].send_signal(sign)
    outputs = {name: finish(process)[1] for name, process in ends.items()}
    assert lab.landed.read_text() == status
    assert victim == "kernel" or "host 'pi' vanished" in outputs["kernel"]


def test_the_loss_of_a_host_with_nothing_to_do_is_noticed(lab):
    arguments = lab.hover()
    with (lab.project / "scenario.toml").open("a") as file:
        file.write('\n[networks.air]\n[networks.unused]\nhost = "spare"\n')
    (lab.project / "mission.py").write_text(MISSION.replace("await me.takeoff(1)", "pass"))
    kernel = lab.listen(*arguments, "--set", "vehicles.0.backend=static")
    _, spare = lab.join(), lab.join(name="spare")
    wait_for(lab.flying.exists)
    spare.kill()
    status, output = finish(kernel)
    assert status == 1 and "host 'spare' vanished" in output


def test_failures_on_a_host_reach_the_run(lab):
    lab.place("fail")
    kernel, host = lab.listen(), lab.join()
    status, output = finish(kernel)
    assert status == 1 and "host 'pi'" in output and 'raise KeyError("lost")' in output
    assert finish(host)[0] == 1 and lab.landed.read_text() == "failed"


def test_a_failure_to_close_fails_the_run(lab):
    lab.place("think", params="{ seconds = 0 }")
    kernel, _ = lab.listen(), lab.join(STUCK="1")
    assert finish(kernel)[0] == 1
    assert "will not stop" in json.loads((lab.out / "summary.json").read_text())["error"]


def test_a_host_that_lacks_a_plugin_says_so(lab):
    lab.place("fail")
    kernel, _ = lab.listen(), lab.join(PYTHONPATH="")
    status, output = finish(kernel)
    assert status == 1 and "host 'pi' cannot run" in output and "no backend 'drone'" in output


def test_a_run_that_is_stopped_while_it_waits_leaves_a_summary(lab):
    kernel = lab.listen()
    kernel.terminate()
    finish(kernel)
    assert Result(lab.out).status == "interrupted"


def test_a_host_that_never_comes_is_named(lab):
    status, output = finish(lab.listen("--wait", 0.2))
    assert status == 1 and "no host 'pi' joined" in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"listen": "nonsense"}, "HOST:PORT"),
        ({"listen": "0", "key": "keys/host.key"}, "run.key"),
        ({"listen": "0", "key": "project/height.txt"}, "not a key"),
        ({"listen": "0", "key": "absent"}, "cannot read"),
        ({"key": "keys"}, "--listen"),
        ({"listen": "0", "set": ["vehicles=[{agent='mission.py:fail'}]", "networks="]}, "nothing"),
    ],
)
def test_bad_options_are_refused(lab, run, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ScenarioError, match=message):
        run(lab.project, **options)


def test_keys_are_private_and_never_overwritten(cli, tmp_path):
    assert cli("keys", "k").returncode == 0
    files = {path: path.read_text() for path in (tmp_path / "k").iterdir()}
    assert [path.stat().st_mode & 0o777 for path in files] == [0o600] * 2
    assert cli("keys", "k").returncode == 2
    assert all(path.read_text() == text for path, text in files.items())


def test_a_parcel_holds_what_is_named_and_no_more(lab):
    for name in ("secrets.txt", "unused.py", "run.key", "maps/a.csv", "air/b.csv"):
        (lab.project / name).parent.mkdir(exist_ok=True)
        (lab.project / name).touch()
    with (lab.project / "mission.py").open("a") as file:
        file.write("NAMES = 'maps/', 'air', '../', './', '', '\\0', 'run.key', '/'")
    scenario = Scenario.load(lab.project)
    parcel = Parcel.pack(scenario, resolve(scenario, Registry()))
    names = {os.path.relpath(name, lab.project) for name in parcel.files}
    assert names == {"mission.py", "height.txt", "helpers/words.py", "maps/a.csv"}
