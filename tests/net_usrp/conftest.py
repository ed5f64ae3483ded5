import asyncio

import pytest

from skyshoal import Scenario
from skyshoal.testing import assert_conserved


async def _scripted(me, script, drain):
    """Sends its rows of [time, source, destination, hex], and returns what it heard."""
    heard = []
    me.on_packet(lambda packet: heard.append([packet.source, packet.data.hex(), packet.rssi_dbm]))
    for at, source, destination, data in script:
        await asyncio.sleep(at - me.time)
        if source == me.id:
            me.send(destination, bytes.fromhex(data)) if destination else me.broadcast(
                bytes.fromhex(data)
            )
    await asyncio.sleep(drain)
    return heard


@pytest.fixture
def exchange(run):
    """Plays (time, source, destination, bytes) rows among radios that stand along a line."""

    def exchange(script, easts=(0, 10), drain=1.0, events=(), options=None, **settings):
        rows = sorted([0.2 + at, *addresses, data.hex()] for at, *addresses, data in script)
        vehicles = {
            "backend": "static",
            "agent": _scripted,
            "params": {"script": rows, "drain": drain},
            "positions": [(east, 0, 10) for east in easts],
        }
        network = {"backend": "usrp", "paced": False, "patience": 60, **settings}
        scenario = Scenario(networks={"sdr": network}, vehicles=[vehicles], events=list(events))
        result = run(scenario, **options or {})
        assert_conserved(result)
        return result

    return exchange
