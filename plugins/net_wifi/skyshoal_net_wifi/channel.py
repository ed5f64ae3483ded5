"""The Python side of the channel: it owns the tables, and makes room in them for the event loop."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyshoal_common.propagation import Propagation
from skyshoal_common.radio import RadioSettings, radio_of
from skyshoal_net_wifi import events, standard
from skyshoal_net_wifi.links import Links
from skyshoal_net_wifi.phy import airtime_ns
from skyshoal_net_wifi.state import (
    COUNTS,
    DATA,
    LINK,
    NEVER,
    NO_PACKET,
    PACKET,
    PREAMBLE,
    SIGNAL,
    STATION,
    Air,
    Table,
)
from skyshoal_net_wifi.timers import new_timers

_SPARE_ROWS = 1 << 16
_FIRST_PACKETS = 1 << 10


class Reports(NamedTuple):
    """Views of the output tables of `Air`, good until the channel runs on."""

    fates: NDArray[np.int64]
    receivers: NDArray[np.uint16]
    outcomes: NDArray[np.uint8]
    rssi_dbm: NDArray[np.float32]


class Channel:
    def __init__(
        self,
        settings: RadioSettings,
        members: Sequence[int],
        positions: NDArray[np.float64],
        seeds: NDArray[np.uint64],
        added: Propagation | None = None,
    ) -> None:
        """`positions` and `seeds` have a row for each vehicle id. Call `set_range` next."""
        self._settings, self._members, self._positions = settings, members, positions
        self._added = added
        rules, modes = standard.rules_of(settings), standard.modes_of(settings)
        stations = np.zeros(len(positions), STATION)
        stations["random"], stations["window"] = seeds, rules["least_window"]
        stations["id"], stations["sending"] = np.arange(len(stations)), NO_PACKET
        rows = len(stations) + _SPARE_ROWS
        self._air = Air(
            rules=rules,
            modes=modes,
            counts=np.zeros(1, COUNTS),
            stations=stations,
            timers=new_timers(len(stations)),
            packets=np.zeros(_FIRST_PACKETS, PACKET),
            links=np.empty(0, LINK),
            signals=np.empty(rows, SIGNAL),
            fates=np.empty((rows, 3), np.int64),
            receivers=np.empty(rows, np.uint16),
            outcomes=np.empty(rows, np.uint8),
            rssi_dbm=np.empty(rows, np.float32),
        )
        self.counts = self._air.counts[0]
        self.shortest_frame_ns = int(
            airtime_ns(modes.view(np.recarray)[DATA], rules["header_bytes"][0])
        )
        self.next_event_ns = self.next_outcome_ns = NEVER

    def set_range(self, metres: float) -> None:
        radio, fades = radio_of(self._settings), self._settings.fading != "none"
        self._links = Links(
            radio, fades, metres, self._members, self._positions, self._air.stations, self._added
        )
        self._queued_are_linked = False

    def moved(self) -> None:
        self._links.moved()
        self._queued_are_linked = False

    def switch(self, vehicle: int, off: int, now: int) -> Iterator[Reports]:
        """`off` is the reason for which the radio drops its packets, or 0 to switch it on."""
        self._air.stations["off"][vehicle] = off
        self.counts["switched_off"], self.counts["switched_ns"] = vehicle if off else 0, now
        return self.run(np.empty((0, 5), np.int64), now)

    def run(self, sends: NDArray[np.int64], until_ns: int) -> Iterator[Reports]:
        """`sends` is as `events.run` takes it."""
        self._link(sends)
        counts = self.counts
        while True:
            air = self._air
            done, taken, self.next_event_ns, self.next_outcome_ns = events.run(air, sends, until_ns)
            if attempts := counts["attempts"]:
                fates = air.fates[: counts["fates"]]
                counts["attempts"] = counts["claimed"] = counts["fates"] = 0
                yield Reports(
                    fates,
                    air.receivers[:attempts],
                    air.outcomes[:attempts],
                    air.rssi_dbm[:attempts],
                )
            if done:
                return
            sends = sends[taken:]
            self._air = air._replace(packets=self._roomy_packets(), signals=self._roomy_signals())

    def _link(self, sends: NDArray[np.int64]) -> None:
        """Gives links to every station that may transmit: the packets' sources and destinations."""
        links = self._links
        if links.crowded:
            self.moved()
        if links.complete or (self._queued_are_linked and not len(sends)):
            return
        stations = set(sends[:, 2:4].ravel().tolist())
        if not self._queued_are_linked:
            self._queued_are_linked = True
            packets = self._air.packets[self._air.packets["queued"]]
            stations.update(packets["source"].tolist(), packets["destination"].tolist())
        links.cover(stations)
        if links.table is not self._air.links:
            self._air = self._air._replace(links=links.table)

    def _roomy_packets(self) -> Table:
        packets, numbers = (
            self._air.packets,
            np.arange(self.counts["oldest"], self.counts["packets"]),
        )
        if len(numbers) < len(packets):
            return packets
        larger = np.zeros(2 * len(packets), PACKET)
        larger[numbers % len(larger)] = packets[numbers % len(packets)]
        return larger

    def _roomy_signals(self) -> Table:
        """Keeps only the signals of the frames that are on the air."""
        stations, signals = self._air.stations, self._air.signals
        (senders,) = (stations["stage"] >= PREAMBLE).nonzero()
        firsts = stations["first_signal"][senders]
        counts = stations["last_signal"][senders] - firsts
        ends = counts.cumsum()
        kept = signals[np.arange(counts.sum()) + (firsts - (ends - counts)).repeat(counts)]
        stations["first_signal"][senders], stations["last_signal"][senders] = ends - counts, ends
        self.counts["signals"] = len(kept)
        if len(signals) < (rows := 2 * len(kept) + len(stations) + _SPARE_ROWS):
            signals = np.empty(2 * rows, SIGNAL)
        signals[: len(kept)] = kept
        return signals
