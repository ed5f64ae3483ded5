"""What every network backend must do."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pytest

from skyshoal import Node, Result, RunFailed, Scenario
from skyshoal.registry import Registry
from skyshoal.testing.base import Contract, assert_conserved

_AWKWARD = [b"", bytes(20), b"\xff\x00\r\n~}" * 3, bytes(range(24))]
_ROUNDS = 8


async def _talk(
    me: Node, warm_up: float, interval: float, drain: float, to: int, burst: bool, size: int
) -> list[Any]:
    """Vehicle 1 sends; everyone returns what they heard."""
    heard: list[Any] = []
    me.on_packet(lambda p: heard.append([p.source, p.data.hex(), p.sent_at, p.arrived_at, me.time]))
    await asyncio.sleep(warm_up)
    for number in range(_ROUNDS):
        data = bytes(size) or _payload(number)
        if me.id == 1:
            me.send(to, data) if to else me.broadcast(data)
        await asyncio.sleep(0 if burst else interval)
    await asyncio.sleep(drain + burst * _ROUNDS * interval)
    return heard


def _payload(number: int) -> bytes:
    return _AWKWARD[number] if number < len(_AWKWARD) else b"packet %d" % number


class NetworkContract(Contract):
    network: ClassVar[Mapping[str, Any]]
    """The backend's table. Three vehicles `spacing` apart must hear each other without loss."""
    spacing = 10.0
    height = 10.0
    warm_up = 0.3
    """Seconds before the first send."""
    interval = 0.1
    """Seconds between sends."""
    drain = 0.5
    """Seconds within which a packet arrives, or is given up."""
    may_say_unknown = False
    """True for real links alone."""

    def talk(
        self,
        to: int = 2,
        burst: bool = False,
        size: int = 0,
        events: Sequence[Any] = (),
        run_options: Mapping[str, Any] | None = None,
        **shared: float,
    ) -> Result:
        timing = {
            "warm_up": self.warm_up,
            "interval": self.interval,
            "drain": self.drain + shared.get("delay", 0),
        }
        vehicles = {
            "backend": Registry().defaults["stations"],
            "agent": _talk,
            "params": {**timing, "to": to, "burst": burst, "size": size},
            "positions": [(index * self.spacing, 0, self.height) for index in range(3)],
        }
        networks = {"net": {**self.network, **shared}}
        scenario = Scenario(seed=3, networks=networks, vehicles=[vehicles], events=list(events))
        result = self.run(scenario, **(run_options or {}))
        assert_conserved(result)
        assert self.may_say_unknown or "unknown" not in result.networks["net"]["dropped"]
        return result

    def test_unicasts_arrive_intact_at_their_destination_alone(self) -> None:
        result = self.talk()
        assert [row[:2] for row in result.results[2]] == [
            [1, _payload(n).hex()] for n in range(_ROUNDS)
        ]
        assert result.results[1] == result.results[3] == []
        net = result.networks["net"]
        assert (net["sent"], net["attempts"], net["delivered"]) == (_ROUNDS,) * 3

    def test_broadcasts_reach_everyone_else_once_and_on_time(self) -> None:
        result = self.talk(to=0)
        assert result.results[1] == []
        for heard in (result.results[2], result.results[3]):
            assert [row[1] for row in heard] == [_payload(n).hex() for n in range(_ROUNDS)]
            for _, _, sent_at, arrived_at, got_at in heard:
                assert sent_at <= arrived_at <= got_at
                assert not self.lockstep or got_at - arrived_at < 0.001 + 1e-8

    def test_a_burst_keeps_its_order(self) -> None:
        heard = self.talk(burst=True).results[2]
        assert [row[1] for row in heard] == [_payload(n).hex() for n in range(_ROUNDS)]

    def test_delay_and_jitter_apply_on_top(self) -> None:
        heard = self.talk(delay=0.3, jitter=0.05).results[2]
        delays = [arrived_at - sent_at for _, _, sent_at, arrived_at, _ in heard]
        assert len(set(delays)) == _ROUNDS
        assert min(delays) >= 0.3

    def test_loss_applies_on_top(self) -> None:
        result = self.talk(loss=1.0)
        assert result.results[2] == []
        assert result.networks["net"]["dropped"] == {"loss": _ROUNDS}

    def test_range_applies_from_the_first_packet(self) -> None:
        result = self.talk(to=0, range=self.spacing / 2)
        assert result.results[2] == result.results[3] == []
        assert result.networks["net"]["delivered"] == 0

    def test_a_radio_that_is_off_sends_nothing(self) -> None:
        result = self.talk(events=[{"at": 0, "action": "radio_off", "vehicles": [1]}])
        assert result.results[2] == []
        assert result.networks["net"]["dropped"] == {"radio_off": _ROUNDS}

    def test_a_radio_that_is_off_hears_nothing(self) -> None:
        result = self.talk(to=0, events=[{"at": 0, "action": "radio_off", "vehicles": [3]}])
        assert (len(result.results[2]), len(result.results[3])) == (_ROUNDS, 0)

    def test_a_payload_over_the_mtu_is_refused(self) -> None:
        with pytest.raises(RunFailed, match=r"ValueError.*MTU"):
            self.talk(size=65_537)

    def test_the_digest_repeats_however_the_run_is_paced(self) -> None:
        first = self.talk(to=0, loss=0.3)
        assert first.summary["reproducible"] == self.lockstep
        if self.lockstep:
            speed = max(1.0, first.sim_time / 0.3)
            assert self.talk(to=0, loss=0.3, run_options={"speed": speed}).digest == first.digest
