from skyshoal.testing import NetworkContract


class TestOpenAir(NetworkContract):
    network = {"backend": "wifi"}


class TestUbAnc(NetworkContract):
    network = {"backend": "wifi", "profile": "ub-anc"}


class Test80211n(NetworkContract):
    network = {"backend": "wifi", "standard": "802.11n", "bitrate": 26e6}
