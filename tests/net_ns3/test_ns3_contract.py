import pytest

from skyshoal.testing import NetworkContract

pytestmark = [pytest.mark.needs("ns-3"), pytest.mark.slow]


class TestOpenAir(NetworkContract):
    network = {"backend": "ns3"}


class TestUbAnc(NetworkContract):
    network = {"backend": "ns3", "profile": "ub-anc"}


class TestAodv(NetworkContract):
    network = {"backend": "ns3", "routing": "aodv"}
    drain = 1.0


class Test80211n(NetworkContract):
    network = {"backend": "ns3", "standard": "802.11n", "bitrate": 26e6}


class Test802154(NetworkContract):
    network = {"backend": "ns3", "standard": "802.15.4"}
