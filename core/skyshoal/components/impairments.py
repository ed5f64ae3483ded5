"""The keys that every network has, applied to whatever its backend reports."""

import math
from array import array

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import NetworkContext
from skyshoal.components.luck import Luck
from skyshoal.messages import Fate, Outcomes, nanoseconds
from skyshoal.scenario import Shared


class Impairments:
    def __init__(self, context: NetworkContext, network: str) -> None:
        self._context, self._luck = context, Luck(context, network)
        self.silenced: dict[int, str] = {}
        """Vehicles whose radio is off, and why."""

    def configure(self, shared: Shared, apply_range: bool) -> None:
        self.delay_ns, self.jitter_ns = nanoseconds(shared.delay), nanoseconds(shared.jitter)
        self.loss = shared.loss
        self.range = shared.range if apply_range else math.inf

    def apply(self, outcomes: Outcomes) -> None:
        if self.delay_ns:
            for fate in outcomes.fates:
                fate.time_ns += self.delay_ns
        if self.loss or self.jitter_ns or self.silenced or self.range < math.inf:
            self._apply_by_attempt(outcomes)
        if outcomes.reason:
            outcomes.reasons = self._context.ledger.reasons

    def _apply_by_attempt(self, outcomes: Outcomes) -> None:
        fates, luck = outcomes.fates, self._luck
        sends = [(fate.packet, array("H", fate.receivers)) for fate in fates]
        attempts = sum([len(receivers) for _, receivers in sends])
        reason = np.frombuffer(bytearray(outcomes.reason or attempts), np.uint8)
        if self.silenced or self.range < math.inf:
            self._drop_the_deaf(fates, reason)
        if self.jitter_ns:
            draws = [luck.later_ns(self.jitter_ns, p.source, p.time_ns, to) for p, to in sends]
            later_ns = np.frombuffer(b"".join(draws), np.int64) * (reason == 0)
            if outcomes.later_ns:
                later_ns += np.frombuffer(outcomes.later_ns, np.int64)
            outcomes.later_ns = later_ns.tobytes()
        if self.loss:
            draws = [luck.lost(self.loss, packet.id, receivers) for packet, receivers in sends]
            self._drop(reason, np.frombuffer(b"".join(draws), bool), "loss")
        if np.count_nonzero(reason):
            outcomes.reason = reason.tobytes()

    def _drop_the_deaf(self, fates: list[Fate], reason: NDArray[np.uint8]) -> None:
        receiver = np.frombuffer(b"".join([fate.receivers for fate in fates]), np.uint16)
        for why in sorted(set(self.silenced.values())):
            silent = np.zeros(len(self._context.states), bool)
            silent[[vehicle for vehicle, cause in self.silenced.items() if cause == why]] = True
            self._drop(reason, silent[receiver], why)
        if self.range < math.inf:
            counts = [len(fate.receivers) >> 1 for fate in fates]
            source = np.array([fate.packet.source for fate in fates]).repeat(counts)
            position = self._context.states.position
            offset = position[receiver] - position[source]
            self._drop(reason, (offset * offset).sum(axis=1) > self.range**2, "out_of_range")

    def _drop(self, reason: NDArray[np.uint8], where: NDArray[np.bool_], why: str) -> None:
        reason[where & (reason == 0)] = self._context.ledger.code(why)
