"""The draws behind `loss` and `jitter`. They keep no state, so any process can make them.

A draw is the product of two 64-bit hashes: the packet's, and its receiver's weight.
"""

import struct
from array import array
from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from skyshoal.backend import Context
from skyshoal.randomness import scramble

_WHOLE, _HALF, _MASK = 2.0**64, 2**63, 2**64 - 1
_WORTH_NUMPY = 20
_key = struct.Struct("<Qqq").pack


class Luck:
    def __init__(self, context: Context, network: str) -> None:
        self._seed = context.seed("luck", network)
        self._weights = scramble(self._seed, np.arange(len(context.plan.vehicles) + 1)) | 1
        self._listed: list[int] = self._weights.tolist()

    def lost(self, chance: float, packet_id: int, receivers: Sequence[int]) -> bytes:
        """1 for each receiver that misses the packet, else 0."""
        draw, limit = self._hash(0, packet_id), int(chance * _WHOLE)
        return self._each(receivers, lambda weight: draw * weight & _MASK < limit, "B")

    def later_ns(self, most_ns: int, source: int, sent_ns: int, receivers: Sequence[int]) -> bytes:
        """int64 delays: uniform for each packet, yet never reordering a link.

        A random angle is drawn for each link at knots two jitters apart, and moves between them
        the short way round, so it is uniform at every instant. Folded into a delay, it changes
        at most half as fast as time does.
        """
        span = 2 * most_ns
        knot, into = divmod(sent_ns, span)
        start, part, scale = self._hash(source, knot), into / span, span / _WHOLE
        turn = self._hash(source, knot + 1) - start & _MASK

        def delay(weight: Any) -> Any:
            angle = (start * weight & _MASK) + ((turn * weight + _HALF & _MASK) - 2.0**63) * part
            return abs(angle % _WHOLE - 2.0**63) * scale

        return self._each(receivers, delay, "q")

    def _each(self, receivers: Sequence[int], formula: Callable[[Any], Any], kind: str) -> bytes:
        """The formulas give the same for one weight as for an array of them."""
        if len(receivers) < _WORTH_NUMPY:
            return array(kind, [int(formula(self._listed[each])) for each in receivers]).tobytes()
        drawn: bytes = formula(self._weights.take(receivers)).astype(kind).tobytes()
        return drawn

    def _hash(self, one: int, other: int) -> int:
        return int.from_bytes(blake2b(_key(self._seed, one, other), digest_size=8).digest())
