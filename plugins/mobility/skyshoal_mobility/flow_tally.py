"""The component that sums up each flow, from what the networks record."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal import Result
from skyshoal.backend import (
    SECOND,
    Block,
    Component,
    Role,
    RunInfo,
    Stage,
    Stop,
    packet_count,
    packet_source,
)
from skyshoal.columns import unpack
from skyshoal.messages import Traffic
from skyshoal_mobility.flows import FIRST_NUMBER, streams

_MOST_LINES = 12


class FlowTally(Component):
    stage = Stage.RECORDING

    def __init__(self, role: Role, run: RunInfo) -> None:
        super().__init__(role, run)
        self._streams = sorted(streams(run.plan), key=lambda stream: stream.source)
        sources = np.array([stream.source for stream in self._streams], int)
        self._flow = np.array([stream.flow for stream in self._streams], int)
        self._turns = np.bincount(sources, minlength=len(run.plan.vehicles) + 1)
        self._first = self._turns.cumsum() - self._turns
        flows = len(run.plan.tables["flows"])
        self._sent, self._delivered = np.zeros((2, flows), np.int64)
        self._sums, self._most = np.zeros((2, flows, 2), np.int64)
        """Of delay and hops."""
        self._coming = np.zeros((0, 4), np.int64)
        """Flow, arrival, delay and hops of deliveries that the run has not yet reached."""
        self.on("traffic", Traffic, self._on_traffic)

    @classmethod
    def wanted(cls, run: RunInfo) -> bool:
        return "flows" in run.plan.tables

    def advance(self, time_ns: int) -> None:
        arrived = self._coming[:, 1] <= time_ns
        rows, self._coming = self._coming[arrived], self._coming[~arrived]
        np.add.at(self._delivered, rows[:, 0], 1)
        np.add.at(self._sums, rows[:, 0], rows[:, 2:])
        np.maximum.at(self._most, rows[:, 0], rows[:, 2:])

    def stop(self, stop: Stop) -> None:
        self.advance(stop.time_ns)
        self.summarise("flows", [self._entry(flow) for flow in range(len(self._sent))])

    def _entry(self, flow: int) -> dict[str, Any]:
        delivered = int(self._delivered[flow])
        (delay, hops), (longest, most_hops) = self._sums[flow].tolist(), self._most[flow].tolist()
        figures = {
            "delay": {"mean": delay / SECOND / (delivered or 1), "max": longest / SECOND},
            "hops": {"mean": hops / (delivered or 1), "max": most_hops},
        }
        return {
            # As text, or a sweep would average the ids.
            "pairs": [f"{s.source} to {s.destination}" for s in self._streams if s.flow == flow],
            "sent": int(self._sent[flow]),
            "delivered": delivered,
            **{name: each if delivered else dict.fromkeys(each) for name, each in figures.items()},
        }

    def _on_traffic(self, traffic: Traffic) -> None:
        if sends := unpack(traffic.sends):
            np.add.at(self._sent, self._flows_of(sends["packet"])[1], 1)
        outcomes = unpack(traffic.outcomes)
        if outcomes and (packet_count(outcomes["packet"]) >= FIRST_NUMBER).any():
            rows = Result.attempts(Block("outcomes", 0, outcomes))
            ours, flows = self._flows_of(rows["packet"])
            time_ns, sent_ns = rows["time_ns"][ours], rows["sent_ns"][ours]
            table = np.column_stack([flows, time_ns, time_ns - sent_ns, rows["hops"][ours]])
            self._coming = np.concatenate([self._coming, table[rows["reason"][ours] == 0]])

    def _flows_of(self, packets: NDArray[np.int64]) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
        """Which packets belong to flows, and the flow of each of those."""
        source, number = packet_source(packets), packet_count(packets) - FIRST_NUMBER
        ours = (number >= 0) & (self._turns[source] > 0)
        source = source[ours]
        return ours, self._flow[self._first[source] + number[ours] % self._turns[source]]


def describe(flows: list[dict[str, Any]]) -> Iterator[str]:
    for index, flow in enumerate(flows[:_MOST_LINES]):
        pairs, sent, delivered = flow["pairs"], flow["sent"], flow["delivered"]
        who = pairs[0] if len(pairs) == 1 else f"{len(pairs):,} pairs"
        line = f"flow {index} ({who}): {delivered:,} of {sent:,} delivered"
        if delivered:
            line += f", in {1000 * flow['delay']['mean']:,.2f} ms"
            line += f" and {flow['hops']['mean']:.1f} hops on average"
        yield line
    if len(flows) > _MOST_LINES:
        yield f"The other {len(flows) - _MOST_LINES:,} flows are in summary.json."
