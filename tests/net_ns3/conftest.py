import asyncio

import pytest

from skyshoal import Scenario
from skyshoal.testing.base import assert_conserved


async def _talker(me, senders, to, count, gap, start, drain, size):
    await asyncio.sleep(start)
    for _ in range(count):
        if me.id in senders:
            data = b"shoal".ljust(size, b".")
            me.send(to, data) if to else me.broadcast(data)
        await asyncio.sleep(gap)
    await asyncio.sleep(drain)


@pytest.fixture
def talk(run):
    """Static vehicles at these eastings or positions send; further keywords go to the network."""

    def talk(
        places, to=2, senders=(1,), count=10, gap=0.1, start=0, drain=2, size=20, events=(), **keys
    ):
        params = {"senders": senders, "to": to, "count": count, "gap": gap, "size": size}
        vehicles = {
            "backend": "static",
            "agent": _talker,
            "params": {**params, "start": start, "drain": drain},
            "positions": [place if type(place) is tuple else (place, 0, 10) for place in places],
        }
        networks = {"air": {"backend": "ns3", **keys}}
        result = run(Scenario(seed=2, networks=networks, vehicles=[vehicles], events=list(events)))
        assert_conserved(result)
        return result

    return talk


@pytest.fixture
def fates(talk):
    """As `talk`, but returns how many attempts had each outcome."""

    def fates(*arguments, **keys):
        air = talk(*arguments, **keys).networks["air"]
        counts = {"delivered": air["delivered"], "in_flight": air["in_flight"], **air["dropped"]}
        return {outcome: count for outcome, count in counts.items() if count}

    return fates
