"""The digest: a hash of a run's states, readings, packets and results.

Rows are hashed one by one and summed. Each holds its own time and identity, so nothing is lost
by ignoring their order, and the digest cannot depend on how a run was batched or split.
"""

import hashlib
import zlib
from functools import cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from skyshoal.columns import Columns
from skyshoal.randomness import derive_seed, scramble

_WEIGHTS = scramble(0, np.arange(1, 257)) | np.uint64(1)


class Digest:
    def __init__(self) -> None:
        self._sums: dict[str, int] = {}

    def add_table(self, topic: str, columns: Columns) -> None:
        bits = columns["table"].view(np.uint64)
        content = (bits ^ (bits >> np.uint64(32))) @ _WEIGHTS[: bits.shape[1]]
        self._add(topic, content, _mix(columns["time_ns"], columns["vehicle"]))

    def add_sends(self, topic: str, columns: Columns) -> None:
        *described, crc = columns.values()
        self._add(topic, _mix(*described), crc)

    def add_outcomes(self, topic: str, columns: Columns) -> None:
        """The product of a hash of the packet, a hash of the receiver, and what became of it.

        The last is linear in every part, so an absent column is the same as one of blanks, and what
        a packet's attempts share is worked out once.
        """
        count = columns["count"].astype(np.intp)
        starts, weights = count.cumsum() - count, _receiver_weights().take(columns["receiver"])
        sums = np.add.reduceat(weights, starts) * (_mix(columns["time_ns"]) + _WEIGHTS[1])
        parts = [_mix(columns["later_ns"])] if "later_ns" in columns else []
        if "reason" in columns:
            codes = [derive_seed(0, name) if name else 0 for name in columns["reasons"]]
            parts.append(np.array(codes, np.uint64).take(columns["reason"]))
        if "rssi_dbm" in columns:
            levels = columns["rssi_dbm"]
            parts.append(np.where(levels == levels, levels.view(np.uint32), 0) * _WEIGHTS[2:3])
        if "hops" in columns:
            parts.append((columns["hops"] - np.uint8(1)) * _WEIGHTS[3:4])
        for part in parts:
            part *= weights
            sums += np.add.reduceat(part, starts)
        self._add_up(topic, sums * (scramble(0, columns["packet"]) | np.uint64(1)))

    def add_rows(self, topic: str, columns: Columns) -> None:
        """For a plugin's table."""
        rows = np.zeros(len(columns["time_ns"]), np.uint64)
        for values in columns.values():
            if values.dtype.hasobject:
                values = np.array([zlib.crc32(text.encode()) for text in values], np.uint64)
            elif values.dtype.kind == "f":
                values = values.astype(np.float64).view(np.uint64)
            rows = scramble(rows, values)
        self._add(topic, rows, columns["time_ns"])

    def finish(self, end_ns: int, results: dict[int, Any]) -> str:
        content = msgspec.json.encode([end_ns, self._sums, list(results.items())], order="sorted")
        return hashlib.sha256(content).hexdigest()[:32]

    def _add(self, topic: str, rows: NDArray[np.uint64], key: NDArray[Any]) -> None:
        self._add_up(topic, scramble(rows, key))

    def _add_up(self, topic: str, hashes: NDArray[np.uint64]) -> None:
        self._sums[topic] = (self._sums.get(topic, 0) + int(hashes.sum())) % 2**64


@cache
def _receiver_weights() -> NDArray[np.uint64]:
    return scramble(1, np.arange(2**16)) | np.uint64(1)


def _mix(*columns: NDArray[Any]) -> NDArray[np.uint64]:
    mixed: NDArray[np.uint64] = columns[0].astype(np.uint64) * _WEIGHTS[0]
    for column, weight in zip(columns[1:], _WEIGHTS[1:], strict=False):
        mixed += column.astype(np.uint64) * weight
    return mixed
