import math
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyshoal_net_uwtrp import acoustics
from skyshoal_net_uwtrp.channel import Budget
from skyshoal_net_uwtrp.frames import Codec, Frame, Kind, Row, Segment, Token, serial_lead
from skyshoal_net_uwtrp.settings import AcousticSettings


def test_the_speed_of_sound():
    assert acoustics.sound_speed(25, 35, 1000) == pytest.approx(1550.744, abs=0.001)
    assert acoustics.sound_speed(10, 35, 100) == pytest.approx(1491.435, abs=0.001)


@pytest.mark.parametrize(
    ("khz", "expected"),
    [
        (1, (0.069, 45.07, 52.36, 45.37, 67.88)),
        (10, (1.187, 46.19, 55.72, 29.35, 53.04)),
        (25, (6.105, 51.10, 70.47, 22.31, 45.48)),
        (50, (17.467, 62.47, 104.56, 20.71, 39.64)),
    ],
)
def test_absorption_loss_and_noise(khz, expected):
    hz = khz * 1000
    assert acoustics.absorption_db_per_km(hz) == pytest.approx(expected[0], abs=0.0005)
    levels = [acoustics.loss_db(metres, hz) for metres in (1000, 3000)]
    levels += [acoustics.noise_db(hz, 0.5, wind) for wind in (0, 10)]
    assert levels == pytest.approx(expected[1:], abs=0.0051)


def test_the_default_link_budget():
    assert Budget(AcousticSettings()).snr_db(1000) == pytest.approx(37.4, abs=0.05)


def test_a_packet_takes_airtime_travel_and_turnaround(tank):
    sea = tank([(0, 0), (750, 0)], "aloha", bitrate=500)
    sea.send(1, 2, bytes(32))
    sea.run(5)
    assert sea.deliveries == [(1, 2, pytest.approx(0.1 + 40 * 8 / 500 + 0.5 + 0.05))]


def test_noise_loses_frames_at_the_rate_that_the_snr_gives(tank):
    sea = tank([(0, 0), (4850, 0)], "aloha")
    snr = 170 - (15 * math.log10(4850) + 6.105 * 4.85) - 45.48 - 10 * math.log10(4000)
    chance = (1 - math.exp(-(10 ** (snr / 10)) * 4 / 2) / 2) ** (8 * 16)
    for _ in range(2000):
        sea.send(1, 2)
        sea.run(5)
    assert 0.1 < chance < 0.9
    assert len(sea.deliveries) / 2000 == pytest.approx(chance, abs=0.04)
    assert set(sea.drops) == {"noise"}


def test_overlap_is_decided_at_each_receiver(tank):
    sea = tank([(0, 0), (1500, 0), (750, 0), (100, 0)], "aloha")
    sea.send(1, 0)
    sea.send(2, 0)
    sea.run(5)
    assert {d[:2] for d in sea.deliveries} == {(1, 2), (1, 4), (2, 1), (2, 4)}
    assert sea.drops == {"collision": 2}


def test_a_modem_is_deaf_while_it_sends(tank):
    sea = tank([(0, 0), (1500, 0)], "aloha")
    sea.send(1, 2)
    sea.run(1.1)
    sea.send(2, 1)
    sea.run(5)
    assert [d[:2] for d in sea.deliveries] == [(2, 1)]
    assert sea.drops == {"half_duplex": 1}


@pytest.mark.slow
@pytest.mark.parametrize("load", [0.25, 0.5, 1.0])
def test_aloha_follows_its_closed_form(tank, load):
    count, airtime, packets = 100, 0.1 + 16 * 8 / 1000, 10_000
    # Senders all over a sphere seldom hear each other, which makes this quicker.
    directions = np.random.default_rng(0).normal(size=(count, 3))
    sea = tank([(0, 0)] * (count + 1), "aloha", range=1000)
    sea.places[1:] = (940 * directions / np.linalg.norm(directions, axis=1)[:, None]).tolist()
    random = Random(1)
    for _ in range(packets):
        sea.run(random.expovariate(load / airtime))
        sea.send(random.randint(2, count + 1), 1)
    throughput = len(sea.deliveries) * airtime / sea.now
    assert throughput == pytest.approx(load * math.exp(-2 * load), rel=0.05)


byte, word, bitmap = st.integers(0, 255), st.integers(0, 65_535), st.integers(0, 2**20 - 1)
far = st.integers(-(2**23), 2**23 - 1)
places = st.tuples(far, far, st.integers(-11_000, 0))
rows = st.builds(Row, byte, word, places, st.integers(0, 127), word, st.booleans(), bitmap)
segments = st.builds(
    lambda route, sequence, cut, data: Segment(*route, sequence, *cut, data),
    st.tuples(*[st.sampled_from([0, 7, 255])] * 3),
    st.integers(0, 2**14 - 1),
    st.sampled_from([(0, 1), (0, 2), (254, 255)]),
    st.binary(max_size=255),
)
frames = st.builds(
    Frame,
    st.sampled_from([Kind.PASS, Kind.LOAN, Kind.INVITE, Kind.STALE]),
    st.just(7),
    byte,
    st.builds(Token, byte, byte, word, word, bitmap, bitmap),
    st.lists(rows, max_size=3).map(tuple),
    st.lists(segments, max_size=4).map(tuple),
    st.booleans(),
    st.booleans(),
)


@given(frames, st.integers(0))
def test_frames_survive_encoding_and_a_flipped_bit_is_caught(frame, bit):
    codec = Codec(20)
    data = codec.encode(frame)
    assert codec.decode(data) == frame
    contents = len(frame.rows) * codec.row_size + sum(s.size(7) for s in frame.segments)
    assert len(data) == codec.token_header + contents
    with pytest.raises(ValueError, match="CRC"):
        codec.decode((int.from_bytes(data) ^ 1 << bit % (8 * len(data))).to_bytes(len(data)))


def test_counters_wrap_and_never_tie():
    assert serial_lead(1, 255, 256) == 2
    assert all(
        serial_lead(a, b, 16) == -serial_lead(b, a, 16) for a in range(16) for b in range(16)
    )
