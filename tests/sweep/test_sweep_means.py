"""Metrics, means and differences, against closed forms and scipy."""

import csv
import json
import math
import re
import shutil
from pathlib import Path

import pytest
from scipy import stats

from skyshoal import Result, Scenario, ScenarioError
from skyshoal_sweep import load, page, sweep
from skyshoal_sweep.labels import scale, short_keys
from skyshoal_sweep.means import Point, compare_with_first_values
from skyshoal_sweep.metrics import fill_absent, metrics

LOSS, COUNT = "networks.air.loss", "vehicles.0.count"

NEVER_HEARD = """
import asyncio, math

async def main(me):
    if me.id == 1:
        me.every(1, lambda: me.broadcast(b"x"))
        return await asyncio.sleep(3)
    try:
        async with asyncio.timeout(3):
            await me.receive()
    except TimeoutError:
        return math.inf
    return me.time
"""


def means_of(results, key):
    return {(row[key], row["metric"]): row["mean"] for row in results.means}


def vehicle(**entries):
    return {"position": [0, 0, 0], "distance": 0, "energy": 0, "result": None} | entries


def test_never_is_an_infinite_mean_with_its_share(tmp_path):
    (tmp_path / "ag.py").write_text(NEVER_HEARD)
    (tmp_path / "s.toml").write_text('[[vehicles]]\ncount = 21\nagent = "ag.py:main"')
    results = sweep(tmp_path / "s.toml", {LOSS: [0, 0.95]}, seeds=4, out=tmp_path / "out", jobs=1)
    times = [row[f"result.{v}"] for row in results.rows[4:] for v in range(2, 22)]
    means = means_of(results, LOSS)
    assert means[0.95, "mean.result"] == math.inf and means[0, "mean.result"] < 3
    assert means[0.95, "not_finite.result"] == pytest.approx(times.count(math.inf) / 80)
    assert means[0, "not_finite.result"] == 0 and means[0.95, "finite_mean.result"] < 3
    assert means[0, "finite_mean.result"] == means[0, "mean.result"]
    assert "0.95,mean.result,inf,,,4" in (results.folder / "means.csv").read_text()
    assert '<td class="number mean">∞' in (results.folder / "report.html").read_text()


def test_a_groups_mean_does_not_depend_on_the_other_groups(tmp_path):
    groups = [{"name": "drones", "position": [0, 0, 9]}, {"backend": "static"}]
    scenario = Scenario(duration=2, vehicles=[group | {"agent": "idle"} for group in groups])
    results = sweep(scenario, {COUNT: [1, 5]}, out=tmp_path, jobs=1)
    drone, fixed = (
        e["energy"] for e in Result(tmp_path / results.rows[0]["folder"]).vehicles.values()
    )
    means = means_of(results, COUNT)
    assert drone > 10 * fixed
    for count in (1, 5):
        assert means[count, "mean.drones.energy"] == pytest.approx(drone)
        assert means[count, "mean.1.energy"] == pytest.approx(fixed)
    assert means[5, "mean.energy"] == pytest.approx((5 * drone + fixed) / 6)


def test_every_number_of_a_summary_is_a_metric():
    flow = {"sent": 8, "delivered": 6, "delay": {"mean": 0.1}, "hops": None}
    summary = {
        "format": 1,
        "warnings": ["text"],
        "world": {"collisions": 2},
        "flows": [flow],
        "networks": {"world": {"backend": "x", "sent": 0, "frames": 7, "dropped": {"loss": 1}}},
        "vehicles": {
            "1": vehicle(energy=30, charged=4, ended="crashed"),
            "2": vehicle(energy=None, charged=2),
            "3": vehicle(energy=None, result=math.nan),
        },
    }
    row = metrics(summary, ["scouts", "scouts", "base"])
    expected = {
        "world.collisions": 2,
        "flows.0.delivery": 0.75,
        "flows.0.delay.mean": 0.1,
        "flows.0.hops": None,
        "networks.world.frames": 7,
        "mean.scouts.energy": 30,
        "mean.scouts.charged": 3,
        "mean.scouts.ended.crashed": 0.5,
        "mean.energy": 30,
        "not_finite.result": 1,
    }
    assert expected.items() <= row.items() and math.isnan(row["mean.result"])
    assert not {"format", "mean.base.energy", "warnings.0"} & row.keys()
    calm = metrics({"vehicles": {"1": vehicle()}}, ["scouts"])
    fill_absent([row, calm])
    assert calm["mean.scouts.ended.crashed"] == 0 and "networks.world.dropped.loss" not in calm


def test_differences_are_paired_over_the_shared_seeds(study):
    results = sweep(study.folder, {LOSS: [0.3, 0.35, 0.4]}, seeds=5, out=study.out, jobs=1)
    first, second, third = (
        [row["air.delivery"] for row in results.rows[start : start + 5]] for start in (0, 5, 10)
    )
    row = next(row for row in study.table("differences.csv") if row["metric"] == "air.delivery")
    assert (row[LOSS], row["against"], row["n"]) == ("0.35", f"{LOSS}=0.3", "5")
    interval = stats.ttest_rel(second, first).confidence_interval()
    assert (float(row["low"]), float(row["high"])) == pytest.approx(interval)
    found = results.difference("air.delivery", {LOSS: 0.4}, {LOSS: 0.35})
    interval = stats.ttest_rel(third, second).confidence_interval()
    assert (found.low, found.high) == pytest.approx(interval)
    with pytest.raises(ScenarioError, match="fits 0 combinations"):
        results.difference("air.delivery", {LOSS: 1}, {LOSS: 0.3})


def test_a_seed_that_failed_on_one_side_is_left_out_of_the_pairs():
    ours = Point({}, {1: {"x": 11}, 2: {"x": 500}, 3: {"x": 31}})
    assert ours.minus(Point({}, {1: {"x": 10}, 3: {"x": 30}}), "x") == (1, 0, 2)


def test_recordings_are_made_when_they_are_wanted_after_all(study):
    bare = sweep(study.folder, out=study.out, recordings=False)
    with pytest.raises(ScenarioError, match="without --no-recordings"):
        Result(study.out / bare.rows[0]["folder"])
    again = sweep(study.folder, out=study.out)
    assert Result(study.out / again.rows[0]["folder"]).digest == bare.rows[0]["digest"]
    assert sweep(study.folder, out=study.out, recordings=False).ran == 0
    assert load(study.out).rows == again.rows


def test_a_sweep_of_format_1_opens_whole(tmp_path):
    """Version 0.2.0 made this folder. Never regenerate it: add another."""
    folder = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "old")
    results = load(folder)
    means = {(row[LOSS], row["metric"]): row for row in results.means}
    with (folder / "means.csv").open() as file:
        for row in csv.DictReader(file):
            for key in ("mean", "low", "high", "n"):
                found = means[float(row[LOSS]), row["metric"]][key]
                assert found == pytest.approx(float(row[key]))
    assert means[0, "mean.1.result.heard"]["mean"] == 10 and len(results.rows) == 4
    for row in results.rows:
        assert len(Result(folder / row["folder"]).table("packets")["time"]) == row["air.attempts"]
    with pytest.raises(ScenarioError, match="not a sweep's folder"):
        load(tmp_path)


def grid_page(speeds):
    """Energy in J of 1,000 × count × speed, where any speed over 20 counts as 20."""
    keys = ["vehicles.0.params.cruise_speed", COUNT]
    points = [
        Point(dict(zip(keys, (speed, count), strict=True)), {0: {"mean.energy": energy}})
        for speed in speeds
        for count in range(1, 10)
        for energy in [1000 * count * min(speed, 20)]
    ]
    compare_with_first_values(points)
    text = page.render("grid", keys, points, [], 0)
    return text, json.loads(re.search("data-figure='(.*?)'", text)[1])


def test_two_keys_have_units_the_best_marked_and_no_line_hidden():
    text, figure = grid_page([5, 20, 30])
    assert "<th>cruise speed</th><th>count</th><th>Mean, kJ</th>" in text
    assert re.findall(r'mean">(\S+) <mark>best', text) == ["5"]
    assert [(line["name"], line["y"][1]) for line in figure["data"]] == [("5", 10), ("20 | 30", 40)]
    assert figure["layout"]["yaxis"]["title"]["text"] == "mean.energy (kJ)"
    (grid,) = grid_page(range(1, 9))[1]["data"]
    assert (grid["type"], grid["z"][2][3]) == ("heatmap", 3 * 4)


def test_short_names_tell_keys_apart():
    keys = [
        "networks.air.loss",
        "networks.sea.loss",
        "vehicles.0.count",
        "vehicles.1.count",
        "inbox",
    ]
    assert list(short_keys(keys).values()) == ["air.loss", "sea.loss", *keys[2:]]


def test_a_routers_drop_reason_that_never_arose_counts_as_zero():
    routers = [{"dropped": {"loop": 6, "no_route": 1}}, {"dropped": {}}, {"control_bytes": 9}]
    rows = [metrics({"networks": {"air": {"sent": 9, "routing": r}}}, []) for r in routers]
    fill_absent(rows)
    # The third router counts no drops at all, so its number is unknown.
    assert [row.get("air.routing.dropped.loop") for row in rows] == [6, 0, None]
    assert [row.get("air.routing.dropped") for row in rows] == [7, 0, None]


def test_the_page_knows_which_end_of_a_worlds_counts_is_best():
    names = ["world.crashes", "world.no_fly_entries", "world.targets_found", "world.targets"]
    assert [scale(name, [1]).best for name in names] == ["lowest", "lowest", "highest", None]
