from skyshoal.testing import NetworkContract


class TestIdeal(NetworkContract):
    network = {"backend": "link"}


class TestWithEverythingOn(NetworkContract):
    network = {"backend": "link", "model": "path_loss", "fading": "rician", "bitrate": 50_000}
