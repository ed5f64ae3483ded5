"""Airtimes, signal strengths and reasons, against the standards' and the models' closed forms."""

import asyncio
import math

import numpy as np
import pytest

from skyshoal import RunFailed

pytestmark = [pytest.mark.needs("ns-3"), pytest.mark.slow]

LIGHT = 299_792_458
FRAME_BITS = 8 * (24 + 8 + 20 + 8 + 100 + 4)


def friis_db(distance, frequency=2.412e9):
    return 20 * math.log10(4 * math.pi * distance * frequency / LIGHT)


def ofdm_us(bits, bits_per_symbol):
    return 20 + 4 * math.ceil((16 + bits + 6) / bits_per_symbol)


@pytest.mark.parametrize(
    ("standard", "bitrate", "airtime_us", "wait_us"),
    [
        ("802.11b", 1e6, 192 + FRAME_BITS, 50),
        ("802.11b", 11e6, 192 + math.ceil(FRAME_BITS / 11), 50),
        ("802.11a", 54e6, ofdm_us(FRAME_BITS, 216), 34),
        ("802.11g", 6e6, ofdm_us(FRAME_BITS, 24) + 6, 50),
        ("802.11g", 2e6, 192 + FRAME_BITS / 2, 50),
        ("802.11n", 65e6, ofdm_us(FRAME_BITS + 16, 260) + 16 + 6, 70),
        ("802.15.4", 250e3, 32 * (6 + 9 + 28 + 80 + 2), 7 * 320 + 128 + 2 * 192),
    ],
)
def test_a_packet_takes_its_airtime_and_the_wait_for_the_channel(
    talk, standard, bitrate, airtime_us, wait_us
):
    size = 80 if standard == "802.15.4" else 100
    keys = {"standard": standard, "bitrate": bitrate, "host_latency": 0}
    packets = talk([0, 10], to=0, size=size, start=1, **keys).table("packets")
    assert set(packets["outcome"]) == {"delivered"}
    beyond_us = (packets["time"] - packets["sent_at"]) * 1e6 - airtime_us
    assert beyond_us.min() > 0
    assert beyond_us.max() < wait_us + 0.1


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, 16.02 - friis_db(50)),
        ({"standard": "802.11a", "power_dbm": 23}, 23 - friis_db(50, 5.18e9)),
        ({"standard": "802.15.4"}, -friis_db(50, 2.405e9)),
        ({"propagation": "log_distance", "exponent": 2.5}, 16.02 - friis_db(1) - 25 * 1.69897),
        ({"propagation": "three_log_distance"}, 16.02 - friis_db(1) - 19 * 1.69897),
        ({"propagation": "two_ray"}, 16.02 - friis_db(50)),
        ({"attributes": {"ns3::WifiPhy::TxGain": 3}}, 19.02 - friis_db(50)),
        ({"routing": "aodv"}, 16.02 - friis_db(50)),
    ],
)
def test_rssi_follows_the_model(talk, keys, expected):
    assert talk([0, 50], **keys).table("packets")["rssi_dbm"] == pytest.approx(expected, abs=0.01)


def test_two_ray_falls_with_the_fourth_power_beyond_its_crossover(talk):
    packets = talk([(0, 0, 0.8), (200, 0, 0.8)], propagation="two_ray").table("packets")
    assert packets["rssi_dbm"] == pytest.approx(16.02 - 40 * math.log10(200), abs=0.01)


def test_rayleigh_fading_has_exponential_power(talk):
    rssi = talk([0, 10], to=0, count=1000, gap=0.01, fading="rayleigh").table("packets")["rssi_dbm"]
    power = 10 ** ((rssi - 16.02 + friis_db(10)) / 10)
    assert np.mean(power > 1) == pytest.approx(1 / math.e, abs=0.05)


def test_the_default_reaches_hundreds_of_metres(fates):
    assert fates([0, 700, 1000, 20_000], to=0) == {"delivered": 10, "weak_signal": 10}
    assert fates([0, 1000], to=0, sensitivity_dbm=-88) == {"delivered": 10}
    assert fates([0, 20_000], to=0) == {"out_of_range": 10}


@pytest.mark.parametrize("standard", ["802.11g", "802.11n", "802.15.4"])
def test_a_unicast_to_nobody_spends_its_retries(fates, standard):
    assert fates([0, 20_000], standard=standard, count=3, gap=1) == {"retries_spent": 3}


@pytest.mark.parametrize("to", [0, 2])
@pytest.mark.parametrize("standard", ["802.11g", "802.11n", "802.15.4"])
def test_a_burst_overflows_the_queue(fates, standard, to):
    outcomes = fates([0, 10], to, standard=standard, count=30, gap=0, queue=10, host_latency=0)
    # 802.11n makes room in the queue for its request for block acknowledgements.
    room = 9 if (standard, to) == ("802.11n", 2) else 10
    assert outcomes == {"delivered": room, "queue_full": 30 - room}


def test_a_packet_that_waits_half_a_second_expires(fates):
    outcomes = fates([0, 10], to=0, count=100, gap=0, size=1000, bitrate=1e6)
    assert set(outcomes) == {"delivered", "queue_timeout"}
    assert outcomes["delivered"] == pytest.approx(0.5 / 0.009, abs=2)


def test_a_unicast_that_expires_on_the_air_still_arrives(fates):
    """Under overload, most packets are at the end of their life by the time that they are sent."""
    outcomes = fates([0, 10], count=4000, gap=0.0005, size=1000)
    exchange = 50e-6 + 7.5 * 20e-6 + 1450e-6 + 10e-6 + 50e-6  # DIFS, backoff, frame, SIFS, ack
    assert outcomes["delivered"] == pytest.approx((2 + 0.5) / exchange, rel=0.02)


@pytest.mark.parametrize("standard", ["802.11b", "802.15.4"])
def test_hidden_senders_collide_between_them(fates, standard):
    keys = {"senders": (1, 3), "count": 200, "gap": 0.001, "size": 80, "drain": 3}
    outcomes = fates([0, 50, 100], to=0, range=60, standard=standard, **keys)
    assert outcomes["collision"] > 50
    assert "in_flight" not in outcomes


@pytest.mark.parametrize(("standard", "mtu"), [("802.11g", 2268), ("802.15.4", 86)])
def test_the_mtu_is_the_largest_payload_that_arrives(fates, standard, mtu):
    assert fates([0, 10], size=mtu, standard=standard) == {"delivered": 10}
    with pytest.raises(RunFailed, match="MTU"):
        fates([0, 10], size=mtu + 1, standard=standard)


def test_the_signal_follows_a_moving_vehicle_between_its_steps(simulate):
    async def agent(me):
        if me.id == 1:
            me.set_velocity((-10, 0, 0))
            await asyncio.sleep(8)
            me.every(0.013, lambda: me.broadcast(b""))
        await asyncio.sleep(10 - me.time)

    network = {"backend": "ns3", "host_latency": 0}
    result = simulate(agent, networks={"air": network}, positions=[(0, 0, 10), (5, 0, 10)])
    states, packets = result.table("states"), result.table("packets")
    first = states["vehicle"] == 1
    early = packets["sent_at"] < states["time"][first].max()
    east = np.interp(packets["sent_at"][early], states["time"][first], states["east"][first])
    distance = 10 ** ((16.0206 - packets["rssi_dbm"][early] - friis_db(1)) / 20)
    assert early.sum() > 100
    assert distance == pytest.approx(5 - east, abs=0.02)
