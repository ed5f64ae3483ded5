"""The draws behind `loss` and `jitter`, against their distributions."""

from array import array
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from skyshoal.backend import Context, Fate, Outcomes, Send, packet_id
from skyshoal.components.draws import Draws

RECEIVERS = array("H", range(2, 10)).tobytes()


def draws(seed, chance=0.5):
    plan = SimpleNamespace(vehicles=range(9), seed=seed, replicas=None)
    made = Draws(Context(SimpleNamespace(plan=plan, world=None), "network/air"), "air")
    made.set_chance(chance)
    return made


def fates(count, gap_ns):
    sends = [Send(n * gap_ns, 1, packet_id(1, n), 0, b"") for n in range(1, count + 1)]
    return Outcomes.of("air", [Fate(send, 0, RECEIVERS) for send in sends])


@pytest.mark.parametrize("seed", range(3))
def test_losses_are_independent_between_packets_and_between_receivers(seed):
    lost = np.frombuffer(draws(seed, 0.3).lost(fates(40_000, 1)), np.uint8).reshape(-1, 8)
    assert lost.mean(axis=0) == pytest.approx(0.3, abs=0.01)
    in_turn = lost[:, 0].reshape(-1, 8)
    for eight in (lost, in_turn):
        expected = stats.binom.pmf(range(9), 8, 0.3)
        seen = np.bincount(eight.sum(axis=1), minlength=9) / len(eight)
        assert seen == pytest.approx(expected, abs=0.02)


def test_a_draw_does_not_depend_on_the_size_of_its_batch():
    many, source = fates(200, 1_000_003), draws(0)
    ones = [many.select(np.arange(200) == index) for index in range(200)]
    assert source.lost(many) == b"".join(source.lost(one) for one in ones)
    singly = np.concatenate([source.later_ns(5_000_000, one) for one in ones])
    assert (source.later_ns(5_000_000, many) == singly).all()


def test_jitter_is_uniform_and_keeps_each_links_order():
    most = 5_000_000
    apart = draws(0).later_ns(most, fates(3000, 7 * most + 12_345))[::8]
    assert stats.kstest(apart / most, "uniform").pvalue > 0.01
    close = draws(0).later_ns(most, fates(3000, 40_000)).reshape(-1, 8)
    assert (np.diff(close, axis=0) + 40_000 > 0).all()
