"""The keys that every network has, applied to whatever its backend reports."""

import math

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import NetworkContext
from skyshoal.components.draws import Draws
from skyshoal.messages import Outcomes, nanoseconds
from skyshoal.scenario import Shared


class Impairments:
    def __init__(self, context: NetworkContext, network: str) -> None:
        self._context, self._draws = context, Draws(context, network)
        self.silenced: dict[int, str] = {}
        """Vehicles whose radio is off, and the reason to drop their packets with."""
        self._causes: dict[int, list[str]] = {}
        self._off_reason = np.zeros(len(context.states), np.uint8)

    def configure(self, shared: Shared, apply_range: bool) -> None:
        self.delay_ns, self.jitter_ns = nanoseconds(shared.delay), nanoseconds(shared.jitter)
        self.loss = shared.loss
        self.range = shared.range if apply_range else math.inf

    def switch(self, vehicle: int, cause: str, on: bool) -> None:
        """A radio is on once every cause that switched it off has been undone."""
        causes = [other for other in self._causes.get(vehicle, ()) if other != cause]
        self._causes[vehicle] = causes = causes if on else [*causes, cause]
        if causes:
            self.silenced[vehicle] = "killed" if "killed" in causes else causes[0]
        else:
            self.silenced.pop(vehicle, None)
        self._off_reason[vehicle] = self._context.ledger.code(self.silenced.get(vehicle, ""))

    def apply(self, outcomes: Outcomes) -> None:
        if delay_ns := self.delay_ns:
            for fate in outcomes.fates:
                fate.time_ns += delay_ns
        if self.loss or self.jitter_ns or self.silenced or self.range < math.inf:
            self._apply_by_attempt(outcomes)
        if outcomes.reason:
            outcomes.reasons = self._context.ledger.reasons

    def _apply_by_attempt(self, outcomes: Outcomes) -> None:
        packets = [fate.packet for fate in outcomes.fates]
        counts, receiver = attempts(outcomes)
        reason = np.frombuffer(bytearray(outcomes.reason or len(receiver)), np.uint8)
        if self.silenced:
            np.copyto(reason, self._off_reason.take(receiver), where=reason == 0)
        if self.range < math.inf:
            source = np.array([packet.source for packet in packets]).repeat(counts)
            position = self._context.states.position
            offset = position[receiver] - position[source]
            self._drop(reason, (offset * offset).sum(axis=1) > self.range**2, "out_of_range")
        if self.jitter_ns:
            later_ns = self._draws.later_ns(self.jitter_ns, packets, counts, receiver)
            later_ns *= reason == 0
            if outcomes.later_ns:
                later_ns += np.frombuffer(outcomes.later_ns, np.int64)
            outcomes.later_ns = later_ns.tobytes()
        if self.loss:
            self._drop(reason, self._draws.lost(self.loss, packets, counts, receiver), "loss")
        if np.count_nonzero(reason):
            outcomes.reason = reason.tobytes()

    def _drop(self, reason: NDArray[np.uint8], where: NDArray[np.bool_], why: str) -> None:
        """The first cause of a loss is the one named."""
        reason[where > reason] = self._context.ledger.code(why)


def attempts(outcomes: Outcomes) -> tuple[list[int], NDArray[np.uint16]]:
    """How many attempts each fate has, and the receiver of each attempt."""
    receivers = [fate.receivers for fate in outcomes.fates]
    return [len(ids) >> 1 for ids in receivers], np.frombuffer(b"".join(receivers), np.uint16)
