"""Placement and the mobility models, against their closed forms."""

import asyncio

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

from skyshoal import RunFailed, Scenario, ScenarioError
from skyshoal.settings import load
from skyshoal_mobility.mobility import Mobility
from skyshoal_mobility.placement import Placement
from skyshoal_swarm import Swarm

BOX = [[0, 0, 30], [1000, 1000, 30]]
PLACEMENT = load(Placement, {"box": BOX}, "placement")


def tracks(count=1000, only=None, **keys):
    mobility = load(Mobility, keys, "mobility")
    return mobility.tracks(PLACEMENT.points(count, 1), 2, PLACEMENT, only)


def test_placement_is_uniform_keeps_its_distance_and_grows_by_adding():
    points = PLACEMENT.points(3000, 5)
    assert all(stats.kstest(axis / 1000, "uniform").pvalue > 0.01 for axis in points.T[:2])
    assert pdist(points).min() >= 3 and (points[:, 2] == 30).all()
    assert (PLACEMENT.points(100, 5) == points[:100]).all()
    assert (PLACEMENT.points(100, 6) != points[:100]).any()


def test_random_waypoint_spends_the_known_share_of_its_time_paused():
    # The mean distance between two points of a unit square is 0.5214.
    position, velocity = tracks(speed=10, pause=30).at(2000)
    speed = np.linalg.norm(velocity, axis=1)
    assert (speed == 0).mean() == pytest.approx(30 / (30 + 52.14), abs=0.04)
    assert speed[speed > 0] == pytest.approx(10)
    assert position.min() >= 0 and position.max() <= 1000


def test_slow_legs_last_longer_so_the_mean_speed_is_the_logarithmic_mean():
    velocity = tracks(least_speed=2, speed=20).at(3000)[1]
    assert np.linalg.norm(velocity, axis=1).mean() == pytest.approx(18 / np.log(10), rel=0.05)


def test_gauss_markov_has_its_mean_deviation_and_memory():
    movers = tracks(model="gauss_markov", speed=10, memory=0.7, box=[[-1e6] * 3, [1e6] * 3])
    first, second = (np.hypot(*movers.at(time)[1].T[:2]) for time in (20.5, 21.5))
    assert (first.mean(), first.std()) == pytest.approx((10, 2), rel=0.06)
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.7, abs=0.05)


def test_gauss_markov_stays_in_its_box_without_gathering_at_the_walls():
    position = tracks(10_000, model="gauss_markov", speed=20).at(300)[0]
    assert all(stats.kstest(axis / 1000, "uniform").pvalue > 0.01 for axis in position.T[:2])
    assert position.min() >= 0 and position.max() <= 1000 and (position[:, 2] == 30).all()


def test_gauss_markov_loses_no_speed_at_the_walls():
    box = [[0, 0, 30], [100, 60, 30]]
    movers = tracks(50, model="gauss_markov", speed=20, speed_deviation=0, interval=10, box=box)
    position, velocity = np.stack([movers.at(time) for time in np.arange(0, 20, 0.02)], axis=1)
    assert np.linalg.norm(velocity, axis=2) == pytest.approx(20)
    assert np.linalg.norm(np.diff(position, axis=0), axis=2).mean() == pytest.approx(0.4, rel=0.01)
    assert np.median(abs(np.diff(position, axis=0) - 0.02 * velocity[1:])[..., :2]) < 1e-9
    assert (position >= box[0]).all() and (position <= box[1]).all()


@pytest.mark.parametrize("model", ["random_waypoint", "gauss_markov"])
def test_a_track_depends_neither_on_the_others_nor_on_when_it_is_read(model):
    often = tracks(20, model=model, speed=30)
    for time in np.arange(0, 200, 0.7):
        often.at(time)
    assert (tracks(9, only=7, model=model, speed=30).at(200)[0] == often.at(200)[0][7]).all()
    assert (tracks(9, model=model, speed=0).at(200)[0] == PLACEMENT.points(9, 1)).all()


CSV = "time,vehicle,east,north,up\n0,2,0,0,5\n10,2,100,0,5\n4,10,7,7,7\n20,2,100,50,15\n"
NS2 = """# made by hand
$node_(1) set X_ 0.0
$node_(1) set Y_ 0.0
$node_(1) set Z_ 5.0
$ns_ at 0.0 "$node_(1) setdest 500.0 0.0 10.0"
$ns_ at 10.0 "$node_(1) setdest 100.0 50.0 5.0"
$god_ set-dist 0 1 2
$ns_ at 30.0 "$node_(1) set X_ 1.0"
$node_(3) set X_ 7.0
"""


def replay(tmp_path, content, count=2, **keys):
    file = tmp_path / "trace"
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return tracks(count, model="trace", file=str(file), **keys)


@pytest.mark.parametrize(
    "text",
    [CSV, "\ufeff" + CSV.replace("\n", "\r\n\r\n").upper(), CSV.replace(",", ", ") + ",,,,\n"],
)
def test_a_csv_trace_is_interpolated(tmp_path, text):
    movers = replay(tmp_path, text)
    assert movers.at(2.5)[0].tolist() == [[25, 0, 5], [7, 7, 7]]
    assert [each[0].tolist() for each in movers.at(15)] == [[100, 25, 10], [0, 5, 1]]
    assert [each[0].tolist() for each in movers.at(99)] == [[100, 50, 15], [0, 0, 0]]


@pytest.mark.parametrize("names", [("uav10", "uav2", "uav2"), ("1.0e+01", "2.0", "02")])
def test_tracks_are_in_order_of_their_numbers_however_those_are_written(tmp_path, names):
    text = "t,id,x,y,speed\n0,{},10,0,0\n0,{},2,0,1\n2,{},4,0,1\n".format(*names)
    assert replay(tmp_path, text).at(1)[0][:, 0].tolist() == [3, 10]
    assert replay(tmp_path, text, 1, nodes=[names[0]]).at(1)[0][0, 0] == 10


def test_an_ns2_order_cuts_short_the_leg_under_way(tmp_path):
    movers = replay(tmp_path, NS2, nodes=[3, 1])
    expected = {0: [0, 0, 5], 5: [50, 0, 5], 15: [100, 25, 5], 29: [100, 50, 5], 30: [1, 50, 5]}
    for time, point in expected.items():
        assert movers.at(time)[0] == pytest.approx(np.array([[7, 0, 0], point]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "5,3,0,0,0\n", "has 3 tracks, and `count` is 2"),
        (CSV.replace(",", ";"), "no column 'time'"),
        (CSV + "30,2,nan,0,0\n", "line 6: 'nan' is not a number"),
        (CSV + "30,2,1,5,0,0\n", "line 6 has 6 cells"),
        (CSV + "10,2,1,1,1\n", "line 6 puts a vehicle in a second place"),
        (CSV + "1700000000,2,1,1,1\n", "seconds from the run's start"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (NS2 + '$ns_ at 1 "$node_(1) fly"', "line 10 is neither"),
        (NS2 + '$ns_ at 1 "$Node_(1) setdest 1 1 1"', "line 10 is neither"),
        (NS2 + '$ns_ at 1 "$node_(1) setdest 1 1 -5"', "line 10: .* a speed from 0"),
        (CSV.replace("up", "Altitude (m)"), "column 'altitude .m.', and no 'up'"),
        (CSV.replace("vehicle", "uav_id"), "column 'uav_id', and no 'vehicle'"),
        ("", "no column"),
    ],
)
def test_a_bad_trace_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        replay(tmp_path, content)


def wander(duration=60, **group):
    box = [[0, 0, 30], [300, 300, 40]]
    group = {"count": 4, "placement": {"box": box}, "mobility": {"speed": 8}, **group}
    return Scenario(duration=duration, vehicles=[group])


def path(result):
    states = result.table("states")
    return np.column_stack([states[axis] for axis in ("east", "north", "up")]).reshape(-1, 4, 3)


def test_exact_vehicles_need_no_agent_and_repeat_from_the_stored_scenario(run):
    result = run(wander())
    assert [v["distance"] for v in result.vehicles.values()] == pytest.approx([480] * 4, rel=0.01)
    assert run(result.folder / "scenario.toml", workers=2).digest == result.digest


async def _listen(me):
    await me.receive()


@pytest.mark.parametrize("keys", [{}, {"agent": _listen}])
def test_a_multirotor_flies_the_same_track_beside_its_agent(run, keys):
    error = np.linalg.norm(
        path(run(wander(backend="multirotor", **keys))) - path(run(wander())), axis=2
    )
    assert np.median(error) < 4 and error.max() < 25


@pytest.mark.parametrize("backend", ["multirotor", "plane", "rover", "unicycle"])
def test_vehicles_on_the_ground_set_off_for_the_box(run, backend):
    speed = {"plane": 20, "rover": 2}.get(backend, 5)
    box = [[0, 0, 40], [40 * speed, 40 * speed, 40]]
    group = {"backend": backend, "mobility": {"box": box, "speed": speed}}
    vehicle = run(Scenario(duration=120, vehicles=[group])).vehicles[1]
    assert vehicle["distance"] > 80 * speed
    assert vehicle["position"][2] == pytest.approx(0 if backend == "rover" else 40, abs=3)


def test_a_flown_vehicle_whose_battery_runs_out_does_not_fail_the_run(run):
    result = run(wander(30, backend="multirotor", battery_wh=0.5))
    assert [vehicle["position"][2] for vehicle in result.vehicles.values()] == [0] * 4


def test_an_array_agent_can_only_be_moved_exactly(run):
    async def rest(swarm: Swarm):
        await asyncio.sleep(5)

    assert run(wander(agent=rest)).vehicles[1]["distance"] > 35
    with pytest.raises(ScenarioError, match=r"vehicles.0.mobility: .* takes a `Node`"):
        run(wander(agent=rest, backend="multirotor"))


def test_an_exact_vehicle_refuses_commands_and_stops_when_killed(run):
    async def go(me):
        await me.goto((0, 0, 0))

    with pytest.raises(RunFailed, match="its `mobility` moves it"):
        run(wander(agent=go))
    killed = wander(10).set({"events": [{"at": 5, "action": "kill", "vehicles": [2]}]})
    assert run(killed).vehicles[2]["distance"] == pytest.approx(40, abs=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"duration": None}, "duration: is required"),
        ({"vehicles.0.placement": None}, "vehicles.0.mobility.box: is required"),
        ({"vehicles.0.placement.separation": 400}, "vehicles.0.placement.separation: only"),
        ({"vehicles.0.placement.box": [[0, 0, 0]]}, "vehicles.0.placement.box: must be two"),
        ({"vehicles.0.positions": [[0, 0, 0]] * 4}, "has `positions` and `placement`"),
        ({"vehicles.0.mobility.file": "a.csv"}, 'mobility.model: must be "trace"'),
        ({"vehicles.0.backend": "static"}, "vehicles.0.backend: .* cannot move"),
    ],
)
def test_bad_keys_are_refused(run, changes, message):
    with pytest.raises(ScenarioError, match=message):
        run(wander().set(changes))
