"""QGroundControl's JSON `.plan`: a mission with its fence and rally points."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec

from skyshoal import ScenarioError
from skyshoal_planner import files
from skyshoal_planner.missions.items import (
    ABOVE_HOME,
    ABOVE_SEA,
    Cmd,
    Item,
    Mission,
    Zone,
    make_item,
)

_Place = Annotated[list[float | None], msgspec.Meta(min_length=2, max_length=3)]
"""Latitude, longitude, and perhaps an altitude."""


class _SimpleItem(msgspec.Struct, tag="SimpleItem", rename="camel"):
    command: int
    frame: int
    params: list[float | None]
    coordinate: list[float | None] = []
    """Older files keep the position apart from the first four parameters."""
    do_jump_id: int = 0


class _Survey(msgspec.Struct, rename="pascal"):
    items: list[_SimpleItem]


class _ComplexItem(msgspec.Struct, tag="ComplexItem", rename="camel"):
    complex_item_type: str
    survey: _Survey | None = msgspec.field(default=None, name="TransectStyleComplexItem")
    polygon: list[_Place] = []
    # The rest are a landing pattern's. Older files call its approach the loiter.
    land_coordinate: _Place | None = None
    landing_approach_coordinate: _Place | None = None
    loiter_coordinate: _Place | None = None
    use_loiter_to_alt: bool = True
    altitudes_are_relative: bool = True
    use_do_change_speed: bool = False
    final_approach_speed: float = 0.0


class _Mission(msgspec.Struct, rename="camel"):
    items: list[_SimpleItem | _ComplexItem] = []
    planned_home_position: _Place | None = None


class _Circle(msgspec.Struct):
    center: _Place
    radius: Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class _FenceCircle(msgspec.Struct):
    circle: _Circle
    inclusion: bool


class _FencePolygon(msgspec.Struct):
    polygon: Annotated[list[_Place], msgspec.Meta(min_length=3)]
    inclusion: bool


class _Fence(msgspec.Struct):
    circles: list[_FenceCircle] = []
    polygons: list[_FencePolygon] = []
    polygon: list[_Place] = []
    """The only one that older files have."""


class _Rally(msgspec.Struct):
    points: list[_Place] = []


class Plan(msgspec.Struct, rename="camel"):
    mission: _Mission
    geo_fence: _Fence = msgspec.field(default_factory=_Fence)
    rally_points: _Rally = msgspec.field(default_factory=_Rally)

    def to_mission(self) -> Mission:
        home = self.mission.planned_home_position
        return Mission(
            list(_items(self.mission.items)),
            _at(home, "plannedHomePosition", frame=ABOVE_SEA) if home else None,
            self.fence(),
            [_at(place, "a rally point") for place in self.rally_points.points],
        )

    def fence(self) -> list[Zone]:
        fence, zones = self.geo_fence, []
        polygons = fence.polygons or [_FencePolygon(fence.polygon, True)] * bool(fence.polygon)
        for number, each in enumerate(polygons, 1):
            zones.append(_zone(f"fence polygon {number}", each.inclusion, each.polygon))
        for number, round_one in enumerate(fence.circles, 1):
            zone = _zone(f"fence circle {number}", round_one.inclusion, [round_one.circle.center])
            zones.append(zone._replace(radius=round_one.circle.radius))
        return zones

    def surveys(self) -> list[Zone]:
        return [
            _zone(f"the survey at item {number}", True, entry.polygon)
            for number, entry in enumerate(self.mission.items, 1)
            if isinstance(entry, _ComplexItem)
            and entry.complex_item_type == "survey"
            and entry.polygon
        ]


def parse_plan(text: str) -> Plan:
    plan: Plan = files.parse_json(text, Plan, "as a QGroundControl .plan")
    return plan


def _items(entries: Iterable[_SimpleItem | _ComplexItem]) -> Iterator[Item]:
    for position, entry in enumerate(entries, 1):
        if isinstance(entry, _SimpleItem):
            values = [*entry.params, *entry.coordinate]
            try:
                yield make_item(entry.command, entry.frame, values, entry.do_jump_id or position)
            except ValueError as error:
                raise ScenarioError(f"item {entry.do_jump_id or position}: {error}") from None
        elif entry.survey:
            yield from _items(entry.survey.items)
        elif pattern := _landing_pattern(entry):
            yield from pattern
        else:
            raise ScenarioError(
                f"a {entry.complex_item_type!r} item holds no waypoints. Upload the plan "
                "and download it again, which turns it into waypoints."
            )


def _landing_pattern(entry: _ComplexItem) -> list[Item]:
    approach = entry.landing_approach_coordinate or entry.loiter_coordinate
    if not (approach and entry.land_coordinate):
        return []
    name, frame = "a landing pattern", ABOVE_HOME if entry.altitudes_are_relative else ABOVE_SEA
    speed = entry.final_approach_speed if entry.use_do_change_speed else 0.0
    return [
        Item(Cmd.CHANGE_SPEED, params=(0, speed, 0, 0)),
        _at(
            approach, name, Cmd.LOITER_TO_HEIGHT if entry.use_loiter_to_alt else Cmd.WAYPOINT, frame
        ),
        _at(entry.land_coordinate, name, Cmd.LAND, frame),
    ]


def _zone(name: str, inclusion: bool, places: list[_Place]) -> Zone:
    if any(value is None or value != value for place in places for value in place[:2]):
        raise ScenarioError(f"{name}: a latitude or a longitude is missing. Draw it again.")
    corners = [_at(place, name) for place in places]
    return Zone(name, inclusion, [(corner.lat, corner.lon) for corner in corners])


def _at(place: _Place, name: str, command: int = Cmd.WAYPOINT, frame: int = ABOVE_HOME) -> Item:
    try:
        return make_item(command, frame, [0, 0, 0, 0, *place, 0][:7], 0)
    except ValueError as error:
        raise ScenarioError(f"{name}: {error}") from None
