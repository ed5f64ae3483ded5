"""The backends as users meet them: scenarios, the `Ring` capability, examples and the command."""

import asyncio
import csv

import pytest

from skyshoal import RunFailed, Scenario, ScenarioError
from skyshoal.testing.base import assert_conserved
from skyshoal_net_uwtrp.capability import Ring


@pytest.fixture
def moor(simulate):
    def moor(agent, sea, count=3, **keys):
        keys = {"positions": [(400 * index, 0, -30) for index in range(count)], **keys}
        result = simulate(agent, backend="static", networks={"sea": sea}, **keys)
        assert_conserved(result)
        return result

    return moor


async def chatter(me):
    me.every(3, lambda: me.broadcast(me.rng.randbytes(me.rng.randrange(400))))
    me.every(7, lambda: me.send(me.id % len(me.ids) + 1, b"next"))
    async for _ in me.packets():
        pass


@pytest.mark.parametrize("backend", ["link", "aloha", "uwtrp"])
def test_the_formation_runs_unchanged_on_each_network(run, backend):
    changes = [f"networks.sea.backend={backend}", "vehicles.0.params.time=200"]
    result = run("auv-formation", set=changes)
    assert all(result.results[vehicle]["mean_error"] < 10 for vehicle in range(2, 7))
    assert all(vehicle["distance"] > 150 for vehicle in result.vehicles.values())
    assert bool(result.networks["sea"]["dropped"]) == (backend == "aloha")


def test_the_gateway_links_auvs_to_drones(run):
    result = run("auv-gateway")
    assert all(result.results[auv]["surfaced_at"] < 240 for auv in (2, 3))
    assert all(network["delivered"] for network in result.networks.values())


def test_agents_read_the_table_of_vehicles_that_they_cannot_hear(moor):
    async def agent(me):
        ring = me.use(Ring)
        for _ in range(20):
            await ring.turn()
        return [ring.members, {v: [e.position, e.links, e.member] for v, e in ring.table.items()}]

    members, table = moor(agent, {"backend": "uwtrp", "range": 500}).results[1]
    assert members == [1, 2, 3]
    assert table == {
        "1": [[0, 0, -30], [2], True],
        "2": [[400, 0, -30], [1, 3], True],
        "3": [[800, 0, -30], [2], True],
    }


def test_an_agent_leaves_and_joins(moor):
    async def agent(me):
        ring, sizes = me.use(Ring), []
        await ring.turn()
        if me.id == 2:
            await asyncio.sleep(10)
            await ring.leave()
            await asyncio.sleep(30)
            return await ring.join()
        while me.time < 100:
            if sizes[-1:] != [len(ring.members)]:
                sizes.append(len(ring.members))
            await ring.turn()
        return sizes

    assert moor(agent, {"backend": "uwtrp", "range": 1000}).results[1] == [3, 2, 3]


def test_a_request_brings_an_answer_sooner(moor):
    async def agent(me, ask: bool):
        ring = me.use(Ring)
        if me.id > 1:
            me.every(0.5, lambda: me.send(1, b""))
            return await asyncio.sleep(60)
        await asyncio.sleep(30)
        if ask:
            ring.request(4)
        await ring.turn()
        since = me.time
        async for packet in me.packets():
            if packet.arrived_at > since:
                return packet.source

    sea = {"backend": "uwtrp", "order": "on_demand"}
    assert [moor(agent, sea, 4, params={"ask": ask}).results[1] for ask in (False, True)] == [2, 4]
    with pytest.raises(RunFailed, match="on_demand"):
        moor(agent, {"backend": "uwtrp"}, 4, params={"ask": True})


@pytest.mark.parametrize("backend", ["aloha", "uwtrp"])
def test_overload_ends_in_counted_drops(moor, backend):
    async def agent(me):
        me.every(0.05, lambda: me.broadcast(bytes(100)))
        await asyncio.sleep(100)

    sea = moor(agent, {"backend": backend, "queue": 10}, duration=100).networks["sea"]
    assert sea["dropped"]["queue_full"] > 5000
    assert sea["in_flight"] <= 3 * (10 + 4)


@pytest.mark.parametrize(("backend", "mtu"), [("aloha", 15_616), ("uwtrp", 14_080)])
def test_a_long_payload_is_fragmented_up_to_a_named_limit(moor, backend, mtu):
    async def agent(me, size: int):
        if me.id == 1:
            return me.send(2, me.rng.randbytes(size))
        return len((await me.receive()).data)

    assert moor(agent, {"backend": backend}, 2, params={"size": mtu}).results[2] == mtu
    with pytest.raises(RunFailed, match=f"MTU.*{mtu:,} bytes"):
        moor(agent, {"backend": backend}, 2, params={"size": mtu + 1})


@pytest.mark.parametrize("backend", ["aloha", "uwtrp"])
def test_faults_keep_the_books_straight_however_the_run_is_cut_up(moor, backend):
    events = [
        {"at": 40, "action": "radio_off", "vehicles": [2]},
        {"at": 60, "action": "radio_on", "vehicles": [2]},
        {"at": 90, "action": "kill", "vehicles": [1]},
        {"at": 110, "action": "set", "network": "sea", "values": {"range": 900, "frame_loss": 0}},
    ]
    sea = {"backend": backend, "range": 500, "frame_loss": 0.2}
    first, second = (
        moor(chatter, sea, 4, events=events, duration=200, options=options)
        for options in ({}, {"speed": 400, "workers": 1})
    )
    assert first.digest == second.digest
    assert {"frame_loss", "radio_off"} <= set(first.networks["sea"]["dropped"])


@pytest.mark.parametrize(
    ("keys", "count", "message"),
    [
        ({"frame": 20}, 3, "frame: 20 bytes is too short"),
        ({"modem": "whoi"}, 3, "micromodem-0"),
        ({"places": [1, 2, 3]}, 3, 'order = "place"'),
        ({"order": "place", "places": [1, 2, 9]}, 3, "each vehicle"),
        ({}, 256, "255 vehicles"),
    ],
)
def test_bad_settings_are_refused(run, keys, count, message):
    networks = {"sea": {"backend": "uwtrp", **keys}}
    with pytest.raises(ScenarioError, match=message):
        run(Scenario(networks=networks, vehicles=[{"agent": "idle", "count": count}]))


@pytest.mark.slow
def test_one_command_compares_the_macs(cli, tmp_path):
    assert cli("acoustic-load", "--out", "load", "--packets", 400, "--count", 6).returncode == 0
    assert (tmp_path / "load/load.png").read_bytes().startswith(b"\x89PNG")
    with (tmp_path / "load/load.csv").open() as file:
        rows = {(row["mac"], float(row["load"])): row for row in csv.DictReader(file)}
    assert float(rows["aloha", 0.02]["delay"]) < float(rows["uwtrp", 0.02]["delay"])
    assert float(rows["uwtrp", 0.5]["throughput"]) > 3 * float(rows["aloha", 0.5]["throughput"])
    again = cli("acoustic-load", "--out", "load")
    assert (again.returncode, "not empty" in again.stderr) == (2, True)
