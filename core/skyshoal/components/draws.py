"""The random draws behind `loss` and `jitter`. They keep no state, so batching cannot change them.

A draw is the product of two 64-bit hashes, the packet's and its receiver's, so that only the one
multiplication is paid for each attempt.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Context, Send
from skyshoal.randomness import scramble

_THIS_AND_NEXT = np.array([[0], [1]])


class Draws:
    """`counts` has the number of attempts of each packet, and `receiver` an id for each attempt."""

    def __init__(self, context: Context, network: str) -> None:
        self._seed = np.array([context.seed("loss", network)], np.uint64)
        vehicles = np.arange(len(context.plan.vehicles) + 1)
        self._of_source = scramble(context.seed("jitter", network), vehicles)
        self._of_receiver = scramble(context.seed("receiver", network), vehicles) | np.uint64(1)

    def lost(
        self,
        chance: float,
        packets: Sequence[Send],
        counts: list[int],
        receiver: NDArray[np.uint16],
    ) -> NDArray[np.bool_]:
        ids = np.array([packet.id for packet in packets], np.uint64)
        draw = scramble(self._seed, ids).repeat(counts) * self._of_receiver.take(receiver)
        return draw < int(chance * 2.0**64)

    def later_ns(
        self, most_ns: int, packets: Sequence[Send], counts: list[int], receiver: NDArray[np.uint16]
    ) -> NDArray[np.int64]:
        """Delays that are uniform for each packet, yet never reorder a link.

        A random angle is drawn for each link at knots two jitters apart, and moves between them
        the short way round, so it is uniform at every instant. Folded into a delay, it changes
        at most half as fast as time does. A full turn is 2**64, so integers wrap as angles do.
        """
        span = 2 * most_ns
        knot, into = np.divmod([packet.time_ns for packet in packets], span)
        of_source = self._of_source.take([packet.source for packet in packets])
        angles = scramble(of_source, knot + _THIS_AND_NEXT).repeat(counts, axis=1)
        start, end = (angles * self._of_receiver.take(receiver)).view(np.int64)
        angle = start + ((end - start) * (into / span).repeat(counts)).astype(np.int64)
        delay: NDArray[np.float64] = np.abs(angle * (span / 2.0**64))
        return delay.astype(np.int64)
