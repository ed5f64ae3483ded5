from skyshoal.testing import SensorContract


class TestCurrent(SensorContract):
    sensor = {"backend": "current"}


class TestBaro(SensorContract):
    sensor = {"backend": "baro"}


class TestGps(SensorContract):
    sensor = {"backend": "gps"}


class TestDepth(SensorContract):
    sensor = {"backend": "depth"}
    vehicle = {"backend": "auv", "position": [0, 0, -10]}
