"""What became of a network's packets, as histograms and totals that do not grow with the run."""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from skyshoal import Result
from skyshoal.backend import SECOND, Block, nanoseconds
from skyshoal_viewer.recording import AXES, Columns, outcome_names
from skyshoal_viewer.tracks import Tracks

Counts = NDArray[np.int64]

_DELAY_BINS_A_DECADE = 1000
_DELAY_DECADES = 18
_DISTANCE_BINS = 20_000
_RSSI_FLOOR_DBM = -400
_TIME_BINS = 150
_ROWS_A_BATCH = 200_000
_BLOCKS_A_BATCH = 500


def round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20, … (or a tenth of them, and so on) that is large enough."""
    decade = 10.0 ** math.floor(math.log10(least))
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= least)


class Shares:
    """Drops and deliveries in bins of one quantity."""

    def __init__(self, start: float, width: float, bins: int) -> None:
        self._start, self._width = start, width
        self._counts = np.zeros((bins, 2), np.int64)

    def add(self, values: NDArray[np.floating], delivered: NDArray[np.bool_]) -> None:
        known = np.isfinite(values)
        bins = np.clip((values[known] - self._start) / self._width, 0, len(self._counts) - 1)
        keys = 2 * bins.astype(np.intp) + delivered[known]
        self._counts += np.bincount(keys, minlength=self._counts.size).reshape(-1, 2)

    def curve(self, most: int = 30) -> tuple[NDArray[np.float64], Counts, Counts]:
        """Mean value, deliveries and attempts of at most about `most` wider bins that have any."""
        used = np.flatnonzero(self._counts.any(axis=1))
        if not len(used):
            return np.zeros(0), used, used
        wide = used // round(round_step(max(1, np.ptp(used) / most)))
        starts = np.flatnonzero(np.diff(wide, prepend=-1))
        attempts = self._counts[used].sum(axis=1)
        totals = np.add.reduceat(attempts, starts)
        middle = np.add.reduceat((used + 0.5) * attempts, starts) / totals
        delivered = np.add.reduceat(self._counts[used, 1], starts)
        return self._start + middle * self._width, delivered, totals


class Traffic:
    def __init__(self, name: str, result: Result, tracks: Tracks) -> None:
        self.name, self._tracks = name, tracks
        self.backend: str = result.scenario["networks"][name]["backend"]
        self._end_ns, self._crashed = nanoseconds(result.sim_time), result.status == "crashed"
        size = len(tracks.turning)
        self.sent = self.delivered = self.in_flight = 0
        self.dropped: Counter[str] = Counter()
        self.payload_bytes = np.zeros(size)
        self.reported_bytes: dict[str, dict[str, int]] = result.networks[name].get("traffic", {})
        """Data and overhead on the air by vehicle, from a backend that counts them."""
        self.routing: dict[str, Any] = result.networks[name].get("routing", {})
        self.link_attempts = csr_array((size, size), dtype=np.int64)
        self.broadcast_attempts = np.zeros(size, np.int64)
        """By sender."""
        self.link_drops: dict[str, csr_array] = {}
        """By reason. A row is a sender, and a column a receiver."""
        self.period = round_step(max(1.0, result.sim_time / _TIME_BINS))
        periods = max(1, math.ceil(result.sim_time / self.period))
        self.by_period = {kind: np.zeros(periods) for kind in ("sent", "delivered", "dropped")}
        spans = [
            np.ptp(v[np.isfinite(v)]) for v in map(tracks.values.__getitem__, AXES) if tracks.ids
        ]
        width = 10.0 ** math.ceil(math.log10(max(1.0, math.hypot(*spans)) / _DISTANCE_BINS))
        self.by_distance = Shares(0, width, _DISTANCE_BINS)
        self.by_rssi = Shares(_RSSI_FLOOR_DBM, 0.1, -20 * _RSSI_FLOOR_DBM)
        self._delays = np.zeros(_DELAY_BINS_A_DECADE * _DELAY_DECADES + 1, np.int64)
        self._delay_sum = 0.0
        self._undecided: set[int] = set()
        self._codes = {"delivered": 0}
        self._batch: list[Columns] = []
        self._batch_rows = 0

    @property
    def attempts(self) -> int:
        return self.delivered + self.in_flight + self.dropped.total()

    @property
    def mean_delay(self) -> float | None:
        return self._delay_sum / self.delivered / SECOND if self.delivered else None

    def delay_cdf(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Delays in seconds, to 0.12%, and the share of attempts delivered within each.

        A drop has infinite delay. Attempts still in flight are left out.
        """
        used = np.flatnonzero(self._delays)
        share = self._delays[used].cumsum() / max(1, self.attempts - self.in_flight)
        return np.where(used, 10 ** (used / _DELAY_BINS_A_DECADE) / SECOND, 0), share

    def add_sends(self, columns: Columns) -> None:
        self.sent += len(columns["packet"])
        self._undecided.update(columns["packet"].tolist())
        sources = columns["packet"] >> 32
        self.payload_bytes += np.bincount(sources, columns["size"], len(self.payload_bytes))
        self._count_in_time("sent", columns["sent_ns"])

    def add_outcomes(self, block: Block) -> None:
        self._undecided.difference_update(block.columns["packet"].tolist())
        rows = Result.attempts(block)
        codes = [self._codes.setdefault(n, len(self._codes)) for n in outcome_names(block.columns)]
        rows["reason"] = np.array(codes, np.uint8)[rows["reason"]]
        self._batch.append(rows)
        self._batch_rows += len(rows["reason"])
        if self._batch_rows > _ROWS_A_BATCH or len(self._batch) > _BLOCKS_A_BATCH:
            self._count_batch()

    def finish(self) -> None:
        self._count_batch()
        # After a crash, a packet's fate may simply not have reached the disk.
        self.in_flight += 0 if self._crashed else len(self._undecided)

    def _count_batch(self) -> None:
        if not self._batch:
            return
        names = ("sent_ns", "time_ns", "source", "destination", "receiver", "reason", "rssi_dbm")
        rows = {name: np.concatenate([part[name] for part in self._batch]) for name in names}
        self._batch, self._batch_rows = [], 0
        flying = (rows["reason"] == 0) & (rows["time_ns"] > self._end_ns)
        if flying.any():
            self.in_flight += int(flying.sum())
            rows = {name: values[~flying] for name, values in rows.items()}
        delivered = rows["reason"] == 0
        self.delivered += int(delivered.sum())
        self.by_distance.add(self._tracks.distances(rows), delivered)
        self.by_rssi.add(rows["rssi_dbm"], delivered)
        self._count_in_time("delivered", rows["time_ns"][delivered])
        self._count_in_time("dropped", rows["time_ns"][~delivered])

        delay_ns = (rows["time_ns"] - rows["sent_ns"])[delivered].astype(float)
        self._delay_sum += delay_ns.sum()
        bins = np.rint(np.log10(np.maximum(delay_ns, 1)) * _DELAY_BINS_A_DECADE).astype(np.intp)
        self._delays += np.bincount(bins, minlength=len(self._delays))

        broadcasters = rows["source"][rows["destination"] == 0]
        self.broadcast_attempts += np.bincount(broadcasters, minlength=len(self.broadcast_attempts))
        self.link_attempts += self._by_link(rows["source"], rows["receiver"])
        for reason, code in self._codes.items():
            if code and (lost := rows["reason"] == code).any():
                self.dropped[reason] += int(lost.sum())
                links = self._by_link(rows["source"][lost], rows["receiver"][lost])
                self.link_drops[reason] = links + self.link_drops.get(reason, 0)

    def _by_link(self, sources: NDArray[np.uint16], receivers: NDArray[np.uint16]) -> csr_array:
        ones = np.ones(len(sources), np.int64)
        return csr_array((ones, (sources, receivers)), self.link_attempts.shape)

    def _count_in_time(self, kind: str, times_ns: NDArray[np.int64]) -> None:
        counts = self.by_period[kind]
        periods = np.clip(times_ns // nanoseconds(self.period), 0, len(counts) - 1)
        counts += np.bincount(periods, minlength=len(counts))
