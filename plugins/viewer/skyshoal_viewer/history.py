"""A run's blocks, indexed by time, for the live page and the replay alike."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skyshoal import Result
from skyshoal.backend import Block
from skyshoal_viewer.recording import Columns, outcome_names

_PER_ATTEMPT = ("receiver", "later_ns", "reason", "rssi_dbm")
_MOST_LOG_BLOCKS = 20_000


class Stretch(NamedTuple):
    """A block, and the times of its first and last rows."""

    first_ns: int
    last_ns: int
    columns: Columns
    before: Counter[str] | None = None
    """For outcomes: the network's totals over all earlier blocks."""


class History:
    """One thread adds while others read, with no lock that could hold up the run.

    That is safe because a stretch never changes, and copying a deque or a dict is atomic.
    """

    def __init__(self, most_bytes: int | None = None) -> None:
        """With `most_bytes`, the oldest blocks are forgotten, but never a topic's latest."""
        self.events: list[dict[str, Any]] = []
        self._shelves: defaultdict[tuple[str, int], deque[Stretch]] = defaultdict(deque)
        self._totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._room = most_bytes
        self._ages: deque[tuple[deque[Stretch], Stretch, int]] = deque()
        if most_bytes:
            self._shelves["logs", 0] = deque(maxlen=_MOST_LOG_BLOCKS)

    def add(self, block: Block) -> None:
        topic, _, columns = block
        kind = topic.partition("/")[0]
        if kind == "events":
            self.events += map(json.loads, columns["event"])
        if kind in ("events", "sends") or not len(columns["time_ns"]):
            return
        first_ns, last_ns = int(columns["time_ns"].min()), int(columns["time_ns"].max())
        before = None
        if kind == "outcomes":
            last_ns += int(columns["later_ns"].max()) if "later_ns" in columns else 0
            before = self._totals[topic]
            self._totals[topic] = before + _count(columns)
        # Each vehicle backend writes blocks of its own, which its first vehicle tells apart.
        fleet = int(columns["vehicle"][0]) if kind in ("states", "sensors") else 0
        shelf, stretch = self._shelves[topic, fleet], Stretch(first_ns, last_ns, columns, before)
        shelf.append(stretch)
        if self._room is not None and kind != "logs":
            size = sum(values.nbytes + 200 for values in columns.values())
            self._ages.append((shelf, stretch, size))
            self._room -= size
            while self._room < 0:
                shelf, stretch, size = self._ages.popleft()
                self._room += size
                while len(shelf) > 1 and shelf[0].first_ns <= stretch.first_ns:
                    shelf.popleft()

    def shelves(self, beginning: str) -> Iterator[tuple[str, list[Stretch]]]:
        """The topics that begin so, each with the rest of its name."""
        for (topic, _), shelf in self._shelves.copy().items():
            if topic.startswith(beginning) and shelf:
                yield topic.removeprefix(beginning), list(shelf)


def step_at(shelf: Sequence[Stretch], time_ns: int) -> tuple[Columns, slice]:
    """The latest step of states or readings at that time; before the first, the first."""
    stretch = shelf[max(0, bisect_right(shelf, time_ns, key=lambda each: each.first_ns) - 1)]
    times = stretch.columns["time_ns"]
    count, end = times.searchsorted([stretch.first_ns, max(time_ns, stretch.first_ns)], "right")
    return stretch.columns, slice(end - count, end)


def attempt_times(columns: Columns) -> NDArray[np.int64]:
    times: NDArray[np.int64] = columns["time_ns"].repeat(columns["count"])
    return times + columns["later_ns"] if "later_ns" in columns else times


def pick_attempts(columns: Columns, index: NDArray[np.intp]) -> Columns:
    """Some attempts of an outcomes block, a row each, without expanding all the others."""
    packet = columns["count"].cumsum(dtype=np.intp).searchsorted(index, "right")
    picked = {
        name: values[index if name in _PER_ATTEMPT else packet]
        for name, values in columns.items()
        if name != "reasons"
    }
    return Result.attempts(Block("", 0, picked | {"count": np.ones(len(index), np.intp)}))


def totals_at(shelf: Sequence[Stretch], time_ns: int) -> Counter[str]:
    """A network's deliveries, and its drops by reason, up to that time."""
    start = next((i for i, each in enumerate(shelf) if each.last_ns > time_ns), len(shelf) - 1)
    totals = Counter(shelf[start].before)
    for first_ns, last_ns, columns, _ in shelf[start:]:
        if last_ns <= time_ns:
            totals += _count(columns)
        elif first_ns <= time_ns:
            totals += _count(columns, attempt_times(columns) <= time_ns)
    return totals


def _count(columns: Columns, where: NDArray[np.bool_] | None = None) -> Counter[str]:
    if "reason" not in columns:
        total = len(columns["receiver"]) if where is None else int(np.count_nonzero(where))
        return Counter(delivered=total)
    counts = np.bincount(columns["reason"] if where is None else columns["reason"][where])
    return Counter(dict(zip(outcome_names(columns), counts.tolist(), strict=False)))
