"""A run's blocks, indexed by time, for the live page and the replay alike."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Block, packet_source
from skyshoal_viewer.recording import Columns, outcome_names

MAP_TABLES = ("terrain", "buildings", "zones", "chargers", "sea")
"""Tables that describe the place, and hold for the whole run."""
TOPICS = (
    *("states", "sensors/", "sends/", "outcomes/", "logs", "series", "events"),
    *(f"tables/{name}" for name in (*MAP_TABLES, "targets", "detections", "encounters", "hops")),
)
"""The beginnings of the topics that the page shows."""

_KEPT_BY_COUNT = ("logs", "tables/encounters")
_MOST_KEPT_BLOCKS = 20_000


@dataclass
class Stretch:
    """A block, and the first and last times that it speaks of."""

    first_ns: int
    last_ns: int
    columns: Columns
    before: Counter[str] = field(default_factory=Counter)
    """For outcomes: the network's totals over all earlier blocks."""

    @cached_property
    def vehicles(self) -> int:
        """A bit for each vehicle in the block, so that a search can skip it unread."""
        if "vehicle" in self.columns:
            return _bits(self.columns["vehicle"])
        return _bits(packet_source(self.columns["packet"])) | _bits(self.columns["receiver"])

    @cached_property
    def vehicles_with_drops(self) -> int:
        columns = self.columns
        if "reason" not in columns:
            return 0
        lost, sources = columns["reason"] > 0, packet_source(columns["packet"]).astype(np.uint16)
        return _bits(sources.repeat(columns["count"])[lost]) | _bits(columns["receiver"][lost])


class Sends:
    """What a network was given to carry."""

    def __init__(self) -> None:
        self._senders, self._count, self._first_ns, self._last_ns = 0, 0, 0, 0
        self._undecided = (np.zeros(0, np.int64), np.zeros(0, np.int64))
        """The ids and send times of packets that have no outcome yet."""

    def add(self, columns: Columns) -> None:
        packets, times = columns["packet"], columns["sent_ns"]
        if not self._count:
            self._first_ns = int(times.min())
        self._last_ns = max(self._last_ns, int(times.max()))
        self._senders |= _bits(packet_source(packets))
        self._count += len(packets)
        waiting, since = self._undecided
        self._undecided = (np.append(waiting, packets), np.append(since, times))

    def decide(self, packets: NDArray[np.int64]) -> None:
        waiting, since = self._undecided
        # Most networks decide every packet at once, and comparing is far cheaper than searching.
        left = slice(0) if np.array_equal(waiting, packets) else ~np.isin(waiting, packets)
        self._undecided = (waiting[left], since[left])

    def undecided_at(self, time_ns: int) -> int:
        return int(np.count_nonzero(self._undecided[1] <= time_ns))

    @property
    def interval_ns(self) -> float:
        """The mean time between the packets of one sender."""
        return (self._last_ns - self._first_ns) * self._senders.bit_count() / max(1, self._count)


class History:
    """One thread adds while others read, with no lock that could hold up the run.

    That is safe because a stretch never changes, and copying a deque or a dict is atomic.
    """

    def __init__(self, most_bytes: int | None = None) -> None:
        """With `most_bytes`, the oldest blocks are forgotten, but never a topic's latest."""
        self.events: list[dict[str, Any]] = []
        self.map_blocks: list[Block] = []
        self.found_ns: dict[int, int] = {}
        """When each target was first detected."""
        self.sends: defaultdict[str, Sends] = defaultdict(Sends)
        self.forgotten_ns = 0
        """Packets up to this time may have been forgotten."""
        self._shelves: defaultdict[tuple[str, int], deque[Stretch]] = defaultdict(deque)
        self._totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._room = most_bytes
        self._ages: deque[tuple[deque[Stretch], Stretch, int]] = deque()
        for topic in _KEPT_BY_COUNT if most_bytes else ():
            self._shelves[topic, 0] = deque(maxlen=_MOST_KEPT_BLOCKS)

    def add(self, block: Block) -> None:
        topic, _, columns = block
        if not topic.startswith(TOPICS) or not any(map(len, columns.values())):
            return
        kind, _, name = topic.partition("/")
        if kind == "events":
            self.events += map(json.loads, columns["event"])
        elif kind == "sends":
            self.sends[name].add(columns)
        elif kind == "outcomes":
            self._shelve(topic, 0, self._outcomes(name, columns))
        elif kind == "tables" and name in MAP_TABLES:
            self.map_blocks.append(block)
        elif topic == "tables/detections":
            seen = columns["kind"] == "target"
            targets, first = np.unique(columns["id"][seen], return_index=True)
            times = columns["time_ns"][seen][first]
            self.found_ns = dict(zip(targets.tolist(), times.tolist(), strict=True)) | self.found_ns
        else:
            # Each vehicle backend writes blocks of its own, which its first vehicle tells apart.
            fleet = int(columns["vehicle"][0]) if kind in ("states", "sensors") else 0
            times = columns["time_ns"]
            self._shelve(topic, fleet, Stretch(int(times.min()), int(times.max()), columns))

    def shelves(self, beginning: str) -> Iterator[tuple[str, list[Stretch]]]:
        """The topics that begin so, each with the rest of its name."""
        for (topic, _), shelf in self._shelves.copy().items():
            if topic.startswith(beginning) and shelf:
                yield topic.removeprefix(beginning), list(shelf)

    def shelf(self, topic: str) -> list[Stretch]:
        return list(self._shelves.get((topic, 0), ()))

    def latest_rows(
        self, topic: str, time_ns: int, most: int, vehicle: int = 0
    ) -> list[dict[str, Any]]:
        """The rows up to that time, newest first. Vehicle 0 stands for any."""
        rows: list[dict[str, Any]] = []
        for stretch in reversed(self.shelf(topic)):
            if stretch.first_ns > time_ns or (vehicle and not stretch.vehicles >> vehicle & 1):
                continue
            wanted = stretch.columns["time_ns"] <= time_ns
            if vehicle:
                wanted &= stretch.columns["vehicle"] == vehicle
            rows += rows_of(stretch.columns, np.flatnonzero(wanted)[::-1][: most - len(rows)])
            if len(rows) == most:
                break
        return rows

    def _outcomes(self, network: str, columns: Columns) -> Stretch:
        self.sends[network].decide(columns["packet"])
        last_ns = int(columns["time_ns"].max())
        last_ns += int(columns["later_ns"].max()) if "later_ns" in columns else 0
        before = self._totals[network]
        self._totals[network] = before + count_outcomes(columns)
        return Stretch(int(columns["sent_ns"].min()), last_ns, columns, before)

    def _shelve(self, topic: str, fleet: int, stretch: Stretch) -> None:
        shelf = self._shelves[topic, fleet]
        shelf.append(stretch)
        if self._room is None or topic in _KEPT_BY_COUNT:
            return
        size = sum(values.nbytes + 200 for values in stretch.columns.values())
        self._ages.append((shelf, stretch, size))
        self._room -= size
        while self._room < 0:
            shelf, stretch, size = self._ages.popleft()
            self._room += size
            while len(shelf) > 1 and shelf[0].first_ns <= stretch.first_ns:
                self.forgotten_ns = max(self.forgotten_ns, shelf.popleft().last_ns)


def step_at(shelf: Sequence[Stretch], time_ns: int) -> tuple[Columns, slice]:
    """The latest step of states or readings at that time; before the first, the first."""
    stretch = shelf[max(0, bisect_right(shelf, time_ns, key=lambda each: each.first_ns) - 1)]
    times = stretch.columns["time_ns"]
    count, end = times.searchsorted([stretch.first_ns, max(time_ns, stretch.first_ns)], "right")
    return stretch.columns, slice(end - count, end)


def row_at(shelves: Sequence[Sequence[Stretch]], time_ns: int, vehicle: int) -> dict[str, Any]:
    """One vehicle's latest state or reading. Empty if it has none."""
    for shelf in shelves:
        columns, rows = step_at(shelf, time_ns)
        own = rows.start + np.flatnonzero(columns["vehicle"][rows] == vehicle)
        for row in rows_of(columns, own):
            return {name: row[name] for name in row if name not in ("time_ns", "vehicle")}
    return {}


def rows_of(columns: Columns, index: NDArray[np.intp] | slice) -> list[dict[str, Any]]:
    lists = [values[index].tolist() for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def count_outcomes(columns: Columns, where: NDArray[np.bool_] | None = None) -> Counter[str]:
    """Deliveries, and drops by reason, of a block's attempts or some of them."""
    if "reason" not in columns:
        total = len(columns["receiver"]) if where is None else int(np.count_nonzero(where))
        return Counter(delivered=total)
    counts = np.bincount(columns["reason"] if where is None else columns["reason"][where])
    return Counter(dict(zip(outcome_names(columns), counts.tolist(), strict=False)))


def _bits(vehicles: NDArray[np.integer]) -> int:
    present = np.bincount(vehicles) > 0
    return int.from_bytes(np.packbits(present, bitorder="little").tobytes(), "little")
