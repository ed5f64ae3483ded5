"""The backend: passes sends and moves to the channel, and its outcomes to the ledger."""

from typing import TYPE_CHECKING, Any

import numpy as np

from skyshoal.backend import Packets, SettingError, nanoseconds
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_common.radio import RadioSettings, radio_of
from skyshoal_common.radio_paths import RadioNetwork
from skyshoal_net_wifi.standard import MTU
from skyshoal_net_wifi.state import NEVER, REASONS

if TYPE_CHECKING:
    from skyshoal_net_wifi.channel import Reports


class Wifi(RadioNetwork[RadioSettings]):
    applies_range = True
    inline = takes_batches = True
    mtu = MTU

    @classmethod
    def check(cls, spec: NetworkSpec[RadioSettings], plan: Plan) -> None:
        super().check(spec, plan)
        if radio_of(spec.settings).standard == "802.15.4":
            raise SettingError("standard", 'wifi is 802.11 alone. For 802.15.4, use backend "ns3".')

    def start(self) -> None:
        from skyshoal_net_wifi.channel import Channel  # loads numba, which `check` does not need
        from skyshoal_net_wifi.pending import Pending

        spec, positions = self.spec, self.context.states.position
        draws = self.context.dice("wifi", spec.name).uniform(np.arange(len(positions)))
        members, seeds = sorted(spec.members), (draws * 2.0**64).astype(np.uint64)
        self._channel = Channel(self.own_settings, members, positions, seeds, self.added)
        self._channel.set_range(spec.shared.range)
        self.host_latency_ns = nanoseconds(spec.settings.host_latency)
        self.min_delay_ns = self._channel.shortest_frame_ns
        self._codes = bytes(map(self.ledger.code, REASONS))
        """The ledger's code for each of the channel's, to which reasons for silence are added."""
        self._pending = Pending()
        self._places = positions.tobytes()
        self._run(0)  # compiles now, and not once a paced run's clock has started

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
            self._codes += bytes([code])
        off = 0 if on else self._codes.index(code)
        for reports in self._channel.switch(vehicle, off, self.context.time_ns):
            self._settle(reports)

    def send_batch(self, packets: Packets) -> None:
        self._pending.add(packets)

    def advance(self, until_ns: int) -> int | None:
        channel, pending = self._channel, self._pending
        if min(pending.next_ns, channel.next_event_ns) <= until_ns:
            self._run(until_ns)
        due_ns = min(channel.next_outcome_ns, pending.next_ns + self.min_delay_ns)
        return None if due_ns >= NEVER else due_ns

    def finish(self) -> dict[str, Any]:
        return {name: int(self._channel.counts[name]) for name in ("frames", "retries")}

    def _run(self, until_ns: int) -> None:
        for reports in self._channel.run(self._pending.take(until_ns), until_ns):
            self._settle(reports)

    def _settle(self, reports: "Reports") -> None:
        ids, time_ns, counts = reports.fates.T
        receivers = reports.receivers.tobytes()
        outcomes = self.ledger.settle_batch(ids.tolist(), time_ns, counts.tobytes(), receivers)
        if np.count_nonzero(reports.outcomes):
            outcomes.reason = reports.outcomes.tobytes().translate(self._codes.ljust(256))
        outcomes.rssi_dbm = reports.rssi_dbm.tobytes()
