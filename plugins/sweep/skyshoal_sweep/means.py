"""Means over seeds, and paired differences between combinations, with 95% intervals."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from skyshoal_sweep.metrics import average
from skyshoal_sweep.tables import Row, as_text


class Mean(NamedTuple):
    mean: float
    margin: float | None
    """Half the width of the interval. A single value has none, nor has a mean that is infinite."""
    n: int

    @property
    def low(self) -> float | None:
        return None if self.margin is None else self.mean - self.margin

    @property
    def high(self) -> float | None:
        return None if self.margin is None else self.mean + self.margin


class Point:
    """One combination of the varied keys, with the metrics of its good runs by seed."""

    def __init__(self, values: dict[str, Any], runs: Mapping[int, Row]) -> None:
        self.values = values
        samples: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for seed, row in runs.items():
            for metric, value in row.items():
                if value is not None:
                    samples[metric][seed] = value
        self._samples = dict(samples)
        self.means = {name: _mean(list(each.values())) for name, each in samples.items()}
        self.differences: dict[str, dict[str, Mean]] = {}
        """By varied key and metric: from the combination that has that key's first value."""

    def minus(self, other: "Point", metric: str) -> Mean | None:
        """Seed by seed, so that the luck which both runs of a seed share cancels."""
        ours, theirs = self._samples.get(metric, {}), other._samples.get(metric, {})
        pairs = [value - theirs[seed] for seed, value in ours.items() if seed in theirs]
        return _mean(pairs) if pairs else None


def compare_with_first_values(points: Sequence[Point]) -> None:
    """Fills in each point's `differences`."""
    for key in points[0].values if points else ():
        first = points[0].values[key]
        bases = {_others(p, key): p for p in points if repr(p.values[key]) == repr(first)}
        for point in points:
            if (base := bases.get(_others(point, key), point)) is not point:
                found = {metric: point.minus(base, metric) for metric in point.means}
                point.differences[key] = {name: mean for name, mean in found.items() if mean}


def mean_rows(points: Sequence[Point]) -> Iterator[Row]:
    for point in points:
        for metric, mean in point.means.items():
            yield point.values | {"metric": metric, "mean": mean.mean} | _interval(mean)


def difference_rows(points: Sequence[Point]) -> Iterator[Row]:
    for point in points:
        for key, means in point.differences.items():
            against = f"{key}={as_text(points[0].values[key])}"
            for metric, mean in means.items():
                about = {"metric": metric, "against": against, "difference": mean.mean}
                yield point.values | about | _interval(mean)


def _interval(mean: Mean) -> Row:
    return {"low": mean.low, "high": mean.high, "n": mean.n}


def _others(point: Point, key: str) -> str:
    return repr([value for name, value in point.values.items() if name != key])


def _mean(values: Sequence[float]) -> Mean:
    from scipy.special import stdtrit

    n = len(values)
    # Adding equal values can round, and a constant should have an interval of exactly 0.
    mean = float(values[0]) if len(set(values)) == 1 else average(values)
    if n == 1 or not math.isfinite(mean):
        return Mean(mean, None, n)
    deviation = math.hypot(*(value - mean for value in values)) / math.sqrt(n - 1)
    return Mean(mean, float(stdtrit(n - 1, 0.975)) * deviation / math.sqrt(n), n)
