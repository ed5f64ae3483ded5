"""What must hold whichever backend is chosen."""

import asyncio
import os
import random
import signal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skyshoal
from skyshoal import RunFailed, Scenario
from skyshoal.backend import Observer
from skyshoal.testing import assert_conserved

pytestmark = pytest.mark.slow

needs, unpackaged = pytest.mark.needs, pytest.mark.unpackaged


async def chatter(me, period: float):
    heard = []

    def talk():
        data, to = me.rng.randbytes(me.rng.randrange(25)), me.rng.choice([0, *me.ids])
        me.send(to, data) if to else me.broadcast(data)

    me.on_packet(heard.append)
    me.every(period, talk)
    try:
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        return len(heard)


@pytest.mark.parametrize(
    ("network", "spacing", "period"),
    [
        ({"backend": "link", "bitrate": 2000, "queue": 2}, 30, 0.05),
        ({"backend": "wifi", "standard": "802.11n", "queue": 5}, 200, 0.01),
        ({"backend": "aloha"}, 300, 3.0),
        ({"backend": "uwtrp"}, 300, 3.0),
        pytest.param({"backend": "ns3"}, 200, 0.01, marks=needs("ns-3")),
        pytest.param({"backend": "ns3", "routing": "aodv"}, 300, 0.1, marks=needs("ns-3")),
    ],
    ids=["link", "wifi", "aloha", "uwtrp", "ns3", "ns3-aodv"],
)
@settings(max_examples=10)
@given(
    seed=st.integers(0, 999),
    count=st.integers(1, 6),
    loss=st.sampled_from([0, 0.3]),
    jitter=st.sampled_from([0, 2]),
    reach=st.floats(0.5, 5),
    faults=st.lists(
        st.tuples(st.floats(0, 40), st.sampled_from(["radio_off", "radio_on"]), st.integers(0, 5)),
        max_size=3,
    ),
)
def test_packets_are_conserved_and_agents_get_all_that_is_delivered(
    tmp_path_factory, network, spacing, period, seed, count, loss, jitter, reach, faults
):
    scenario = Scenario(
        seed=seed,
        duration=40 * period,
        networks={
            "net": network | {"loss": loss, "jitter": jitter * period, "range": reach * spacing}
        },
        vehicles=[
            {
                "backend": "static",
                "count": count,
                "spacing": spacing,
                "position": [0, 0, -20 if period > 1 else 20],
                "agent": chatter,
                "params": {"period": period},
            }
        ],
        events=[
            {"at": at * period, "action": action, "vehicles": [who % count + 1]}
            for at, action, who in faults
        ],
    )
    result = skyshoal.run(scenario, out=tmp_path_factory.mktemp("run"))
    assert_conserved(result)
    assert sum(result.results.values()) == result.networks["net"]["delivered"]
    assert "unknown" not in result.networks["net"]["dropped"]


def children():
    lists = Path("/proc/self/task").glob("*/children")
    return {int(pid) for file in lists for pid in file.read_text().split()}


def open_sockets():
    links = (entry.resolve().name for entry in list(Path("/proc/self/fd").iterdir()))
    return {name for name in links if name.startswith("socket:")}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("named", "overrides", "options"),
    [
        ("worker", {}, {"workers": 2}),
        pytest.param(
            "xplane",
            {"vehicles.0.backend": "xplane", "vehicles.0.standin": True},
            {},
            marks=needs("X-Plane stand-in"),
        ),
        pytest.param("ns3", {"networks.air.backend": "ns3"}, {}, marks=needs("ns-3")),
        pytest.param(
            "usrp", {"networks.air.backend": "usrp"}, {}, marks=needs("gnuradio-config-info")
        ),
        pytest.param(
            "emane", {"networks.air.backend": "emane"}, {}, marks=[needs("emane"), unpackaged]
        ),
        pytest.param(
            "ardupilot",
            {"vehicles.0.backend": "ardupilot"},
            {},
            marks=[needs("arducopter"), unpackaged],
        ),
    ],
    ids=["worker", "xplane", "ns3", "usrp", "emane", "ardupilot"],
)
def test_a_child_killed_at_any_moment_is_named_and_leaves_nothing_behind(
    run, named, overrides, options, seed
):
    rng, before, sockets = random.Random(seed), children(), open_sockets()
    moment, killed_at = rng.uniform(0.5, 2.5), []

    class Killer(Observer):
        def observe(self, time_ns, blocks):
            if time_ns > moment * 1e9 and not killed_at:
                killed_at.append(time_ns / 1e9)
                os.kill(rng.choice(sorted(children() - before)), signal.SIGKILL)

    vehicles = [
        {"count": 2, "spacing": 30, "agent": f"{__file__}:chatter", "params": {"period": 0.1}}
    ]
    with pytest.raises(RunFailed, match=named) as failure:
        run(Scenario(duration=60, vehicles=vehicles), set=overrides, observers=[Killer], **options)
    result = failure.value.result
    assert "Traceback" not in str(failure.value)
    assert result.sim_time < killed_at[0] + 10
    assert result.table("sends")["sent_at"].max() > killed_at[0] - 0.2
    assert children() <= before and open_sockets() <= sockets
