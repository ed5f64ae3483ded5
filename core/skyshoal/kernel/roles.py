"""Divides a plan into components, and builds each one where it is to run."""

from collections.abc import Hashable
from itertools import groupby
from typing import Literal

import attrs

from skyshoal.agents.host import AgentHost
from skyshoal.backend import RunInfo
from skyshoal.components.networks import NetworkRunner
from skyshoal.components.vehicles import VehicleRunner
from skyshoal.hooks import resolve
from skyshoal.kernel.component import Component
from skyshoal.registry import Registry


@attrs.frozen
class Role:
    kind: Literal["vehicles", "network", "agents", "recorder"]
    name: str
    title: str
    """What errors call it; empty if its errors speak for themselves."""
    vehicles: tuple[int, ...] = ()
    host: str | None = None
    """The named host that runs it, if any."""
    in_worker: bool = False


def divide(run: RunInfo, workers: int) -> list[Role]:
    simulators: dict[tuple[str, Hashable, str | None], list[int]] = {}
    agents: dict[str | None, list[int]] = {}
    for vehicle in map(run.plan.vehicle, sorted(run.local)):
        batch = resolve(vehicle.backend.factory).batch(vehicle.settings)
        simulators.setdefault((vehicle.backend.name, batch, vehicle.host), []).append(vehicle.id)
        agents.setdefault(vehicle.agent_host, []).append(vehicle.id)
    roles = [
        Role("vehicles", f"vehicles/{name}-{ids[0]}", f"vehicle backend {name!r}", tuple(ids), host)
        for (name, _, host), ids in simulators.items()
    ]
    for name, network in run.plan.networks.items():
        title = f"network {name!r} (backend {network.backend.name!r})"
        roles.append(Role("network", f"network/{name}", title, host=network.host))
    for host, ids in agents.items():
        in_worker = host is None and workers > 0
        for share in _deal(run, ids, workers) if in_worker else [ids]:
            roles.append(Role("agents", f"agents/{share[0]}", "", tuple(share), host, in_worker))
    return roles


def _deal(run: RunInfo, ids: list[int], workers: int) -> list[list[int]]:
    """Each worker gets a part of every group, whose vehicles tend to cost the same. The parts are
    unbroken, so that neighbours share a worker and the others can skip their packets."""
    shares: list[list[int]] = [[] for _ in range(workers)]
    for _, group in groupby(ids, lambda vehicle: run.plan.vehicle(vehicle).group):
        members = list(group)
        shares.sort(key=len)
        for index, vehicle in enumerate(members):
            shares[index * min(workers, len(members)) // len(members)].append(vehicle)
    return sorted(filter(None, shares))


def build(role: Role, run: RunInfo, registry: Registry) -> Component:
    if role.kind == "vehicles":
        return VehicleRunner(run, role.name, role.vehicles)
    if role.kind == "network":
        return NetworkRunner(run, role.name)
    return AgentHost(run, role.name, role.vehicles, registry)
