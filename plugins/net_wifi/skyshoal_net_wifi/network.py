"""The backend: passes sends and moves to the channel, and its outcomes to the ledger."""

from bisect import bisect_right
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from skyshoal.backend import Fate, Send, SettingError, nanoseconds
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_common.radio import RadioSettings, radio_of
from skyshoal_common.radio_paths import RadioNetwork
from skyshoal_net_wifi.standard import MTU
from skyshoal_net_wifi.state import NEVER, REASONS

if TYPE_CHECKING:
    from skyshoal_net_wifi.channel import Reports

_TIME = attrgetter("time_ns")


class Wifi(RadioNetwork[RadioSettings]):
    applies_range = True
    inline = True
    mtu = MTU

    @classmethod
    def check(cls, spec: NetworkSpec[RadioSettings], plan: Plan) -> None:
        super().check(spec, plan)
        if radio_of(spec.settings).standard == "802.15.4":
            raise SettingError("standard", 'wifi is 802.11 alone. For 802.15.4, use backend "ns3".')

    def start(self) -> None:
        from skyshoal_net_wifi.channel import Channel  # loads numba, which `check` does not need

        spec, positions = self.spec, self.context.states.position
        draws = self.context.dice("wifi", spec.name).uniform(np.arange(len(positions)))
        seeds = (draws * 2.0**64).astype(np.uint64)
        self._channel = Channel(
            self.own_settings, sorted(spec.members), positions, seeds, self.added
        )
        self._channel.set_range(spec.shared.range)
        self.host_latency_ns = nanoseconds(spec.settings.host_latency)
        self.min_delay_ns = self._channel.shortest_frame_ns
        self._codes = np.array([self.ledger.code(reason) for reason in REASONS], np.uint8)
        """The ledger's code for each of the channel's, to which reasons for silence are added."""
        self._sends: list[Send] = []
        self._places = positions.tobytes()
        self._run([], 0)  # compiles now, and not once a paced run's clock has started

    def configure(self, spec: NetworkSpec[RadioSettings]) -> None:
        self.spec = spec
        self._channel.set_range(spec.shared.range)

    def move(self) -> None:
        places = self.context.states.position.tobytes()
        if places != self._places:
            self._places = places
            self._channel.moved()

    def set_radio(self, vehicle: int, on: bool) -> None:
        code = self.ledger.code(self.context.off_reason)
        if code not in self._codes:
            self._codes = np.append(self._codes, np.uint8(code))
        off = 0 if on else self._codes.tolist().index(code)
        for reports in self._channel.switch(vehicle, off, self.context.time_ns):
            self._settle(reports)

    def send(self, packets: list[Send]) -> None:
        self._sends += packets

    def advance(self, until_ns: int) -> int | None:
        channel, sends = self._channel, self._sends
        due = bisect_right(sends, until_ns, key=_TIME)
        if due or channel.next_event_ns <= until_ns:
            self._run(sends[:due], until_ns)
            del sends[:due]
        if sends:  # one of them may find its queue full
            return min(channel.next_outcome_ns, sends[0].time_ns)
        return None if channel.next_outcome_ns == NEVER else channel.next_outcome_ns

    def finish(self) -> dict[str, Any]:
        return {name: int(self._channel.counts[name]) for name in ("frames", "retries")}

    def _run(self, sends: list[Send], until_ns: int) -> None:
        numbers: list[int] = []
        for packet in sends:
            numbers += (
                packet.time_ns,
                packet.id,
                packet.source,
                packet.destination,
                len(packet.data),
            )
        for reports in self._channel.run(np.array(numbers, np.int64).reshape(-1, 5), until_ns):
            self._settle(reports)

    def _settle(self, reports: "Reports") -> None:
        fates, opened, receivers, start = [], self.ledger.open, reports.receivers.tobytes(), 0
        for packet, time_ns, attempts in reports.fates:
            end = 2 * attempts
            fates.append(Fate(opened[packet], time_ns, receivers[start:end]))
            start = end
        reason = self._codes.take(reports.outcomes)
        self.ledger.settle(fates, reason=reason, rssi_dbm=reports.rssi_dbm)
