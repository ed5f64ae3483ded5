import pytest

from skyshoal.testing import NetworkContract

pytestmark = [pytest.mark.needs("emane"), pytest.mark.unpackaged, pytest.mark.wall_clock]


class TestRfPipe(NetworkContract):
    network = {"backend": "emane"}
    lockstep = False
    warm_up = 0.1
    interval = 0.03
    drain = 1.5


class TestWifi(TestRfPipe):
    network = {"backend": "emane", "model": "ieee80211abg"}
