"""The report's figures, against closed forms and the summary."""

import asyncio
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import skyshoal
from skyshoal.backend import Phase
from skyshoal_viewer.export import export_run
from skyshoal_viewer.replay import Replay
from skyshoal_viewer.report import study
from skyshoal_viewer.report.compare import share_origin, track_errors
from skyshoal_viewer.report.document import write_report
from skyshoal_viewer.report.network_figures import network_plates, worst_links
from skyshoal_viewer.report.study import Study
from skyshoal_viewer.report.vehicle_figures import vehicle_plates
from skyshoal_viewer.scene import Query

pytestmark = pytest.mark.slow


def cells(page, table):
    """The text of each row under a table's head."""
    body = re.search(f'<table id="{table}">.*?</thead>(.*?)</table>', page, re.DOTALL)[1]
    return [[c.strip() for c in re.split("<td[^>]*>", row)[1:]] for row in body.split("<tr>")[1:]]


def test_the_command_writes_one_page_and_every_figure(cli, square, tmp_path):
    done = cli("report", square.folder, "--out", tmp_path, "--pdf")
    assert (done.returncode, done.stderr) == (0, "")
    names = {path.stem for path in tmp_path.glob("figures/*.svg")}
    assert {name.partition("-1-")[0] for name in names} == {
        *("tracks", "height", "speed", "current", "pressure", "timeline", "energy", "distance"),
        *("turning", "packets", "delivery-distance", "delay-cdf", "data-overhead"),
        *("drops-by-reason", "drops-by-link", "series"),
    }
    for name in names:
        ElementTree.parse(tmp_path / "figures" / f"{name}.svg")
        assert (tmp_path / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    page = (tmp_path / "report.html").read_text()
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_totals_equal_the_summarys(lossy, tmp_path):
    ((_, _, sent, attempts, delivered, _, delay, in_flight, dropped),) = cells(
        write_report([lossy], tmp_path).read_text(), "networks"
    )
    air = lossy.networks["air"]
    assert air["in_flight"] > (lossy.table("packets")["outcome"] == "in_flight").sum() > 0
    assert [sent, attempts, delivered, in_flight] == [
        f"{air[key]:,}" for key in ("sent", "attempts", "delivered", "in_flight")
    ]
    assert dropped == ", ".join(f"{count:,} {why}" for why, count in air["dropped"].items())
    assert delay == f"{air['delay']['mean'] * 1000:,.2f}"
    assert (tmp_path / "figures/delivery-rssi.svg").exists()


def test_network_curves_follow_from_the_scenario(square):
    air = Study(square, "").networks["air"]
    distances, delivered, attempts = air.by_distance.curve()
    assert distances == pytest.approx([50, 150], abs=0.1)
    assert (list(delivered), list(attempts)) == ([150, 0], [200, 200])
    delays, shares = air.delay_cdf()
    assert (list(delays), list(shares)) == ([pytest.approx(0.02, rel=0.0012)], [150 / 400])
    assert list(air.payload_bytes) == [0, 0, 0, 0, 200 * 40]
    assert worst_links({"air": air}) == [
        (200, 200, "air", 4, 3, {"out_of_range": 200}),
        (50, 200, "air", 4, 2, {"radio_off": 50}),
    ]


def test_histograms_agree_with_the_packet_table(lossy):
    air, packets = Study(lossy, "").networks["air"], lossy.table("packets")
    delays = (packets["time"] - packets["sent_at"])[packets["outcome"] == "delivered"]
    decided = (packets["outcome"] != "in_flight").sum()
    for limit in np.quantile(delays, [0.1, 0.5, 0.9]):
        exact = (delays <= limit).sum() / decided
        assert np.interp(limit, *air.delay_cdf()) == pytest.approx(exact, abs=0.005)
    rssi, delivered, attempts = air.by_rssi.curve()
    assert not delivered[rssi < -86].any()
    assert delivered[rssi > -84].sum() / attempts[rssi > -84].sum() == pytest.approx(0.9, abs=0.04)


def test_overhead_is_stacked_on_the_networks_own_count(square):
    traffic = {"4": {"data_bytes": 9000, "overhead_bytes": 500}}
    air = square.networks["air"] | {"traffic": traffic}
    run = Study(skyshoal.Result(square.folder, square.summary | {"networks": {"air": air}}), "")
    plate = next(p for p in network_plates([run]) if p.name == "data-overhead")
    bars = [(bar.get_y(), bar.get_height()) for bar in plate.figure.axes[0].patches]
    assert [bar for bar in bars if bar[1]] == [(0, 9000), (9000, 500)]


def test_turning_adds_left_and_right_turns_and_passes_through_south(simulate):
    async def zigzag(me):
        for velocity in [(3, 0, 0), (0, -3, 0), (-3, 0, 0), (0, -3, 0), (0, 0, 0)]:
            me.set_velocity(velocity)
            await asyncio.sleep(10)

    run = Study(simulate(zigzag, position=[0, 0, 10]), "")
    assert run.totals["turning"] == pytest.approx([270], rel=0.05)


def test_phases_of_a_flight_and_the_place_of_a_resting_vehicle(square):
    run = Study(square, "")
    assert list(run.totals["turning"][1:]) == [0, 0, 0]
    times, phases = zip(*run.tracks.phases[1], strict=True)
    assert phases[:4] == (Phase.PARKED, Phase.ARMED, Phase.ACTIVE, Phase.LANDING)
    assert phases[-1] == Phase.PARKED and list(times) == sorted(times)
    assert run.tracks.path(3)[1][-1].tolist() == [150, -9, 0]


def test_a_long_series_is_thinned_evenly_for_each_vehicle(monkeypatch):
    monkeypatch.setattr(study, "_MOST_POINTS", 100)
    series = study.Series(3)
    for times in np.arange(300.0).repeat(2).reshape(-1, 6):
        series.add(times, np.array([1, 2] * 3), -times)
    expected = [[time, -time] for time in range(0, 300, 8)]
    assert {v: points.tolist() for v, points in series.curves().items()} == {
        1: expected,
        2: expected,
    }


async def fly_east(me, wait: float = 0.0):
    await asyncio.sleep(wait)
    await me.takeoff(5)
    await me.goto((40, me.home.north, 5), speed=4)


def test_track_error_of_a_parallel_flight(simulate, cli, tmp_path):
    first, second = simulate(fly_east), simulate(fly_east, position=[0, 3, 0])
    assert cli("report", first.folder, second.folder, "--out", tmp_path).returncode == 0
    page = (tmp_path / "report.html").read_text()
    assert cells(page, "errors") == [[name, *["3.00"] * 6] for name in ("all", "1")]
    assert len(cells(page, "runs")) == 2 and 'id="track-error"' in page


def test_a_late_start_is_an_error_only_at_the_same_time(simulate):
    runs = [Study(simulate(fly_east, params={"wait": wait}), "") for wait in (0, 2)]
    error = track_errors(*runs)[1]
    assert error.same_time.max() == pytest.approx(2 * 4, abs=0.5)
    assert error.since_launch.max() < 0.01 and error.off_path.max() < 0.01


def test_runs_with_different_origins_are_compared_on_the_earth(simulate):
    runs = [
        Study(simulate(fly_east, origin={"lat": lat, "lon": 0, "alt": 0}), "") for lat in (0, 0.001)
    ]
    assert share_origin(*runs)
    assert track_errors(*runs)[1].same_time == pytest.approx(110.574, abs=0.01)


def test_runs_with_next_to_nothing_in_them(simulate, tmp_path):
    async def fail(me):
        raise ValueError("<oops>")

    with pytest.raises(skyshoal.RunFailed) as failure:
        simulate(fail, backend="static")
    failed = failure.value.result
    assert "&lt;oops&gt;" in write_report([failed], tmp_path).read_text()
    blank = shutil.copytree(failed.folder, tmp_path / "blank")
    (blank / "summary.json").unlink()
    (blank / "run.mcap").write_bytes(b"")
    blank = skyshoal.Result(blank)
    assert "no vehicle in common" in write_report([blank, failed], tmp_path).read_text()
    assert b'"time":0.0' in Replay(blank).frame(Query(vehicle=1))
    for format, files in [("csv", 0), ("kml", 1), ("tlog", 0)]:
        assert len(list(export_run(blank, format, tmp_path))) == files


def legend(plate):
    return [text.get_text() for each in plate.figure.legends for text in each.get_texts()]


def test_broadcasts_that_nobody_hears_are_a_share_of_all_attempts(simulate):
    async def beacon(me):
        for _ in range(20 if me.id == 1 else 0):
            await asyncio.sleep(1)
            me.broadcast(b"x")

    away = {"at": 15.5, "action": "set", "network": "air", "values": {"range": 1}}
    run = Study(simulate(beacon, count=3, backend="static", events=[away]), "")
    assert worst_links(run.networks) == [(5, 15 * 2 + 5, "air", 1, 0, {"out_of_range": 5})]
    plate = next(plate for plate in network_plates([run]) if plate.name == "drops-by-link")
    assert [text.get_text() for text in plate.figure.axes[0].texts] == ["14%"]
    assert run.events == [(15.5, "Changed on air: range = 1")]


def test_figures_mark_both_runs_events_and_carry_their_legends(simulate):
    runs = []
    for label, at in (("one", 2), ("two", 3)):
        events = [{"at": time, "action": "radio_off", "vehicles": [1]} for time in (1, at)]
        runs.append(Study(simulate(fly_east, events=events), label))
    plates = {plate.name: plate for plate in vehicle_plates(runs)}
    dotted = [line for line in plates["speed"].figure.axes[0].lines if line.get_linestyle() == ":"]
    assert [line.get_xdata()[0] for line in dotted] == [1, 2, 3]
    events = ["event", "event in one", "event in two"]
    assert legend(plates["speed"]) == ["vehicle 1", "one", "two", *events]
    assert legend(plates["tracks"]) == ["vehicle 1", "one", "two", "start", "end"]
    assert legend(plates["timeline"])[-2:] == ["upper bar: one", "lower bar: two"]


def test_means_by_group_leave_out_unknown_energy(run):
    groups = [
        {"name": "drones", "count": 3, "position": [0, 0, 9]},
        {"count": 9, "backend": "static"},
    ]
    result = run(skyshoal.Scenario(duration=2, vehicles=[g | {"agent": "idle"} for g in groups]))
    for vehicle, entry in result.vehicles.items():
        entry["energy"] = {1: 4000, 2: 2000}.get(vehicle)
    study = Study(result, "")
    means = {group: (count, mean[1]) for group, (count, mean) in study.group_means().items()}
    assert means["drones"] == (3, 3) and means["1"][0] == 9 and np.isnan(means["1"][1])
    plates = {plate.name: plate for plate in vehicle_plates([study])}
    assert legend(plates["tracks"]) == ["drones (3)", "group 1 (9)"]
    assert "unknown for 10" in plates["energy"].caption
