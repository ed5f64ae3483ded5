"""The uhd front end: against a stand-in for the device, and against real UHD with no device."""

import asyncio
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

from skyshoal import Result, RunFailed
from skyshoal.backend import Control

pytestmark = [pytest.mark.needs("gnuradio-config-info"), pytest.mark.wall_clock]

STANDIN = Path(__file__).with_name("standin_uhd.py")
SCENARIO = """
[networks.sdr]
backend = "usrp"
frontend = "uhd"
frequency = 915e6
range = 15
{}

[[vehicles]]
backend = "static"
agent = "agent.py:chat"
count = 2
"""
AGENT = """
import asyncio
import attrs

@attrs.frozen
class Greeting:
    sender: int

async def chat(me):
    me.every(0.3, lambda: me.send(3 - me.id, Greeting(me.id)))
    packet = await me.receive()
    await asyncio.sleep(3)
    return [packet.source, packet.data.sender]
"""


@pytest.fixture
def uhd(tmp_path):
    def uhd(fault="", **radio):
        args = f"addr=127.0.0.1,cable={tmp_path},fault={fault},serial="
        radios = {vehicle: {"args": f"{args}{vehicle}", **radio} for vehicle in (1, 2)}
        return {
            "frontend": "uhd",
            "paced": True,
            "frequency": 915e6,
            "flowgraph": str(STANDIN),
            "radios": radios,
        }

    return uhd


async def ping_pong(me):
    """Each waits for the other, so no timing is assumed."""
    heard = []
    for data in (b"", bytes(74), bytes(range(200)) * 7):
        if me.id == 1:
            me.send(2, data)
        packet = await me.receive()
        heard.append([packet.data == data, packet.rssi_dbm])
        if me.id == 2:
            me.send(1, data)
    await asyncio.sleep(0.1)
    return heard


def test_packets_cross_a_stream_of_samples(simulate, uhd, tmp_path):
    radio = {"tx_gain_db": 7.2, "rx_gain_db": 11, "rx_antenna": "RX2", "full_scale_dbm": -10}
    patient = {"ack": True, "retries": 100, "ack_timeout": 0.5, "patience": 60}
    control = Control()
    networks = {"sdr": {"backend": "usrp", **uhd(**radio), **patient}}
    result = simulate(ping_pong, {"control": control}, networks=networks, count=2, duration=120)
    assert control.hardware
    half_scale_through_the_cable = pytest.approx(-10 + 20 * math.log10(0.5 * 0.1), abs=0.5)
    assert result.results[1] + result.results[2] == [[True, half_scale_through_the_cable]] * 6
    assert result.networks["sdr"]["delivered"] == 6
    told = [json.loads((tmp_path / f"{end}-2.json").read_text()) for end in ("source", "sink")]
    tuned = {"rate": 500e3, "frequency": 915e6}
    assert told == [{**tuned, "gain": 11, "antenna": "RX2"}, {**tuned, "gain": 7}]


@pytest.mark.parametrize(
    ("radio", "settings", "message"),
    [
        ({}, {"frequency": 2.4e9}, r"cannot tune to 2\.4e\+09 Hz"),
        ({}, {"bitrate": 9e6}, "cannot sample at"),
        ({"tx_gain_db": 60}, {}, r"31\.5 dB, not 60\. Set `tx_gain_db` from 0 to 31\.5"),
        ({"rx_gain_db": 33}, {}, r"31\.5 dB, not 33\. Set `rx_gain_db`"),
        ({"tx_antenna": "J1"}, {}, "no antenna 'J1'.*TX/RX, RX2"),
        ({"fault": "unplugged"}, {"patience": 2}, "no samples for 2 s|not answered for 2 s"),
    ],
)
def test_a_device_that_cannot_obey_fails_the_run(exchange, uhd, radio, settings, message):
    with pytest.raises(RunFailed, match=message):
        exchange([], drain=60, **uhd(**radio) | settings)


def test_overflows_are_reported(exchange, uhd):
    result = exchange([], drain=1.5, **uhd("overflow"))
    assert result.networks["sdr"]["radios"]["1"]["overflows"] > 0
    assert any("lost samples" in warning for warning in result.summary["warnings"])


def test_two_machines_fly_one_vehicle_each(uhd, tmp_path):
    radios = [f"radios.{v}.args = '{radio['args']}'" for v, radio in uhd()["radios"].items()]
    keys = [*radios, f"flowgraph = '{STANDIN}'", "patience = 60"]
    (tmp_path / "pair.toml").write_text("duration = 120\n" + SCENARIO.format("\n".join(keys)))
    (tmp_path / "agent.py").write_text(AGENT)
    fly = [sys.executable, "-m", "skyshoal", "fly", "pair.toml"]
    machines = [subprocess.Popen([*fly, "--id", n, "--out", n], cwd=tmp_path) for n in "12"]
    assert [machine.wait() for machine in machines] == [0, 0]
    assert Result(tmp_path / "1").results[1] == [2, 2]
    assert Result(tmp_path / "2").results[2] == [1, 1]


@pytest.mark.needs("unshare")
def test_real_uhd_with_no_device_names_the_remedy(tmp_path):
    radios = "radios = { 1.args = 'type=b200,serial=1', 2.args = 'type=b200,serial=2' }"
    (tmp_path / "pair.toml").write_text(SCENARIO.format(radios))
    (tmp_path / "agent.py").write_text(AGENT)
    # With no network at all, UHD's search can reach nobody.
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", "skyshoal"]
    done = subprocess.run(
        [*command, "run", "pair.toml"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "vehicle 1's USRP (type=b200,serial=1) could not be opened" in done.stderr
    assert "uhd_find_devices" in done.stderr
