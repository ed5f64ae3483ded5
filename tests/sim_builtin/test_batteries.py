"""Batteries, what radios take from them, and radios going off when they are empty."""

import asyncio
import json
import math

import numpy as np
import pytest

from skyshoal import Scenario
from skyshoal.testing import assert_conserved

COSTS = {"send_energy": 2e-3, "receive_energy": 1e-3, "idle_power": 0.5}


async def beacon(me, seconds=math.inf):
    me.on_packet(lambda packet: None)
    timer = me.every(0.07, lambda: me.broadcast(bytes(10 * me.id)))
    await asyncio.sleep(min(seconds, 1e6))
    timer.cancel()
    await asyncio.sleep(3)
    return me.battery


def test_the_battery_runs_down_in_step_with_energy(simulate):
    async def agent(me):
        full = me.battery
        await asyncio.sleep(18)
        return full, me.battery

    result = simulate(agent, position=[0, 0, 9], battery_wh=2.84)
    assert result.results[1] == pytest.approx([1, 0.5], abs=0.003)
    assert simulate(agent, position=[0, 0, 9], battery_wh=math.inf).results[1] == [1, 1]


@pytest.mark.parametrize("backend", ["multirotor", "static"])
def test_a_flat_battery_silences_the_radios_for_good(run, backend):
    weak = {"backend": backend, "agent": beacon, "position": [0, 0, 9], "battery_wh": 284 / 1200}
    weak |= {"idle_power": 284} if backend == "static" else {}
    vehicles = [weak, {"backend": "static", "agent": beacon}]
    events = [{"at": 5, "action": "radio_on", "vehicles": [1]}]
    result = run(
        Scenario(duration=8, networks={"a": {}, "b": {}}, vehicles=vehicles, events=events)
    )
    packets, first = result.table("packets"), json.loads(result.table("events")["event"][0])
    assert (first["reason"], first["vehicles"]) == ("battery_empty", [1])
    assert first["at"] == pytest.approx(3, abs=0.11)
    assert set(packets["outcome"][packets["sent_at"] < 2.9]) == {"delivered"}
    assert set(packets["outcome"][packets["sent_at"] > 3.11]) == {"battery_empty"}
    assert_conserved(result)


@pytest.mark.parametrize(
    "air",
    [
        {},
        {"delay": 1.3, "jitter": 0.4, "loss": 0.3},
        {"bitrate": 50_000, "range": 6},
        {"backend": "uwtrp"},
        pytest.param({"backend": "ns3"}, marks=pytest.mark.needs("ns-3")),
    ],
    ids=str,
)
def test_radios_cost_what_the_recording_says_that_they_carried(run, air):
    group = {"backend": "static", "count": 3, "agent": beacon, "params": {"seconds": 4}}
    group["position"] = [0, 0, -9]
    result = run(Scenario(networks={"air": air | COSTS}, vehicles=[group]))
    sends, packets = result.table("sends"), result.table("packets")
    last_step = result.table("states")["time"][-1]
    paid = (packets["outcome"] == "delivered") & (packets["time"] < last_step - 0.1)
    for vehicle, entry in result.vehicles.items():
        sent = sends["size"][sends["source"] == vehicle].sum()
        heard = packets["size"][paid & (packets["receiver"] == vehicle)].sum()
        assert entry["energy"] == pytest.approx(
            2e-3 * sent + 1e-3 * heard + 0.5 * (last_step - 0.1)
        )


def test_a_radio_that_is_off_costs_nothing(run):
    events = [
        {"at": 2, "action": "radio_off", "vehicles": [1]},
        {"at": 7, "action": "radio_on", "vehicles": [1]},
    ]
    vehicles = [{"agent": "idle", "count": 2}, {"agent": "idle", "networks": []}]
    result = run(Scenario(duration=10, networks={"air": COSTS}, vehicles=vehicles, events=events))
    energies = [entry["energy"] for entry in result.vehicles.values()]
    # The last tenth of a second is unpaid.
    assert energies == pytest.approx([2.5 - 0.05, 5 - 0.05, 0])


@pytest.mark.parametrize("air", [{}, {"delay": 0.35, "jitter": 0.2, "loss": 0.2}], ids=str)
def test_a_networks_lifetime_is_the_same_at_any_split(run, air):
    battery = {"agent": beacon, "battery_wh": 5 / 3600}
    vehicles = [
        {"backend": "static", "count": 3, **battery},
        {"backend": "auv", **battery},
        {"step": 0.03, **battery},
    ]
    networks = {"air": air | COSTS, "spare": {"receive_energy": 1e-4, "delay": 0.01}}
    scenario = Scenario(duration=5, networks=networks, vehicles=vehicles)
    result = run(scenario)
    assert result.digest == run(scenario, workers=2).digest == run(scenario, speed=20).digest
    assert [entry["energy"] for entry in result.vehicles.values()] == pytest.approx([5] * 5)
    assert len(set(result.table("events")["time"])) > 2


@pytest.mark.needs("X-Plane stand-in")
def test_energy_is_unknown_where_there_is_no_model(simulate):
    async def agent(me):
        await asyncio.sleep(0.5)
        return math.isnan(me.battery)

    result = simulate(agent, backend="xplane", standin=True, timeout=60)
    assert result.results[1] is True
    assert result.vehicles[1]["energy"] is None
    assert np.isnan(result.table("states")["energy"]).all()
