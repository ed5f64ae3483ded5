"""The bundled routers, against truths that are worked out apart from them."""

import itertools
from collections import Counter, defaultdict
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist

from skyshoal import Scenario, ScenarioError
from skyshoal.testing import assert_conserved
from skyshoal_routing.routers.gpsr import next_hop


def fewest_hops(points, reach):
    return floyd_warshall(cdist(points, points) <= reach, unweighted=True)


def scatter(seed, count=40, side=600):
    return np.random.default_rng(seed).uniform((0, 0, 20), (side, side, 20), (count, 3))


def standing(points, routing, flows, duration=12, **network):
    return Scenario(
        duration=duration,
        networks={"air": {"range": 125, "routing": routing, **network}},
        vehicles=[{"backend": "static", "agent": "idle", "positions": np.array(points).tolist()}],
        flows=flows,
    )


def flights(result):
    packets = result.table("packets")
    return zip(packets["source"] - 1, packets["destination"] - 1, packets["hops"], strict=True)


SOME_PAIRS = [{"pairs": 60, "rate": 1, "start": 1, "stop": 2}]


@pytest.mark.parametrize("routing", ["oracle", "flood"])
@pytest.mark.parametrize("seed", [1, 2])
def test_these_take_the_shortest_paths(run, routing, seed):
    points = scatter(seed)
    fewest, result = fewest_hops(points, 125), run(standing(points, routing, SOME_PAIRS))
    rows = list(flights(result))
    assert len(rows) == 60 and 0 < sum(hops == 0 for *_, hops in rows) < 50
    for source, destination, hops in rows:
        assert (hops or np.inf) == fewest[source, destination]
    assert set(result.networks["air"]["dropped"]) == {"no_route"}


def test_a_flood_is_repeated_once_by_each_vehicle_but_its_ends(run):
    grid = [(100 * x, 100 * y, 0) for x in range(4) for y in range(4)]
    flow = {"source": 1, "destination": 16, "rate": 1, "stop": 5, "size": 100}
    cost = run(standing(grid, "flood", [flow])).networks["air"]["routing"]
    assert (cost["relayed_packets"], cost["relayed_bytes"]) == (5 * 14, 5 * 14 * 100)
    # Each of 24 links carries it both ways, but for the destination's two; 15 copies are first.
    assert cost["dropped"] == {"duplicate": 5 * (48 - 2 - 15)}
    assert cost["control_bytes"] == 0


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_geographic_delivers_wherever_there_is_a_path(run, seed):
    points = scatter(seed)
    result = run(standing(points, "geographic", SOME_PAIRS, duration=10))
    fewest, rows = fewest_hops(points, 125), list(flights(result))
    assert len(rows) == 60
    for source, destination, hops in rows:
        assert fewest[source, destination] <= hops or (hops, fewest[source, destination]) == (
            0,
            np.inf,
        )
    assert result.networks["air"]["routing"]["control_bytes"] > 12 * 40 * 10


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.booleans())
def test_gpsr_reaches_just_what_is_connected(seed, on_a_lattice):
    """A lattice is full of ties: vehicles in line, and on one circle."""
    rng = np.random.default_rng(seed)
    flat = rng.integers(0, 8, (40, 2)) * 75 if on_a_lattice else rng.uniform(0, 600, (40, 2))
    points = [(x, y, 0.0) for x, y in np.unique(np.float32(flat), axis=0).tolist()]
    fewest = fewest_hops(points, 125)
    tables = [{v + 1: points[v] for v in np.flatnonzero(row == 1).tolist()} for row in fewest]
    for source, goal in itertools.product(range(len(points)), range(0, len(points), 9)):
        at, step, hops = source + 1, (0, b""), 0
        while at != goal + 1 and step:
            step = next_hop(at, points[at - 1], tables[at - 1], points[goal], step[1])
            at, hops = step[0] if step else at, hops + 1
            assert hops < 1000
        assert (at == goal + 1) == np.isfinite(fewest[source, goal])


def test_geographic_follows_a_destination_that_moves_away(run, tmp_path):
    (tmp_path / "away.csv").write_text("time,east,north\n0,150,40\n40,750,40\n")
    line = [(100 * step, 0, 0) for step in range(8)]
    scenario = standing(line, "geographic", [{"source": 1, "destination": 9, "rate": 5}], 40)
    scenario.table["vehicles"].append(
        {"mobility": {"model": "trace", "file": str(tmp_path / "away.csv")}}
    )
    flow = run(scenario).summary["flows"][0]
    assert flow["delivered"] >= flow["sent"] - 1 == 199 and flow["hops"]["max"] >= 7


@pytest.mark.parametrize("copies", [1, 5, 8])
def test_no_more_vehicles_carry_a_packet_than_it_has_copies(run, copies):
    network = {"range": 80, "routing": "carry", "routers": {"carry": {"copies": copies}}}
    group = {
        "count": 30,
        "placement": {"box": [[0, 0, 0], [500, 500, 0]]},
        "mobility": {"speed": 25},
    }
    flows = [{"pairs": 20, "rate": 1, "stop": 2}]
    result = run(Scenario(duration=60, networks={"air": network}, vehicles=[group], flows=flows))
    hops, sends = result.table("hops"), result.table("sends")
    destination = dict(zip(sends["packet"], sends["destination"], strict=True))
    carriers = defaultdict(set)
    for packet, receiver, outcome in zip(
        hops["packet"], hops["receiver"], hops["outcome"], strict=True
    ):
        carriers[packet].add(packet >> 32)
        if outcome == "delivered" and receiver != destination[packet]:
            carriers[packet].add(receiver)
    assert max(map(len, carriers.values())) == copies
    assert "out_of_range" in Counter(hops["outcome"]) or copies == 1
    assert result.summary["flows"][0]["delivered"] >= (10 if copies == 1 else 36)
    assert_conserved(result)


def test_a_ferry_carries_more_than_a_radios_queue_holds(run, tmp_path):
    (tmp_path / "ferry.csv").write_text("time,east,north\n0,10,0\n10,10,0\n50,990,0\n")
    flows = [{"source": 1, "destination": 2, "rate": 100, "stop": 7, "size": 1000}]
    scenario = standing([(0, 0, 0), (1000, 0, 0)], "carry", flows, 60, backend="wifi")
    scenario.table["vehicles"].append(
        {"mobility": {"model": "trace", "file": str(tmp_path / "ferry.csv")}}
    )
    flow = run(scenario).summary["flows"][0]
    assert flow["delivered"] == 700 and flow["hops"] == {"mean": 2, "max": 2}
    assert 38 < flow["delay"]["mean"] < 47


@pytest.mark.parametrize(
    ("network", "hops"),
    [
        ({"topology": [[1, 2], [2, 3], [3, 4], [4, 1]], "range": 1e6}, 3),
        ({"radios": {"1": {"range": 700}}, "range": 350}, 2),
        # With no `range`, 16 dBm over free space reaches -82 dBm at 790 m, and -75 dBm at 350 m.
        ({"backend": "wifi", "range": np.inf}, 2),
        ({"backend": "wifi", "range": np.inf, "bitrate": 54e6}, 3),
    ],
)
def test_the_oracle_knows_the_backends_links(run, network, hops):
    flows = [{"source": 1, "destination": 4, "rate": 2, "stop": 5}]
    line = [(300 * step, 0, 20) for step in range(4)]
    flow = run(standing(line, "oracle", flows, **network)).summary["flows"][0]
    assert (flow["delivered"], flow["hops"]["mean"]) == (10, hops)


def test_the_oracle_goes_round_a_building(run):
    flows = [{"source": 1, "destination": 2, "rate": 2, "stop": 5}]
    scenario = standing([(0, 0, 5), (100, 0, 5), (50, 80, 5)], "oracle", flows)
    footprint = [[40, -20], [60, -20], [60, 20], [40, 20]]
    scenario.table["world"] = {"obstacles": [{"footprint": footprint, "height": 30}]}
    flow = run(scenario).summary["flows"][0]
    assert (flow["delivered"], flow["hops"]["mean"]) == (10, 2)


def test_the_oracle_refuses_to_guess_a_range(run):
    with pytest.raises(ScenarioError, match=r"air.routing: .* Give the network a `range`"):
        run(standing([(0, 0, 0), (9, 0, 0)], "oracle", [], backend="udp", range=np.inf))


def test_the_router_that_new_plugin_writes_waits_out_a_broken_route_without_a_loop(run, tmp_path):
    template = files("skyshoal_starter") / "templates/router/package/router.py.tmpl"
    (tmp_path / "mine.py").write_text(template.read_text())
    chain = [(100 * step, 0, 20) for step in range(5)]
    flows = [{"source": 1, "destination": 5, "rate": 4, "start": 5, "stop": 9}]
    events = [
        {"at": 6, "action": "radio_off", "vehicles": [5]},
        {"at": 9, "action": "radio_on", "vehicles": [5]},
    ]
    scenario = standing(chain, f"{tmp_path / 'mine.py'}:DistanceVector", flows)
    air = run(scenario.set({"events": events})).networks["air"]
    assert air["unicasts"] == {"sent": 16, "delivered": 16}
    assert air["hops"] == {"mean": 4, "max": 4}
