"""The channel against 802.11's timing, closed forms, and Bianchi's model."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import gamma

US, MS = 1000, 1_000_000


def free_space_dbm(metres, hertz=2.412e9):
    return 16.0206 - 20 * math.log10(4 * math.pi * metres * hertz / 299_792_458)


def every_10_ms(count, *sends):
    """Repeats some sends, whose times are offsets."""
    return [(10 * MS * (turn + 1) + at, *rest) for turn in range(count) for at, *rest in sends]


@pytest.mark.parametrize(
    ("standard", "bitrate", "microseconds"),
    [
        # DIFS, preamble and header, 1,064 bytes in whole symbols, and the signal extension.
        ("802.11b", 1e6, 50 + 192 + 8512),
        ("802.11b", 11e6, 50 + 192 + 774),
        ("802.11a", 6e6, 34 + 20 + 4 * 356),
        ("802.11g", 54e6, 50 + 20 + 4 * 40 + 6),
        # The next slot boundary, and two more bytes of header.
        ("802.11n", 65e6, 10 + 36 + 4 * 33 + 6),
    ],
)
def test_a_packet_on_an_idle_channel_takes_its_airtime(bench, standard, bitrate, microseconds):
    (attempt,) = bench([0, 10], standard=standard, bitrate=bitrate).run([(MS, 1, 2, 1000)])
    assert (attempt.outcome, attempt.time_ns) == ("delivered", MS + microseconds * US)


@pytest.mark.parametrize(
    ("settings", "metres", "dbm"),
    [
        ({}, 500, free_space_dbm(500)),
        ({"standard": "802.11a", "power_dbm": 26.0206}, 500, free_space_dbm(500, 5.18e9) + 10),
        ({"propagation": "log_distance", "exponent": 2.5}, 100, free_space_dbm(1) - 50),
        ({"propagation": "three_log_distance"}, 400, free_space_dbm(1) - 43.72 - 11.44),
        ({"propagation": "two_ray"}, 500, free_space_dbm(500)),
        ({"propagation": "two_ray", "power_dbm": 40}, 20_000, 40 + 40 * math.log10(10.2 / 20_000)),
        ({"profile": "ub-anc"}, 10, 16.0206 + 1 - 10 - 46.6777 - 30),
    ],
)
def test_signal_strength(bench, settings, metres, dbm):
    (attempt,) = bench([0, metres], **settings).run([(0, 1, 0, 10)])
    assert attempt.rssi_dbm == pytest.approx(dbm, abs=0.01)


def test_a_broadcast_is_heard_then_only_interferes_then_is_gone(bench):
    attempts = bench([0, 780, 800, 7000, 7100]).run([(0, 1, 0, 10), (MS, 5, 0, 10)])
    first = {a.receiver: a.outcome for a in attempts if a.packet == 0}
    assert first == {2: "delivered", 3: "weak_signal", 4: "weak_signal"}
    assert bench([0, 101], range=100).outcomes([(0, 1, 0, 10)]) == {"out_of_range": 1}


def test_dbpsk_loses_frames_by_its_closed_form(bench):
    snr_db, bits = -3.7, 48 + 8 * 564
    settings = {"profile": "ub-anc", "sensitivity_dbm": -110}
    metres = 10 ** ((16.0206 - 9 - 46.6777 - (snr_db - 93.97)) / 30)
    outcomes = bench([0, metres], **settings).outcomes(every_10_ms(4000, (0, 1, 0, 500)))
    expected = (1 - math.exp(-22 * 10 ** (snr_db / 10)) / 2) ** bits
    assert outcomes["delivered"] / 4000 == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(
    ("fading", "metres", "shape"),
    [("rayleigh", 50, 1), ("nakagami", 50, 1.5), ("nakagami", 99, 0.75)],
)
def test_fading_has_its_distribution(bench, fading, metres, shape):
    attempts = bench([0, metres], fading=fading).run(every_10_ms(5000, (0, 1, 0, 10)))
    factors = [10 ** ((a.rssi_dbm - free_space_dbm(metres)) / 10) for a in attempts if a.rssi_dbm]
    shares = [0.05, 0.25, 0.5, 0.75, 0.95]
    found = gamma.cdf(np.quantile(factors, shares), shape, scale=1 / shape)
    assert found == pytest.approx(shares, abs=0.02)


def test_senders_that_hear_each_other_take_turns_and_hidden_ones_collide(bench):
    sends = every_10_ms(50, (0, 1, 0, 500), (200 * US, 3, 0, 500))
    assert bench([0, 60, 120], range=130).outcomes(sends, receiver=2) == {"delivered": 100}
    hidden = bench([0, 60, 120], range=100, bitrate=12e6).outcomes(sends, receiver=2)
    assert hidden == {"phy_error": 50, "collision": 50}


def test_the_stronger_of_two_frames_that_start_together_is_captured(bench):
    attempts = bench([0, 90, 100]).run([(MS, 1, 0, 500), (MS, 3, 0, 500)])
    assert {(a.packet, a.receiver): a.outcome for a in attempts} == {
        (0, 2): "collision",
        (1, 2): "delivered",
        (0, 3): "half_duplex",
        (1, 1): "half_duplex",
    }


def test_interference_adds_up(bench):
    """One interferer leaves 21 dB, which 54 Mbit/s bears. Three leave 16."""
    around = [(90 * math.cos(turn), 90 * math.sin(turn), 10) for turn in (1.8, 3.1, 4.5)]

    def delivered(interferers):
        hidden = [(50 * US, 3 + index, 0, 1000) for index in range(interferers)]
        medium = bench([0, 8, *around], range=91, bitrate=54e6)
        attempts = medium.run(every_10_ms(100, (0, 2, 0, 1000), *hidden))
        return sum(a.receiver == 1 and a.outcome == "delivered" for a in attempts)

    assert delivered(1) >= 97 and delivered(3) <= 3


def test_a_unicast_is_tried_seven_times_with_a_doubling_window(bench):
    medium = bench([0, 200], range=100)
    attempts = medium.run([(turn * 100 * MS, 1, 2, 100) for turn in range(1000)])
    assert {a.outcome for a in attempts} == {"retries_spent"}
    assert (medium.channel.counts["frames"], medium.channel.counts["retries"]) == (7000, 6000)
    difs, frame, timeout = 50, 250, 50
    backoffs = sum(20 * window / 2 for window in (31, 63, 127, 255, 511, 1023))
    mean_us = np.mean([a.time_ns % (100 * MS) for a in attempts]) / US
    assert mean_us == pytest.approx(7 * (difs + frame + timeout) + backoffs, rel=0.03)


def test_a_packet_whose_acknowledgements_come_too_late_is_delivered_once(bench):
    medium = bench([0, 3100], power_dbm=30)
    assert medium.outcomes([(0, 1, 2, 100)]) == {"delivered": 1}
    assert medium.channel.counts["frames"] == 7


def test_queues_fill_and_packets_expire(bench):
    burst = [(0, 1, 2, 2000)] * 100
    assert bench([0, 10], queue=30).outcomes(burst) == {"delivered": 30, "queue_full": 70}
    # An exchange takes 17.2 ms on average, so the 30th is under way at 0.5 s.
    assert bench([0, 10], bitrate=1e6).outcomes(burst) == {"delivered": 30, "queue_timeout": 70}


def saturated_packets_a_second(medium, senders, rate):
    """Each sender offers `rate` packets a second to vehicle 1, for 10 s."""
    times = np.arange(0, 10**10, 10**9 // rate).tolist()
    attempts = medium.run(
        [(time, 2 + n, 1, 1000) for time in times for n in range(senders)], 10**10
    )
    return sum(a.outcome == "delivered" for a in attempts) / 10


@pytest.mark.parametrize("senders", [1, 5, 20, 50])
@pytest.mark.parametrize(
    ("standard", "bitrate", "window", "slot", "sifs", "frame", "ack"),
    [
        ("802.11a", 6e6, 16, 9, 16, 1444, 44),
        ("802.11a", 54e6, 16, 9, 16, 180, 28),
        ("802.11b", 11e6, 32, 20, 10, 966, 203),
    ],
)
def test_saturation_throughput_is_bianchis(
    bench, senders, standard, bitrate, window, slot, sifs, frame, ack
):
    """Bianchi (2000), with the limit of seven tries. Times are in microseconds."""

    def chance_to_send(collides):
        tries = [collides**stage for stage in range(7)]
        slots = [(min(window << stage, 1024) + 1) / 2 for stage in range(7)]
        return sum(tries) / np.dot(tries, slots)

    collides = brentq(lambda p: 1 - (1 - chance_to_send(p)) ** (senders - 1) - p, 0, 1)
    sends = chance_to_send(collides)
    idle, success = (1 - sends) ** senders, senders * sends * (1 - sends) ** (senders - 1)
    collision_time = frame + sifs + 2 * slot
    mean_slot = idle * slot + (1 - idle) * collision_time + success * (sifs + ack)
    expected = 1e6 * success / mean_slot

    # In one spot, all signals are equally strong, so that nothing is captured.
    medium = bench([0] * (senders + 1), standard=standard, bitrate=bitrate, queue=5)
    found = saturated_packets_a_second(medium, senders, int(3 * expected / senders))
    assert found == pytest.approx(expected, rel=0.05)


def test_802_11n_aggregates(bench):
    """41 packets fill 5.4 ms, and share one header, backoff and acknowledgement."""
    medium = bench([0, 10], standard="802.11n", bitrate=65e6)
    exchange_us = 70 + 7.5 * 20 + 36 + 41 * 1072 * 8 / 65 + 6 + 10 + 38
    found = saturated_packets_a_second(medium, 1, 8000)
    assert found == pytest.approx(41e6 / exchange_us, rel=0.01)


def test_aggregated_packets_keep_their_order_when_some_are_lost(bench):
    medium = bench([0, 360], standard="802.11n", bitrate=65e6)
    attempts = medium.run([(0, 1, 2, 1000)] * 400)
    assert [(a.packet, a.outcome) for a in attempts] == [(n, "delivered") for n in range(400)]
    assert medium.channel.counts["frames"] > 15  # 10 would do without losses
