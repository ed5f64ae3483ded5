import asyncio

import pytest

from skyshoal import Scenario
from skyshoal.testing import assert_conserved

pytestmark = [pytest.mark.needs("gnuradio-config-info", "ns-3"), pytest.mark.slow]


async def bucket_chain(me):
    """Vehicle 1 sends ten packets, and each of the others passes them on."""
    networks = []

    def forward(packet):
        networks.append(packet.network)
        if me.id + 1 in me.ids:
            me.send(me.id + 1, packet.data)

    me.on_packet(forward)
    for number in range(10):
        await asyncio.sleep(0.1)
        if me.id == 1:
            me.send(2, bytes([number]) * 74)
    await asyncio.sleep(1.5)
    return networks


def test_packets_cross_usrp_ns3_and_link_in_one_run(run):
    networks = {
        "sdr": {"backend": "usrp", "patience": 60},
        "wifi": {"backend": "ns3"},
        "air": {"backend": "link"},
    }
    vehicles = [
        {"backend": "static", "agent": bucket_chain, "position": (10 * n, 0, 5), "networks": radios}
        for n, radios in enumerate([["sdr"], ["sdr", "wifi"], ["wifi", "air"], ["air"]])
    ]
    result = run(Scenario(networks=networks, vehicles=vehicles))
    assert_conserved(result)
    assert result.results == {1: [], 2: ["sdr"] * 10, 3: ["wifi"] * 10, 4: ["air"] * 10}
