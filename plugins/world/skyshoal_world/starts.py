"""Fits a plan to its world: the origin's altitude, and the vehicles' starts."""

import attrs
import numpy as np

from skyshoal import ScenarioError, Vec3
from skyshoal.scenario import Plan
from skyshoal.settings import dump
from skyshoal_world import geometry, maps
from skyshoal_world.landscape import Landscape


def fit(plan: Plan) -> Plan:
    if plan.tables["world"].terrain:
        plan = _fit_origin(plan)
    world = Landscape(plan)
    world.target_tracks()  # so that bad targets are refused now
    starts = np.array([vehicle.position for vehicle in plan.vehicles])
    placed = world.place(starts)
    vehicles = list(plan.vehicles)
    for row, vehicle in enumerate(plan.vehicles):
        if vehicle.backend.name == "auv":
            if placed[row, 2] > 0 or not (world.water or world.terrain is geometry.NO_TERRAIN):
                raise ScenarioError(
                    f"vehicles.{vehicle.group}.position: vehicle {vehicle.id} is an auv, and "
                    "starts on dry land. Move it, or give the world water with `sea_depth`."
                )
        elif vehicle.backend.name == "rover":
            placed[row, 2] = world.support(placed[row])
        if placed[row, 2] != vehicle.position.up:
            vehicles[row] = attrs.evolve(vehicle, position=Vec3(*placed[row].tolist()))
    return attrs.evolve(plan, vehicles=tuple(vehicles))


def check_radii(plan: Plan) -> Plan:
    for vehicle in plan.vehicles:
        if not 0 <= (radius := vehicle.keys.get("radius", 0)) <= 1000:
            raise ScenarioError(
                f"vehicles.{vehicle.group}.radius: must be from 0 to 1000 m, not {radius}"
            )
    return plan


def _fit_origin(plan: Plan) -> Plan:
    elevation = maps.elevation_of(plan.tables["world"], plan.origin)
    if plan.tables["world"].terrain.suffix.lower() == ".asc":
        # A run's folder does not keep the .prj file beside it.
        plan.table["world"]["terrain_crs"] = elevation.crs
    if plan.altitude_given:
        return plan
    ground = float(geometry.ground(elevation.above_sea, (0, 0, 0)))
    origin = attrs.evolve(plan.origin, alt=0.0 if maps.is_at_sea(plan) else ground)
    plan.table["origin"] = dump(origin)
    return attrs.evolve(plan, origin=origin)
