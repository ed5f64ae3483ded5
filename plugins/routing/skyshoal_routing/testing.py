"""What every router must do, as a pytest class. Subclass it and set `routing`."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pytest

from skyshoal import Node, Result, Scenario
from skyshoal.testing import Contract, assert_conserved

_RANGE = 100
_CHAIN = [(80 * step, 0, 20) for step in range(4)]
_DIAMOND = [(0, 0, 20), (70, 50, 20), (70, -55, 20), (140, 0, 20)]
_PACKETS = 10


async def _talk(me: Node, start: float, size: int) -> list[list[int]]:
    """Vehicle 1 broadcasts once, and sends numbered packets to the last vehicle."""
    heard: list[list[int]] = []
    me.on_packet(lambda p: heard.append([p.source, p.data[0], len(p.data), p.hops]))
    await asyncio.sleep(start)
    if me.id == 1:
        me.broadcast(b"\xff")
        for number in range(_PACKETS):
            await asyncio.sleep(0.5)
            me.send(len(me.ids), bytes([number]) * size)
    await asyncio.sleep(2 * start + 10 - me.time)
    return sorted(heard)


@pytest.mark.parametrize("backend", ["link", "wifi"])
class RouterContract(Contract):
    routing: ClassVar[str]
    """A name, or `file.py:Class` with the file's whole path."""
    network: ClassVar[Mapping[str, Any]] = {}
    """Further keys of the network, such as `routers`."""
    settling = 10.0
    """Seconds in which it learns a network of four vehicles, or a change in one."""

    def talk(
        self,
        backend: str,
        positions: Sequence[Sequence[float]],
        size: int = 8,
        events: Sequence[Mapping[str, Any]] = (),
        start: float | None = None,
        **options: Any,
    ) -> Result:
        network = {"backend": backend, "range": _RANGE, "routing": self.routing, **self.network}
        params = {"start": start or self.settling, "size": size}
        group = {"backend": "static", "positions": positions, "agent": _talk, "params": params}
        scenario = Scenario(networks={"air": network}, vehicles=[group], events=list(events))
        result = self.run(scenario, **options)
        assert_conserved(result)
        return result

    def test_packets_cross_a_chain_once_each_and_a_broadcast_one_hop(self, backend: str) -> None:
        result = self.talk(backend, _CHAIN, size=1000)
        assert result.results[4] == [[1, number, 1000, 3] for number in range(_PACKETS)]
        assert (result.results[2], result.results[3]) == ([[1, 255, 1, 1]], [])
        assert result.networks["air"]["routing"]["relayed_bytes"] >= 2 * 1000 * _PACKETS
        hops = result.table("hops")
        rows = zip(hops["packet"], hops["sender"], hops["receiver"], hops["outcome"], strict=True)
        made = {row[:3] for row in rows if row[3] == "delivered"}
        for packet in {row[0] for row in made}:
            assert {(packet, 1, 2), (packet, 2, 3), (packet, 3, 4)} <= made

    def test_nothing_crosses_a_gap(self, backend: str) -> None:
        result = self.talk(backend, [*_CHAIN[:3], (1000, 0, 20)])
        assert result.results[4] == []
        assert result.networks["air"]["unicasts"] == {"sent": _PACKETS, "delivered": 0}

    def test_it_finds_a_way_round_a_relay_that_dies(self, backend: str) -> None:
        for relay in (2, 3):
            events = [{"at": self.settling, "action": "kill", "vehicles": [relay]}]
            result = self.talk(backend, _DIAMOND, events=events, start=2 * self.settling)
            assert result.results[4] == [[1, number, 8, 2] for number in range(_PACKETS)]

    def test_a_run_repeats_however_it_is_split(self, backend: str) -> None:
        first = self.talk(backend, _DIAMOND)
        assert first.summary["reproducible"]
        assert self.talk(backend, _DIAMOND, workers=2).digest == first.digest
