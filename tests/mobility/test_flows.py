import asyncio

import numpy as np
import pytest
from scipy import stats

from skyshoal import Scenario, ScenarioError
from skyshoal.testing import assert_conserved


def line(flows, agent="idle", duration=10, **network):
    group = {"backend": "static", "agent": agent, "positions": [(80 * n, 0, 0) for n in range(5)]}
    return Scenario(duration=duration, networks={"air": network}, vehicles=[group], flows=flows)


def test_each_flow_has_its_own_figures_in_the_files_order(run):
    flows = [
        {"source": 3, "destination": 5, "rate": 10, "start": 2, "stop": 5},
        {"source": 3, "destination": 2, "rate": 4, "size": 1000},
        {"source": 1, "destination": 2, "rate": 0},
    ]
    result = run(line(flows, range=100, bitrate=1e6, delay=1))
    far, near, silent = result.summary["flows"]
    assert (far["sent"], far["delivered"], far["delay"]["mean"]) == (30, 0, None)
    assert (near["sent"], near["delivered"], near["hops"]["max"]) == (40, 36, 1)
    assert near["delay"]["mean"] == pytest.approx(1.008, abs=0.001) and silent["sent"] == 0
    assert_conserved(result)


def test_sends_are_even_or_poisson(run):
    flows = [
        {"source": 1, "destination": 2, "rate": 200},
        {"source": 2, "destination": 1, "rate": 200, "arrivals": "poisson"},
    ]
    sends = run(line(flows)).table("sends")
    even, poisson = (np.diff(sends["sent_at"][sends["source"] == source]) for source in (1, 2))
    assert even == pytest.approx(0.005, abs=1e-8)
    assert stats.kstest(poisson * 200, "expon").pvalue > 0.01


def test_random_pairs_differ_follow_the_seed_and_can_share_an_end(run):
    scenario = line(
        [{"pairs": 20, "rate": 1}, {"pairs": 3, "destination": 2, "rate": 1}], duration=1
    )
    (every, some), (_, others) = (run(scenario, seed=seed).summary["flows"] for seed in (0, 1))
    assert len(set(every["pairs"])) == every["delivered"] == 20
    assert {pair.split(" to ")[1] for pair in some["pairs"]} == {"2"}
    assert some["pairs"] != others["pairs"]


async def _chat(me):
    heard = []
    me.on_packet(lambda packet: heard.append(packet.data.decode()))
    for _ in range(200 * (me.id == 1)):
        me.send(2, b"hello")
        await asyncio.sleep(0.004)
    await asyncio.sleep(2 - me.time)
    return heard


@pytest.mark.parametrize(
    "network", [{}, {"model": "path_loss", "jitter": 0.01}, {"routing": "flood"}]
)
def test_agents_get_their_own_packets_and_none_of_a_flows(run, network):
    scenario = line([{"source": 1, "destination": 2, "rate": 300}], _chat, **network)
    result = run(scenario)
    assert result.results[2] == ["hello"] * 200 and result.summary["flows"][0]["delivered"] > 590


@pytest.mark.parametrize(
    ("flow", "message"),
    [
        ({"source": 9}, "flows.0.source: no vehicle 9"),
        ({"source": 1, "destination": 1}, "flows.0.destination: must not be"),
        ({"source": 1, "pairs": 5}, "flows.0.pairs: is 5, and there are only 4"),
        ({"network": "ari"}, "flows.0.network: .* Did you mean 'air'"),
        ({"start": 3, "stop": 2}, "flows.0.stop: must not be before"),
        ({"size": 200}, "flows.0.size: 200 bytes is over the MTU"),
    ],
)
def test_a_bad_flow_is_refused(run, flow, message):
    with pytest.raises(ScenarioError, match=message):
        run(line([{"rate": 1, **flow}], mtu=100))
