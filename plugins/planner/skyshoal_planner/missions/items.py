"""What a mission file holds, whatever its format."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

ABOVE_SEA, ABOVE_HOME, ABOVE_TERRAIN = 0, 3, 10
FRAMES = {0: ABOVE_SEA, 5: ABOVE_SEA, 3: ABOVE_HOME, 6: ABOVE_HOME, 10: 10, 11: ABOVE_TERRAIN}
"""MAVLink has two numbers for each frame of latitude and longitude."""


class Cmd(IntEnum):
    """The MAVLink commands that bear on the route."""

    WAYPOINT = 16
    LOITER_FOR_EVER = 17
    LOITER_TURNS = 18
    LOITER_TIME = 19
    RETURN = 20
    LAND = 21
    TAKEOFF = 22
    LOITER_TO_HEIGHT = 31
    SPLINE = 82
    VTOL_TAKEOFF = 84
    VTOL_LAND = 85
    DELAY = 93
    PLACE_PAYLOAD = 94
    CONDITION_DELAY = 112
    CONDITION_DISTANCE = 114
    JUMP = 177
    CHANGE_SPEED = 178
    SET_HOME = 179
    RETURN_PATH_START = 188
    LAND_START = 189
    TAG = 600
    JUMP_TO_TAG = 601


class Item(NamedTuple):
    command: int
    lat: float = 0.0
    lon: float = 0.0
    alt: float = 0.0
    params: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    frame: int = ABOVE_HOME
    number: int = 0
    """What a jump calls it."""

    @property
    def navigates(self) -> bool:
        """ArduPilot runs one such command at a time, and the others alongside."""
        return self.command <= 95 or self.command in (213, 42702, 42703)

    @property
    def has_place(self) -> bool:
        """Latitude and longitude 0 mean "where the vehicle is"."""
        return bool(self.lat or self.lon)


class Zone(NamedTuple):
    """A part of a fence: a polygon, or a circle round its only corner."""

    name: str
    inclusion: bool
    corners: Sequence[tuple[float, float]]
    """Latitudes and longitudes."""
    radius: float = 0.0


class Mission(NamedTuple):
    items: list[Item]
    home: Item | None = None
    fence: Sequence[Zone] = ()
    rally_points: Sequence[Item] = ()


def make_item(command: float, frame: float, values: Sequence[float | None], number: float) -> Item:
    """From MAVLink's seven parameters. Raises `ValueError`."""
    if len(values) != 7:
        raise ValueError(f"needs 7 `params`, and has {len(values)}")
    # Ground stations write null or NaN for "leave as it is", which zero means too.
    *params, lat, lon, alt = (0.0 if v is None or v != v else v for v in values)
    if not all(map(math.isfinite, [*params, alt])):
        raise ValueError(f"a value is infinite in {values}")
    if (command < 100 or command == Cmd.SET_HOME) and (abs(lat) > 90 or abs(lon) > 180):
        raise ValueError(f"{lat}, {lon} is not a latitude and then a longitude, in degrees")
    return Item(int(command), lat, lon, alt, tuple(params), int(frame), int(number))
