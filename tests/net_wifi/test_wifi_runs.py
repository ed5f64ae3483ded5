"""Whole runs: against ns-3's stored results, and as users meet the backend."""

import asyncio
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from skyshoal import RunFailed, ScenarioError
from skyshoal.testing import assert_conserved
from skyshoal_net_wifi import links

AGAINST_NS3 = runpy.run_path(str(Path(__file__).with_name("against_ns3.py")))


# The first 24 cover every kind of traffic, layout and load. The script compares them all.
@pytest.mark.parametrize("row", AGAINST_NS3["stored"]()[:24], ids=lambda row: row["seed"])
def test_it_agrees_with_ns3(row, tmp_path):
    seed = int(row["seed"])
    traits = AGAINST_NS3["draw"](seed)[0]
    assert all(row[key] == str(value) for key, value in traits.items()), "record them again"
    delivery, delay_ms = AGAINST_NS3["measure"](seed, "wifi", tmp_path)
    assert delivery == pytest.approx(float(row["delivery"]), abs=0.05)
    assert delay_ms == pytest.approx(float(row["delay_ms"]), rel=0.25)


async def chatter(me):
    heard = []
    me.on_packet(lambda packet: heard.append((packet.source, packet.arrived_at, packet.rssi_dbm)))
    me.steer((me.rng.uniform(0, 100), me.rng.uniform(0, 100), 20))
    for _ in range(60):
        to = me.rng.choice([0, me.id % len(me.ids) + 1])
        me.send(to, bytes(900)) if to else me.broadcast(bytes(900))
        await asyncio.sleep(me.rng.expovariate(100))
    return heard


def test_one_digest_however_the_run_is_split(simulate):
    networks = {"air": {"backend": "wifi", "range": 70, "fading": "rayleigh"}}
    group = {"count": 9, "spacing": 45, "position": [0, 0, 20], "networks": networks}
    alone, split = simulate(chatter, **group), simulate(chatter, {"workers": 2}, **group)
    assert_conserved(alone)
    assert alone.digest == split.digest
    assert {"collision", "phy_error"} <= alone.networks["air"]["dropped"].keys()
    assert 0 < alone.networks["air"]["retries"] < alone.networks["air"]["frames"]


async def burst(me):
    await asyncio.sleep(0.15 - me.time)
    for _ in range(20 * (me.id == 1)):
        me.send(2, bytes(2000))
    await asyncio.sleep(1)


@pytest.mark.parametrize(("action", "reason"), [("kill", "killed"), ("radio_off", "radio_off")])
def test_a_silenced_radio_loses_its_queue(simulate, action, reason):
    networks = {"air": {"backend": "wifi", "bitrate": 1e6}}
    events = [{"at": 0.19, "action": action, "vehicles": [1]}]
    air = simulate(burst, count=2, networks=networks, events=events).networks["air"]
    assert (air["delivered"], air["dropped"]) == (3, {reason: 17})  # the third was on the air


def test_range_can_change_under_a_queue(simulate):
    networks = {"air": {"backend": "wifi", "bitrate": 1e6}}
    events = [{"at": 0.19, "action": "set", "network": "air", "values": {"range": 1}}]
    assert (
        simulate(burst, count=2, networks=networks, events=events).networks["air"]["delivered"] == 3
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"standard": "802.15.4"}, 'air.standard.*use backend "ns3"'),
        ({"standard": "802.11a", "bitrate": 11e6}, 'air.bitrate.*set standard = "802.11b"'),
        ({"exponent": 2.5}, "air.exponent.*log_distance"),
    ],
)
def test_keys_that_do_not_fit_are_refused(simulate, keys, message):
    with pytest.raises(ScenarioError, match=message):
        simulate(burst, networks={"air": {"backend": "wifi", **keys}})


def test_too_many_listeners_are_refused_with_the_remedy(simulate, monkeypatch):
    monkeypatch.setattr(links, "_MOST_LINKS", 10)
    with pytest.raises(RunFailed, match="Set `range`"):
        simulate(burst, count=20, networks={"air": {"backend": "wifi"}})


def test_checking_a_scenario_does_not_load_numba():
    code = "import sys, skyshoal_net_wifi.network; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
