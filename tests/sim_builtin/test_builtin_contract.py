from skyshoal.testing import VehicleContract


class TestMultirotor(VehicleContract):
    vehicle = {"backend": "multirotor"}


class TestMultirotorInWind(VehicleContract):
    vehicle = {"backend": "multirotor", "wind": [3, -2, 0], "gusts": 0.3}


class TestRover(VehicleContract):
    vehicle = {"backend": "rover"}
    flies = False


class TestAuv(VehicleContract):
    vehicle = {"backend": "auv", "position": [0, 0, -10], "current": [0.2, 0.1, 0]}
    flies, speed, settle = False, 1.5, 15


class TestPlane(VehicleContract):
    vehicle = {"backend": "plane"}
    stops, speed, leg, tolerance, settle = False, 18, 400, 60, 12
