"""Draws episodes of a task, and makes of them a scenario each, or one plan for all."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal import Scenario, ScenarioError, Vec3
from skyshoal.hooks import resolve as load
from skyshoal.registry import Registry
from skyshoal.scenario import Plan, Replicas, VehicleSpec, resolve
from skyshoal_learn.task import Task
from skyshoal_learn.truth import Floats

Range = float | tuple[float, float] | None
"""A value, the bounds of a uniform draw, or None to leave the scenario's."""

_MOST_VEHICLES = 65_000
_LARGEST_REPLICA = 1000
"""Vehicles. A replica's radios try every pair, where an ordinary run searches."""
_MOST = {"loss": 1.0, "delay": 1e6, "wind": 1e3}


class Draw(NamedTuple):
    seed: int
    positions: Floats
    briefing: Floats
    loss: float | None
    delay: float | None
    wind: Vec3 | None


class Episodes:
    def __init__(
        self,
        task: Task,
        overrides: Mapping[str, Any] | Sequence[str],
        ranges: Mapping[str, Range],
        take_off: bool,
    ) -> None:
        self.task, self.take_off = task, take_off
        self._ranges = {name: _bounds(name, ranges[name]) for name in _MOST}
        idle = {"vehicles.0.agent": "skyshoal_learn.agents:wait", "vehicles.0.params": None}
        self._scenario = task.scenario().set(overrides).set(idle | {"duration": None})
        plan = self.plan = resolve(self._scenario, Registry())
        self.groups = [list(group) for _, group in groupby(plan.vehicles, lambda each: each.group)]
        self.learners = len(self.groups[0])
        self._windy = [hasattr(group[0].settings, "wind") for group in self.groups]
        if ranges["wind"] is not None and not self._windy[0]:
            raise ScenarioError(f"wind: the backend {plan.vehicles[0].backend.name!r} has none")
        shares = not take_off and len(plan.vehicles) <= _LARGEST_REPLICA and _is_replicable(plan)
        self.most_in_a_plan = _MOST_VEHICLES // len(plan.vehicles) if shares else 0
        """How many worlds `plan_of` takes. 0 if each needs its own `scenario_of`."""

    def draw(self, seed: int) -> Draw:
        rng = np.random.default_rng(seed)
        # These are always drawn, so that a seed has the same places under any conditions.
        *shares, turn = rng.random(4).tolist()
        loss, delay, speed = (
            None if bounds is None else bounds[0] + (bounds[1] - bounds[0]) * share
            for bounds, share in zip(self._ranges.values(), shares, strict=True)
        )
        angle = math.tau * turn
        wind = None if speed is None else Vec3(speed * math.sin(angle), speed * math.cos(angle))
        positions, briefing = (np.array(each, float) for each in self.task.draw(rng))
        name, count = type(self.task).__name__, len(self.plan.vehicles)
        if positions.shape != (count, 3) or not math.isfinite(positions.sum()):
            raise ValueError(
                f"{name}.draw: `positions` must be finite and of shape {(count, 3)}, a row for "
                f"each vehicle of the scenario. Their shape is {positions.shape}."
            )
        if briefing.ndim != 2 or len(briefing) != self.learners:
            raise ValueError(
                f"{name}.draw: `briefing` must have the shape ({self.learners}, any), a row a "
                f"learner, not {briefing.shape}"
            )
        return Draw(seed, positions, briefing, loss, delay, wind)

    def scenario_of(self, draw: Draw) -> Scenario:
        """The episode as an ordinary scenario."""
        keys: dict[str, Any] = {"seed": draw.seed, "clock.resolution": self.plan.clock.resolution}
        for name, value in (("loss", draw.loss), ("delay", draw.delay)):
            if value is not None:
                keys[f"networks.*.{name}"] = value
        for index, group in enumerate(self.groups):
            starts = draw.positions[group[0].id - 1 : group[-1].id].copy()
            if index == 0 and self.take_off:
                keys["vehicles.0.params"] = {"heights": starts[:, 2].tolist()}
                starts[:, 2] = 0
            keys[f"vehicles.{index}.positions"] = starts.tolist()
            if draw.wind is not None and self._windy[index]:
                keys[f"vehicles.{index}.wind"] = list(draw.wind)
        return self._scenario.set(keys)

    def plan_of(self, draws: Sequence[Draw]) -> Plan:
        """The episodes as replicas in one run. Each group holds its vehicles world by world."""
        vehicles: list[VehicleSpec[Any]] = []
        for group, windy in zip(self.groups, self._windy, strict=True):
            fields, before = attrs.asdict(group[0], recurse=False), len(vehicles)
            for draw in draws:
                if windy and draw.wind is not None:
                    fields["settings"] = attrs.evolve(group[0].settings, wind=draw.wind)
                for start in draw.positions[group[0].id - 1 : group[-1].id].tolist():
                    fields["id"], fields["position"] = len(vehicles) + 1, Vec3(*start)
                    vehicles.append(VehicleSpec(**fields))
            self.plan.ask_backend(group[0].backend, vehicles[before:], f"vehicles.{group[0].group}")
        ids = self.ids(len(draws))
        index, own_id = np.zeros((2, ids.size + 1), np.int64)
        index[ids], own_id[ids] = np.arange(len(draws))[:, None], np.arange(ids.shape[1]) + 1
        networks = {
            name: attrs.evolve(spec, members=tuple(v.id for v in vehicles if name in v.networks))
            for name, spec in self.plan.networks.items()
        }
        losses = [draw.loss for draw in draws if draw.loss is not None]
        delays = [draw.delay for draw in draws if draw.delay is not None]
        replicas = Replicas(
            [draw.seed for draw in draws],
            index,
            own_id,
            dict.fromkeys(networks, losses),
            dict.fromkeys(networks, delays),
        )
        return attrs.evolve(
            self.plan, vehicles=tuple(vehicles), networks=networks, replicas=replicas
        )

    def ids(self, worlds: int) -> NDArray[np.int64]:
        """(worlds, vehicles): each one's id in a run that holds so many worlds."""
        blocks = [
            (group[0].id - 1) * worlds + 1 + np.arange(worlds * len(group)).reshape(worlds, -1)
            for group in self.groups
        ]
        return np.hstack(blocks)


def _is_replicable(plan: Plan) -> bool:
    """Events, plugins' tables and keys, and `Node` agents know nothing of replicas."""
    specs: list[Any] = [*plan.vehicles, *plan.networks.values(), *plan.sensors.values()]
    return (
        not plan.events
        and not plan.tables
        and set(plan.forms.values()) == {"swarm"}
        and all(vehicle.keys.keys() <= {"radius"} for vehicle in plan.vehicles)
        and not any(network.keys for network in plan.networks.values())
        and all(load(spec.backend.factory).replicable(spec) for spec in specs)
    )


def _bounds(name: str, given: Range) -> tuple[float, float] | None:
    if given is None:
        return None
    values = np.ravel(given)
    fine = values.dtype.kind in "iuf" and len(values) in (1, 2)
    if not (fine and 0 <= values[0] <= values[-1] <= _MOST[name]):
        raise ValueError(
            f"{name} must be a number or (low, high), from 0 to {_MOST[name]:g}, not {given!r}"
        )
    return float(values[0]), float(values[-1])
