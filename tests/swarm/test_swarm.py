"""Array agents. The truth is `Node` agents that do the same."""

import asyncio

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skyshoal
from skyshoal import RunFailed, Scenario, Session
from skyshoal.testing import assert_conserved
from skyshoal_swarm import Swarm, check_rows

LOOKS = [0.55, 1.25, 2.95]


def target(home, vehicle):
    return home + np.stack([30 * np.cos(vehicle), 30 * np.sin(vehicle), 0 * vehicle], axis=-1)


async def as_nodes(me):
    heard, seen = {}, []

    def remember(packet):
        if packet.sent_at >= heard.get(packet.source, packet).sent_at:
            heard[packet.source] = packet

    async def look():
        for when in LOOKS:
            await asyncio.sleep(when - me.time)
            fresh = [p for _, p in sorted(heard.items()) if me.time - p.sent_at <= 0.4]
            seen.append([[float(p.source), *np.frombuffer(p.data).tolist()] for p in fresh])

    me.on_packet(remember)
    looking = asyncio.create_task(look())
    if me.abilities.moves:
        me.steer(target(np.array(me.home), np.float64(me.id)), 6)
    for turn in range(29):
        if turn % 3:
            me.broadcast(np.array(me.position).tobytes())
        else:
            me.send(me.id % 5 + 1, np.array(me.position).tobytes())
        await asyncio.sleep(0.1)
    await looking
    await asyncio.sleep(3 - me.time)
    return seen


async def as_swarm(swarm: Swarm):
    seen = [[] for _ in swarm.ids]

    async def look():
        for when in LOOKS:
            await asyncio.sleep(when - swarm.time)
            heard = swarm.heard(max_age=0.4)
            entries = np.column_stack([heard.source, heard.data])
            for row, looks in enumerate(seen):
                looks.append(entries[heard.receiver == row].tolist())

    looking = asyncio.create_task(look())
    if swarm.abilities.moves:
        swarm.steer(target(swarm.home, swarm.ids.astype(float)), 6)
    for turn in range(29):
        if turn % 3:
            swarm.broadcast(swarm.position)
        else:
            swarm.send(swarm.ids % 5 + 1, swarm.position)
        await asyncio.sleep(0.1)
    await looking
    await asyncio.sleep(3 - swarm.time)
    return seen


def scenario(first, second, air, **top):
    vehicles = [
        {"count": 9, "agent": first, "position": [0, 0, 10], "spacing": 12},
        {"count": 3, "agent": second, "position": [-15, 0, 0], "backend": "static"},
    ]
    return Scenario(networks={"air": air}, vehicles=vehicles, **top)


def assert_same(one, other):
    assert one.results == other.results
    assert one.networks == other.networks
    assert one.digest == other.digest


@pytest.mark.slow
@settings(max_examples=15)
@given(
    air=st.fixed_dictionaries(
        {},
        optional={
            "range": st.floats(10, 30),
            "delay": st.sampled_from([0.005, 0.23]),
            "loss": st.just(0.3),
            "jitter": st.just(0.15),
            "bitrate": st.just(4000),
            "model": st.just("path_loss"),
        },
    ),
    second=st.sampled_from([as_nodes, as_swarm]),
    cut=st.lists(st.integers(1, 12), max_size=2),
    seed=st.integers(0, 99),
)
def test_a_swarm_flies_sends_and_hears_as_its_nodes_would(air, second, cut, seed):
    events = [{"at": 1.04, "action": "radio_off", "vehicles": [vehicle]} for vehicle in cut]
    nodes, swarm = (
        skyshoal.run(scenario(*agents, air, events=events, seed=seed), record=False)
        for agents in ((as_nodes, as_nodes), (as_swarm, second))
    )
    assert_same(nodes, swarm)


@pytest.mark.parametrize(
    "backend", ["wifi", "aloha", pytest.param("ns3", marks=pytest.mark.needs("ns-3"))]
)
def test_other_networks_carry_its_packets_alike(run, backend):
    air = {"backend": backend, "range": 25}
    nodes, swarm = (run(scenario(agent, agent, air)) for agent in (as_nodes, as_swarm))
    assert_same(nodes, swarm)
    assert_conserved(swarm)


def test_workers_compiling_and_rows_alone_change_nothing(run, monkeypatch):
    busy = scenario(as_swarm, as_swarm, {"range": 25, "loss": 0.2, "jitter": 0.05})
    plain = run(busy)
    assert_same(run(busy, workers=3), plain)
    assert_same(run(busy, rows_alone=True), plain)
    monkeypatch.setattr("skyshoal_swarm.receiver._COMPILE_FROM", 1)
    assert_same(run(busy), plain)


async def hop(swarm: Swarm):
    await swarm.takeoff(4 + swarm.ids)
    heights = swarm.position[:, 2]
    await swarm.goto(swarm.position + np.array([10, 0, 0]), speed=3)
    await swarm.follow_path(swarm.position[:, None] + [[0, 8, 0], [-10, 8, 0]])
    await swarm.land(where=swarm.ids != 2)
    return {"height": heights, "pressure": swarm.sensor("baro").pressure, "note": "done"}


def test_awaited_commands_sensors_and_results_go_by_row(simulate):
    result = simulate(hop, count=3, spacing=20, sensors=["baro"])
    for vehicle, entry in result.vehicles.items():
        assert entry["result"]["height"] == pytest.approx(4 + vehicle, abs=0.3)
        assert entry["result"]["note"] == "done"
        assert entry["position"][2] == pytest.approx(6 * (vehicle == 2), abs=0.3)
    assert result.vehicles[3]["position"] == pytest.approx([0, 28, 0], abs=0.3)
    assert result.results[1]["pressure"] - result.results[2]["pressure"] == pytest.approx(71, abs=9)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_tuple_is_not_mistaken_for_rows(simulate, count):
    async def agent(swarm: Swarm):
        return swarm.ids, 10 * swarm.ids, {"goal": (7, 8, 9), "pair": (swarm.ids, "x")}

    assert simulate(agent, count=count).results == {
        n: [n, 10 * n, {"goal": [7, 8, 9], "pair": [n, "x"]}] for n in range(1, count + 1)
    }


def test_a_swarm_sees_targets_and_recharges(run):
    async def agent(swarm: Swarm):
        seen = swarm.sensor("camera").detections
        targets = seen.kind == "target"
        await asyncio.sleep(20)
        await swarm.recharge(0.999, where=swarm.ids == 2)
        return {
            "rows": str(seen.row[targets].tolist()),
            "places": str(seen.position[targets].tolist()),
            "battery": swarm.battery,
        }

    world = {
        "targets": [{"positions": [[201, 0, 0]]}],
        "chargers": [{"position": [100, 0, 0], "power": 2000}],
    }
    vehicles = [
        {"agent": "idle", "position": [202, 9, 30], "sensors": ["camera"]},
        {"agent": agent, "positions": [[100, 0, 10], [200, 0, 20]], "sensors": ["camera"]},
    ]
    results = run(Scenario(world=world, vehicles=vehicles, duration=70)).results
    assert (results[2]["rows"], results[2]["places"]) == ("[1]", "[[201.0, 0.0, 0.0]]")
    assert results[2]["battery"] >= 0.999 > results[3]["battery"]


def turn_rate(handle, turn):
    return 0.2 if turn > 20 and handle.abilities.takes_off else None


async def zigzag_node(me):
    for turn in range(30):
        if turn // 7 % 2:
            me.steer((me.id, turn, me.home.up))
        else:
            me.set_velocity((me.id, turn % 4, 0), yaw_rate=turn_rate(me, turn))
        await asyncio.sleep(0.1)
    await asyncio.sleep(3.15 - me.time)


async def zigzag_swarm(swarm: Swarm):
    ones = np.ones(len(swarm))
    for turn in range(30):
        if turn // 7 % 2:
            swarm.steer(np.column_stack([swarm.ids, turn * ones, swarm.home[:, 2]]))
        else:
            velocity = np.column_stack([swarm.ids, turn % 4 * ones, 0 * ones])
            swarm.set_velocity(velocity, yaw_rate=turn_rate(swarm, turn))
        await asyncio.sleep(0.1)
    await asyncio.sleep(3.15 - swarm.time)


@pytest.mark.parametrize(("backend", "up"), [("multirotor", 10), ("rover", 0), ("auv", -5)])
def test_velocities_and_targets_give_the_tracks_of_nodes(simulate, backend, up):
    keys = {"count": 3, "backend": backend, "position": [0, 0, up]}
    assert simulate(zigzag_swarm, **keys).digest == simulate(zigzag_node, **keys).digest


def test_a_swarm_outlives_its_first_vehicle(simulate):
    async def agent(swarm: Swarm):
        await swarm.goto(swarm.position + np.array([20, 0, 0]))
        swarm.broadcast(swarm.position)
        swarm.steer(swarm.home)
        await asyncio.sleep(0.2)
        return {"alive": swarm.alive, "heard": swarm.heard().count}

    events = [{"at": 1, "action": "kill", "vehicles": [1]}]
    result = simulate(agent, count=3, position=[0, 0, 10], events=events)
    assert result.vehicles[1]["ended"] == "killed"
    assert result.results[2] == {"alive": True, "heard": 1}
    assert result.networks["air"]["sent"] == 2


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda s: s.steer(np.where(s.ids[:, None] == 3, np.nan, s.position)), "vehicle 3: need"),
        (lambda s: s.set_velocity([[0, 0, 0], [np.inf, 0, 0], [0, 0, 0]]), "vehicle 2: need"),
        (lambda s: s.steer(s.position * [1, 1, -1]), "vehicle 1: cannot reach"),
        (lambda s: s.steer(s.position, [1, 99, 1]), "vehicle 2: cannot move at 99"),
        (lambda s: s.steer(s.position[:2]), r"shape \(3, 3\)"),
        (lambda s: s.steer(s.position, where=[0, 1]), "3 booleans"),
        (lambda s: s.broadcast(np.zeros(2)), "3 rows"),
        (lambda s: s.broadcast(np.zeros((3, 9000))), "over the MTU"),
        (lambda s: s.send([2, 9, 1], s.position), "vehicle 2: there is no vehicle 9"),
        (lambda s: s.heard(), "has sent nothing"),
    ],
)
def test_bad_arrays_raise_naming_the_vehicle(simulate, act, message):
    async def agent(swarm: Swarm):
        act(swarm)

    with pytest.raises(RunFailed, match=message):
        simulate(agent, count=3, position=[0, 0, 10])


def test_on_the_ground_it_must_take_off_first(simulate):
    async def agent(swarm: Swarm):
        swarm.set_velocity([1, 0, 0])

    with pytest.raises(RunFailed, match="vehicle 1: cannot obey velocity on the ground"):
        simulate(agent, count=2)


async def wait(swarm: Swarm):
    await asyncio.Event().wait()


def test_the_nearest_k_and_sums_equal_a_plain_search():
    places = np.random.default_rng(1).uniform(0, 100, (40, 3))
    vehicles = [{"agent": wait, "positions": places.tolist(), "backend": "static"}]
    with Session(Scenario(networks={"air": {"range": 35}}, vehicles=vehicles), record=False) as run:
        swarm = run.node(1)
        for _ in range(40):  # long enough for the store of payloads to be renewed
            swarm.broadcast(swarm.position)
            run.step(0.11)
        heard = swarm.heard()
    nearest = heard.nearest(4)
    distances = np.linalg.norm(places[:, None] - places, axis=2) + np.diag(np.full(40, np.inf))
    assert (heard.count == (distances <= 35).sum(axis=1)).all() and heard.count.min() < 4
    np.testing.assert_allclose(heard.sum(heard.data), (distances <= 35) @ places)
    for row in range(40):
        expected = [other for other in distances[row].argsort()[:4] if distances[row, other] <= 35]
        assert (nearest.source[row][nearest.known[row]] - 1).tolist() == expected
        assert (nearest.data[row][nearest.known[row]] == places[expected]).all()
    assert not nearest.data[~nearest.known].any() and 0 < heard.age.min() < heard.age.max() <= 0.11


@pytest.mark.parametrize("count", [4, 20])
def test_a_sender_with_no_position_ranks_last(count):
    places = [[row**2, 0, 0] for row in range(count)]
    vehicles = [{"agent": wait, "positions": places, "backend": "static"}]
    with Session(Scenario(vehicles=vehicles), record=False) as run:
        swarm = run.node(1)
        swarm.broadcast(np.where(swarm.ids[:, None] == 1, np.nan, swarm.position))
        run.step(0.2)
        heard = swarm.heard()
    assert heard.nearest(1).source[:4, 0].tolist() == [2, 3, 2, 3]
    assert heard.nearest(count - 1).source[1].tolist() == [*range(3, count + 1), 1]


def test_packets_of_an_unclear_shape_are_refused_with_the_remedy():
    with Session(Scenario(vehicles=[{"agent": wait, "count": 4}]), record=False) as run:
        swarm = run.node(1)
        with pytest.raises(ValueError, match=r"4 rows.*`\[data\] \* len\(swarm\)`"):
            swarm.broadcast(np.arange(3))
        swarm.broadcast([np.arange(3)] * len(swarm))
        run.step(0.2)
        assert swarm.heard().data.tolist() == [[0, 1, 2]] * 12
        with pytest.raises(ValueError, match="`shape` needs a `dtype`"):
            swarm.heard(shape=6)


async def cheat(swarm: Swarm):
    await asyncio.sleep(1)
    swarm.steer(swarm.position.mean(axis=0))
    await asyncio.sleep(2)


def test_the_check_passes_an_honest_agent_and_catches_one_that_reads_other_rows():
    assert check_rows("boids", set={"vehicles.0.count": 6, "duration": 4}).same
    same, detail = check_rows(
        Scenario(vehicles=[{"agent": cheat, "count": 4, "position": [0, 0, 9]}])
    )
    assert not same and "from 1.2 s, vehicle 1 flies elsewhere" in detail


async def boid(me, speed=5.0, gap=15.0):
    """The example's rules, written for one vehicle."""
    latest = {}
    me.on_packet(lambda packet: latest.__setitem__(packet.source, packet))
    angle = me.rng.uniform(0, 2 * np.pi)
    wish = speed * np.array([np.cos(angle), np.sin(angle), 0])
    while me.time < 30:
        me.broadcast(np.array([*me.position, *me.velocity], np.float32).tobytes())
        fresh = [p.data for p in latest.values() if me.time - p.sent_at <= 0.5]
        data = np.frombuffer(b"".join(fresh), np.float32).reshape(-1, 6)
        offset = data[:, :3] - me.position
        distance = np.linalg.norm(offset, axis=1, keepdims=True)
        away = -offset * np.maximum(gap - distance, 0) / np.maximum(distance, 0.1)
        pull = 0.02 * offset + data[:, 3:] - me.velocity
        wish += 0.1 * (pull.sum(axis=0) / max(len(data), 1) + away.sum(axis=0) / 2)
        wish[2] = 0
        wish *= speed / max(np.linalg.norm(wish), 0.1)
        me.set_velocity(wish)
        await asyncio.sleep(0.1)


@pytest.mark.slow
def test_boids_written_both_ways_agree_in_their_statistics():
    def statistics(**changes):
        found = []
        for seed in range(3):
            keys = {"vehicles.0.count": 16, "duration": 29, **changes}
            with Session("boids", set=keys, seed=seed, record=False) as session:
                session.step(28)
                position, velocity = session.states.position[1:], session.states.velocity[1:]
                apart = np.linalg.norm(position[:, None] - position, axis=2) + 1e9 * np.eye(16)
                found.append((np.linalg.norm(velocity.mean(axis=0)) / 5, apart.min(axis=1).mean()))
        return np.mean(found, axis=0)

    (aligned, gap), (as_nodes, their_gap) = statistics(), statistics(**{"vehicles.0.agent": boid})
    assert aligned > 0.9 and aligned == pytest.approx(as_nodes, abs=0.05)
    assert gap == pytest.approx(their_gap, rel=0.1)
