"""The CRC-32 of many payloads at once, as the digest wants it."""

from functools import cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from skyshoal_common.compiled import Runner, Table, kernel

_SHORT = 128
"""Bytes. For a longer payload, a call to zlib costs less than the work."""


class Checksums:
    def __init__(self, runner: Runner) -> None:
        self._add_up = runner.function(_add_up) if runner.compiles else None

    def write(self, payloads: NDArray[np.uint8], sums: NDArray[np.uint32]) -> None:
        if self._add_up and payloads.shape[1] <= _SHORT:
            self._add_up(*_shares(payloads.shape[1]), payloads, sums)
        else:
            sums[:] = list(map(crc32, payloads.view(f"V{payloads.shape[1]}").ravel().tolist()))


@cache
def _shares(size: int) -> tuple[int, NDArray[np.uint32]]:
    """A CRC is linear: that of zeros, and what each value of each byte changes in it."""
    blank = crc32(bytes(size))
    shares = np.zeros((size, 256), np.uint32)
    for bit in range(8):
        alone = np.eye(size, dtype=np.uint8) << bit
        change = np.array([crc32(row) ^ blank for row in alone], np.uint32)
        shares[:, 1 << bit : 2 << bit] = shares[:, : 1 << bit] ^ change[:, None]
    return blank, shares


@kernel
def _add_up(blank: int, shares: Table, payloads: Table, sums: Table) -> None:
    for row in range(len(payloads)):
        total = blank
        for place in range(len(shares)):
            total ^= shares[place, payloads[row, place]]
        sums[row] = total
