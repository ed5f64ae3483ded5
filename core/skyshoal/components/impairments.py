"""The keys that every network has, applied to whatever its backend reports."""

import math

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import NetworkContext
from skyshoal.components.draws import Draws
from skyshoal.messages import nanoseconds
from skyshoal.packets import Outcomes, flow_source
from skyshoal.scenario import Shared


class Impairments:
    def __init__(self, context: NetworkContext, network: str) -> None:
        self._context, self._draws = context, Draws(context, network)
        self._network = network
        self._more_ns: NDArray[np.int64] | None = None
        """By receiver: how much longer its replica's delay is than `delay_ns`."""
        self.silenced: dict[int, str] = {}
        """Vehicles whose radio is off, and the reason to drop their packets with."""
        self._causes: dict[int, list[str]] = {}
        self.off_reason = np.zeros(len(context.states), np.uint8)
        """The same by id, as the ledger's codes."""

    def configure(self, shared: Shared, apply_range: bool) -> None:
        self.delay_ns, self.jitter_ns = nanoseconds(shared.delay), nanoseconds(shared.jitter)
        self.loss = shared.loss
        self._draws.set_chance(shared.loss)
        if replicas := self._context.plan.replicas:
            if losses := replicas.loss.get(self._network):
                self.loss = max(losses)
                self._draws.set_chance(np.take(losses, replicas.index))
            if delays_ns := [nanoseconds(each) for each in replicas.delay.get(self._network, ())]:
                self.delay_ns = min(delays_ns)
                if max(delays_ns) > self.delay_ns:
                    self._more_ns = np.take(delays_ns, replicas.index) - self.delay_ns
        self.range = shared.range if apply_range else math.inf

    def switch(self, vehicle: int, cause: str, on: bool) -> None:
        """A radio is on once every cause that switched it off has been undone."""
        causes = [other for other in self._causes.get(vehicle, ()) if other != cause]
        self._causes[vehicle] = causes = causes if on else [*causes, cause]
        if causes:
            self.silenced[vehicle] = "killed" if "killed" in causes else causes[0]
        else:
            self.silenced.pop(vehicle, None)
        self.off_reason[vehicle] = self._context.ledger.code(self.silenced.get(vehicle, ""))

    def apply(self, outcomes: Outcomes) -> None:
        outcomes.delay_ns += self.delay_ns
        if self.silenced or self.range < math.inf:
            self._drop_the_deaf(outcomes)
        if self.jitter_ns:
            _add_delays(outcomes, self._draws.later_ns(self.jitter_ns, outcomes))
        if self._more_ns is not None:
            _add_delays(outcomes, self._more_ns.take(np.frombuffer(outcomes.receivers, np.uint16)))
        if self.loss:
            self._drop(outcomes, self._draws.lost(outcomes), "loss")
        if outcomes.reason:
            outcomes.reasons = self._context.ledger.reasons

    def _drop_the_deaf(self, outcomes: Outcomes) -> None:
        receiver = np.frombuffer(outcomes.receivers, np.uint16)
        if self.silenced:
            _add_reasons(outcomes, self.off_reason.take(receiver).tobytes())
        if self.range < math.inf:
            source = flow_source(outcomes.packets.table()["flow"]).repeat(outcomes.attempts_each())
            position = self._context.states.position
            offset = position[receiver] - position[source]
            beyond = (offset * offset).sum(axis=1) > self.range**2
            self._drop(outcomes, beyond.tobytes(), "out_of_range")

    def _drop(self, outcomes: Outcomes, lost: bytes, why: str) -> None:
        """`lost` has 1 for each attempt to drop, and 0 for the others."""
        if 1 in lost:
            _add_reasons(outcomes, lost.replace(b"\1", bytes([self._context.ledger.code(why)])))


def _add_delays(outcomes: Outcomes, later_ns: NDArray[np.int64]) -> None:
    if outcomes.reason:
        later_ns *= np.frombuffer(outcomes.reason, np.uint8) == 0
    if outcomes.later_ns:
        later_ns += np.frombuffer(outcomes.later_ns, np.int64)
    outcomes.later_ns = later_ns.tobytes()


def _add_reasons(outcomes: Outcomes, reason: bytes) -> None:
    """The first cause of a loss is the one named."""
    if outcomes.reason:
        first = np.frombuffer(outcomes.reason, np.uint8)
        reason = np.where(first, first, np.frombuffer(reason, np.uint8)).tobytes()
    outcomes.reason = reason
