"""`skyshoal fly`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from skyshoal import Scenario
from skyshoal.console import run_and_show
from skyshoal.hooks import Backend, resolve
from skyshoal.registry import Registry
from skyshoal.scenario import resolve as resolve_scenario
from skyshoal_sim_mavlink import CONSENT


def fly(
    scenario: Annotated[str, typer.Argument(help="A TOML file, or an example's name.")],
    vehicle: Annotated[int, typer.Option("--id", metavar="N", help="Which vehicle this is.")],
    url: Annotated[
        str | None, typer.Option(help="Its autopilot. Default: the scenario's `url` or `urls`.")
    ] = None,
    allow_arming: Annotated[bool, typer.Option("--allow-arming", help=CONSENT.summary)] = False,
    preflight: Annotated[
        bool,
        typer.Option("--preflight", help="Only read its autopilot, and say what to change."),
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="As for `run`.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors.")] = False,
) -> None:
    """Run one vehicle's agent against its autopilot, on the real network.

    Simulated vehicles that are not `static` get the backend `mavlink`, and simulated networks
    get `udp`, unless --set says otherwise.
    """
    registry = Registry()
    source = Scenario.load(scenario, registry)
    networks, groups = source.table.get("networks") or {"*": {}}, source.table.get("vehicles")
    real: dict[str, object] = {}
    for name, network in networks.items() if isinstance(networks, dict) else ():
        if isinstance(network, dict) and not _can_be_real(network, registry.networks):
            real[f"networks.{name}.backend"] = "udp"
    for number, group in enumerate(groups if isinstance(groups, list) else ()):
        if not isinstance(group, dict) or group.get("backend") == "static":
            continue
        if group.get("backend") == "mavlink" or not _can_be_real(group, registry.vehicles):
            real[f"vehicles.{number}.backend"] = "mavlink"
            if url:
                real |= {f"vehicles.{number}.urls": None, f"vehicles.{number}.url": url}
    if preflight:
        _preflight(source.set(real).set(changes or ()), registry, vehicle)
        return
    options: dict[str, Any] = {"out": out, "only": [vehicle], "allow_arming": allow_arming}
    run_and_show(source.set(real), quiet=quiet, set=changes or (), **options)


def _preflight(source: Scenario, registry: Registry, vehicle: int) -> None:
    from skyshoal_sim_mavlink.check import preflight  # pymavlink is slow to load

    for line in preflight(resolve_scenario(source, registry), only=vehicle):
        print(line)


def _can_be_real(table: Mapping[str, Any], backends: Mapping[str, Backend]) -> bool:
    if (name := table.get("backend")) is None:
        return False
    if not (backend := backends.get(str(name))):
        return True  # perhaps its plugin is missing, which the run will say
    factory = resolve(backend.factory)
    return bool(factory.hardware or getattr(factory, "can_be_real", False))
