from zlib import crc32

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skyshoal_common.compiled import Runner
from skyshoal_swarm.checksums import Checksums


@given(st.integers(1, 200), st.integers(0, 99), st.booleans())
def test_checksums_are_zlibs(size, seed, compiles):
    payloads = np.random.default_rng(seed).integers(0, 256, (9, size), np.uint8)
    payloads[0], payloads[1, size // 2 :] = 0, 0
    sums = np.zeros(len(payloads), np.uint32)
    Checksums(Runner(compiles)).write(payloads, sums)
    assert sums.tolist() == [crc32(row.tobytes()) for row in payloads]
