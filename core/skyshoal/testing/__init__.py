"""The contract that every backend must meet, as pytest classes. Subclass one and set its table:

class TestMine(NetworkContract):
    network = {"backend": "mine"}
"""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("base", "networks", "sensors", "vehicles"))
)

from skyshoal.testing.base import Contract, assert_conserved  # noqa: E402
from skyshoal.testing.networks import NetworkContract  # noqa: E402
from skyshoal.testing.sensors import SensorContract  # noqa: E402
from skyshoal.testing.vehicles import VehicleContract  # noqa: E402

__all__ = ["Contract", "NetworkContract", "SensorContract", "VehicleContract", "assert_conserved"]
