"""The ROS 2 bag, read back by `rosbags` from the definitions in the bag alone."""

import math
from collections import defaultdict

import numpy as np
import pymap3d
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from skyshoal_viewer.export import export_run

ORIGIN = (43.0008, -78.7890, 180.0)
EPOCH_NS = 1_577_836_800 * 10**9


@pytest.fixture(scope="module")
def bag(square, tmp_path_factory):
    return export_run(square, "rosbag", tmp_path_factory.mktemp("bag"))[0].parent


@pytest.fixture(scope="module")
def topics(bag):
    """By topic, each message after its time in seconds."""
    topics = defaultdict(list)
    with AnyReader([bag]) as reader:
        for connection, stamp, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            topics[connection.topic].append(((stamp - EPOCH_NS) / 1e9, message))
    return topics


def xyz(point):
    return [point.x, point.y, point.z]


def test_it_is_an_mcap_file_with_schemas_and_in_order(bag):
    with (bag / "rosbag.mcap").open("rb") as file:
        reader = make_reader(file)
        assert reader.get_header().profile == "ros2"
        assert {schema.name for schema in reader.get_summary().schemas.values()} == {
            *("geometry_msgs/msg/PoseStamped", "tf2_msgs/msg/TFMessage", "rcl_interfaces/msg/Log"),
            *("sensor_msgs/msg/NavSatFix", "sensor_msgs/msg/BatteryState"),
        }
        times = [message.log_time for *_, message in reader.iter_messages(log_time_order=False)]
    assert times == sorted(times)


def test_poses_fixes_and_transforms_are_the_recorded_states(square, topics):
    states = square.table("states")
    own = states["vehicle"] == 1
    times, poses = zip(*topics["/vehicle_1/pose"], strict=True)
    axes = [np.interp(times, states["time"][own], states[a][own]) for a in ("east", "north", "up")]
    expected = pytest.approx(np.transpose(axes), abs=1e-3)
    assert len(times) >= own.sum() and np.array([xyz(p.pose.position) for p in poses]) == expected
    fixes = [(f.latitude, f.longitude, f.altitude) for _, f in topics["/vehicle_1/fix"]]
    assert np.transpose(pymap3d.geodetic2enu(*np.transpose(fixes), *ORIGIN)) == expected
    frames = defaultdict(list)
    for time, message in topics["/tf"]:
        for each in message.transforms:
            frames[each.header.frame_id, each.child_frame_id].append((time, each.transform))
    assert np.array([xyz(t.translation) for _, t in frames["map", "vehicle_1"]]) == expected
    resting = [time for time, _ in frames["map", "vehicle_3"]]
    assert np.diff(resting).max() <= 2 and resting[-1] == pytest.approx(square.sim_time)


def test_the_body_axes_follow_the_convention_of_ros(square, topics):
    """x is the nose and z is up, so a copter's z leans the way that it accelerates."""
    states = square.table("states")
    own = {name: values[states["vehicle"] == 1] for name, values in states.items()}
    turns = {
        round(time, 3): message.pose.orientation for time, message in topics["/vehicle_1/pose"]
    }
    turns = [turns[round(time, 3)] for time in own["time"].tolist()]
    attitude = Rotation.from_quat([[*xyz(turn), turn.w] for turn in turns])
    nose, top = attitude.apply([1, 0, 0]), attitude.apply([0, 0, 1])
    assert np.cos(np.arctan2(nose[:, 0], nose[:, 1]) - own["heading"]) == pytest.approx(1)
    for column, axis in enumerate(("v_east", "v_north")):
        assert np.corrcoef(top[:, column], np.gradient(own[axis], own["time"]))[0, 1] > 0.7


def test_batteries_and_logs(square, topics, markup):
    times, batteries = zip(*topics["/vehicle_1/battery"], strict=True)
    watts = [-battery.current * battery.voltage for battery in batteries]
    assert np.trapezoid(watts, times) == pytest.approx(square.vehicles[1]["energy"], rel=0.1)
    assert math.isnan(batteries[0].temperature)
    ((_, line),) = topics["/rosout"]
    assert (line.name, line.level, line.msg) == ("vehicle_1", 20, markup)
