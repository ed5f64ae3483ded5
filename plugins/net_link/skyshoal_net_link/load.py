"""Notices when the packets that `link` carries would saturate a real, shared channel."""

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import SECOND, NetworkContext, Packets
from skyshoal.packets import flow_source

_STRIDE = 53
"""One packet in so many is looked at. It is prime, so as not to fall in step with a swarm."""
_LEAST_SAMPLES = 10
_PLACES = 8
_SATURATED = 0.8
"""The share of the time on the air at which 802.11 loses about a fifth of its broadcasts."""


class LoadWatch:
    """Adds up a sample of airtime, each second or more, within reach of a few of the senders."""

    def __init__(self, context: NetworkContext) -> None:
        self.skip = 0
        """Take each batch's length from this, and call `sample` when it falls below 0."""
        self._context = context
        self._samples: list[tuple[int, int]] = []
        self._since_ns = 0

    def configure(self, reach: NDArray[np.float64] | None, bitrate: float | None) -> None:
        """`reach` has an entry for each vehicle id, or is None where no channel is shared."""
        self._reach, self._bitrate = reach, bitrate

    def sample(self, packets: Packets) -> None:
        chosen = packets.table()[self.skip :: _STRIDE].tolist()
        self.skip %= _STRIDE
        for _, time_ns, _, flow, size, _ in chosen:
            self._samples.append((flow_source(flow), size))
            if time_ns - self._since_ns >= SECOND and len(self._samples) >= _LEAST_SAMPLES:
                load = self._busiest((time_ns - self._since_ns) / SECOND)
                self._samples, self._since_ns = [], time_ns
                if load > _SATURATED:
                    self._warn(load)
                    return

    def _busiest(self, seconds: float) -> float:
        sources, sizes = np.array(self._samples).T
        # Without a bit rate, 802.11g at 6 Mbit/s: 64 bytes of headers, a preamble and a gap.
        airtime = 8 * sizes / self._bitrate if self._bitrate else 8 * (sizes + 64) / 6e6 + 76e-6
        shares = airtime * _STRIDE / seconds
        if self._reach is None or shares.sum() <= _SATURATED:
            return 0.0
        points = self._context.states.position[sources]
        step = 1 + len(points) // _PLACES
        distances = np.linalg.norm(points[::step, None] - points, axis=2)
        heard = distances <= self._reach[sources]
        telling = heard.sum(axis=1) >= _LEAST_SAMPLES
        if self._bitrate:  # then a sender that is alone already waits for its own packets
            telling &= (heard & (sources != sources[::step, None])).any(axis=1)
        return float((heard[telling] @ shares).max(initial=0))

    def _warn(self, load: float) -> None:
        self.skip = 2**62
        rate = "`bitrate`" if self._bitrate else "802.11g's 6 Mbit/s"
        self._context.log(
            f"network {self._context.ledger.network}: at {rate}, vehicles in reach of one spot "
            f"would be on the air about {load:.0%} of the time. A shared channel would saturate, "
            'but `link` has no contention, so it delivers too much. Try backend = "wifi".',
            level="WARNING",
        )
