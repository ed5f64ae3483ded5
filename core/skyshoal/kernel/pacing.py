"""Ties simulated time to the wall clock, and measures how well that holds."""

import math
import time
from collections import Counter

from skyshoal.messages import NEVER, SECOND


class Pacer:
    """Deadlines count from one anchor, so that lateness never adds up to drift."""

    def __init__(self, speed: float) -> None:
        self.lag = 0.0
        self._lags: Counter[int] = Counter()
        self._worst = 0.0
        self.anchor(0, speed)

    def anchor(self, now_ns: int, speed: float) -> None:
        self.speed, self.paced = speed, speed != math.inf
        self._origin_ns, self._wall_ns = now_ns, time.monotonic_ns()

    def allowed_ns(self) -> int:
        """The simulated time that the wall clock has reached."""
        elapsed = (time.monotonic_ns() - self._wall_ns) * self.speed
        return self._origin_ns + int(min(elapsed, NEVER))

    def wait_for(self, time_ns: int, longest: float) -> int:
        """Sleeps until `time_ns` is due, or for `longest` seconds. Returns `allowed_ns`."""
        early = (time_ns - self.allowed_ns()) / self.speed / SECOND
        if early > 0:
            time.sleep(min(early, longest))
        allowed = self.allowed_ns()
        if allowed >= time_ns:
            self.lag = (allowed - time_ns) / self.speed / SECOND
            self._worst = max(self._worst, self.lag)
            self._lags[math.ceil(50 * math.log10(max(self.lag, 1e-6)))] += 1
        return allowed

    def summary(self) -> dict[str, float] | None:
        """Wall seconds late. The percentile is rounded up, by 5% at the most."""
        if not self._lags:
            return None
        left = 0.99 * self._lags.total()
        for bucket in sorted(self._lags):
            left -= self._lags[bucket]
            if left <= 0:
                break
        return {"p99": min(10 ** (bucket / 50), self._worst), "max": self._worst, "last": self.lag}
