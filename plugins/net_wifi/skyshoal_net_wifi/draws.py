"""Random numbers. Each station has a stream of its own, which follows from the seed and its id."""

import math

import numpy as np

from skyshoal_net_wifi.jit import compiled
from skyshoal_net_wifi.state import Row


@compiled
def uniform(station: Row) -> float:
    """SplitMix64. Above 0 and below 1."""
    station.random += np.uint64(0x9E3779B97F4A7C15)
    bits = station.random
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return (float((bits ^ bits >> np.uint64(31)) >> np.uint64(12)) + 0.5) * 2.0**-52


@compiled
def survives(station: Row, errors: float) -> bool:
    """Whether no error occurs, where that many are expected."""
    return errors == 0 or uniform(station) < math.exp(-errors)


@compiled
def fade(station: Row, shape: float) -> float:
    """Nakagami fading's factor on power: gamma with a mean of 1, after Marsaglia and Tsang."""
    if shape == 1:
        return -math.log(uniform(station))
    # The method needs a shape of 1 or more, so draw for one more, and scale that down.
    scale = math.exp(math.log(uniform(station)) / shape) / shape
    mode = shape + 2 / 3
    while True:
        normal = math.sqrt(-2 * math.log(uniform(station))) * math.cos(math.tau * uniform(station))
        root = 1 + normal / math.sqrt(9 * mode)
        cube = root * root * root
        if cube > 0:
            limit = normal * normal / 2 + mode * (1 - cube + math.log(cube))
            if math.log(uniform(station)) < limit:
                return mode * cube * scale
