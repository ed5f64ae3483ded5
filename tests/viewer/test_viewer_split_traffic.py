"""A second's traffic may come as several blocks: 0.2.0 wrote one for each host of agents."""

from collections import Counter

import numpy as np
import pytest

import skyshoal
from skyshoal.backend import packet_source
from skyshoal_viewer import links
from skyshoal_viewer.report.study import Study


class Split(skyshoal.Result):
    """Odd and even senders' outcomes come in blocks of their own."""

    def blocks(self, *topics):
        for block in super().blocks(*topics):
            if not block.topic.startswith("outcomes/"):
                yield block
                continue
            for parity in (0, 1):
                packets = packet_source(block.columns["packet"]) % 2 == parity
                attempts = packets.repeat(block.columns["count"])
                rows = dict.fromkeys(["receiver", "later_ns", "reason", "rssi_dbm"], attempts)
                rows["reasons"] = slice(None)
                part = {key: each[rows.get(key, packets)] for key, each in block.columns.items()}
                yield block._replace(columns=part)


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    changes = {"duration": 4, "vehicles.0.count": 30}
    changes |= {"networks.air.loss": 0.2, "networks.air.jitter": 0.01}
    result = skyshoal.run("flock", set=changes, out=tmp_path_factory.mktemp("split"))
    return Split(result.folder)


def test_tables_are_in_order_and_totals_are_the_summarys(split, frame_of):
    summary, packets = split.networks["air"], split.table("packets")
    assert (np.diff(packets["sent_at"]) >= 0).all()
    assert (np.diff(split.table("sends")["sent_at"]) >= 0).all()
    fates = {"delivered": summary["delivered"], **summary["dropped"]}
    assert Counter(packets["outcome"]) == Counter(fates, in_flight=summary["in_flight"])
    traffic = Study(split, "").networks["air"]
    assert {"delivered": traffic.delivered, **traffic.dropped} == fates
    assert (traffic.sent, traffic.in_flight) == (summary["sent"], summary["in_flight"])
    so_far = Counter(packets["outcome"][packets["time"] <= 2.5])
    totals = frame_of(split, time=2.5)["networks"][0]["totals"]
    assert Counter(totals["dropped"], delivered=totals["delivered"]) == so_far


@pytest.mark.parametrize("time", [0.9, 2.05, 2.9])
def test_a_vehicles_list_has_its_latest_packets(split, frame_of, time):
    packets = split.table("packets")
    own = ((packets["source"] == 9) | (packets["receiver"] == 9)) & (packets["time"] <= time)
    listed = frame_of(split, time=time, vehicle=9)["detail"]["packets"]
    assert [row["time_ns"] / 1e9 for row in listed] == sorted(packets["time"][own])[::-1][:40]


def test_a_busy_networks_links_come_from_every_host(split, frame_of, monkeypatch):
    monkeypatch.setattr(links, "_ATTEMPTS_TO_DRAW", 200)
    network = frame_of(split, time=2.9)["networks"][0]
    assert network["partial"]
    assert set(network["drops"][::2]) == set(range(1, 31))
