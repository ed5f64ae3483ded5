"""Who reaches whom, and how strongly: the one place where positions become power."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from skyshoal import BackendError
from skyshoal_common.neighbours import Neighbours
from skyshoal_common.propagation import Propagation
from skyshoal_common.radio import Radio
from skyshoal_common.radio_paths import horizon, path_gain
from skyshoal_net_wifi.standard import linear
from skyshoal_net_wifi.state import LINK, Table

Floats = NDArray[np.float64]

_FADING_MARGIN_DB = 12.0
"""Fading adds more than this to a few frames in a million."""
_MOST_LINKS = 30_000_000
_NO_PLACES = np.zeros((0, 3))
"""Where the gain depends on the distance alone."""
_BATCH_COST = 2000
"""The overhead of working out a few stations' links, in links."""


class Links:
    """Works out a station's links when it first needs them after a move, in batches."""

    def __init__(
        self,
        radio: Radio,
        fades: bool,
        max_range: float,
        members: Sequence[int],
        positions: Floats,
        stations: Table,
        added: Propagation | None,
    ) -> None:
        self._radio, self._members = radio, frozenset(members)
        self._positions, self._stations = positions, stations
        self._power = linear(radio.power_dbm + radio.send_gain_db + radio.receive_gain_db)
        self._added, self._weakest = added, linear(radio.floor_dbm - _FADING_MARGIN_DB * fades)
        weakest = self._weakest * (linear(-added.most_gain_db) if added else 1)
        reach = min(max_range, horizon(radio, weakest / self._power))
        self._neighbours = Neighbours(members, positions, np.full(len(positions), reach))
        self.table = np.empty(0, LINK)
        self._forget()

    @property
    def complete(self) -> bool:
        return len(self._known) == len(self._members)

    def moved(self) -> None:
        self._neighbours.moved()
        self._forget()

    def cover(self, stations: Collection[int]) -> None:
        """Makes sure that these stations' links are in `table`, which may be replaced."""
        missing = self._members.intersection(stations) - self._known
        if not missing:
            return
        self._batches += 1
        links_each = (self._used + 1) / len(self._known) if self._known else len(self._members)
        if links_each * len(self._members) <= self._batches * _BATCH_COST:
            missing = self._members - self._known
        senders = np.fromiter(missing, np.uint32, len(missing))
        # A few at a time, so that too many links are refused before they fill the memory.
        step = 1 + _MOST_LINKS // 4 // len(self._members)
        for first in range(0, len(senders), step):
            self._add(senders[first : first + step])
        self._known |= missing

    @property
    def crowded(self) -> bool:
        """Whether it is time to forget the links of stations that have nothing to send."""
        return self._used > _MOST_LINKS // 2

    def _forget(self) -> None:
        self._known: set[int] = set()
        self._used = self._batches = 0

    def _add(self, senders: NDArray[np.uint32]) -> None:
        counts, audiences = self._neighbours.of(senders)
        receivers = np.frombuffer(audiences, np.uint16)
        if self._used + len(receivers) > _MOST_LINKS:
            raise BackendError(
                f"the radios that are sending reach over {_MOST_LINKS // 2:,} listeners in "
                "all. Set `range`, or lower `power_dbm`."
            )
        distance = self._neighbours.distances(senders, counts, receivers)
        here = there = _NO_PLACES
        if self._added or self._radio.propagation == "two_ray":
            here = self._positions[senders].repeat(counts, axis=0)
            there = np.ascontiguousarray(self._positions).take(receivers, axis=0)
        power = self._power * path_gain(self._radio, here, there, distance)
        if self._added:
            rows = np.arange(len(senders)).repeat(counts)
            sources = senders.astype(np.int64).take(rows)
            excess_db = self._added.excess_db(sources, receivers, here, there)
            power *= 10 ** (-excess_db / 10)
            kept = power >= self._weakest
            counts = np.bincount(rows[kept], minlength=len(senders))
            receivers, distance, power = receivers[kept], distance[kept], power[kept]
        first, last = self._used, self._used + len(receivers)
        if last > len(self.table):
            self.table = np.concatenate([self.table[:first], np.empty(2 * last - first, LINK)])
        links = self.table[first:last]
        links["receiver"], links["distance"], links["power"] = receivers, distance, power
        ends = first + counts.cumsum()
        self._stations["first_link"][senders] = ends - counts
        self._stations["last_link"][senders] = ends
        self._used = last
