import asyncio

import pytest

from skyshoal import Scenario


def test_unicasts_take_the_first_shared_network_and_broadcasts_all(run):
    async def agent(me):
        heard = []
        me.on_packet(lambda packet: heard.append([packet.data.decode(), packet.network]))
        if me.id == 1:
            for other in (2, 3):
                me.send(other, b"unicast")
            me.send(2, b"chosen", network="a")
            me.broadcast(b"all")
            with pytest.raises(ValueError, match="not on b"):
                me.send(3, b"", network="b")
            with pytest.raises(ValueError, match="not on any"):
                me.send(4, b"")
        await asyncio.sleep(1)
        return sorted(heard)

    radios = [["b", "a"], ["a", "b"], ["a"], []]
    vehicles = [{"agent": agent, "networks": names} for names in radios]
    result = run(Scenario(networks={"a": {}, "b": {}}, vehicles=vehicles))
    assert result.results[2] == [["all", "a"], ["all", "b"], ["chosen", "a"], ["unicast", "b"]]
    assert result.results[3] == [["all", "a"], ["unicast", "a"]]
    assert [(n["sent"], n["attempts"]) for n in result.networks.values()] == [(3, 4), (2, 2)]


def test_events_take_effect_at_their_time(simulate):
    async def agent(me):
        heard = []
        me.on_packet(lambda packet: heard.append(round(packet.arrived_at, 1)))
        for second in range(1, 8):
            await asyncio.sleep(second - me.time)
            if me.id == 1:
                me.send(2, b"")
        await asyncio.sleep(5)
        return heard

    events = [
        {"at": 2, "action": "radio_off", "vehicles": [2]},
        {"at": 2.5, "action": "radio_on", "vehicles": [2]},
        {"at": 3.5, "action": "set", "network": "air", "values": {"range": 1}},
        {"at": 4.5, "action": "set", "network": "air", "values": {"range": "", "delay": 0.3}},
        {"at": 6.5, "action": "kill", "vehicles": [1]},
    ]
    result = simulate(agent, count=2, position=[0, 0, 20], events=events)
    assert result.results[2] == [1, 3, 5.3, 6.3]
    assert result.networks["air"]["dropped"] == {"radio_off": 1, "out_of_range": 1}
    assert (result.vehicles[1]["ended"], result.vehicles[1]["position"][2]) == ("killed", 0)


def test_packets_under_way_at_the_end_are_in_flight(simulate):
    async def agent(me):
        me.every(0.1, lambda: me.broadcast(b""))
        await asyncio.sleep(100)

    net = simulate(agent, count=3, duration=5, networks={"air": {"delay": 2}}).networks["air"]
    assert net["in_flight"] == 3 * 2 * 20
    assert net["delay"] == {"mean": 2, "max": 2}
