from skyshoal.testing import NetworkContract


class TestOnLoopback(NetworkContract):
    network = {"backend": "udp"}
    lockstep = False
    may_say_unknown = True
    warm_up = 0.1
    interval = 0.02
    drain = 1.5
