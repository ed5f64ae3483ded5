"""The random draws behind `loss` and `jitter`. They keep no state, so batching cannot change them.

A draw is the product of two 64-bit hashes, the packet's and its receiver's, so that only the one
multiplication is paid for each attempt.
"""

import math
from array import array
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Context
from skyshoal.messages import packet_id, packet_source
from skyshoal.packets import Outcomes, flow_source, read_times_and_ids
from skyshoal.randomness import scramble

_THIS_AND_NEXT = np.array([[0], [1]])
_MASK = 2**64 - 1
_ALMOST_ALL = math.nextafter(2.0**64, 0)
_FEW, _FEW_ATTEMPTS = 12, 50
"""Up to this many packets and attempts, a loop costs less than calling numpy."""


class Draws:
    def __init__(self, context: Context, network: str) -> None:
        vehicles = np.arange(len(context.plan.vehicles) + 1)
        own_ids = context.own_ids(vehicles)
        # Mixed into a packet's id, this also gives it the sender that it has in its own replica.
        renaming = packet_id(vehicles ^ own_ids, 0).astype(np.uint64)
        self._keys = context.seeds("loss", network) ^ renaming
        self._key_list: list[int] = self._keys.tolist()
        self._of_source = scramble(context.seeds("jitter", network), own_ids)
        self._of_receiver = scramble(context.seeds("receiver", network), own_ids) | np.uint64(1)
        self._weights: list[int] = self._of_receiver.tolist()

    def set_chance(self, chance: float | NDArray[np.float64]) -> None:
        """Of losing an attempt: one for all, or one for each sender's id."""
        limits = np.minimum(np.broadcast_to(chance, len(self._keys)) * 2.0**64, _ALMOST_ALL)
        self._limits = np.where(np.equal(chance, 1), np.uint64(_MASK), limits.astype(np.uint64))
        self._limit_list: list[int] = self._limits.tolist()

    def lost(self, outcomes: Outcomes) -> bytes:
        """1 for each attempt that is lost, and 0 for the others."""
        if len(outcomes.counts) > 8 * _FEW or len(outcomes.receivers) > 2 * _FEW_ATTEMPTS:
            ids, repeats = outcomes.packets.table()["id"], outcomes.attempts_each()
            source = packet_source(ids)
            draws = _hash(ids.astype(np.uint64) ^ self._keys.take(source)).repeat(repeats)
            limits = self._limits.take(source).repeat(repeats)
            return (draws * self._weigh(outcomes) < limits).tobytes()  # type: ignore[no-any-return]
        weights = map(self._weights.__getitem__, array("H", outcomes.receivers))
        lost = bytearray()
        for (_, _, packet), count in zip(
            read_times_and_ids(outcomes.packets.rows), array("q", outcomes.counts), strict=False
        ):
            sender = packet_source(packet)
            draw, limit = _hash(packet ^ self._key_list[sender]), self._limit_list[sender]
            for weight in islice(weights, count):
                lost.append(draw * weight & _MASK < limit)
        return bytes(lost)

    def _weigh(self, outcomes: Outcomes) -> NDArray[np.uint64]:
        return self._of_receiver.take(np.frombuffer(outcomes.receivers, np.uint16))

    def later_ns(self, most_ns: int, outcomes: Outcomes) -> NDArray[np.int64]:
        """Delays that are uniform for each packet, yet never reorder a link.

        A random angle is drawn for each link at knots two jitters apart, and moves between them
        the short way round, so it is uniform at every instant. Folded into a delay, it changes
        at most half as fast as time does. A full turn is 2**64, so integers wrap as angles do.
        """
        rows, counts = outcomes.packets.table(), outcomes.attempts_each()
        span = 2 * most_ns
        knot, into = np.divmod(rows["sent_ns"], span)
        of_source = self._of_source.take(flow_source(rows["flow"]))
        angles = scramble(of_source, knot + _THIS_AND_NEXT).repeat(counts, axis=1)
        start, end = (angles * self._weigh(outcomes)).view(np.int64)
        angle = start + ((end - start) * (into / span).repeat(counts)).astype(np.int64)
        delay: NDArray[np.float64] = np.abs(angle * (span / 2.0**64))
        return delay.astype(np.int64)


def _hash(key: Any) -> Any:
    """Two rounds of multiplying and folding, for one integer or for an array of them."""
    bits = key * 0x9E3779B97F4A7C15 & _MASK
    bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9 & _MASK
    return bits ^ bits >> 32
