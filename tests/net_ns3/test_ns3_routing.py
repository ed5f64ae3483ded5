import numpy as np
import pytest

pytestmark = [pytest.mark.needs("ns-3"), pytest.mark.slow]

PROTOCOLS = ["aodv", "olsr", "dsdv"]
CHAIN = [0, 80, 160, 240]


@pytest.mark.parametrize("standard", ["802.11g", "802.11n", "802.15.4"])
@pytest.mark.parametrize("routing", PROTOCOLS)
def test_range_is_per_hop_so_routing_goes_round_it(talk, routing, standard):
    result = talk(CHAIN, to=4, start=50, range=100, routing=routing, standard=standard)
    assert result.networks["air"]["delivered"] == 10
    traffic = result.networks["air"]["traffic"]
    assert [traffic[v]["data_bytes"] > 0 for v in "1234"] == [True, True, True, False]
    assert all(traffic[v]["overhead_bytes"] > 0 for v in "1234")


@pytest.mark.parametrize("routing", PROTOCOLS)
def test_a_broadcast_is_one_hop(talk, routing):
    packets = talk(CHAIN, to=0, start=20, range=100, routing=routing).table("packets")
    assert packets["receiver"].tolist() == [2] * 10


@pytest.mark.parametrize("routing", PROTOCOLS)
def test_an_unreachable_vehicle_has_no_route(fates, routing):
    assert fates([0, 500], range=100, routing=routing, drain=40) == {"no_route": 10}


def test_routing_heals_round_a_radio_that_is_switched_off(talk):
    diamond = [(0, 0, 10), (70, 50, 10), (70, -50, 10), (140, 0, 10)]
    events = [
        {"at": 0, "action": "radio_off", "vehicles": [3]},
        {"at": 10, "action": "radio_on", "vehicles": [3]},
        {"at": 10, "action": "radio_off", "vehicles": [2]},
    ]
    result = talk(diamond, to=4, count=200, range=95, routing="aodv", events=events)
    packets, series = result.table("packets"), result.table("series")
    assert set(packets["outcome"][abs(packets["sent_at"] - 12) > 3]) == {"delivered"}
    relayed = series["name"] == "air/data_bytes"
    assert series["time"][relayed & (series["vehicle"] == 2)].max() <= 11
    assert series["time"][relayed & (series["vehicle"] == 3)].min() >= 10


def test_switching_off_drops_what_is_queued(fates):
    events = [{"at": 1.2, "action": "radio_off", "vehicles": [1]}]
    outcomes = fates([0, 10], count=50, gap=0, start=1, size=1000, bitrate=1e6, events=events)
    assert set(outcomes) == {"delivered", "radio_off"}


def test_range_can_change_mid_run(talk):
    events = [{"at": 1, "action": "set", "network": "air", "values": {"range": 5}}]
    packets = talk([0, 10], to=0, count=20, events=events).table("packets")
    expected = np.where(packets["sent_at"] < 1, "delivered", "out_of_range")
    assert packets["outcome"].tolist() == expected.tolist()


def test_traffic_counts_whole_frames_as_cumulative_series(talk):
    result = talk([0, 10], count=30, size=20)
    total = 30 * (24 + 8 + 20 + 8 + 20 + 4)
    assert result.networks["air"]["traffic"] == {
        "1": {"data_bytes": total, "overhead_bytes": 0},
        "2": {"data_bytes": 0, "overhead_bytes": 0},
    }
    series = result.table("series")
    assert set(series["name"]) == {"air/data_bytes", "air/overhead_bytes"}
    data = series["value"][series["name"] == "air/data_bytes"]
    assert data.tolist() == [total / 3, total * 2 / 3, total]


def test_routing_tables_name_the_next_hop(talk):
    result = talk(CHAIN, to=4, start=20, range=100, routing="olsr", routing_tables=10)
    text = (result.folder / "network-air/routes.txt").read_text()
    table = text.split("Vehicle 1 at 20 s")[1].split("Vehicle 2")[0]
    assert ["10.0.0.4", "10.0.0.2", "3"] in [line.split() for line in table.splitlines()]


@pytest.mark.parametrize("standard", ["802.11g", "802.15.4"])
def test_a_relay_that_is_off_is_named_as_the_cause(fates, standard):
    """OLSR keeps its route through the relay for some seconds."""
    events = [{"at": 19.9, "action": "radio_off", "vehicles": [2]}]
    keys = {"range": 100, "routing": "olsr", "standard": standard, "events": events}
    outcomes = fates([0, 80, 160], to=3, count=20, start=18.95, drain=5, **keys)
    assert outcomes == {"delivered": 10, "radio_off": 10}
