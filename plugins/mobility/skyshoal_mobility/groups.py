"""Applies `placement` and `mobility` to a scenario's groups."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import attrs

from skyshoal import ScenarioError, Vec3
from skyshoal.backend import SettingError, derive_seed
from skyshoal.hooks import resolve
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_mobility.tracks import Tracks

Group = Sequence[VehicleSpec[Any]]


def tracks_of(plan: Plan, group: Group, only: int | None = None) -> Tracks:
    first = group[0]
    seed = derive_seed(plan.seed, "mobility", first.group_name or first.group)
    starts = [vehicle.position for vehicle in group]
    tracks: Tracks = first.keys["mobility"].tracks(starts, seed, first.keys.get("placement"), only)
    return tracks


def place(plan: Plan) -> Plan:
    """Puts each vehicle where it starts."""
    vehicles: list[VehicleSpec[Any]] = []
    for index, members in groupby(plan.vehicles, lambda vehicle: vehicle.group):
        group: Group = list(members)
        for key, step in (("placement", _scatter), ("mobility", _put_on_tracks)):
            try:
                group = step(plan, group) if key in group[0].keys else group
            except SettingError as error:
                raise ScenarioError(f"vehicles.{index}.{key}.{error.key}: {error}") from None
        vehicles += group
    return attrs.evolve(plan, vehicles=tuple(vehicles))


def _scatter(plan: Plan, group: Group) -> Group:
    first = group[0]
    if "positions" in plan.table["vehicles"][first.group]:
        raise ScenarioError(f"vehicles.{first.group}: has `positions` and `placement`. Remove one.")
    seed = derive_seed(plan.seed, "placement", first.group_name or first.group)
    return _moved(group, first.keys["placement"].points(len(group), seed).tolist())


def _put_on_tracks(plan: Plan, group: Group) -> Group:
    first = group[0]
    if plan.duration is None and first.agent == "idle":
        raise ScenarioError(
            f"duration: is required, since the vehicles of group {first.group} move for ever"
        )
    can = resolve(first.backend.factory).expected_abilities(first)
    if can and not can.moves:
        raise ScenarioError(
            f"vehicles.{first.group}.backend: a {first.backend.name} vehicle cannot move. Remove "
            "`backend`, or `mobility`."
        )
    starts = tracks_of(plan, group).at(0)[0]
    if first.backend.name != "exact":
        if first.keys["mobility"].model != "trace":
            return group
        starts[:, 2] = [vehicle.position.up for vehicle in group]  # it takes off, or dives
    return _moved(group, starts.tolist())


def _moved(group: Group, points: list[list[float]]) -> Group:
    return [
        attrs.evolve(vehicle, position=Vec3(*point))
        for vehicle, point in zip(group, points, strict=True)
    ]
