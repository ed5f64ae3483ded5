import json
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink import mavwp
from scipy import ndimage

from skyshoal.scenario import Origin
from skyshoal_planner.areas.cells import Area
from skyshoal_planner.areas.reading import read_area
from skyshoal_planner.grid import measure
from skyshoal_planner.planning import plan_tours

pytestmark = pytest.mark.slow

MAPS = Path(__file__).parent / "maps"


def energy(points):
    """The published cost, worked out afresh from points in metres."""
    steps = np.diff(np.array(points) @ [1, 1j])
    return (
        0.1164 * np.abs(steps).sum()
        + 0.0173 * np.abs(np.angle(steps[1:] / steps[:-1], deg=True)).sum()
    )


@pytest.mark.parametrize(
    ("name", "most"), [("a", 161.523 * 1.01), ("b", 163.035 * 1.01), ("c", 199.45)]
)
def test_the_default_method_reaches_the_references_visiting_each_cell_once(name, most):
    area = read_area(MAPS / f"{name}.txt", 10)
    (tour,) = plan_tours(area, 10, 1).tours
    assert tour[0] == tour[-1] == (14, 7) and sorted(tour[1:]) == sorted(area.cells)
    assert energy(np.array(tour) * 10) == pytest.approx(measure(tour, 10)[0])
    assert measure(tour, 10)[0] <= most


def test_exact_proves_the_known_optimum_from_a_poor_start():
    planned = plan_tours(read_area(MAPS / "b.txt", 10), 10, 1, "exact", time_limit=200, effort=0)
    assert measure(planned.tours[0], 10) == pytest.approx((163.035, 1200, 1350))
    assert planned.bounds[0] == pytest.approx(163.035, abs=0.02)


@settings(max_examples=120)
@given(
    st.integers(1, 8),
    st.integers(1, 8),
    st.floats(0, 0.45),
    st.integers(1, 4),
    st.integers(0, 3),
    st.sampled_from(["lkh-d", "dls"]),
    st.integers(0, 999),
)
def test_every_reachable_cell_is_covered_and_no_leg_touches_an_obstacle(
    wide, high, blocked, drones, starts, method, seed
):
    rng = np.random.default_rng(seed)
    free = rng.random((wide, high)) >= blocked
    free[-1, -1] = True
    cells = list(map(tuple, np.argwhere(free).tolist()))
    area = Area(cells, [cells[i] for i in rng.integers(len(cells), size=starts)], Origin())
    planned = plan_tours(area, 10, drones, method, effort=0.005)
    parts, _ = ndimage.label(free)
    reachable = {cell for cell in cells if parts[cell] in {parts[t[0]] for t in planned.tours}}
    assert {cell for tour in planned.tours for cell in tour} == reachable
    assert set(planned.unreachable) == set(cells) - reachable
    for tour in planned.tours:
        assert tour[0] == tour[-1]
        for (x, y), (to_x, to_y) in pairwise(tour):
            assert max(abs(x - to_x), abs(y - to_y)) == 1
            assert free[x, to_y] and free[to_x, y] and free[to_x, to_y]
    assert plan_tours(area, 10, drones, method, effort=0.005) == planned


def test_drones_share_the_energy_evenly():
    planned = plan_tours(read_area(MAPS / "b.txt", 10), 10, 3, effort=0.2)
    costs = [measure(tour, 10)[0] for tour in planned.tours]
    assert max(costs) < 1.1 * np.mean(costs)


def test_pymavlink_reads_the_missions_and_the_scenario_flies_them(cli, run, tmp_path):
    (tmp_path / "field.txt").write_text("S...#.\n.#..#.\n...S#.\n")
    done = cli("plan", "field.txt", "--out", "plan")
    assert done.returncode == 0 and "3 cells are unreachable" in done.stderr
    plan = json.loads((tmp_path / "plan/plan.json").read_text())
    assert plan["cost"] == pytest.approx(sum(map(energy, plan["tours"])))
    assert (tmp_path / "plan/plan.png").read_bytes().startswith(b"\x89PNG")
    states = run(tmp_path / "plan").table("states")
    for number, tour in enumerate(plan["tours"]):
        loader = mavwp.MAVWPLoader()
        loader.load(str(tmp_path / f"plan/mission_{number}.txt"))
        assert [item.command for item in loader.wpoints] == [16, 22, *[16] * (len(tour) - 1), 21]
        own = states["vehicle"] == number + 1
        for item, (east, north) in zip(loader.wpoints[1:], tour, strict=False):
            assert (
                math.dist(((item.y + 78.789) * 81_541, (item.x - 43.0008) * 111_093), (east, north))
                < 0.05
            )
            assert np.hypot(states["east"][own] - east, states["north"][own] - north).min() < 1.5


def test_the_examples_route_with_fewer_turns_takes_less_energy(run):
    baseline, ours = run("coverage").results.values()
    assert (ours["distance"], ours["turn_degrees"]) == pytest.approx((1080, 2070), abs=0.5)
    assert ours["energy"] < 0.95 * baseline["energy"]
    # Between the multirotor's power at 5 m/s and in a hover.
    assert 242 < ours["energy"] / ours["time"] < 284
