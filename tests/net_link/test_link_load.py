"""`link` has no contention, and says so when that matters."""

import asyncio
import re

import pytest


async def beacon(me, rate, senders):
    if me.id <= senders:
        me.every(1 / rate, lambda: me.broadcast(bytes(500)))
    await asyncio.Event().wait()


@pytest.fixture
def warned(simulate):
    """The loads that were warned of, in per cent. A packet takes 0.828 ms at 6 Mbit/s."""

    def warned(rate, count=25, senders=999, spacing=10, **keys):
        group = {"backend": "static", "count": count, "spacing": spacing}
        params = {"rate": rate, "senders": senders}
        result = simulate(beacon, duration=4, networks={"air": keys}, params=params, **group)
        text = str(result.summary["warnings"])
        return [int(load) for load in re.findall(r"on the air about (\d+)%.*?wifi", text)]

    return warned


def test_a_saturated_channel_is_reported_once_with_its_load(warned):
    assert warned(100) == [pytest.approx(25 * 100 * 0.0828, rel=0.1)]
    assert warned(10, bitrate=500_000) == [pytest.approx(25 * 10 * 0.8, rel=0.1)]


def test_a_light_load_is_not(warned):
    assert warned(20) == []


def test_only_senders_in_reach_share_a_channel(warned):
    assert warned(20, count=100, spacing=60, range=100) == []
    assert warned(20, count=100, spacing=1000, model="path_loss", exponent=3) == []
    assert len(warned(20, count=100, spacing=60)) == 1


def test_links_that_share_nothing_are_not(warned):
    assert warned(100, topology=[[1, 2]]) == []
    assert warned(500, count=2, senders=1, bitrate=1e6) == []
