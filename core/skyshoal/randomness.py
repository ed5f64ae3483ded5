"""Random numbers that follow from the seed and a stable name, and from nothing else.

`Dice` is stateless: a draw is a hash of its keys (say a packet's id and its receiver), so it
cannot depend on how a run is cut into windows, or on which other vehicles exist.
"""

import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

_GOLDEN, _FIRST, _SECOND, _30, _27, _31, _11, _32 = (
    np.array(constant, np.uint64)
    for constant in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 30, 27, 31, 11, 32)
)


def derive_seed(seed: int, *name: object) -> int:
    digest = hashlib.blake2b(repr((seed, *name)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def scramble(start: int | NDArray[np.uint64], *keys: ArrayLike) -> NDArray[np.uint64]:
    """Hashes integer keys element by element, with SplitMix64's finaliser."""
    state = np.array(start, np.uint64, ndmin=1, copy=None)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint64, copy=False) * _GOLDEN
        state ^= state >> _30
        state *= _FIRST
        state ^= state >> _27
        state *= _SECOND
        state ^= state >> _31
    return state


class Dice:
    """Draws one number for each element of the keys, which are integers that broadcast."""

    def __init__(self, seed: int | NDArray[np.uint64], *name: object) -> None:
        """An array holds seeds that are already derived, and broadcasts with the keys."""
        is_derived = isinstance(seed, np.ndarray)
        self._seed = np.array(seed if is_derived else [derive_seed(int(seed), *name)], np.uint64)

    def uniform(self, *keys: ArrayLike) -> NDArray[np.float64]:
        """Above 0 and below 1."""
        return ((scramble(self._seed, *keys) >> _11) | 1) * 2.0**-53

    def normal(self, *keys: ArrayLike) -> NDArray[np.float64]:
        bits = scramble(self._seed, *keys)
        radius = np.sqrt(-2 * np.log(((bits >> _32) + 0.5) * 2.0**-32))
        normal: NDArray[np.float64] = radius * np.cos(bits.astype(np.uint32) * (np.pi * 2.0**-31))
        return normal
