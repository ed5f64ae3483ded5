"""The random draws behind `loss` and `jitter`. They keep no state, so batching cannot change them.

A draw is the product of two 64-bit hashes, the packet's and its receiver's, so that only the one
multiplication is paid for each attempt.
"""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Context, Fate
from skyshoal.randomness import scramble

_THIS_AND_NEXT = np.array([[0], [1]])
_MASK = 2**64 - 1
_FEW, _FEW_ATTEMPTS = 12, 50
"""Up to this many packets and attempts, a loop costs less than calling numpy."""


def attempts(fates: Sequence[Fate]) -> tuple[list[int], NDArray[np.uint16]]:
    """How many attempts each fate has, and the receiver of each attempt."""
    receivers = [fate.receivers for fate in fates]
    return [len(ids) >> 1 for ids in receivers], np.frombuffer(b"".join(receivers), np.uint16)


class Draws:
    def __init__(self, context: Context, network: str) -> None:
        self._seed = context.seed("loss", network)
        vehicles = np.arange(len(context.plan.vehicles) + 1)
        self._of_source = scramble(context.seed("jitter", network), vehicles)
        self._of_receiver = scramble(context.seed("receiver", network), vehicles) | np.uint64(1)
        self._weights: list[int] = self._of_receiver.tolist()

    def lost(self, chance: float, fates: Sequence[Fate]) -> bytes:
        """1 for each attempt that is lost, and 0 for the others."""
        limit, weights = int(chance * 2.0**64), self._weights
        if len(fates) > _FEW or sum([len(fate.receivers) for fate in fates]) > 2 * _FEW_ATTEMPTS:
            counts, receiver = attempts(fates)
            ids = np.array([fate.packet.id for fate in fates], np.uint64)
            draw = self._hash(ids).repeat(counts) * self._of_receiver.take(receiver)
            return bytes(draw < limit)
        lost = bytearray()
        for fate in fates:
            draw = self._hash(fate.packet.id)
            for vehicle in array("H", fate.receivers):
                lost.append(draw * weights[vehicle] & _MASK < limit)
        return bytes(lost)

    def _hash(self, packet: Any) -> Any:
        """Two rounds of multiplying and folding, for one integer or for an array of them."""
        bits = (packet ^ self._seed) * 0x9E3779B97F4A7C15 & _MASK
        bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9 & _MASK
        return bits ^ bits >> 32

    def later_ns(self, most_ns: int, fates: Sequence[Fate]) -> NDArray[np.int64]:
        """Delays that are uniform for each packet, yet never reorder a link.

        A random angle is drawn for each link at knots two jitters apart, and moves between them
        the short way round, so it is uniform at every instant. Folded into a delay, it changes
        at most half as fast as time does. A full turn is 2**64, so integers wrap as angles do.
        """
        packets, (counts, receiver) = [fate.packet for fate in fates], attempts(fates)
        span = 2 * most_ns
        knot, into = np.divmod([packet.time_ns for packet in packets], span)
        of_source = self._of_source.take([packet.source for packet in packets])
        angles = scramble(of_source, knot + _THIS_AND_NEXT).repeat(counts, axis=1)
        start, end = (angles * self._of_receiver.take(receiver)).view(np.int64)
        angle = start + ((end - start) * (into / span).repeat(counts)).astype(np.int64)
        delay: NDArray[np.float64] = np.abs(angle * (span / 2.0**64))
        return delay.astype(np.int64)
