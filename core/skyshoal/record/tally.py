"""The summary's totals, kept as the run goes so that memory does not grow with it."""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend.states import COLUMNS
from skyshoal.columns import Columns
from skyshoal.messages import SECOND

_ENERGY = COLUMNS.index("energy")


class NetworkTally:
    def __init__(self, backend: str) -> None:
        self.backend = backend
        self._sent = self._unicasts = 0
        self.reported: dict[str, Any] = {}
        self._attempts = self._delivered = 0
        self._dropped: Counter[str] = Counter()
        self._delay_sum = self._delay_max = 0
        self._unicasts_delivered = self._hops_sum = self._hops_max = 0
        self._coming: list[tuple[NDArray[Any], ...]] = []
        """Arrival, delay, count and hops (0 for a broadcast) of deliveries that the run has not yet
        reached."""

    def add_sends(self, columns: Columns) -> None:
        self._sent += len(columns["packet"])
        self._unicasts += int(np.count_nonzero(columns["destination"]))

    def add(self, columns: Columns, now_ns: int) -> None:
        time_ns, sent_ns, count = columns["time_ns"], columns["sent_ns"], columns["count"]
        self._attempts += len(columns["receiver"])
        hops = columns["destination"] > 0
        arrives = None
        if "reason" in columns:
            arrives = columns["reason"] == 0
            drops = np.bincount(columns["reason"][~arrives]).tolist()
            self._dropped.update(dict(zip(columns["reasons"][1:], drops[1:], strict=False)))
        delay_ns = time_ns - sent_ns
        if "later_ns" in columns or "hops" in columns:
            kept = np.arange(len(columns["receiver"])) if arrives is None else arrives.nonzero()[0]
            packet = np.arange(len(count)).repeat(count).take(kept)
            later_ns = columns["later_ns"].take(kept) if "later_ns" in columns else 0
            time_ns, delay_ns = time_ns.take(packet) + later_ns, delay_ns.take(packet) + later_ns
            hops = hops.take(packet) * (columns["hops"].take(kept) if "hops" in columns else True)
            count = np.ones_like(time_ns)
        elif arrives is not None:
            count = np.add.reduceat(arrives, count.cumsum(dtype=np.intp) - count, dtype=np.int64)
        self._coming.append((time_ns, delay_ns, count.astype(np.int64, copy=False), hops))
        self._settle(now_ns)

    def summary(self, end_ns: int) -> dict[str, Any]:
        self._settle(end_ns)
        undecided = self.reported.get("in_flight", 0)
        delay = {"mean": self._delay_sum / (self._delivered or 1), "max": self._delay_max}
        arrived, broadcasts = self._unicasts_delivered, self._sent - self._unicasts
        hops = {"mean": self._hops_sum / (arrived or 1), "max": self._hops_max}
        heard = (self._delivered - arrived) / broadcasts if broadcasts else None
        return {
            "backend": self.backend,
            "sent": self._sent,
            "attempts": self._attempts + undecided,
            "delivered": self._delivered,
            "in_flight": sum(int(count.sum()) for _, _, count, _ in self._coming) + undecided,
            "dropped": {reason: count for reason, count in sorted(self._dropped.items()) if count},
            "delay": {name: ns / SECOND if self._delivered else None for name, ns in delay.items()},
            "hops": {name: value if arrived else None for name, value in hops.items()},
            "unicasts": {"sent": self._unicasts, "delivered": arrived},
            "broadcasts": {"sent": broadcasts, "heard": heard},
            **{key: value for key, value in self.reported.items() if key != "in_flight"},
        }

    def _settle(self, now_ns: int) -> None:
        batches, self._coming = self._coming, []
        for batch in batches:
            later = batch[0] > now_ns
            if (rest := later.nonzero()[0]).size:
                self._coming.append(tuple(column.take(rest) for column in batch))
            self._count(batch[1], np.where(later, 0, batch[2]), batch[3])

    def _count(self, delay: NDArray[Any], count: NDArray[Any], hops: NDArray[Any]) -> None:
        self._delivered += int(count.sum())
        # In two halves, so that the sum is exact however the rows were batched.
        self._delay_sum += (int((delay >> 24) @ count) << 24) + int((delay & 0xFFFFFF) @ count)
        self._delay_max = int(delay.max(initial=self._delay_max, where=count > 0))
        if hops.any():
            hops = hops * count
            self._unicasts_delivered += int(np.count_nonzero(hops))
            self._hops_sum += int(hops.sum())
            self._hops_max = max(self._hops_max, int(hops.max()))


class FleetTally:
    """For the vehicles of one simulator."""

    def __init__(self, vehicles: bytes) -> None:
        self._ids = np.frombuffer(vehicles, np.uint16).tolist()
        self._distance = np.zeros(len(self._ids))
        self._last: NDArray[np.float64] | None = None

    def add(self, table: NDArray[np.float64]) -> None:
        steps = table.reshape(-1, len(self._ids), len(COLUMNS))
        start = steps[0] if self._last is None else self._last
        track = np.concatenate([start[None, :, :3], steps[:, :, :3]])
        moves = track[1:] - track[:-1]
        self._distance += np.sqrt(np.einsum("tvk,tvk->tv", moves, moves)).sum(axis=0)
        self._last = steps[-1].copy()

    def summary(self) -> dict[int, dict[str, Any]]:
        assert self._last is not None
        rows = zip(self._ids, self._last.tolist(), self._distance.round(6).tolist(), strict=True)
        return {
            vehicle: {
                "position": state[:3],
                "distance": distance,
                "energy": None if math.isnan(state[_ENERGY]) else state[_ENERGY],
            }
            for vehicle, state, distance in rows
        }
