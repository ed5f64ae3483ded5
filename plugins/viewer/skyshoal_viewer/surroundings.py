"""The place that a run happens in, from its recorded tables and its stored scenario alone."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Block
from skyshoal_viewer.recording import AXES, Columns, vehicle_backends

_MOST_GRID_LINES = 200


class Surroundings:
    def __init__(self, scenario: Mapping[str, Any], blocks: Sequence[Block]) -> None:
        self.version = len(blocks)
        self._tables: dict[str, Columns] = {}
        for topic in {block.topic for block in blocks}:
            parts = [block.columns for block in blocks if block.topic == topic]
            joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            self._tables[topic.removeprefix("tables/")] = joined
        self._terrain = _Terrain(self._tables["terrain"]) if "terrain" in self._tables else None
        self._sea = 0.0 if "auv" in vehicle_backends(scenario) else None
        if "sea" in self._tables:
            self._sea = float(self._tables["sea"]["up"][0])
        self._cameras = _cameras(scenario)

    def described(self) -> dict[str, Any]:
        """What the page draws once, under everything that moves."""
        chargers = self._tables.get("chargers")
        return {
            "version": self.version,
            "terrain": self._terrain and self._terrain.thinned(),
            "sea": self._sea,
            "buildings": _prisms(self._tables.get("buildings"), "building"),
            "zones": _prisms(self._tables.get("zones"), "zone"),
            "chargers": np.column_stack([chargers[a] for a in AXES]).tolist() if chargers else [],
        }

    def beneath(self, state: Columns) -> Columns:
        """The `ground` under each vehicle, and the radius of its camera's `footprint` there."""
        ground = np.zeros(len(state["vehicle"]))
        if self._terrain:
            ground = self._terrain.height(state["east"], state["north"])
        reach, spread = self._cameras[:, state["vehicle"]]
        height = np.clip(state["up"] - ground, 0, reach)
        radius = np.minimum(height * spread, np.sqrt(reach**2 - height**2))
        return {"ground": ground, "footprint": radius}


class _Terrain:
    def __init__(self, points: Columns) -> None:
        self._east, column = np.unique(points["east"], return_inverse=True)
        self._north, row = np.unique(points["north"], return_inverse=True)
        self._up = np.full((len(self._north), len(self._east)), np.nan, np.float32)
        self._up[row, column] = points["up"]

    def thinned(self) -> dict[str, Any]:
        rows, columns = (
            np.linspace(0, count - 1, min(count, _MOST_GRID_LINES)).round().astype(int)
            for count in self._up.shape
        )
        up = self._up[np.ix_(rows, columns)]
        return {"east": self._east[columns], "north": self._north[rows], "up": up}

    def height(self, east: NDArray[Any], north: NDArray[Any]) -> NDArray[np.float64]:
        """Bilinear. The edge's height holds beyond the grid, and 0 in its gaps."""
        west, east_side, across = _between(self._east, east)
        south, north_side, along = _between(self._north, north)
        near = self._up[south, west] * (1 - across) + self._up[south, east_side] * across
        far = self._up[north_side, west] * (1 - across) + self._up[north_side, east_side] * across
        height: NDArray[np.float64] = np.nan_to_num(near * (1 - along) + far * along)
        return height


def _between(lines: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The grid lines on either side of each value, and how far it is from the first."""
    place = np.interp(np.nan_to_num(values), lines, np.arange(len(lines)))
    return np.floor(place).astype(int), np.ceil(place).astype(int), place % 1


def _cameras(scenario: Mapping[str, Any]) -> NDArray[np.float64]:
    """Two rows by vehicle id: the camera's range, and its footprint's radius a metre of height."""
    cameras = [(0.0, 0.0)]
    for group in scenario["vehicles"]:
        camera = (0.0, 0.0)
        for name in group.get("sensors", ()):
            sensor = scenario["sensors"][name]
            if sensor["backend"] == "camera" and "field_of_view" in sensor:
                half = min(sensor["field_of_view"], math.pi) / 2
                camera = (sensor.get("range", math.inf), math.tan(half))
        cameras += [camera] * group["count"]
    return np.transpose(cameras)


def _prisms(corners: Columns | None, key: str) -> list[dict[str, Any]]:
    """Each one's heights, and its outline and courtyards as lists of [east, north]."""
    if not corners:
        return []
    prisms: dict[int, dict[str, Any]] = {}
    rings = corners.get("ring", np.zeros_like(corners[key]))
    values = [corners[name].tolist() for name in (key, "east", "north", "base", "top")]
    for ring, number, east, north, base, top in zip(rings.tolist(), *values, strict=True):
        prism = prisms.setdefault(number, {"base": base, "top": top, "rings": {}})
        prism["rings"].setdefault(ring, []).append((east, north))
    return [prism | {"rings": list(prism["rings"].values())} for prism in prisms.values()]
