"""The modem and its medium access, through real GNU Radio and simulated air."""

import math
import random
from pathlib import Path

import numpy as np
import pytest

import skyshoal_net_usrp
from skyshoal.testing import NetworkContract, assert_conserved

pytestmark = [pytest.mark.needs("gnuradio-config-info"), pytest.mark.slow]

NOISE_DBM = -174 + 10 * math.log10(500e3) + 8
WAVELENGTH = 299_792_458 / 2.4e9


def metres_for(snr_db):
    """Friis, at 0 dBm."""
    return WAVELENGTH / (4 * math.pi) * 10 ** (-(NOISE_DBM + snr_db) / 20)


def stream(source, destination, count, period=0.1, start=0.0, size=74):
    dice = random.Random(source)
    return [(start + n * period, source, destination, dice.randbytes(size)) for n in range(count)]


def payloads(result, vehicle):
    return [bytes.fromhex(data) for _, data, _ in result.results[vehicle]]


class TestContract(NetworkContract):
    network = {"backend": "usrp", "patience": 60}
    lockstep = False
    warm_up = 0.15
    interval = 0.02
    drain = 0.2


def test_600_packets_arrive_each_way(exchange):
    there, back = stream(1, 2, 600), stream(2, 1, 600, start=0.004)
    result = exchange(there + back)
    assert payloads(result, 2) == [row[3] for row in there]
    assert payloads(result, 1) == [row[3] for row in back]
    assert result.networks["sdr"]["radios"]["2"]["backoffs"] >= 600


def test_awkward_payloads_and_a_lone_last_packet_arrive(exchange):
    sent = [bytes(74), bytes(1400), b"\xff" * 1400, b"\x55" * 74, random.Random(0).randbytes(1500)]
    script = [(0.2 * n, 1, 2, data) for n, data in enumerate(sent * 3)] + [(30, 1, 2, b"last")]
    assert payloads(exchange(script, drain=0.015), 2) == [*sent * 3, b"last"]


def test_loss_and_rssi_follow_distance(exchange):
    snrs = [30, 16, 9, 4, -20]
    result = exchange(stream(1, 0, 40), [0, *map(metres_for, snrs)])
    heard = [len(result.results[vehicle]) for vehicle in range(2, 7)]
    assert heard[:2] == [40, 40]
    assert 10 < heard[2] < 38
    assert heard[3:] == [0, 0]
    assert result.networks["sdr"]["dropped"] == {"weak_signal": 80 - heard[2], "out_of_range": 40}
    for vehicle, snr in [(2, 30), (3, 16)]:
        rssi = np.mean([row[2] for row in result.results[vehicle]])
        assert rssi == pytest.approx(NOISE_DBM + 10 * math.log10(1 + 10 ** (snr / 10)), abs=0.1)


def test_power_can_change_mid_run(exchange):
    quieter = {"at": 0.65, "action": "set", "network": "sdr", "values": {"power_dbm": -20}}
    rssi = [row[2] for row in exchange(stream(1, 2, 10), events=[quieter]).results[2]]
    assert np.array(rssi) - rssi[0] == pytest.approx([0] * 5 + [-20] * 5, abs=0.1)


RIVALS = stream(1, 2, 20, period=0.5) + stream(3, 2, 20, period=0.5, start=0.003)


def test_overlapping_bursts_collide_unless_senders_listen(exchange):
    deaf = exchange(RIVALS, [-10, 0, 10], listen=False)
    assert deaf.networks["sdr"]["dropped"] == {"collision": 40}
    assert exchange(RIVALS, [-10, 0, 10]).networks["sdr"]["delivered"] == 40


def test_the_stronger_burst_survives_a_collision(exchange):
    result = exchange(RIVALS, [-10, 0, 200], listen=False)
    assert [row[0] for row in result.results[2]] == [1] * 20


def test_hidden_senders_collide_and_retries_part_them(exchange):
    hidden = {"easts": [-metres_for(18), 0, metres_for(18)], "sense_db": 15}
    assert exchange(RIVALS, **hidden).networks["sdr"]["dropped"] == {"collision": 40}
    assert exchange(RIVALS, **hidden, ack=True, retries=8).networks["sdr"]["delivered"] == 40


def test_a_radio_cannot_hear_while_it_talks(exchange):
    result = exchange(stream(1, 2, 3) + stream(2, 1, 3, start=0.003), listen=False)
    assert result.networks["sdr"]["dropped"] == {"half_duplex": 6}


def test_lost_acknowledgements_bring_repeats_but_no_duplicates(exchange):
    script = stream(1, 2, 5, period=1)
    result = exchange(script, ack=True, retries=2, radios={2: {"power_dbm": -100}})
    assert payloads(result, 2) == [row[3] for row in script]
    radios = result.networks["sdr"]["radios"]
    assert (radios["1"]["bursts"], radios["1"]["retries"], radios["2"]["acks"]) == (15, 10, 15)


def test_the_queue_is_bounded_and_lost_when_the_radio_goes_off(exchange):
    off = {"at": 0.35, "action": "radio_off", "vehicles": [1]}
    net = exchange(stream(1, 2, 10, period=0, size=1400), queue=3, events=[off]).networks["sdr"]
    assert (net["delivered"], net["dropped"]) == (1, {"queue_full": 6, "radio_off": 3})


def test_a_flowgraph_of_ones_own_carries_the_packets(exchange):
    ofdm = Path(skyshoal_net_usrp.__file__).parent / "mixed_radios/ofdm.py"
    script = stream(1, 2, 10) + stream(2, 1, 2, period=0.2, start=2, size=1400)
    result = exchange(script, flowgraph=str(ofdm))
    assert payloads(result, 2) + payloads(result, 1) == [row[3] for row in script]
    assert result.networks["sdr"]["delay"]["max"] < 1400 * 8 / 125e3, "that was GMSK"


def mean_gap_error(result):
    series = result.table("series")
    return np.abs(series["value"][series["name"] == "gap"] - 10).mean()


def test_mixed_radios_holds_its_gaps(run):
    result = run("mixed-radios", set={"networks.sdr.paced": False, "networks.sdr.patience": 60})
    assert_conserved(result)
    assert [result.results[v]["gap"] for v in range(2, 6)] == pytest.approx([10] * 4, abs=0.5)
    assert mean_gap_error(result) < min(1.0, mean_gap_error(run("leader-follower")) + 0.1)
    packets = result.table("packets")
    links = set(zip(packets["network"], packets["source"], packets["receiver"], strict=True))
    assert links == {("sdr", 1, 2), ("air", 2, 3), ("air", 3, 4), ("air", 4, 5)}
    sdr = result.networks["sdr"]
    assert sdr["sent"] == sdr["delivered"] == sdr["radios"]["1"]["bursts"] > 500
