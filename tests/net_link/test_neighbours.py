"""Who is in reach of whom. The truth is comparing every pair."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyshoal.packets import flow_of
from skyshoal_common import neighbours
from skyshoal_common.neighbours import Index, Neighbours

STRIDES = (0, 1, 3, 3, 9, 50)


def in_reach(places, one, reach, members):
    distances = np.linalg.norm(places[members] - places[one], axis=1)
    return [other for other in members[distances <= reach].tolist() if other != one]


def lists(counts, receivers):
    parts = np.split(np.frombuffer(receivers, np.uint16), counts.cumsum()[:-1])
    return [part.tolist() for part in parts]


@settings(max_examples=30)
@given(st.sampled_from([2, 25, 120, 450]), st.integers(0, 99), st.booleans())
def test_single_questions_about_a_moving_swarm(count, seed, varied):
    rng = np.random.default_rng(seed)
    members, places = np.arange(1, count + 1), rng.uniform(0, 400, (count + 1, 3))
    reach = rng.uniform(0, 150, count + 1) if varied else np.full(count + 1, 100.0)
    index = Neighbours(members.tolist(), places, reach)
    for stride in STRIDES:
        places += rng.normal(0, stride, places.shape)
        index.moved()
        for one in rng.choice(members, rng.choice([2, 20])).tolist():
            found = np.frombuffer(index[one], np.uint16).tolist()
            assert found == in_reach(places, one, reach[one], members)


@settings(max_examples=40)
@given(
    count=st.sampled_from([2, 13, 300]),
    extent=st.sampled_from([0, 30, 900, 1e6]),
    longest=st.sampled_from([0, 120, np.inf]),
    worlds=st.sampled_from([None, 7]),
    seed=st.integers(0, 99),
)
def test_batches_of_broadcasts_and_unicasts(count, extent, longest, worlds, seed):
    rng = np.random.default_rng(seed)
    members = np.sort(rng.choice(np.arange(1, 2 * count), count, replace=False))
    places = rng.uniform(-extent, extent, (2 * count, 3)) * [1, 1, 0.05]
    reach = rng.uniform(0.3, 1, 2 * count) * longest
    replicas = rng.integers(0, worlds, 2 * count) if worlds else None
    index = Index(members.astype(np.uint16), places, reach, 2 * reach, replicas)
    for stride in STRIDES:
        places += rng.normal(0, stride, places.shape)
        index.is_stale = True
        senders = rng.choice(members, 40)
        others = rng.choice(members, 40)
        destinations = np.where((rng.random(40) < 0.3) & (others != senders), others, 0)
        counts, receivers = index.receivers(flow_of(senders, destinations).astype(np.uint32))

        expected = []
        for one, to in zip(senders, destinations, strict=True):
            peers = members[replicas[members] == replicas[one]] if worlds else members
            limit, peers = (2 * reach[one], np.array([to])) if to else (reach[one], peers)
            expected.append(in_reach(places, one, limit, peers))
        assert lists(counts, receivers) == expected

        receivers = np.frombuffer(receivers, np.uint16)
        lengths = np.linalg.norm(places[receivers] - places[senders.repeat(counts)], axis=1)
        assert index.distances(senders, counts, receivers) == pytest.approx(lengths)


def test_a_swarm_that_gathers_past_the_room_for_candidates(monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_CANDIDATES", 40_000)
    members = np.arange(1, 501)
    places = np.random.default_rng(0).uniform(-1000, 1000, (501, 3))
    swarm = Neighbours(members.tolist(), places, np.full(501, 100.0))
    for too_dense, scale in ((False, 1), (True, 0.05), (True, 10)):
        places *= scale
        swarm.moved()
        found = lists(*swarm.of(members.astype(np.uint32)))
        assert found == [in_reach(places, one, 100, members) for one in members]
        assert swarm.index.too_dense == too_dense
