"""Plans a path's legs: where to aim on each, how fast to pass its end, and when to turn."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from skyshoal.messages import Abilities, Command, Point, Speeds
from skyshoal.vec import Vec3

CORNER_CUT = 1.0
"""Metres by which a vehicle that can stop may miss a corner of a path."""
_MARGIN = 0.5
"""Metres by which a target may lie off the path."""
_RESPONSE = 1.0
"""Seconds before a vehicle's velocity follows a new target."""
_LAG = 0.55
"""Seconds by which its velocity trails one that keeps turning."""
_GENTLE = (0.02, 0.7)
"""The bends, of about 1° to 40°, that curves are made of."""
_CLEARANCE = 0.3
"""Metres above the vehicle's floor that nothing aims below."""


class Leg(NamedTuple):
    end: Vec3
    direction: Vec3
    speeds: Speeds
    beyond: float
    """Braking for a point this far past the end leaves the right speed for the corner."""
    lead: float | None
    """How far before the end to turn onto the next leg. `None` where it must arrive first."""


def plan_legs(start: Vec3, command: Command, can: Abilities) -> list[Leg]:
    """The legs of a `path` command. Reversed, so that the next one pops."""
    points, asked = [start], []
    for (east, north, up), speeds in zip(command.path, command.speeds, strict=True):
        point = Vec3(east, north, start.up if can.planar else up)
        if point.distance(points[-1]) > 1e-6:
            points.append(point)
            asked.append(speeds)
    if not asked:
        return []
    steps = [after - before for before, after in pairwise(points)]
    lengths, directions = [step.norm() for step in steps], [step.unit() for step in steps]
    fastest = [_fastest(*leg, can) for leg in zip(directions, asked, strict=True)]
    # Vehicles brake for a target at half their acceleration: speed² = acceleration × distance.
    pushes = [_along(way, can.acceleration, can.vertical_acceleration) for way in directions]
    bends = [one.distance(other) for one, other in pairwise(directions)]  # 2 sin(turn / 2)
    # Changing velocity by `swing` cuts a corner by swing² / 8 acceleration at the very least.
    # Lag and tracking error multiply that by about five.
    swing = math.sqrt(8 * can.acceleration * CORNER_CUT / 5)
    reachable = [math.inf]  # it may be moving already
    for index, bend in enumerate(bends):
        from_last = math.sqrt(reachable[-1] ** 2 + pushes[index] * lengths[index] / 2)
        reachable.append(min(*fastest[index : index + 2], from_last, swing / max(bend, 1e-9)))

    legs, corner_speed = [Leg(points[-1], directions[-1], asked[-1], 0, None)], 0.0
    for index, bend in reversed(list(enumerate(bends))):
        stoppable = math.sqrt(corner_speed**2 + pushes[index + 1] * lengths[index + 1] / 2)
        corner_speed = min(reachable[index + 1], stoppable)
        room = min(lengths[index : index + 2])
        if can.turn_radius:
            speed = asked[index].speed or can.cruise_speed
            lead = can.turn_radius * min(1.0, math.tan(math.asin(min(bend / 2, 1.0))))
            beyond = 2 * can.turn_radius + speed**2 / can.acceleration
        else:
            lead = corner_speed * bend * (corner_speed / can.acceleration + _RESPONSE) / 2
            beyond = corner_speed**2 / pushes[index]
        lead = max(min(lead, room / 2), 0.3)
        if not can.turn_radius and _GENTLE[0] < bend < _GENTLE[1]:
            # Turning late at each of a curve's corners adds up, and takes it wide of the curve.
            turning = corner_speed * bend / can.acceleration
            lead = max(lead, min(corner_speed * (turning / 2 + _LAG), room))
        leg = Leg(points[index + 1], directions[index], asked[index], beyond, lead)
        if can.turn_radius and fastest[index] < 0.99 * speed:
            # It cannot slow down for so steep a leg, so it circles the end to reach its height.
            leg = leg._replace(beyond=0, lead=None)
        legs.append(leg)
    return legs


def aim(legs: Sequence[Leg], can: Abilities) -> tuple[Point, Point]:
    """The target and the overrun of the next leg."""
    leg = legs[-1]
    lowest = min(can.floor + _CLEARANCE, leg.end.up)
    east, north, up = leg.end + leg.direction * leg.beyond
    allowed = min(max(up, lowest), max(can.ceiling, leg.end.up))
    room = leg.beyond * ((allowed - leg.end.up) / (up - leg.end.up) if allowed != up else 1)
    target = leg.end + leg.direction * min(room, _straight_ahead(legs))
    # With less room a plane would start to circle, so its aim is levelled instead.
    farthest = Vec3(east, north, allowed) if can.turn_radius else leg.end + leg.direction * room
    return target, farthest - target


def _straight_ahead(legs: Sequence[Leg]) -> float:
    """How far past its end the next leg's line stays within the margin of the path."""
    leg = legs[-1]
    reach, last_ahead, last_aside = _MARGIN, 0.0, 0.0
    for index in reversed(range(len(legs) - 1)):
        offset = legs[index].end - leg.end
        ahead = offset.dot(leg.direction)
        aside = offset.distance(leg.direction * ahead)
        if aside > _MARGIN:
            share = (_MARGIN - last_aside) / (aside - last_aside)
            return max(reach, last_ahead + (ahead - last_ahead) * share)
        reach, last_ahead, last_aside = max(reach, ahead), ahead, aside
        if reach >= leg.beyond:
            break
    return reach


def _fastest(direction: Vec3, asked: Speeds, can: Abilities) -> float:
    rising = direction.up > 0
    vertical = (asked.climb or can.climb) if rising else (asked.descent or can.descent)
    return _along(direction, asked.speed or can.cruise_speed, vertical)


def _along(direction: Vec3, level: float, vertical: float) -> float:
    """The limit along a direction, from a horizontal and a vertical one."""
    across = math.hypot(direction.east, direction.north)
    return 1 / max(across / level, abs(direction.up) / vertical, 1e-9)
