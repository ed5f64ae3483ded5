"""Writes a plan's folder: missions, a picture, a scenario that flies them, and `plan.json`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tomli_w
from numpy.typing import NDArray

from skyshoal_common.geo import to_geodetic
from skyshoal_planner.areas.cells import Area
from skyshoal_planner.grid import Cell, measure
from skyshoal_planner.missions.items import ABOVE_SEA, Cmd, Item
from skyshoal_planner.missions.wpl import format_wpl
from skyshoal_planner.planning import Planned

_SPEED = 5.0
_MEASURES = ("cost", "distance", "turn_degrees")


def write_plan(
    folder: Path, area: Area, size: float, planned: Planned, heights: Sequence[float], **about: Any
) -> dict[str, Any]:
    def metres(cells: Sequence[Cell]) -> NDArray[np.float64]:
        return np.asarray(np.reshape(cells, (-1, 2)) * size + area.offset, float)

    drones: list[dict[str, Any]] = []
    vehicles: list[dict[str, Any]] = []
    for number, (tour, bound, height) in enumerate(
        zip(planned.tours, planned.bounds, heights, strict=True)
    ):
        name = f"mission_{number}.txt"
        (folder / name).write_bytes(_mission(area, metres(tour), height).encode())
        drones.append(
            {"mission": name, **dict(zip(_MEASURES, measure(tour, size), strict=True))}
            | {"height": height, "revisits": max(len(tour) - 1 - len(set(tour)), 0), "bound": bound}
        )
        vehicles.append(
            {
                "agent": "mission",
                "params": {"file": name, "speed": _SPEED},
                "position": [*metres(tour)[0].tolist(), 0],
                "sensors": ["current"],
            }
        )
    bounds = [bound for bound in planned.bounds if bound is not None]
    plan = {
        **about,
        "cell": size,
        "cells": len(area.cells) - len(planned.unreachable),
        **{key: sum(drone[key] for drone in drones) for key in _MEASURES},
        "largest_cost": max(drone["cost"] for drone in drones),
        "bound": sum(bounds) if len(bounds) == len(drones) else None,
        "origin": attrs.asdict(area.origin),
        "drones": drones,
        "tours": [metres(tour).round(6).tolist() for tour in planned.tours],
        "unreachable": metres(planned.unreachable).round(6).tolist(),
    }
    (folder / "plan.json").write_text(json.dumps(plan) + "\n", encoding="utf-8")
    scenario = {"origin": plan["origin"], "vehicles": vehicles}
    (folder / "scenario.toml").write_text(tomli_w.dumps(scenario), encoding="utf-8")
    _draw(folder / "plan.png", area, size, plan)
    return plan


def _mission(area: Area, points: NDArray[np.float64], height: float) -> str:
    lat, lon, _ = to_geodetic(area.origin, points[:, 0], points[:, 1], 0.0)
    depot, *places = zip(np.atleast_1d(lat).tolist(), np.atleast_1d(lon).tolist(), strict=True)
    return format_wpl(
        [
            Item(Cmd.WAYPOINT, *depot, area.origin.alt, frame=ABOVE_SEA),
            Item(Cmd.TAKEOFF, *depot, height),
            *(Item(Cmd.WAYPOINT, *place, height, (0, 1, 0, 0)) for place in places),
            Item(Cmd.LAND, *depot),
        ]
    )


def _draw(path: Path, area: Area, size: float, plan: dict[str, Any]) -> None:
    from matplotlib.figure import Figure

    cells = np.array(area.cells)
    low, high = cells.min(axis=0), cells.max(axis=0) + 1
    shade = np.full(high - low, 0.45)
    shade[tuple((cells - low).T)] = 0.97
    (west, south), (east, north) = (np.array([low, high]) - 0.5) * size + area.offset
    figure = Figure(
        figsize=(9, min(max(8 * (north - south) / (east - west), 2), 9) + 1), layout="constrained"
    )
    axes = figure.add_subplot(xlabel="East (m)", ylabel="North (m)")
    axes.imshow(shade.T, "gray", vmin=0, vmax=1, origin="lower", extent=(west, east, south, north))
    for tour, drone in zip(plan["tours"], plan["drones"], strict=True):
        label = f"{drone['mission']}: {drone['cost']:.1f} kJ"
        axes.plot(*np.transpose(tour), marker="o", markevery=[0], label=label)
    if plan["unreachable"]:
        axes.plot(*np.transpose(plan["unreachable"]), "rx", label="unreachable")
    axes.set_title(
        f"{plan['method']}: {plan['cost']:.1f} kJ, {plan['distance']:,.0f} m, "
        f"{plan['turn_degrees']:,.0f}°"
    )
    if len(plan["tours"]) <= 12:
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)
