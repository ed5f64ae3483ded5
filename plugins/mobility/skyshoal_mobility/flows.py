"""`[[flows]]`: their settings, and the streams of packets that those stand for."""

import math
import random
from collections import Counter
from typing import Literal, NamedTuple

import attrs

from skyshoal import ScenarioError
from skyshoal.backend import MAX_MTU, REQUIRED, SettingError, derive_seed, packet_id, setting
from skyshoal.errors import suggest
from skyshoal.scenario import Plan

FIRST_NUMBER = 2**31
"""Flows number their packets from here, far from those of agents."""


@attrs.frozen
class Flow:
    source: int | None = setting(None, "The sender's id. Default: a random vehicle.", least=1)
    destination: int | None = setting(None, "The receiver's. Default: a random one.", least=1)
    pairs: int = setting(1, "How many different random pairs.", least=1, most=100_000)
    rate: float = setting(REQUIRED, "Packets a second, for each pair.", least=0, most=1e5)
    arrivals: Literal["constant", "poisson"] = setting("constant", "How sends are spaced.")
    size: int = setting(64, "Bytes in each packet.", least=0, most=MAX_MTU)
    start: float = setting(0.0, "Seconds at which it begins.", least=0, most=1e9)
    stop: float = setting(math.inf, "Seconds at which it ends.", least=0, infinite=True)
    network: str | None = setting(None, "Default: the source's first that the destination is on.")

    def __attrs_post_init__(self) -> None:
        if self.stop < self.start:
            raise SettingError("stop", f"must not be before `start`, {self.start:g}")
        if self.source and self.source == self.destination:
            raise SettingError("destination", "must not be the `source`")


Flows = list[Flow]


class Stream(NamedTuple):
    """One pair of a flow. The streams of one source take its packet numbers in turn."""

    flow: int
    source: int
    destination: int
    network: str
    turn: int
    turns: int

    def packet(self, count: int) -> int:
        number = (count * self.turns + self.turn) % (FIRST_NUMBER - FIRST_NUMBER % self.turns)
        return int(packet_id(self.source, FIRST_NUMBER + number))


def check(plan: Plan) -> Plan:
    streams(plan)
    return plan


def streams(plan: Plan) -> list[Stream]:
    found, turns = [], Counter[int]()
    for index, flow in enumerate(plan.tables["flows"]):
        try:
            pairs = _pairs(flow, plan, random.Random(derive_seed(plan.seed, "flow pairs", index)))
        except SettingError as error:
            raise ScenarioError(f"flows.{index}.{error.key}: {error}") from None
        for source, destination, network in pairs:
            found.append(Stream(index, source, destination, network, turns[source], 0))
            turns[source] += 1
    return [stream._replace(turns=turns[stream.source]) for stream in found]


def _pairs(flow: Flow, plan: Plan, rng: random.Random) -> list[tuple[int, int, str]]:
    """Sources, destinations and networks. More `pairs` keep those of fewer."""
    for key, vehicle in (("source", flow.source), ("destination", flow.destination)):
        if vehicle and vehicle > len(plan.vehicles):
            raise SettingError(
                key, f"no vehicle {vehicle}. Ids run from 1 to {len(plan.vehicles)}."
            )
    if flow.network is not None and flow.network not in plan.networks:
        known = suggest(flow.network, plan.networks)
        raise SettingError("network", f"no network {flow.network!r}. {known}")
    named = [plan.vehicle(each) for each in (flow.source, flow.destination) if each]
    network = next(
        (
            name
            for name in (named[0].networks if named else plan.networks)
            if flow.network in (None, name) and all(name in each.networks for each in named)
        ),
        None,
    )
    if network is None:
        raise SettingError("network", f"its vehicles are not on {flow.network or 'one network'}")
    members = plan.networks[network].members
    possible = (len(members) * (len(members) - 1), len(members) - 1, 1)[len(named)]
    if flow.pairs > possible:
        raise SettingError("pairs", f"is {flow.pairs:,}, and there are only {possible:,}")
    pairs: dict[tuple[int, int, str], None] = {}
    while len(pairs) < flow.pairs:
        ends = flow.source or rng.choice(members), flow.destination or rng.choice(members)
        if ends[0] != ends[1]:
            pairs[*ends, network] = None
    return list(pairs)
