"""Against a real EMANE."""

import asyncio
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from skyshoal import RunFailed
from skyshoal.testing import assert_conserved

pytestmark = [pytest.mark.needs("emane"), pytest.mark.unpackaged, pytest.mark.wall_clock]


def emane_of(parent):
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    return [int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "emane\n"]


async def beacon(me, count: int = 5, interval: float = 0.05, to: int = 0):
    levels = []
    me.on_packet(lambda packet: levels.append(packet.rssi_dbm))
    for _ in range(count):
        if me.id == 1:
            me.send(to, bytes(74)) if to else me.broadcast(bytes(74))
        await asyncio.sleep(interval)
    await asyncio.sleep(2)
    return levels


@pytest.fixture
def line(simulate):
    """Vehicle 1, and others at these distances from it."""

    def line(distances, agent=beacon, params=(), events=(), **keys):
        result = simulate(
            agent,
            backend="static",
            params=dict(params),
            events=list(events),
            positions=[(east, 0, 10) for east in (0, *distances)],
            networks={"air": {"backend": "emane", **keys}},
        )
        assert_conserved(result)
        return result

    return line


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("rfpipe", {300: 1.0, 500: 0.82, 1000: 0.48, 3000: 0.01, 9000: 0}),
        ("ieee80211abg", {300: 0.995, 400: 0.88, 500: 0.21, 9000: 0}),
    ],
)
def test_loss_follows_distance_as_in_emane_alone_and_has_its_reasons(line, model, expected):
    result = line(expected, params={"count": 400, "interval": 0.005}, model=model, queue=400)
    for vehicle, ratio in enumerate(expected.values(), 2):
        # EMANE's dice take no seed. This is five standard deviations at the worst.
        assert len(result.results[vehicle]) / 400 == pytest.approx(ratio, abs=0.125)
    air = result.networks["air"]
    assert air["attempts"] == 400 * len(expected)
    assert air["dropped"].keys() == {"rx_sensitivity", "sinr"}
    assert air["dropped"]["rx_sensitivity"] == 400


@pytest.mark.parametrize(("phy", "heard"), [({}, 0), ({"noisemode": "outofband"}, 2)])
def test_rf_pipe_senders_at_the_same_time_are_noise_to_each_other(line, phy, heard):
    async def together(me):
        if me.id > 1:
            me.send(1, bytes(500))  # 0.2 s on the air
        await asyncio.sleep(1.5)

    air = line([-100, 100], together, bitrate=20e3, phy=phy).networks["air"]
    assert (air["delivered"], air["dropped"].get("sinr", 0)) == (heard, 2 - heard)


def test_a_packet_sent_at_once_reaches_every_radio(line):
    assert line(range(1, 25), params={"count": 1}).networks["air"]["delivered"] == 24


def test_radios_on_ground_at_or_below_sea_level_hear_each_other(simulate):
    keys = {"origin": {"lat": 52.3, "lon": 4.8, "alt": -3}, "spacing": 50, "params": {"count": 1}}
    result = simulate(beacon, count=2, networks={"air": {"backend": "emane"}}, **keys)
    assert result.networks["air"]["delivered"] == 1


def test_fed_path_loss_decides_who_hears(line):
    result = line([10, 250], exponent=4)
    at_10_metres = -20 * math.log10(4 * math.pi * 2.412e9 / 299_792_458) - 40
    assert result.results[2] == pytest.approx([at_10_metres] * 5, abs=0.01)
    assert result.networks["air"]["dropped"] == {"rx_sensitivity": 5}


def test_power_can_change_mid_run(line):
    louder = {"at": 1, "action": "set", "network": "air", "values": {"power_dbm": 40}}
    air = line([9000], params={"count": 2, "interval": 2}, events=[louder]).networks["air"]
    assert (air["delivered"], air["dropped"]) == (1, {"rx_sensitivity": 1})


def test_emane_follows_vehicles_that_move(simulate):
    async def leave(me):
        if me.id == 1:
            me.send(2, b"near")
            await asyncio.sleep(1)
            me.set_velocity((10, 0, 0))
            while me.position.east < 12:
                await asyncio.sleep(0.1)
            me.send(2, b"far")
            await asyncio.sleep(1)

    air = {"backend": "emane", "power_dbm": -52}
    result = simulate(leave, positions=[(0, 0, 10), (-0.5, 0, 10)], networks={"air": air})
    assert list(result.table("packets")["outcome"]) == ["delivered", "rx_sensitivity"]


@pytest.mark.parametrize("queue", [50, 1000])
def test_a_burst_is_carried_or_refused_but_never_mislaid(line, queue):
    async def burst(me):
        for _ in range(1000 * (me.id == 1)):
            me.send(2, bytes(74))
        for _ in range(queue * (me.id == 2)):
            await me.receive()
        await asyncio.sleep(1)

    air = line([10], burst, queue=queue, bitrate=2e6).networks["air"]
    assert air["delivered"] >= queue
    assert air["dropped"].keys() == ({"queue_full"} if queue < 1000 else set())


def test_the_largest_payload_arrives(line):
    async def large(me):
        return len((await me.receive()).data) if me.id == 2 else me.send(2, bytes(64_000))

    assert line([10], large, mtu=64_000, bitrate=1e8).results[2] == 64_000


def test_an_unknown_parameter_is_reported_in_emanes_words(line):
    with pytest.raises(RunFailed, match=r"(?s)emane exited.*nonesuch"):
        line([10], mac={"nonesuch": 1})


@pytest.mark.parametrize(
    ("blow", "complaint"),
    [(signal.SIGKILL, "emane was killed by signal 9"), (signal.SIGSTOP, "stopped answering")],
)
def test_an_emane_that_dies_or_hangs_ends_the_run(line, blow, complaint):
    async def strike(me):
        if me.id == 1:
            os.kill(*emane_of(os.getpid()), blow)
        await beacon(me, count=1000)

    with pytest.raises(RunFailed, match=complaint):
        line([10], strike)
    assert not emane_of(os.getpid())


def test_an_emane_that_falls_behind_is_named(line):
    async def stall(me):
        if me.id == 1:
            (pid,) = emane_of(os.getpid())
            os.kill(pid, signal.SIGSTOP)
            os.waitid(os.P_PID, pid, os.WSTOPPED)  # its threads run on for a moment
            me.send(2, b"held up")
            await asyncio.sleep(2)
            os.kill(pid, signal.SIGCONT)
            await asyncio.sleep(0.5)

    assert "emane is not keeping up" in " ".join(line([10], stall).summary["warnings"])


def test_it_has_a_network_of_its_own_and_dies_with_the_kernel(tmp_path):
    command = [sys.executable, "-m", "skyshoal", "run", "relay", "--set=networks.air.backend=emane"]
    kernel = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL)
    try:
        while not (found := emane_of(kernel.pid)):
            assert kernel.poll() is None
            time.sleep(0.05)
        process = Path(f"/proc/{found[0]}")
        assert (process / "ns/net").readlink() != Path("/proc/self/ns/net").readlink()
    finally:
        kernel.kill()
        kernel.wait()
    deadline = time.monotonic() + 30
    with pytest.raises(OSError):  # the link goes once the process is dead, even if not yet reaped
        while time.monotonic() < deadline:
            (process / "exe").readlink()
            time.sleep(0.05)


def test_it_also_runs_without_isolation(tmp_path):
    (tmp_path / "talk.py").write_text(
        "async def talk(me):\n    me.broadcast(b'hi')\n    await me.receive()\n"
    )
    (tmp_path / "s.toml").write_text(
        'vehicles = [{ count = 2, agent = "talk.py:talk" }]\n'
        'networks.air = { backend = "emane", isolate = false }\n'
    )
    script = 'ip link set lo up && "$0" -m skyshoal run s.toml'
    command = ["unshare", "-rn", "sh", "-c", script, sys.executable]
    assert "2 (100.0%)" in subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120)
