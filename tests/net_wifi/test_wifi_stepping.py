"""However the channel is stepped, it does the same, and never earlier than it said."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyshoal_net_wifi import channel, links
from skyshoal_net_wifi.state import NEVER, REASONS

MS = 1_000_000
OFF = len(REASONS)

RADIOS = [
    {},
    {"bitrate": 54e6, "fading": "nakagami", "queue": 3},
    {"standard": "802.11n", "bitrate": 65e6, "propagation": "log_distance"},
    {"standard": "802.11n", "fading": "rayleigh", "range": 70},
    {"standard": "802.11a", "range": 60},
    {"profile": "ub-anc"},
]


def play(bench, seed, radio, next_stop):
    """Random traffic, with moves and switched radios. `next_stop` cuts it into windows."""
    rng = random.Random(seed)
    count = rng.randint(2, 12)
    places = [(rng.uniform(0, 150), rng.uniform(0, 150), 10) for _ in range(count)]
    medium, ids = bench(places, seed=seed, **radio), range(1, count + 1)
    sends = []
    for time_ns in sorted(rng.randrange(300) * MS // 3 for _ in range(300)):
        source, destination = rng.sample(ids, 2)
        sends.append((time_ns, source, rng.choice([0, destination]), rng.choice([0, 200, 2268])))
    now, sent = -1, len(sends)
    for change_ns in [*sorted(rng.sample(range(100 * MS), 6)), 2000 * MS]:
        while now < change_ns:
            promised_ns = medium.channel.next_outcome_ns
            now = min(change_ns, next_stop(now, min([promised_ns, *(s[0] for s in sends[:1])])))
            due, sends = [s for s in sends if s[0] <= now], [s for s in sends if s[0] > now]
            if due:
                promised_ns = min(promised_ns, due[0][0] + medium.channel.shortest_frame_ns)
            for attempt in medium.run(due, now):
                assert attempt.time_ns <= now
                assert attempt.time_ns >= promised_ns or attempt.outcome in ("queue_full", "off")
        medium.positions[rng.choice(ids), :2] = rng.uniform(0, 150), rng.uniform(0, 150)
        medium.channel.moved()
        medium.take(medium.channel.switch(rng.choice(ids[:2]), rng.choice([0, OFF]), now))
    assert medium.channel.next_outcome_ns == NEVER
    assert len({attempt.packet for attempt in medium.attempts}) == sent
    assert len({attempt[:3:2] for attempt in medium.attempts}) == len(medium.attempts)
    return medium.attempts


@pytest.mark.parametrize("radio", RADIOS, ids=str)
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_windows_change_nothing(bench, radio, seed):
    rng = random.Random(seed)
    whole = play(bench, seed, radio, lambda now, due: NEVER)
    assert play(bench, seed, radio, lambda now, due: due) == whole
    assert play(bench, seed, radio, lambda now, due: due + rng.randrange(3 * MS)) == whole


@pytest.mark.parametrize("radio", RADIOS, ids=str)
def test_small_tables_change_nothing(bench, radio, monkeypatch):
    roomy = play(bench, 5, radio, lambda now, due: now + 7 * MS)
    monkeypatch.setattr(channel, "_SPARE_ROWS", 70)
    monkeypatch.setattr(channel, "_FIRST_PACKETS", 2)
    monkeypatch.setattr(links, "_BATCH_COST", 0)
    assert play(bench, 5, radio, lambda now, due: now + 7 * MS) == roomy


def test_a_lone_packet_needs_one_window(bench):
    medium = bench([0, 10, 20])
    medium.run([(MS, 1, 0, 2000)], MS)
    due_ns = medium.channel.next_outcome_ns
    assert [attempt.time_ns for attempt in medium.run([], due_ns)] == [due_ns] * 2
    assert medium.channel.next_outcome_ns == NEVER
