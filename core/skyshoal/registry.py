"""Finds the plugins and collects what they announce. Each run builds a registry of its own."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from skyshoal import hooks


@cache
def _installed() -> tuple[list[EntryPoint], dict[str, str]]:
    """The entry points, and the versions of the distributions that hold them."""
    points = entry_points(group="skyshoal")
    metadata = {dist: dist.metadata for dist in {point.dist for point in points} if dist}
    ours = {dist for dist, fields in metadata.items() if fields["Name"] == "skyshoal"}
    # Ours come first, so that an outsider's clash leaves existing scenarios alone.
    ordered = sorted(points, key=lambda point: (point.dist not in ours, point.name))
    return ordered, {fields["Name"]: fields["Version"] for fields in metadata.values()}


def _itself(plugin: object) -> object:
    return plugin


class Registry:
    """Everything on offer, by name. A broken plugin becomes an entry in `problems`."""

    def __init__(self, extra_plugins: Iterable[object] = ()) -> None:
        self.vehicles: dict[str, hooks.Backend] = {}
        self.networks: dict[str, hooks.Backend] = {}
        self.sensors: dict[str, hooks.Backend] = {}
        self.agents: dict[str, hooks.Agent] = {}
        self.examples: dict[str, hooks.Example] = {}
        self.commands: dict[str, hooks.CliCommand] = {}
        self.options: dict[str, hooks.RunOption] = {}
        self.observers: dict[str, hooks.Watcher] = {}
        self.checks: dict[str, hooks.Check] = {}
        self.estimates: dict[str, hooks.Estimate] = {}
        self.defaults: dict[str, str] = {}
        self.problems: list[str] = []
        self.owners: dict[tuple[str, str], str] = {}
        self._manager = pluggy.PluginManager("skyshoal")
        self._manager.add_hookspecs(hooks.Hooks)
        points, self.versions = _installed()
        for point in points:
            self._add(point.name, point.load)
        for plugin in extra_plugins:
            self._add(self._manager.get_canonical_name(plugin), partial(_itself, plugin))

    def _add(self, name: str, load: Callable[[], object]) -> None:
        try:
            plugin = load()
            version = getattr(plugin, "SKYSHOAL_API", hooks.API_VERSION)
            if version != hooks.API_VERSION:
                self.problems.append(
                    f"plugin {name!r} was made for plugin API {version}, and this Skyshoal has "
                    f"API {hooks.API_VERSION}. Upgrade whichever is older."
                )
                return
            # One plugin is registered at a time, so that each fault has a name.
            self._manager.register(plugin, name)
            try:
                self._manager.check_pending()
                for caller in self._manager.get_hookcallers(plugin) or ():
                    for items in caller():
                        self._collect(name, caller.name.removeprefix("skyshoal_"), items)
            finally:
                self._manager.unregister(plugin)
        except Exception as error:
            self.problems.append(f"plugin {name!r} failed to load: {type(error).__name__}: {error}")

    def _collect(self, plugin: str, kind: str, items: Any) -> None:
        named = items.items() if kind == "defaults" else [(item.name, item) for item in items]
        for name, item in named:
            if (kind, name) in self.owners:
                self.problems.append(
                    f"plugin {plugin!r} offers {name!r} among the {kind}, a name that plugin "
                    f"{self.owners[kind, name]!r} has taken. Rename it."
                )
            else:
                self.owners[kind, name] = plugin
                getattr(self, kind)[name] = item
