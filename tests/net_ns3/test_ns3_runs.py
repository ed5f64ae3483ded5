"""The backend as its users meet it."""

import asyncio
import os
import signal
import subprocess
from pathlib import Path

import pytest

import skyshoal
from skyshoal import RunFailed, Scenario, ScenarioError
from skyshoal.testing.base import assert_conserved

pytestmark = [pytest.mark.needs("ns-3"), pytest.mark.slow]


def test_leader_follower_needs_only_the_backend_changed(cli, tmp_path):
    done = cli("run", "leader-follower", "--set", "networks.air.backend=ns3", "--out", "out")
    assert done.returncode == 0, done.stderr
    result = skyshoal.Result(tmp_path / "out")
    assert [result.results[v]["gap"] for v in range(2, 6)] == pytest.approx([10] * 4, abs=0.5)
    assert 0.005 < result.networks["air"]["delay"]["mean"] < 0.007


def test_one_vehicle_bridges_ns3_and_link(run):
    async def pass_on(me):
        packet = None if me.id == 1 else await me.receive()
        if me.id + 1 in me.ids:
            me.send(me.id + 1, b"hello")
        return packet and packet.network

    groups = [(2, ["wifi"]), (1, ["wifi", "wire"]), (2, ["wire"])]
    vehicles = [
        {"agent": pass_on, "count": count, "networks": networks, "position": (0, 20 * index, 0)}
        for index, (count, networks) in enumerate(groups)
    ]
    networks = {"wifi": {"backend": "ns3"}, "wire": {"backend": "link"}}
    result = run(Scenario(networks=networks, vehicles=vehicles))
    assert list(result.results.values()) == [None, "wifi", "wifi", "wire", "wire"]


def test_a_network_may_have_no_members(run):
    async def idle(me):
        await asyncio.sleep(2)

    networks = {"air": {"backend": "ns3"}, "wire": {"backend": "link"}}
    scenario = Scenario(networks=networks, vehicles=[{"agent": idle, "networks": ["wire"]}])
    assert run(scenario).networks["air"]["traffic"] == {}


@pytest.mark.parametrize("profile", ["open-air", "ub-anc"])
def test_twenty_identical_agents_do_not_send_in_step(simulate, profile):
    async def chatter(me):
        await me.takeoff(5)
        for _ in range(30):
            me.broadcast(bytes(74))
            await asyncio.sleep(0.1)

    result = simulate(chatter, count=20, networks={"air": {"backend": "ns3", "profile": profile}})
    assert result.networks["air"]["delivered"] > 0.85 * 20 * 30 * 19


async def roam(me):
    me.every(0.05, lambda: me.send(me.id % 5 + 1, bytes(200)))
    me.every(0.07, lambda: me.broadcast(bytes(50)))
    me.set_velocity((me.rng.uniform(-8, 8), me.rng.uniform(-8, 8), 0))
    await asyncio.sleep(10)


def roaming(resolution=0.001, seed=1, **keys):
    network = {"backend": "ns3", "profile": "ub-anc", "routing": "aodv", "bitrate": 2e6, **keys}
    vehicles = {"agent": f"{__file__}:roam", "count": 5, "position": (0, 0, 10), "spacing": 50}
    clock = {"resolution": resolution}
    networks = {"air": network}
    return Scenario(seed=seed, duration=4, clock=clock, networks=networks, vehicles=[vehicles])


def test_the_digest_follows_from_the_seed_alone(run):
    first = run(roaming())
    assert_conserved(first)
    assert first.networks["air"]["dropped"]
    assert run(roaming(), speed=8).digest == first.digest
    assert run(roaming(), workers=2).digest == first.digest
    assert run(roaming(pcap=True, routing_tables=1)).digest == first.digest
    assert run(roaming(seed=2)).digest != first.digest


def test_packets_do_not_depend_on_the_clocks_resolution(run):
    def attempts(resolution):
        packets = run(roaming(resolution)).table("packets")
        columns = [packets[name].tolist() for name in ("packet", "receiver", "time", "outcome")]
        return sorted(zip(*columns, strict=True))

    assert attempts(0) == attempts(0.001) == attempts(0.1)


@pytest.mark.needs("tshark")
@pytest.mark.parametrize(("to", "routing"), [(0, "none"), (2, "none"), (2, "aodv")])
def test_tshark_finds_our_payloads(talk, to, routing):
    result = talk([0, 10], to=to, routing=routing, size=8, pcap=True)
    command = ["tshark", "-n", "-r", result.folder / "network-air/vehicle-2.pcap"]
    command += ["-o", "udp.check_checksum:TRUE", "-Y", "udp.port == 47474", "-T", "fields"]
    command += ["-e", "ip.src", "-e", "udp.checksum.status", "-e", "data.data"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines == [f"10.0.0.1\t1\t{b'shoal...'.hex()}"] * 10


def bridges():
    tasks = Path("/proc/self/task").glob("*/children")
    children = [child for task in tasks for child in task.read_text().split()]
    return [int(c) for c in children if "ns3-bridge" in Path(f"/proc/{c}/comm").read_text()]


@pytest.mark.parametrize("talking", [True, False])
def test_a_killed_bridge_fails_the_run_and_keeps_the_recording(simulate, talking):
    async def agent(me):
        me.set_velocity((1, 0, 0))
        timer = me.every(0.1, lambda: me.broadcast(b"hello"))
        await asyncio.sleep(10 - me.time)
        if not talking:
            timer.cancel()
            await asyncio.sleep(1)
        if me.id == 1:
            (bridge,) = bridges()
            os.kill(bridge, signal.SIGKILL)
        await asyncio.sleep(100)

    with pytest.raises(RunFailed, match=r"ns3.*killed by signal 9") as failure:
        simulate(agent, count=2, position=(0, 0, 5), networks={"air": {"backend": "ns3"}})
    result = failure.value.result
    assert result.status == "failed"
    assert 10 <= result.sim_time < 16
    assert (result.table("packets")["outcome"] == "delivered").sum() > 190
    assert bridges() == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"bitrate": 250e3}, r'air.bitrate: 802.11g has no rate .* standard = "802.15.4"'),
        ({"exponent": 3}, r"air.exponent: has no effect"),
        ({"routing_tables": 1}, r"air.routing_tables: "),
        ({"routing": "oslr"}, r"Did you mean 'olsr'"),
        ({"ns3_dir": "nowhere"}, r"air.ns3_dir: there is no built ns-3 in .*nowhere"),
        ({"attributes": {"ns3::WifiPhy::TxGian": 1}}, r"TxGian: .* 'ns3::WifiPhy::TxGain'"),
        ({"attributes": {"ns3::YansWifiPhy::TxGain": 1}}, r"mean 'ns3::WifiPhy::TxGain'"),
        ({"attributes": {"pcap": 1}}, r"attributes.pcap: ns-3 has no such attribute"),
        (
            {"attributes": {"ns3::WifiPhy::RxGain": 1, "ns3::WifiPhy::TxGain": "loud"}},
            r"TxGain: ns-3 refuses 'loud'. It takes: double",
        ),
        ({"attributes": {"ns3::WifiMacQueue::MaxDelay": "1 week"}}, r"MaxDelay: ns-3 refuses"),
    ],
)
def test_bad_settings_name_the_key_and_the_remedy(talk, keys, message):
    with pytest.raises(ScenarioError, match=message):
        talk([0, 10], **keys)
