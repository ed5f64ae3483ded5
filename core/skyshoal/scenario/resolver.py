"""Checks a scenario against the installed plugins, and makes a plan of it."""

import math
import re
from collections.abc import Container, Mapping
from typing import Any

import attrs

from skyshoal import hooks, posix
from skyshoal.errors import ScenarioError, suggest
from skyshoal.hooks import Backend, ScenarioKey
from skyshoal.registry import Registry
from skyshoal.scenario.agents import AgentLoader, reference
from skyshoal.scenario.plan import (
    MAX_SECONDS,
    MAX_VEHICLES,
    Clock,
    Event,
    NetworkSpec,
    Origin,
    Plan,
    SensorSpec,
    Shared,
    VehicleSpec,
    split_settings,
)
from skyshoal.scenario.source import DEFAULT_NETWORK, Scenario
from skyshoal.settings import REQUIRED, SettingError, dump, load, setting
from skyshoal.vec import Vec3


@attrs.frozen
class TopLevel:
    seed: int = setting(0, "Every random stream derives from it.", least=0, most=2**63 - 1)
    duration: float | None = setting(
        None, "Seconds. The run also ends once every agent has returned.", above=0, most=MAX_SECONDS
    )
    origin: Origin | None = setting(None, "Where [0, 0, 0] is on Earth.")
    clock: Clock = setting(Clock, "How time is kept.")
    inbox: int = setting(1024, "Unread packets that an agent's inbox holds.", least=1)
    networks: dict[str, dict[str, Any]] = setting(dict, "Networks, by name.")
    sensors: dict[str, dict[str, Any]] = setting(dict, "Sensors' settings, by name.")
    vehicles: list[dict[str, Any]] = setting(REQUIRED, "Groups of vehicles.")
    events: list[Event] = setting(list, "Scripted events.")
    versions: dict[str, str] = setting(dict, "Written into a run's folder, and ignored here.")


@attrs.frozen
class Group:
    name: str | None = setting(None, "What sweeps and reports call this group.")
    backend: str = setting(REQUIRED, "What simulates or drives the vehicles.")
    count: int = setting(1, "How many vehicles.", least=1, most=MAX_VEHICLES)
    agent: Any = setting(REQUIRED, "file.py:function, module:function or a registered name.")
    params: dict[str, Any] = setting(dict, "Keyword arguments of the agent.")
    position: Vec3 = setting(Vec3(), "Where the first vehicle starts.")
    spacing: float = setting(5.0, "Metres between neighbours on a square grid.", least=0, most=1e9)
    positions: tuple[Vec3, ...] | None = setting(None, "A start for each vehicle, with no grid.")
    heading: float = setting(0.0, "Radians clockwise from north, at the start.")
    networks: tuple[str, ...] | None = setting(None, "Its radios, best first. Default: all.")
    sensors: tuple[str, ...] = setting((), "Its sensors.")
    host: str | None = setting(None, "The named host that runs these vehicles and their agents.")
    agent_host: str | None = setting(None, "The named host that runs the agents alone.")

    def __attrs_post_init__(self) -> None:
        if self.name is not None and not re.fullmatch(r"[^\W\d][\w-]*", self.name):
            raise SettingError(
                "name", f"must be a letter and then letters, digits, - and _, not {self.name!r}"
            )
        if self.positions is not None and len(self.positions) != self.count:
            raise SettingError(
                "positions", f"has {len(self.positions)} entries, and `count` is {self.count}"
            )

    def starts(self) -> tuple[Vec3, ...]:
        side = math.isqrt(self.count - 1) + 1
        return self.positions or tuple(
            self.position + Vec3(index % side, index // side) * self.spacing
            for index in range(self.count)
        )


@attrs.frozen
class _NetworkKeys(Shared):
    backend: str = setting(REQUIRED, "What carries the packets.")
    host: str | None = setting(None, "The named host that runs this network.")


@attrs.frozen
class _SensorKeys:
    backend: str = setting(REQUIRED, "The kind of sensor. Default: the table's name.")


def resolve(scenario: Scenario, registry: Registry, *, check_agents: bool = True) -> Plan:
    """Raises `ScenarioError`, naming the file and the key, for anything that is wrong."""
    try:
        resolver = _Resolver(scenario, registry)
        plan = resolver.plan()
        of_tables = [table.apply for table in registry.tables.values()]
        for apply in sorted(resolver.to_apply, key=of_tables.__contains__):
            plan = hooks.resolve(apply)(plan)
        for sensor in plan.sensors.values():
            plan.ask_backend(sensor.backend, sensor, f"sensors.{sensor.name}")
        for network in plan.networks.values():
            plan.ask_backend(network.backend, network, f"networks.{network.name}")
        groups: dict[int, list[VehicleSpec[Any]]] = {}
        for vehicle in plan.vehicles:
            groups.setdefault(vehicle.group, []).append(vehicle)
        loader = AgentLoader(plan, registry)
        for index, members in groups.items():
            plan.ask_backend(members[0].backend, members, f"vehicles.{index}")
            if check_agents:
                loader.load(members[0], members)
                plan.table["vehicles"][index]["params"] |= loader.paths[index]
                plan.forms[index] = _form(loader.annotations[index], registry)
                _check_tasks(plan, members[0])
        for index, event in enumerate(plan.events):
            plan.check_event(event, f"events.{index}")
    except ScenarioError as error:
        raise ScenarioError(f"{scenario.label}: {error}") from None
    return plan


def _check_tasks(plan: Plan, vehicle: VehicleSpec[Any]) -> None:
    form = plan.forms[vehicle.group]
    if form != next(iter(plan.registry.agent_forms)) and (tasks := plan.tasks(vehicle.id)):
        raise ScenarioError(
            f"vehicles.{vehicle.group}.{next(iter(tasks))}: on the backend "
            f"{vehicle.backend.name!r} it needs an agent that takes a `Node`, not a {form}. "
            "Change the agent, or remove `backend`."
        )


def _form(annotation: object, registry: Registry) -> str:
    """The first form, which is the core's own, also takes agents with no known annotation."""
    default, *others = registry.agent_forms.values()
    if isinstance(annotation, type) and annotation is not hooks.resolve(default.annotation):
        for form in others:
            if annotation is hooks.resolve(form.annotation):
                return form.name
    return default.name


class _Resolver:
    def __init__(self, scenario: Scenario, registry: Registry) -> None:
        self.scenario, self.registry, self.folder = scenario, registry, scenario.folder
        self.to_apply: dict[Any, None] = {}
        """The `apply` of each key from a plugin that the scenario uses, in order."""
        own_keys = attrs.fields_dict(TopLevel)
        for name in scenario.table:
            if name not in own_keys and name not in registry.tables:
                raise ScenarioError(
                    f"{name}: unknown key. {suggest(name, [*own_keys, *registry.tables])}"
                    + self._problems()
                )
        self.tables, rest = self._added_keys(registry.tables, scenario.table, "", own_keys)
        self.top = load(TopLevel, rest, "", self.folder)
        self.networks: dict[str, NetworkSpec[Any]] = {}
        self.sensors: dict[str, SensorSpec] = {}
        self.vehicles: list[VehicleSpec[Any]] = []
        self.table = dump(attrs.evolve(self.top, networks={}, sensors={}, vehicles=[], versions={}))
        self.table |= dump(self.tables)

    def plan(self) -> Plan:
        top = self.top
        if not top.vehicles:
            raise ScenarioError("vehicles: add at least one [[vehicles]] table with an `agent`")
        for name, table in (top.networks or {DEFAULT_NETWORK: {}}).items():
            self._network(name, table)
        for name, table in top.sensors.items():
            self._sensor(name, table)
        for index, table in enumerate(top.vehicles):
            self._group(index, table)
        members: dict[str, list[int]] = {name: [] for name in self.networks}
        for vehicle in self.vehicles:
            for name in vehicle.networks:
                members[name].append(vehicle.id)
        networks = {
            name: attrs.evolve(network, members=tuple(members[name]))
            for name, network in self.networks.items()
        }
        clock = top.clock
        if clock.resolution is None:
            clock = attrs.evolve(clock, resolution=self._default_resolution())
        self.table["clock"] = dump(clock)
        return Plan(
            name=self.scenario.name,
            label=self.scenario.label,
            folder=self.folder,
            seed=top.seed,
            duration=top.duration,
            origin=top.origin or Origin(),
            origin_given=top.origin is not None,
            clock=clock,
            inbox=top.inbox,
            vehicles=tuple(self.vehicles),
            networks=networks,
            sensors=self.sensors,
            events=tuple(top.events),
            table=self.table,
            registry=self.registry,
            tables=self.tables,
            altitude_given="alt" in dump(self.scenario.table.get("origin") or {}),
        )

    def _default_resolution(self) -> float:
        """Fine enough for agents to measure the shortest delay that the scenario states."""
        stated: list[Any] = [
            network.shared.delay or network.shared.jitter for network in self.networks.values()
        ]
        stated += [event.values.get("delay") for event in self.top.events if event.action == "set"]
        delays = [delay for delay in stated if isinstance(delay, int | float) and delay > 0]
        return min([0.001, *(round(delay / 5, 9) for delay in delays if delay < 1)])

    def _added_keys(
        self,
        announced: Mapping[str, ScenarioKey],
        table: Mapping[str, Any],
        prefix: str,
        own_keys: Container[str],
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The checked values of the keys that plugins add to a table, and the rest of it."""
        values, rest = {}, dict(table)
        for name, added in announced.items():
            if name in table and name not in own_keys:
                kind = hooks.resolve(added.kind)
                values[name] = load(kind, rest.pop(name), prefix + name, self.folder)
                rest = {**added.defaults, **rest}
                if added.apply:
                    self.to_apply[added.apply] = None
        return values, rest

    def _split(
        self,
        common: type,
        announced: Mapping[str, ScenarioKey],
        backend: Backend,
        table: Mapping[str, Any],
        key: str,
    ) -> tuple[Any, Any, dict[str, Any]]:
        """A table as the keys of all backends, those of its own, and those from plugins."""
        own_keys = attrs.fields_dict(common) | attrs.fields_dict(hooks.resolve(backend.settings))
        added, table = self._added_keys(announced, table, f"{key}.", own_keys)
        return *split_settings(common, backend, table, key, self.folder, announced), added

    def _problems(self) -> str:
        return "".join(f"\nAlso, {problem}" for problem in self.registry.problems)

    def _choose(
        self, kind: str, table: Mapping[str, Any], key: str, default: str | None = None
    ) -> tuple[Backend, dict[str, Any]]:
        """The backend, and its table with its own sub-table merged in and the others' removed."""
        backends: dict[str, Backend] = getattr(self.registry, kind)
        name = table.get("backend", default or self.registry.defaults.get(kind))
        if not isinstance(name, str) or name not in backends:
            raise ScenarioError(
                f"{key}.backend: no backend {name!r}. {suggest(name, backends)}{self._problems()}"
            )
        if problem := posix.wrong_system(backends[name].systems):
            raise ScenarioError(f"{key}.backend: {name!r} {problem}")
        merged = {k: v for k, v in table.items() if not (k in backends and isinstance(v, Mapping))}
        if isinstance(table.get(name), Mapping):
            merged |= table[name]
        return backends[name], merged | {"backend": name}

    def _network(self, name: str, table: Mapping[str, Any]) -> None:
        key = f"networks.{name}"
        backend, table = self._choose("networks", table, key)
        announced = self.registry.network_keys
        keys, settings, added = self._split(_NetworkKeys, announced, backend, table, key)
        shared = Shared(**{key: getattr(keys, key) for key in attrs.fields_dict(Shared)})
        self.networks[name] = NetworkSpec(
            name, backend, shared, settings, host=keys.host, keys=added
        )
        self.table["networks"][name] = dump(keys) | dump(added) | {backend.name: dump(settings)}

    def _sensor(self, name: str, table: Mapping[str, Any]) -> None:
        key = f"sensors.{name}"
        backend, table = self._choose("sensors", table, key, default=name)
        keys, settings = split_settings(_SensorKeys, backend, table, key, self.folder)
        self.sensors[name] = SensorSpec(name, backend, settings)
        self.table["sensors"][name] = dump(keys) | dump(settings)

    def _group(self, index: int, table: Mapping[str, Any]) -> None:
        key = f"vehicles.{index}"
        for name, announced in self.registry.group_keys.items():
            if name in table:  # a key may bring its own default backend
                table = {**announced.defaults, **table}
        backend, table = self._choose("vehicles", table, key)
        if isinstance(table.get("positions"), list | tuple) and table["positions"]:
            table.setdefault("count", len(table["positions"]))
        group, settings, added = self._split(Group, self.registry.group_keys, backend, table, key)
        if group.name and any(group.name == other.get("name") for other in self.table["vehicles"]):
            raise ScenarioError(f"{key}.name: another group is called {group.name!r}. Rename one.")
        if len(self.vehicles) + group.count > MAX_VEHICLES:
            raise ScenarioError(f"{key}.count: the scenario passes the limit of 65,000 vehicles")
        networks = tuple(dict.fromkeys(self.networks if group.networks is None else group.networks))
        for name in networks:
            if name not in self.networks:
                raise ScenarioError(
                    f"{key}.networks: no network {name!r}. {suggest(name, self.networks)}"
                )
        for name in group.sensors:
            choices = {**self.sensors, **self.registry.sensors}
            if name not in choices:
                raise ScenarioError(f"{key}.sensors: no sensor {name!r}. {suggest(name, choices)}")
            if name not in self.sensors:
                self._sensor(name, {})
        self.vehicles += [
            VehicleSpec(
                id=vehicle,
                group=index,
                backend=backend,
                settings=settings,
                position=position,
                heading=group.heading % math.tau,
                agent=group.agent,
                params=group.params,
                networks=networks,
                sensors=tuple(dict.fromkeys(group.sensors)),
                host=group.host,
                agent_host=group.agent_host or group.host,
                group_name=group.name,
                keys=added,
            )
            for vehicle, position in enumerate(group.starts(), len(self.vehicles) + 1)
        ]
        portable = attrs.evolve(group, agent=reference(group.agent, self.folder))
        self.table["vehicles"].append(dump(portable) | dump(added) | {backend.name: dump(settings)})
