"""The UB-ANC experiments, against figures from standalone ns-3."""

import csv
import runpy
from pathlib import Path

import numpy as np
import pytest

from skyshoal_net_ns3.manet.plot import plot as plot_manet
from skyshoal_net_ns3.range_sweep.plot import plot as plot_sweep

pytestmark = [pytest.mark.needs("ns-3"), pytest.mark.slow]

HERE = Path(__file__).parent


def reference(mbps, column):
    with (HERE / "ns3_reception.csv").open() as file:
        return [float(row[column]) for row in csv.DictReader(file) if row["mbps"] == str(mbps)]


@pytest.mark.parametrize("mbps", [1, 2, 11])
def test_reception_against_distance_is_within_five_points(talk, mbps):
    places = [(0, 0, 5), *((5 * stop, 0, 0) for stop in range(1, 21))]
    keys = {"profile": "ub-anc", "bitrate": mbps * 1e6}
    packets = talk(places, to=0, count=1000, gap=0.01, size=7, **keys).table("packets")
    received = np.bincount(packets["receiver"][packets["outcome"] == "delivered"], minlength=22)
    assert received[2:] == pytest.approx(reference(mbps, "received_of_1000"), abs=50)
    rssi_dbm = [packets["rssi_dbm"][packets["receiver"] == v][0] for v in range(2, 17)]
    assert rssi_dbm == pytest.approx(reference(mbps, "rss_dbm")[:15], abs=0.01)


def test_the_range_sweep_flies_the_same_distances(run):
    result = run("range-sweep", set={"vehicles.0.params.packets": 10})
    assert result.results[2]["1M"] == [count / 100 for count in reference(1, "received_of_1000")]
    totals = [sum(heard) for heard in result.results[2].values()]
    assert totals == sorted(set(totals), reverse=True)
    assert plot_sweep(result.folder).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("routing", "rate", "laps", "expected"),
    [("olsr", 1, 8, 0.91), ("aodv", 1, 8, 1.00), ("olsr", 100, 2, 0.83), ("aodv", 100, 2, 0.98)],
)
def test_manet_delivers_as_standalone_ns3_does(run, routing, rate, laps, expected):
    """The links repeat every lap, so a few laps stand for the twenty."""
    params = {"rate": rate, "laps": laps, "send_from": 45}
    overrides = {f"vehicles.0.params.{key}": value for key, value in params.items()}
    overrides["networks.air.ns3.routing"] = routing
    results = [run("manet", seed=seed, set=overrides) for seed in range(1, 6)]
    shares = [result.results[7]["received"] / result.results[1]["sent"] for result in results]
    assert np.mean(shares) == pytest.approx(expected, abs=0.10)
    assert all(result.networks["air"]["in_flight"] == 0 for result in results)
    assert plot_manet(results[0].folder).read_bytes().startswith(b"\x89PNG")


def test_every_node_receives_what_it_does_in_a_stock_ns3_program(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(HERE.parent.parent / "benchmarks")
    benchmark = runpy.run_path(str(HERE.parent.parent / "benchmarks/ns3.py"))
    stock = benchmark["compile_stock"](tmp_path)
    for nodes, side in ((50, 30), (80, 350)):
        _, _, received, expected = benchmark["compare"](stock, tmp_path, nodes, side, 1)
        assert received == expected
        assert sum(received) > 5000
