"""Flies a vehicle along its track, with the commands that any agent has."""

import asyncio
from typing import Any

from skyshoal import Node, Vec3
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_mobility.groups import tracks_of

_PERIOD = 0.5
_LEAST_HEIGHT = 2.0
_SLOWEST = 0.1


def pilot_of(vehicle: VehicleSpec[Any]) -> object:
    return None if vehicle.backend.name == "exact" else fly


async def fly(me: Node, plan: Plan) -> None:
    """Heads for where the track will soon be, at the speed that gets there just then."""
    own, can = plan.vehicle(me.id), me.abilities
    group = [vehicle for vehicle in plan.vehicles if vehicle.group == own.group]
    track = tracks_of(plan, group, only=me.id - group[0].id)
    ahead, warned = 0.0, False
    if can.takes_off and me.position.up < can.ground + _LEAST_HEIGHT:
        await me.takeoff(max(track.at(0)[0][0, 2] - can.ground, _LEAST_HEIGHT))
    speed = 0.0
    while me.battery != 0:
        # Far enough that it does not brake for the point, nor circle it.
        lead = max(2 * _PERIOD, speed / can.acceleration, 2 * can.turn_radius / can.cruise_speed)
        ahead = max(ahead, me.time + lead)
        (point,), (velocity,) = track.at(ahead)
        speed = min(Vec3(*velocity).norm(), can.top_speed)
        if Vec3(*velocity).norm() > can.top_speed * 1.001 and not warned:
            me.log.warning("`mobility` is faster than its top speed, %g m/s", can.top_speed)
            warned = True
        offset = Vec3(*point) - me.position
        needed = offset._replace(up=0).norm() / (ahead - me.time)
        target = Vec3(*point)._replace(up=me.position.up) if can.planar else Vec3(*point)
        me.steer(target, min(max(needed, can.least_speed, _SLOWEST), can.top_speed))
        await asyncio.sleep(_PERIOD)
