"""The component that sends the flows' packets."""

import itertools
from collections.abc import Iterator
from heapq import merge

from skyshoal import ScenarioError
from skyshoal.backend import (
    BACKGROUND,
    Component,
    Ready,
    Role,
    RunInfo,
    Send,
    nanoseconds,
)
from skyshoal_mobility.flows import Flow, Stream, streams

_LONGEST_RUN = 1e9


class FlowSources(Component):
    def __init__(self, role: Role, run: RunInfo) -> None:
        super().__init__(role, run)
        self._flows: list[Flow] = run.plan.tables["flows"]
        self._streams = streams(run.plan)
        local = [stream for stream in self._streams if stream.source in run.local]
        self._sends = merge(*map(self._packets, local))
        self._next = next(self._sends, None)
        self.on("ready", Ready, self._on_ready)

    @classmethod
    def wanted(cls, run: RunInfo) -> bool:
        return "flows" in run.plan.tables

    def start(self) -> None:
        # Networks learn from this that some packets are not for agents, even a receiver's own.
        for network in dict.fromkeys(stream.network for stream in self._streams):
            self.publish(f"background/network/{network}", [])
        self.due = 0

    def advance(self, time_ns: int) -> int | None:
        while self._next and self._next[0].time_ns <= time_ns:
            packet, network = self._next
            self.publish(f"background/network/{network}", [packet], time_ns)
            self._next = next(self._sends, None)
        return self._next[0].time_ns if self._next else None

    def _packets(self, stream: Stream) -> Iterator[tuple[Send, str]]:
        flow, (_, source, destination, network, *_) = self._flows[stream.flow], stream
        rng = self.context.random("flow", stream.flow, source, destination)
        # A random phase, or sources with one rate would all send in the same instant.
        phase, waited, data = rng.random(), 0.0, bytes(flow.size)
        for count in itertools.count() if flow.rate else ():
            waited = count + phase if flow.arrivals == "constant" else waited + rng.expovariate(1)
            if (time := flow.start + waited / flow.rate) >= min(flow.stop, _LONGEST_RUN):
                return
            packet = stream.packet(count)
            yield Send(nanoseconds(time), source, packet, destination, data, BACKGROUND), network

    def _on_ready(self, ready: Ready) -> None:
        for stream in self._streams:
            size = self._flows[stream.flow].size
            if ready.name == f"network/{stream.network}" and size > ready.mtu:
                raise ScenarioError(
                    f"flows.{stream.flow}.size: {size:,} bytes is over the MTU of network "
                    f"{stream.network!r}, {ready.mtu:,} bytes. Lower it, and raise `rate`."
                )
