"""A backend that holds packets tells a killed vehicle from a radio that is switched off."""

import asyncio

import pytest


async def backlog(me):
    for _ in range(20):
        me.send(3 - me.id, bytes(100))
    await asyncio.sleep(100)


@pytest.mark.parametrize(("action", "reason"), [("kill", "killed"), ("radio_off", "radio_off")])
@pytest.mark.parametrize(
    "network",
    [{"backend": "link", "bitrate": 1000}, {"backend": "aloha"}, {"backend": "uwtrp"}],
    ids=lambda network: network["backend"],
)
def test_queued_packets_are_dropped_for_what_silenced_the_radio(simulate, network, action, reason):
    events = [{"at": 0.15, "action": action, "vehicles": [1]}]
    moored = {"backend": "static", "count": 2, "position": [0, 0, -20], "duration": 100}
    result = simulate(backlog, **moored, networks={"net": network}, events=events)
    dropped = result.networks["net"]["dropped"]
    assert dropped.keys() & {"killed", "radio_off"} == {reason} and dropped[reason] >= 15
