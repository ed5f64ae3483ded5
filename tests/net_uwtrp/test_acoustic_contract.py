from skyshoal.testing import NetworkContract


class TestAloha(NetworkContract):
    network = {"backend": "aloha"}
    height, spacing, interval, drain = -20.0, 100.0, 1.0, 3.0


class TestRing(TestAloha):
    network = {"backend": "uwtrp"}
    drain = 10.0
