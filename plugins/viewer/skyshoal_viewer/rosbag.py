"""A ROS 2 bag in MCAP, of standard messages, for `ros2 bag play` and the viewers that read bags."""

import heapq
import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from skyshoal import Result
from skyshoal.backend import SECOND, nanoseconds
from skyshoal_common.geo import to_geodetic
from skyshoal_viewer.recording import AXES, EPOCH, origin_of

_EPOCH_NS = round(EPOCH.timestamp()) * SECOND
_LEVELS = {"DEBUG": 10, "INFO": 20, "WARNING": 30, "ERROR": 40, "CRITICAL": 50}
_NO_COVARIANCE, _NO_CELLS = np.zeros(9), np.zeros(0, np.float32)

_Row = dict[str, Any]


def write_rosbag(result: Result, folder: Path) -> list[Path]:
    # Version 8 of the metadata, since releases before Jazzy cannot parse the QoS of version 9.
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with writer:
        bag = _Bag(writer)
        rows = heapq.merge(_states(result), _logs(result), key=lambda row: row["time_ns"])
        for time_ns, instant in groupby(rows, lambda row: row["time_ns"]):
            bag.catch_up(time_ns)
            bag.add(time_ns, list(instant))
        bag.finish(nanoseconds(result.sim_time))
    return sorted(folder.iterdir())


def _states(result: Result) -> Iterator[_Row]:
    origin = origin_of(result)
    # Each vehicle backend writes its own block of the same stretch of time.
    for _, stretch in groupby(result.blocks("states"), lambda block: block.time_ns):
        rows: list[_Row] = []
        for _, _, columns in stretch:
            place = to_geodetic(origin, *(columns[axis].astype(float) for axis in AXES))
            # ROS has x forward, y left and z up, and counts yaw anticlockwise from east.
            angles = [math.pi / 2 - columns["heading"], -columns["pitch"], columns["roll"]]
            turn = Rotation.from_euler("ZYX", np.nan_to_num(np.transpose(angles))).as_quat()
            columns |= {"place": np.transpose(place), "quaternion": turn}
            rows += _rows(columns)
        yield from sorted(rows, key=lambda row: row["time_ns"])


def _logs(result: Result) -> Iterator[_Row]:
    for block in result.blocks("logs"):
        yield from _rows(block.columns)


def _rows(columns: dict[str, Any]) -> Iterator[_Row]:
    for values in zip(*(column.tolist() for column in columns.values()), strict=True):
        yield dict(zip(columns, values, strict=True))


class _Bag:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._store = writer, get_typestore(Stores.ROS2_JAZZY)
        self._types: dict[str, Any] = {
            name.rpartition("/")[2]: kind for name, kind in self._store.types.items()
        }
        self._topics: dict[str, Any] = {}
        self._latest: dict[int, _Row] = {}
        self._second_ns = 0

    def add(self, time_ns: int, rows: list[_Row]) -> None:
        states = [row for row in rows if "text" not in row]
        self._latest |= {state["vehicle"]: state for state in states}
        self._motion(time_ns, states)
        for line in rows:
            if "text" in line:
                message = self._types["Log"](
                    stamp=self._stamp(time_ns),
                    level=_LEVELS.get(line["level"], _LEVELS["INFO"]),
                    name=_name(line) if line["vehicle"] else "skyshoal",
                    msg=line["text"],
                    file="",
                    function="",
                    line=0,
                )
                self._write("/rosout", time_ns, message)

    def catch_up(self, until_ns: int) -> None:
        """Each second: the batteries, and the vehicles at rest, which ROS would think lost."""
        while (now := self._second_ns) < until_ns:
            self._motion(now, [s for s in self._latest.values() if now - s["time_ns"] >= SECOND])
            self._batteries(now)
            self._second_ns += SECOND

    def finish(self, end_ns: int) -> None:
        self.catch_up(end_ns)
        self._motion(end_ns, [s for s in self._latest.values() if s["time_ns"] < end_ns])
        self._batteries(end_ns)

    def _motion(self, time_ns: int, states: list[_Row]) -> None:
        ros, stamp = self._types, self._stamp(time_ns)
        on_map = ros["Header"](stamp, "map")
        transforms = []
        for state in states:
            name, position = _name(state), [state[axis] for axis in AXES]
            attitude = ros["Quaternion"](*state["quaternion"])
            pose = ros["Pose"](ros["Point"](*position), attitude)
            self._write(f"/{name}/pose", time_ns, ros["PoseStamped"](on_map, pose))
            header, fixed = ros["Header"](stamp, name), ros["NavSatStatus"](status=0, service=0)
            fix = ros["NavSatFix"](header, fixed, *state["place"], _NO_COVARIANCE, 0)
            self._write(f"/{name}/fix", time_ns, fix)
            transform = ros["Transform"](ros["Vector3"](*position), attitude)
            transforms.append(ros["TransformStamped"](on_map, name, transform))
        if transforms:
            self._write("/tf", time_ns, ros["TFMessage"](transforms))

    def _batteries(self, time_ns: int) -> None:
        for state in self._latest.values():
            battery = self._types["BatteryState"](
                header=self._types["Header"](self._stamp(time_ns), _name(state)),
                voltage=state["voltage"],
                current=-state["current"],  # ROS counts a discharge as negative
                percentage=state.get("battery", math.nan),
                **dict.fromkeys(("temperature", "charge", "capacity", "design_capacity"), math.nan),
                power_supply_status=0,
                power_supply_health=0,
                power_supply_technology=0,
                present=state["voltage"] > 0,
                cell_voltage=_NO_CELLS,
                cell_temperature=_NO_CELLS,
                location="",
                serial_number="",
            )
            self._write(f"/{_name(state)}/battery", time_ns, battery)

    def _stamp(self, time_ns: int) -> Any:
        return self._types["Time"](*divmod(_EPOCH_NS + time_ns, SECOND))

    def _write(self, topic: str, time_ns: int, message: Any) -> None:
        kind = message.__msgtype__
        if topic not in self._topics:
            self._topics[topic] = self._writer.add_connection(topic, kind, typestore=self._store)
        data = self._store.serialize_cdr(message, kind)
        self._writer.write(self._topics[topic], _EPOCH_NS + time_ns, data)


def _name(row: _Row) -> str:
    return f"vehicle_{row['vehicle']}"
