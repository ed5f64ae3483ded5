"""Finds the plugins and collects what they announce. Each run builds a registry of its own."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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
    ordered = sorted(points, key=lambda p: (p.dist not in ours, p.name != "core", p.name))
    return ordered, {fields["Name"]: fields["Version"] for fields in metadata.values()}


def _itself(plugin: object) -> object:
    return plugin


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> pluggy.HookimplOpts | None:
        # pluggy's own look at each attribute of each plugin is a third of a short run.
        marked = hasattr(getattr(plugin, name, None), "skyshoal_impl")
        return super().parse_hookimpl_opts(plugin, name) if marked else None


class Registry:
    """Everything on offer, by name. A broken plugin becomes an entry in `problems`."""

    def __init__(self, extra_plugins: Iterable[object] = ()) -> None:
        self._offered: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        offered = self.offered
        self.vehicles: dict[str, hooks.Backend] = offered("vehicles")
        self.networks: dict[str, hooks.Backend] = offered("networks")
        self.sensors: dict[str, hooks.Backend] = offered("sensors")
        self.agents: dict[str, hooks.Agent] = offered("agents")
        self.examples: dict[str, hooks.Example] = offered("examples")
        self.commands: dict[str, hooks.CliCommand] = offered("commands")
        self.options: dict[str, hooks.RunOption] = offered("options")
        self.observers: dict[str, hooks.Watcher] = offered("observers")
        self.checks: dict[str, hooks.Check] = offered("checks")
        self.estimates: dict[str, hooks.Estimate] = offered("estimates")
        self.components: dict[str, hooks.ComponentKind] = offered("components")
        self.transports: dict[str, hooks.TransportKind] = offered("transports")
        self.agent_forms: dict[str, hooks.AgentForm] = offered("agent_forms")
        self.event_actions: dict[str, hooks.EventAction] = offered("event_actions")
        self.tables: dict[str, hooks.ScenarioKey] = offered("tables")
        self.group_keys: dict[str, hooks.ScenarioKey] = offered("group_keys")
        self.network_keys: dict[str, hooks.ScenarioKey] = offered("network_keys")
        self.network_layers: dict[str, hooks.NetworkLayer] = offered("network_layers")
        self.worlds: dict[str, hooks.WorldModel] = offered("worlds")
        self.recorded_tables: dict[str, hooks.RecordedTable] = offered("recorded_tables")
        self.summary_entries: dict[str, hooks.SummaryEntry] = offered("summary_entries")
        self.defaults: dict[str, str] = offered("defaults")
        self.problems: list[str] = []
        self.owners: dict[tuple[str, str], str] = {}
        self._manager = _Manager("skyshoal")
        self._manager.add_hookspecs(hooks.Hooks)
        self._plugins: list[tuple[str, object]] = []
        points, self.versions = _installed()
        # Every hook is declared before any is called, so that the order of plugins is no matter.
        for point in points:
            self._load(point.name, point.load)
        for plugin in extra_plugins:
            self._load(self._manager.get_canonical_name(plugin), partial(_itself, plugin))
        for name, plugin in self._plugins:
            with self._blaming(name):
                self._ask(name, plugin)

    def offered(self, kind: str) -> dict[str, Any]:
        """What the hook `skyshoal_KIND` announced, by name."""
        return self._offered[kind]

    def of_plugins_hooks(self) -> list[tuple[str, Any]]:
        """What the hooks that plugins added have announced, each after its kind in the singular."""
        return [
            (kind.removesuffix("s"), item)
            for kind, items in self._offered.items()
            if not hasattr(hooks.Hooks, f"skyshoal_{kind}")
            for item in items.values()
        ]

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.problems.append(f"plugin {name!r} failed to load: {type(error).__name__}: {error}")

    def _load(self, name: str, load: Callable[[], object]) -> None:
        with self._blaming(name):
            plugin = load()
            version = getattr(plugin, "SKYSHOAL_API", hooks.API_VERSION)
            if version != hooks.API_VERSION:
                self.problems.append(
                    f"plugin {name!r} was made for plugin API {version}, and this Skyshoal has "
                    f"API {hooks.API_VERSION}. Upgrade whichever is older."
                )
                return
            for declared in getattr(plugin, "skyshoal_hooks", tuple)():
                self._manager.add_hookspecs(declared)
            self._plugins.append((name, plugin))

    def _ask(self, name: str, plugin: object) -> None:
        # One plugin is registered at a time, so that each fault has a name.
        self._manager.register(plugin, name)
        try:
            self._manager.check_pending()
            for caller in self._manager.get_hookcallers(plugin) or ():
                kind = caller.name.removeprefix("skyshoal_")
                if caller.has_spec() and kind != "hooks":
                    for items in caller():
                        self._collect(name, kind, items)
        finally:
            self._manager.unregister(plugin)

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
                self._offered[kind][name] = item
