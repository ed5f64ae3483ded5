"""The sensors that see the world, against closed forms."""

import asyncio
import math

import numpy as np
import pytest

import skyshoal
from skyshoal import Scenario
from skyshoal.backend import Listing, Sensor, SensorSettings
from skyshoal.hooks import Backend, hookimpl
from skyshoal.testing import SensorContract

BLOCK = {"footprint": [[10, -5], [15, -5], [15, 5], [10, 5]], "height": 30}
SEEN = {"world": {"obstacles": [BLOCK], "targets": [{"positions": [[2, 1, 0]]}]}}


async def read(me, name):
    return me.sensor(name)[0]


async def linger(me):
    await asyncio.sleep(20)


def station(position, **keys):
    return {"backend": "static", "position": position, "agent": "idle", **keys}


def sense(name, settings, position, world, *others, heading=0):
    eye = station(position, sensors=[name], agent=read, params={"name": name}, heading=heading)
    scenario = Scenario(duration=1, world=world, sensors={name: settings}, vehicles=[eye, *others])
    return skyshoal.run(scenario, record=False)


def test_a_camera_sees_what_is_in_its_cone_its_range_and_not_hidden():
    edge = 50 * math.tan(0.6)
    places = [[0, edge - 0.1, 0], [0, edge + 0.1, 0], [18, 0, 0], [12, 0, 0], [-18, 0, 0]]
    world = {"obstacles": [BLOCK], "targets": [{"positions": places}]}
    others = station([0, 3, 20]), station([0, 3, 70])
    result = sense("camera", {}, [0, 0, 50], world, *others)
    assert result.results[1] == [
        ["target", 1, places[0]],
        ["target", 4, [12, 0, 30]],
        ["target", 5, places[4]],
        ["vehicle", 2, [0, 3, 20]],
    ]
    assert (result.summary["world"]["targets_found"], result.summary["world"]["targets"]) == (3, 5)
    short = sense("camera", {"range": 53}, [0, 0, 50], world).results[1]
    assert [number for _, number, _ in short] == [4]


def test_misses_false_alarms_and_noise_have_their_stated_sizes(tmp_path):
    camera = {"rate": 100, "misses": 0.3, "false_alarms": 0.2, "noise": 2}
    eye = station([0, 0, 50], sensors=["camera"], agent=linger)
    world = {"targets": [{"positions": [[5, 0, 0]]}]}
    result = skyshoal.run(
        Scenario(world=world, sensors={"camera": camera}, vehicles=[eye]), out=tmp_path
    )
    seen = result.table("camera.detections")
    real = seen["id"] == 1
    assert (real.sum() / 2000, (~real).sum() / 2000) == pytest.approx((0.7, 0.2), abs=0.03)
    assert seen["position.east"][real].mean() == pytest.approx(5, abs=0.2)
    assert seen["position.north"][real].std() == pytest.approx(2, abs=0.15)
    radii = np.hypot(seen["position.east"], seen["position.north"])[~real] / (50 * math.tan(0.6))
    assert radii.max() <= 1 and (radii**2).mean() == pytest.approx(0.5, abs=0.05)
    assert result.table("detections")["id"].tolist() == [1]


def test_range_and_bearing_to_vehicles_of_any_backend():
    others = (
        {"position": [-3, 4, 22], "agent": "idle"},
        {"backend": "rover", "position": [0, -10, 0], "agent": "idle"},
        station([20, 0, 10]),  # behind the block
        station([0, 51, 10]),
    )
    contacts = sense("range_bearing", {}, [0, 0, 10], SEEN["world"], *others).results[1]
    expected = [
        [2, 13, math.tau - math.atan2(3, 4), math.atan2(12, 5)],
        [3, math.hypot(10, 10), math.pi, -math.pi / 4],
    ]
    assert np.array(contacts) == pytest.approx(np.array(expected))


def test_a_lidar_measures_to_walls_vehicles_and_the_ground():
    other = station([0, -8, 10], radius=2)
    fan = sense("lidar", {"beams": 4}, [0, 0, 10], SEEN["world"], other, heading=math.pi / 2)
    assert fan.results[1] == pytest.approx([10, 6, math.inf, math.inf])
    down = {"beams": 1, "elevation": -math.pi / 2}
    for east, world, height in [
        (0, {}, 35),
        (12, SEEN["world"], 5),
        (0, {"sea_depth": 3}, 35),
        (0, {"hills": {}}, 35),
    ]:
        assert sense("lidar", down, [east, 0, 35], world).results[1] == pytest.approx(
            [height], abs=1e-4
        )


async def search(me):
    count = 0
    for _ in range(60):
        seen = me.sensor("camera").detections
        near = me.sensor("range_bearing").contacts
        count += len(seen) + len(near) + (min(me.sensor("lidar").ranges) < 20)
        me.steer((*seen[0].position[:2], 50) if seen else (0, 0, 20), speed=8)
        await asyncio.sleep(0.2)
    return count


@pytest.mark.slow
def test_one_digest_at_any_split_and_targets_that_move(tmp_path):
    box = {"box": [[-150, -150, 0], [150, 150, 0]]}
    targets = [{"count": 40, "placement": box, "mobility": {"speed": 2}}]
    world = {"town": {"size": 400}, "hills": {"height": 10}, "targets": targets}
    group = {
        "count": 4,
        "spacing": 30,
        "agent": search,
        "sensors": ["camera", "range_bearing", "lidar"],
    }
    groups = [group | {"position": [0, 0, 55]}, group | {"position": [-60, 0, 60], "step": 0.05}]
    sensors = {
        "camera": {"misses": 0.2, "noise": 1, "false_alarms": 0.1},
        "lidar": {"beams": 2, "rate": 2},
    }
    scenario = Scenario(world=world, sensors=sensors, vehicles=groups)
    one, split = (skyshoal.run(scenario, out=tmp_path / str(n), workers=n) for n in (0, 2))
    assert one.digest == split.digest and one.summary["world"]["targets_found"] > 3
    moved = one.table("targets")
    first = np.array([moved[axis][moved["target"] == 1] for axis in ("east", "north")])
    assert np.median(np.hypot(*np.diff(first))) == pytest.approx(2 * 0.5)
    assert len(set(one.table("buildings")["building"])) == 64


class TestCamera(SensorContract):
    sensor, tables = {"backend": "camera", "noise": 1, "false_alarms": 0.5}, SEEN


class TestRangeBearing(SensorContract):
    sensor = {"backend": "range_bearing", "noise": 1}


class TestLidar(SensorContract):
    sensor, tables = {"backend": "lidar", "noise": 0.1}, SEEN


class Census(Sensor):
    """A third party's: lists the vehicles that are east of it."""

    fields, sees_others = ("up", "eastward"), True

    def read(self, states):
        rows, ids = (self.everyone.position[:, 0] > states.position[:, :1]).nonzero()
        return states.position[:, 2], Listing(rows, id=ids)


class CensusPlugin:
    SKYSHOAL_API = 1

    @hookimpl
    def skyshoal_sensors(self):
        return [Backend("census", "Who is east.", Census, SensorSettings)]


class TestCensus(SensorContract):
    sensor, plugins = {"backend": "census"}, [CensusPlugin()]

    def test_it_lists_the_others(self):
        assert [self.sense(4).results[n][0]["eastward"] for n in (1, 2)] == [[2, 4], []]
