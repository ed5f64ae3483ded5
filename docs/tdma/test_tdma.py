from pathlib import Path
from typing import ClassVar

import pytest

import skyshoal
from skyshoal.testing import NetworkContract


class TestTdma(NetworkContract):
    network: ClassVar = {"backend": "tdma"}


def test_the_mean_delay_is_that_of_queueing_theory(tmp_path):
    changes = {"duration": 600, "vehicles.0.params.rate": 10}
    result = skyshoal.run(Path(__file__).parent, out=tmp_path, set=changes)
    frame, slot, load = 0.05, 0.01, 0.5
    expected = frame / (2 * (1 - load)) + slot
    assert result.networks["air"]["delay"]["mean"] == pytest.approx(expected, rel=0.03)
