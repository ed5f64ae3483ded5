"""The keys that every network has, applied to whatever its backend reports."""

import math

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import NetworkContext
from skyshoal.messages import Outcomes, nanoseconds
from skyshoal.scenario import Shared


class Impairments:
    def __init__(self, context: NetworkContext, network: str) -> None:
        self._context = context
        self._loss_dice = context.dice("loss", network)
        self._jitter_dice = context.dice("jitter", network)
        self.silenced: dict[int, str] = {}
        """Vehicles whose radio is off, and why."""

    def configure(self, shared: Shared, apply_range: bool) -> None:
        self.delay_ns, self._jitter_ns = nanoseconds(shared.delay), nanoseconds(shared.jitter)
        self._loss = shared.loss
        self._range = shared.range if apply_range else math.inf
        self._by_attempt = bool(self._loss or self._jitter_ns or self._range < math.inf)

    @property
    def only_delays(self) -> bool:
        return not (self._by_attempt or self.silenced)

    def apply(self, outcomes: Outcomes) -> None:
        if self.delay_ns:
            for fate in outcomes.fates:
                fate.time_ns += self.delay_ns
        if self._by_attempt or self.silenced:
            self._apply_by_attempt(outcomes)
        if outcomes.reason:
            outcomes.reasons = self._context.ledger.reasons

    def _apply_by_attempt(self, outcomes: Outcomes) -> None:
        fates, ledger = outcomes.fates, self._context.ledger
        receiver = np.frombuffer(b"".join([fate.receivers for fate in fates]), np.uint16)
        counts = [len(fate.receivers) >> 1 for fate in fates]
        packet = np.array([fate.packet.id for fate in fates]).repeat(counts)
        reason = np.frombuffer(bytearray(outcomes.reason or len(receiver)), np.uint8)

        def drop(where: NDArray[np.bool_], why: str) -> None:
            reason[where & (reason == 0)] = ledger.code(why)

        for why in sorted(set(self.silenced.values())):
            silent = np.zeros(len(self._context.states), bool)
            silent[[vehicle for vehicle, cause in self.silenced.items() if cause == why]] = True
            drop(silent[receiver], why)
        if self._range < math.inf:
            position = self._context.states.position
            offset = position[receiver] - position[packet >> 32]
            drop((offset * offset).sum(axis=1) > self._range**2, "out_of_range")
        if self._loss:
            drop(self._loss_dice.uniform(packet << 16 | receiver) < self._loss, "loss")
        if self._jitter_ns:
            sent_ns = np.array([fate.packet.time_ns for fate in fates]).repeat(counts)
            later_ns = self._jitter(packet >> 32 << 16 | receiver, sent_ns)
            if outcomes.later_ns:
                later_ns += np.frombuffer(outcomes.later_ns, np.int64)
            outcomes.later_ns = later_ns.tobytes()
        if reason.any():
            outcomes.reason = reason.tobytes()

    def _jitter(self, link: NDArray[np.int64], sent_ns: NDArray[np.int64]) -> NDArray[np.int64]:
        """Uniform for each packet, yet never reordering a link, and with no state to keep.

        A random angle is drawn for each link at knots two jitters apart, and moves between them
        the short way round, so it is uniform at every instant. Folded into a delay, it changes
        at most half as fast as time does.
        """
        knot, into = np.divmod(sent_ns, 2 * self._jitter_ns)
        before, after = self._jitter_dice.uniform(link, knot + np.array([[0], [1]]))
        angle = before + ((after - before + 0.5) % 1 - 0.5) * (into / (2 * self._jitter_ns))
        jitter: NDArray[np.int64] = (np.abs(angle % 1 - 0.5) * 2 * self._jitter_ns).astype(np.int64)
        return jitter
