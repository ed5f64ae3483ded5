"""On every network, a packet that is lost to a silenced radio is dropped for what silenced it."""

import asyncio

import pytest

needs = pytest.mark.needs
NS3, GNU_RADIO = needs("ns-3"), needs("gnuradio-config-info")
EMANE = [needs("emane"), pytest.mark.unpackaged]

silencings = pytest.mark.parametrize(
    ("action", "reason"), [("kill", "killed"), ("radio_off", "radio_off")]
)


def network(backend, marks=(), wait=100, **keys):
    """`wait` is the seconds that its packets may take."""
    name = "-".join([backend, *map(str, keys.values())])
    return pytest.param({"backend": backend, **keys}, wait, marks=marks, id=name)


@pytest.fixture
def dropped(simulate):
    """Silences one of two moored vehicles, of which the first sends to the second."""

    def dropped(keys, wait, event, start, count):
        async def agent(me):
            await asyncio.sleep(start - me.time)
            for _ in range(count * (me.id == 1)):
                me.send(2, bytes(80))
            await asyncio.sleep(wait)

        moored = {"backend": "static", "count": 2, "position": [0, 0, -20]}
        result = simulate(agent, **moored, networks={"net": keys}, events=[event])
        return result.networks["net"]["dropped"]

    return dropped


@silencings
@pytest.mark.parametrize(
    ("keys", "wait"),
    [
        network("link", bitrate=1000),
        network("aloha"),
        network("uwtrp"),
        network("ns3", NS3, standard="802.15.4"),
        network("usrp", GNU_RADIO, wait=0.5, paced=False),
        network("emane", EMANE, wait=1.5, bitrate=20_000),
    ],
)
def test_packets_queued_in_it(dropped, keys, wait, action, reason):
    event = {"at": 0.16, "action": action, "vehicles": [1]}
    counts = dropped(keys, wait, event, start=0.15, count=20)
    assert counts.keys() == {reason} and counts[reason] >= 15


@silencings
@pytest.mark.parametrize(
    ("keys", "wait"),
    [
        network("link"),
        network("link", bitrate=1000),
        network("aloha"),
        network("uwtrp"),
        network("udp", wait=0.2),
        network("wifi"),
        network("ns3", NS3),
        network("ns3", NS3, standard="802.15.4"),
        network("ns3", NS3, routing="aodv"),
        network("ns3", NS3, routing="olsr"),
        network("usrp", GNU_RADIO, wait=2, paced=False, ack=True),
        network("emane", EMANE, wait=0.5),
    ],
)
def test_packets_sent_to_it(dropped, keys, wait, action, reason):
    event = {"at": 0.1, "action": action, "vehicles": [2]}
    assert dropped(keys, wait, event, start=0.15, count=3) == {reason: 3}
