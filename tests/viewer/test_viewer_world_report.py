"""The report and the page's frames of a real run with a world, routing and flows."""

import json
import shutil

import numpy as np
import pytest

import skyshoal
from skyshoal_viewer.replay import Replay
from skyshoal_viewer.report.document import write_report
from skyshoal_viewer.report.flow_figures import flow_plates
from skyshoal_viewer.report.network_figures import network_plates
from skyshoal_viewer.report.study import Study
from skyshoal_viewer.report.world_figures import detection_plates, encounter_plates
from skyshoal_viewer.scene import Query

# Vehicle 1 flies east at 10 m/s. It passes 1.5 m from vehicle 2 at 3 s and through vehicle 3 at
# 6 s, and its camera, which covers 20 m, reaches the first target at 6.5 s. Vehicles 4 to 6 are a
# chain far away, and nobody reaches 7.
TRACKS = "time,vehicle,east,north,up\n0,1,0,0,20\n12,1,120,0,20\n"
SCENARIO = """
duration = 12
networks.air = { range = 100, routing = "oracle", delay = 0.02 }
sensors.camera = { range = 100, field_of_view = 1.5708, false_alarms = 0.2 }
flows = [
  { source = 4, destination = 6, rate = 2, size = 100, stop = 10 },
  { source = 4, destination = 7, rate = 1, size = 10, stop = 10 },
]

[world]
obstacles = [{ footprint = [[20, 50], [30, 50], [30, 60], [20, 60]], height = 30 }]
targets = [{ positions = [[85, 0, 0], [0, 300, 0]] }]

[[vehicles]]
mobility = { model = "trace", file = "tracks.csv" }
sensors = ["camera"]

[[vehicles]]
backend = "static"
agent = "idle"
positions = [
  [30, 1.5, 20], [60, 0, 20], [0, 900, 20], [90, 900, 20], [180, 900, 20], [900, 900, 20],
]
"""


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    (folder / "tracks.csv").write_text(TRACKS)
    (folder / "town.toml").write_text(SCENARIO)
    return skyshoal.run(folder / "town.toml", out=folder / "town")


def drawn(plates, result):
    return {plate.name: plate.figure.axes[0] for plate in plates([Study(result, "town")])}


def curves(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def test_flows_show_their_delivery_delay_hops_and_cost(town):
    figures = drawn(flow_plates, town)
    heights = {name: [bar.get_height() for bar in axes.patches] for name, axes in figures.items()}
    assert heights["flow-delivery"] == [1, 0]
    assert heights["flow-delay"] == pytest.approx([20, np.nan], abs=2, nan_ok=True)
    assert heights["flow-hops"] == pytest.approx([2, np.nan], nan_ok=True)
    sizes = [bar.get_width() for bar in figures["routing-cost"].patches]
    assert sizes[:2] == [20 * 100 + 10 * 10, 20 * 100]


def test_encounters_show_when_how_close_and_where(town):
    figures = drawn(encounter_plates, town)
    assert {label: points.tolist() for label, points in curves(figures["encounters"]).items()} == {
        "near misses": [[0, 0], [pytest.approx(3), 1], [12, 1]],
        "collisions": [[0, 0], [pytest.approx(6), 1], [12, 1]],
    }
    bars = [bar for bar in figures["closest-approach"].patches if bar.get_height()]
    assert [bar.get_center()[0] for bar in bars] == pytest.approx([0, 1.5], abs=0.1)
    places = np.vstack([line.get_xydata() for line in figures["encounter-map"].lines])
    assert places == pytest.approx(np.array([(30, 0.75), (60, 0)]), abs=0.8)


def test_targets_are_found_once_and_false_alarms_find_none(town):
    figures = drawn(detection_plates, town)
    assert curves(figures["targets-found"])["found"].tolist() == [
        [0, 0],
        [pytest.approx(6.5, abs=0.15), 1],
        [12, 1],
    ]
    seen = town.table("camera.detections")
    totals = {label: points[-1, 1] for label, points in curves(figures["detections"]).items()}
    assert totals["targets"] == pytest.approx(40, abs=2)
    assert totals["false alarms"] == (seen["id"] == -1).sum() > 10
    assert sum(totals.values()) == len(seen["id"])
    axes = figures["target-map"]
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[85, 0]], [[0, 300]]]
    axes.figure.draw_without_rendering()
    assert axes.viewLim.contains(85, 0) and axes.viewLim.contains(0, 300)
    assert len(axes.collections[0].get_paths()) == 1


def test_a_run_is_compared_with_one_that_has_no_world_or_flows(town, square):
    studies = [Study(square, "square"), Study(town, "town")]
    sections = flow_plates, encounter_plates, detection_plates
    assert not [plate for plates in sections for plate in plates(studies[:1])]
    assert {plate.name for plates in sections for plate in plates(studies)} == {
        *("flow-delivery", "flow-delay", "flow-hops", "routing-cost"),
        *("encounters", "closest-approach", "encounter-map-2"),
        *("targets-found", "detections", "target-map-2"),
    }


def test_a_crashed_run_keeps_the_figures_that_need_no_summary(town, tmp_path):
    shutil.copytree(town.folder, tmp_path / "run", ignore=shutil.ignore_patterns("summary.json"))
    crashed = skyshoal.Result(tmp_path / "run")
    assert not drawn(flow_plates, crashed)
    assert "encounters" in drawn(encounter_plates, crashed)
    assert "targets-found" in drawn(detection_plates, crashed)


def test_the_page_has_a_row_for_each_flow(town, tmp_path):
    page = write_report([town], tmp_path).read_text()
    assert "4 to 6" in page and "4 to 7" in page and "1 of 2" in page


def test_packets_with_no_delay_leave_the_delay_axis_logarithmic(town):
    study = Study(town, "town")
    study.networks["air"].delay_cdf = lambda: (np.array([0, 0.001, 2]), np.array([0.5, 0.9, 1]))
    (axes,) = [p.figure.axes[0] for p in network_plates([study]) if p.name == "delay-cdf"]
    assert axes.get_xscale() == "log"
    assert axes.lines[0].get_xydata()[1].tolist() == [axes.get_xlim()[0], 0.5]


@pytest.mark.parametrize("time", [2.9, 3.1, 4.9, 5.1, 6.2, 6.8, 9.9, 10.1])
def test_a_replay_is_right_within_and_between_blocks(town, time):
    frame = Replay(town).scene.frame(round(time * 1e9), Query(time=time))
    own = frame["vehicles"]["vehicle"] == 1
    assert frame["vehicles"]["east"][own] == pytest.approx(10 * time, abs=1.01)
    assert len(frame["encounters"]) == (time > 3) + (time > 6)
    assert frame["targets"]["found"].tolist() == [time > 6.5, False]
    packets = town.table("packets")
    arrived = (packets["outcome"] == "delivered") & (packets["time"] <= time)
    assert frame["networks"][0]["totals"]["delivered"] == arrived.sum()


def test_a_routed_packet_shows_its_hops(town):
    packets = town.table("packets")
    packet = int(packets["packet"][packets["outcome"] == "delivered"][0])
    hops = json.loads(Replay(town).frame(Query(time=11, network="air", packet=packet)))["hops"]
    assert [(hop["sender"], hop["receiver"]) for hop in hops] == [(4, 5), (5, 6)]
