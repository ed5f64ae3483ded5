"""Writes settings.md from the settings classes. With "-", prints it instead."""

import sys
from pathlib import Path

from skyshoal import hooks
from skyshoal.registry import Registry
from skyshoal.scenario import Shared
from skyshoal.scenario.resolver import Group, TopLevel
from skyshoal.settings import describe, describe_within


def section(heading, summary, settings, prefix=""):
    kind = hooks.resolve(settings)
    rows = [
        f"| `{key}` | {f'`{default}`' if default not in ('', 'required') else default} | {doc} |"
        for key, default, doc in (describe_within(kind, prefix) if prefix else describe(kind))
    ]
    table = ["| Key | Default | Meaning |", "|---|---|---|", *rows] if rows else []
    return [heading, "", summary, "", *table, *[""] * bool(table)]


registry = Registry()
lines = [
    "# Settings",
    "",
    "Made from the settings classes by `make docs`. `skyshoal plugins NAME` prints the same.",
    "Units are SI unless a name says otherwise.",
    "",
    *section("## Top level", "See [scenarios](scenarios.md).", TopLevel),
]
for heading, backends, common in [
    ("Vehicles", registry.vehicles, Group),
    ("Networks", registry.networks, Shared),
    ("Sensors", registry.sensors, None),
]:
    if common:
        lines += section(f"## {heading}", "Keys that every backend takes.", common)
    else:
        lines += [f"## {heading}", ""]
    for name, backend in sorted(backends.items()):
        lines += section(f"### {name}", backend.summary, backend.settings)

for place, announced in [
    ("the top level", registry.tables),
    ("groups", registry.group_keys),
    ("networks", registry.network_keys),
]:
    lines += [f"## Keys that plugins add to {place}", ""] * bool(announced)
    for name, key in announced.items():
        lines += section(f"### {name}", key.summary, key.kind, f"{name}.")

lines += ["## Routers' settings", "", "In a network's table `routers.NAME`.", ""]
for name, router in registry.offered("routers").items():
    lines += section(f"### {name}", router.summary, hooks.resolve(router.factory).Settings)

if sys.argv[1:] == ["-"]:
    print("\n".join(lines), end="")
else:
    Path(__file__).with_name("settings.md").write_text("\n".join(lines))
