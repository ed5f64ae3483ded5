import pytest

from skyshoal.testing import VehicleContract

pytestmark = [pytest.mark.needs("X-Plane stand-in"), pytest.mark.slow]


class TestHelicopter(VehicleContract):
    vehicle = {"backend": "xplane", "standin": True, "timeout": 60}


class TestFixedWing(VehicleContract):
    vehicle = {
        "backend": "xplane",
        "standin": True,
        "timeout": 60,
        "aircraft": "fixed_wing",
        "rate": 20,
    }
    stops, speed, leg, tolerance, settle = False, 42, 1600, 450, 30
