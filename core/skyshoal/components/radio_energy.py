"""What radios take from their vehicles' batteries.

A network counts bytes in fixed intervals, and a vehicle pays for one at its first step after it
ends. Both depend on time alone, so it does not matter when frames arrive or how a run is split.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import States
from skyshoal.messages import SECOND, Phase, RadioUse, round_up
from skyshoal.packets import Outcomes, Packets, flow_source
from skyshoal.scenario import NetworkSpec

_INTERVAL_NS = SECOND // 10
_SENT, _RECEIVED = 0, 1


class RadioMeter:
    """A network's side: counts what each radio sends and receives."""

    def __init__(
        self, spec: NetworkSpec[Any], ids: int, publish: Callable[[str, object], None]
    ) -> None:
        self.due = _INTERVAL_NS
        """The end of the first interval that is not yet reported."""
        self._spec, self._publish = spec, publish
        self._members = np.isin(np.arange(ids), spec.members)
        self._bytes: dict[int, NDArray[np.int64]] = defaultdict(
            lambda: np.zeros((2, ids), np.int64)
        )
        """By the end of an interval: rows of bytes sent and received, with a column an id."""

    def count_sends(self, packets: Packets) -> None:
        rows = packets.table()
        self._count(_SENT, rows["sent_ns"], flow_source(rows["flow"]), rows["size"])

    def count_deliveries(self, outcomes: Outcomes) -> None:
        rows = outcomes.packets.table().repeat(outcomes.attempts_each())
        receiver = np.frombuffer(outcomes.receivers, np.uint16)
        time_ns = rows["time_ns"] + outcomes.delay_ns
        if outcomes.later_ns:
            time_ns += np.frombuffer(outcomes.later_ns, np.int64)
        heard = receiver != flow_source(rows["flow"])
        if outcomes.reason:
            heard &= np.frombuffer(outcomes.reason, np.uint8) == 0
        self._count(_RECEIVED, time_ns[heard], receiver[heard], rows["size"][heard])

    def report(self, now_ns: int, switched_off: Iterable[int]) -> None:
        """Publishes the intervals that have ended."""
        shared = self._spec.shared
        while self.due <= now_ns:
            sent, received = self._bytes.pop(self.due, (0, 0))
            idle = self._members * (shared.idle_power * _INTERVAL_NS / SECOND)
            idle[list(switched_off)] = 0
            joules = idle + sent * shared.send_energy + received * shared.receive_energy
            self._publish("radio_use", RadioUse(self.due, self._spec.name, joules.tobytes()))
            self.due += _INTERVAL_NS

    def _count(self, row: int, time_ns: Any, vehicle: Any, size: Any) -> None:
        start_ns = time_ns - time_ns % _INTERVAL_NS
        for each in np.unique(start_ns).tolist():
            chosen = start_ns == each
            np.add.at(self._interval(each)[row], vehicle[chosen], size[chosen])

    def _interval(self, time_ns: int) -> NDArray[np.int64]:
        # A backend on the wall clock may report late.
        return self._bytes[max(round_up(time_ns + 1, _INTERVAL_NS), self.due)]


class RadioDrain:
    """The vehicles' side: adds what their radios have used to `States.energy`."""

    def __init__(self, vehicles: Sequence[int]) -> None:
        self._ids = np.array(vehicles)
        self._unpaid: list[RadioUse] = []

    def add(self, use: RadioUse) -> None:
        self._unpaid.append(use)

    def pay(self, now_ns: int, states: States) -> None:
        self._unpaid.sort(key=lambda use: (use.time_ns, use.network))
        while self._unpaid and self._unpaid[0].time_ns < now_ns:
            joules = np.frombuffer(self._unpaid.pop(0).joules)[self._ids]
            states.energy += joules * (states.phase != Phase.DEAD)
