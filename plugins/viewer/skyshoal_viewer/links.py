"""Who heard whom lately, and who did not, at a cost that does not grow with the traffic."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import packet_source
from skyshoal_viewer.history import Stretch
from skyshoal_viewer.packets import involving
from skyshoal_viewer.recording import Columns, outcome_names

_ATTEMPTS_TO_DRAW = 30_000
_MOST_LINKS = 2_000
_KINDS = ("links", "drops", "blocked")

_Pairs = NDArray[np.uint32]
"""A sender in the upper 16 bits, and a receiver in the lower."""


def recent_links(
    shelf: Sequence[Stretch], since_ns: int, time_ns: int, places: NDArray[np.float32], vehicle: int
) -> dict[str, Any]:
    """`links` are pairs that heard each other. `drops` and `blocked` are [sender, receiver].

    A busy network is `partial`: it has the shortest of its latest, and all of the vehicle's.
    """
    latest = {kind: _LatestPairs(since_ns) for kind in _KINDS}
    own: dict[str, list[_Pairs]] = {kind: [] for kind in _KINDS}
    for stretch in reversed(shelf) if since_ns < time_ns else ():
        if stretch.last_ns <= since_ns or stretch.first_ns > time_ns:
            continue
        columns = stretch.columns
        for kind in _KINDS if "reason" in columns else ("links",):
            if stretch.last_ns > latest[kind].since_ns:
                latest[kind].add(columns, _of_kind(columns, kind), time_ns)
            if vehicle and stretch.vehicles >> vehicle & 1:
                index = np.flatnonzero(involving(columns, vehicle) & _of_kind(columns, kind))
                times, pairs = _ends(columns, index)
                own[kind].append(pairs[(times > since_ns) & (times <= time_ns)])
    drawn: dict[str, Any] = {"partial": any(each.since_ns > since_ns for each in latest.values())}
    for kind in _KINDS:
        ends = _distinct(np.concatenate([latest[kind].pairs, *own[kind]]), kind == "links")
        if len(ends) > _MOST_LINKS:
            ends, drawn["partial"] = _shortest(ends, places, vehicle), True
        drawn[kind] = ends
    return drawn


class _LatestPairs:
    """The ends of the latest attempts, from blocks that may overlap in time."""

    def __init__(self, since_ns: int) -> None:
        self.since_ns = since_ns
        """An attempt up to this time has no chance of being kept."""
        self.pairs: _Pairs = np.zeros(0, np.uint32)
        self._times = np.zeros(0, np.int64)

    def add(self, columns: Columns, wanted: NDArray[np.bool_], time_ns: int) -> None:
        begun = (columns["time_ns"] <= time_ns).repeat(columns["count"])
        index = np.flatnonzero(wanted & begun)[-_ATTEMPTS_TO_DRAW:]
        times, pairs = _ends(columns, index)
        recent = (times > self.since_ns) & (times <= time_ns)
        times, pairs = np.append(self._times, times[recent]), np.append(self.pairs, pairs[recent])
        if (excess := len(times) - _ATTEMPTS_TO_DRAW) > 0:
            kept = times.argpartition(excess)[excess:]
            times, pairs = times[kept], pairs[kept]
        if excess >= 0:
            self.since_ns = int(times.min())
        self._times, self.pairs = times, pairs


def _of_kind(columns: Columns, kind: str) -> NDArray[np.bool_]:
    if "reason" not in columns:
        return np.ones(len(columns["receiver"]), bool)
    reason, names = columns["reason"], outcome_names(columns)
    blocked = reason == (names.index("blocked") if "blocked" in names else len(names))
    wanted: NDArray[np.bool_] = reason == 0 if kind == "links" else blocked
    return (reason > 0) & ~blocked if kind == "drops" else wanted


def _ends(columns: Columns, index: NDArray[np.intp]) -> tuple[NDArray[np.int64], _Pairs]:
    """The times and the pairs of some attempts, whose indices are in order."""
    counts = np.diff(index.searchsorted(columns["count"].cumsum(dtype=np.intp)), prepend=0)
    times = columns["time_ns"].repeat(counts)
    if "later_ns" in columns:
        times += columns["later_ns"][index]
    senders = (packet_source(columns["packet"]) << 16).astype(np.uint32).repeat(counts)
    return times, senders | columns["receiver"][index]


def _distinct(pairs: _Pairs, either_way: bool) -> NDArray[np.uint16]:
    if either_way:
        pairs = np.minimum(pairs, pairs << 16 | pairs >> 16)
    pairs.sort()
    pairs = np.append(pairs[:1], pairs[1:][pairs[1:] != pairs[:-1]])
    return np.column_stack([pairs >> 16, pairs & 0xFFFF]).astype(np.uint16)


def _shortest(
    ends: NDArray[np.uint16], places: NDArray[np.float32], vehicle: int
) -> NDArray[np.uint16]:
    first, second = ends.T
    offset = places.take(first, axis=0) - places.take(second, axis=0)
    length = np.fmax(np.einsum("ij,ij->i", offset, offset), 0)  # 0 where there was no receiver
    if vehicle:
        length[(first == vehicle) | (second == vehicle)] = -1
    shortest: NDArray[np.uint16] = ends.take(length.argpartition(_MOST_LINKS)[:_MOST_LINKS], 0)
    return shortest
