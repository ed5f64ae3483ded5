import pytest

from skyshoal_routing.testing import RouterContract

pytestmark = pytest.mark.slow


class TestFlood(RouterContract):
    routing = "flood"


class TestGeographic(RouterContract):
    routing = "geographic"


class TestCarry(RouterContract):
    routing = "carry"


class TestOracle(RouterContract):
    routing = "oracle"
