"""The commands that only look: check, examples, new, plugins and doctor."""

import inspect
import shutil
from pathlib import Path
from typing import Annotated

import typer

from skyshoal import hooks, posix
from skyshoal.cli.options import add_options
from skyshoal.errors import ScenarioError, suggest
from skyshoal.registry import Registry
from skyshoal.scenario import Scenario, Shared, resolve
from skyshoal.settings import describe, describe_within
from skyshoal.tables import print_table


def check(
    scenario: Annotated[str, typer.Argument(help="A TOML file, or an example's name.")],
    set_: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="As for `run`.")
    ] = None,
    **flags: bool,
) -> None:
    """Check a scenario without running it."""
    registry = Registry()
    plan = resolve(Scenario.load(scenario, registry).set(set_ or ()), registry)
    print(f"{plan.label}: ok. Vehicles: {len(plan.vehicles):,}. Networks: {len(plan.networks)}.")
    for estimate in registry.estimates.values():
        if not estimate.option_help or flags.get(estimate.name):
            for line in hooks.resolve(estimate.function)(plan):
                print(line)


add_options(
    check,
    [
        hooks.RunOption(estimate.name, estimate.option_help)
        for estimate in Registry().estimates.values()
        if estimate.option_help
    ],
)


def examples() -> None:
    """List the bundled examples."""
    print_table(("Example", "Summary"), [each[:2] for each in Registry().examples.values()])


def new(name: str, folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Copy an example into a folder, to edit."""
    known = Registry().examples
    if name not in known:
        raise ScenarioError(f"no example {name!r}. {suggest(name, known)}")
    source = known[name].scenario
    try:
        if folder.exists() and any(folder.iterdir()):
            raise ScenarioError(f"{folder} is not empty. Name a new or empty folder.")
        litter = shutil.ignore_patterns("__pycache__", "__init__.py")
        shutil.copytree(source.parent, folder, ignore=litter, dirs_exist_ok=True)
    except OSError as error:
        raise ScenarioError(f"cannot copy into {folder}: {error}") from None
    print(f"Edit the files in {folder}, then: skyshoal run {folder / source.name}")


def plugins(name: Annotated[str | None, typer.Argument(help="A backend.")] = None) -> None:
    """List the backends, or the settings of one."""
    registry = Registry()
    kinds = {"vehicle": registry.vehicles, "network": registry.networks, "sensor": registry.sensors}
    backends = [(kind, each) for kind, named in kinds.items() for each in named.values()]
    added = {**registry.network_keys, **registry.group_keys, **registry.tables}
    others = [
        (kind, each) for kind, each in registry.of_plugins_hooks() if hasattr(each, "summary")
    ]
    if name is None:
        rows = [(kind, each.name, each.summary) for kind, each in backends + others]
        rows += [("agent", each.name, each.summary) for each in registry.agents.values()]
        rows += [("key", each.name, each.summary) for each in added.values()]
        print_table(("Kind", "Name", "Summary"), rows)
        for problem in registry.problems:
            print(f"warning: {problem}")
        return
    if name in added:
        print(f"key {name}: {added[name].summary}")
        if keys := list(describe_within(hooks.resolve(added[name].kind), f"{name}.")):
            print_table(("Key", "Default", "Meaning"), keys)
    elif name in registry.agents:
        function = hooks.resolve(registry.agents[name].function)
        print(f"agent {name}{inspect.signature(function)}\n{inspect.getdoc(function) or ''}")
    elif name not in (names := [each.name for _, each in backends + others]):
        raise ScenarioError(
            f"no backend or agent {name!r}. {suggest(name, [*names, *registry.agents, *added])}"
        )
    for kind, other in others:
        if other.name == name:
            print(f"{kind} {name}: {other.summary}")
            if settings := getattr(
                hooks.resolve(getattr(other, "factory", None)), "Settings", None
            ):
                print_table(("Key", "Default", "Meaning"), list(describe(settings)))
    for kind, backend in backends:
        if backend.name == name:
            print(f"{kind} {name}: {backend.summary}")
            shared = describe(Shared) if kind == "network" else ()
            own = describe(hooks.resolve(backend.settings))
            print_table(("Key", "Default", "Meaning"), [*shared, *own])


def doctor() -> None:
    """Say what is missing, and how to install it. Exits 1 if a plugin is broken."""
    registry = Registry()
    rows = [("plugins", "broken", problem) for problem in registry.problems]
    rows = rows or [("plugins", "ok", f"{len(set(registry.owners.values()))} loaded")]
    for name, function, systems in registry.checks.values():
        if problem := posix.wrong_system(systems):
            rows.append((name, "unavailable", problem))
            continue
        try:
            ok, detail, remedy = hooks.resolve(function)()
            rows.append((name, "ok", detail) if ok else (name, "missing", f"{detail}\n{remedy}"))
        except Exception as error:
            rows.append((name, "broken", f"its check failed: {error!r}"))
    print_table(("Part", "State", "Detail"), rows)
    raise typer.Exit(any(state == "broken" for _, state, _ in rows))
