"""A checked scenario: every default filled in, every vehicle placed."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import attrs

from skyshoal.errors import ScenarioError, suggest
from skyshoal.hooks import Backend, resolve
from skyshoal.registry import Registry
from skyshoal.settings import REQUIRED, SettingError, dump, load, setting
from skyshoal.vec import Vec3

S = TypeVar("S")

MAX_VEHICLES = 65_000
MAX_SECONDS = 1e9


@attrs.frozen
class Origin:
    lat: float = setting(43.0008, "Degrees north.", least=-90, most=90)
    lon: float = setting(-78.7890, "Degrees east.", least=-180, most=180)
    alt: float = setting(180.0, "Metres above sea level.")


@attrs.frozen
class Clock:
    resolution: float | None = setting(
        None,
        "How much later than its arrival an agent may get a packet. Default: 0.001, or a fifth of "
        "the shortest stated `delay` if that is less.",
        least=0,
        most=60,
    )
    patience: float = setting(
        10.0, "Wall seconds that an agent may compute without an await.", above=0, infinite=True
    )

    @property
    def resolution_ns(self) -> int:
        return max(1, round((self.resolution or 0) * 1e9))


@attrs.frozen
class Shared:
    """The keys that every network has. They apply on top of what its backend models."""

    range: float = setting(
        math.inf, "Metres beyond which nothing is heard.", least=0, infinite=True, live=True
    )
    delay: float = setting(0.0, "Seconds added to every packet.", least=0, most=1e6, live=True)
    jitter: float = setting(
        0.0, "Up to this many more seconds, uniformly; order is kept.", least=0, most=1e6, live=True
    )
    loss: float = setting(0.0, "Chance of losing each attempt.", least=0, most=1, live=True)
    send_energy: float = setting(0.0, "Joules that a radio takes for each byte sent.", least=0)
    receive_energy: float = setting(0.0, "Joules for each byte received.", least=0)
    idle_power: float = setting(0.0, "Watts that a radio takes while it is on.", least=0)

    @property
    def costs_energy(self) -> bool:
        return bool(self.send_energy or self.receive_energy or self.idle_power)


@attrs.frozen
class Event:
    at: float = setting(REQUIRED, "Seconds from the start.", least=0, most=MAX_SECONDS)
    action: str = setting(REQUIRED, "What happens: radio_off, radio_on, kill, set, or a plugin's.")
    vehicles: tuple[int, ...] = setting((), "Whom it happens to.")
    network: str | None = setting(None, "The network to set, or the only radio to switch.")
    values: dict[str, Any] = setting(dict, 'For `set`: the new values; "" restores a default.')

    def __attrs_post_init__(self) -> None:
        if any(value is None for value in self.values.values()):  # TOML could not record it
            raise SettingError("values", 'cannot hold None. For a default, write "".')


@attrs.frozen
class VehicleSpec(Generic[S]):
    id: int
    group: int
    """Its index in `[[vehicles]]`, for error messages."""
    backend: Backend
    settings: S
    position: Vec3
    heading: float
    agent: Any
    params: Mapping[str, Any]
    networks: tuple[str, ...]
    sensors: tuple[str, ...]
    host: str | None
    agent_host: str | None
    group_name: str | None = None
    keys: Mapping[str, Any] = attrs.Factory(dict)
    """The values of the keys that plugins add to groups, where this group has them."""


@attrs.frozen
class SensorSpec:
    name: str
    backend: Backend
    settings: Any


@attrs.frozen
class NetworkSpec(Generic[S]):
    name: str
    backend: Backend
    shared: Shared
    settings: S
    members: tuple[int, ...] = ()
    host: str | None = None
    keys: Mapping[str, Any] = attrs.Factory(dict)
    """The values of the keys that plugins add to networks, where this one has them."""

    def changed(self, values: Mapping[str, Any], key: str, folder: Path) -> "NetworkSpec[S]":
        """This network after a `set` event."""
        fields = attrs.fields(Shared) + attrs.fields(resolve(self.backend.settings))
        live = [field.name for field in fields if field.metadata.get("live")]
        table = dump(self.shared) | dump(self.settings) | dict(values)
        for name, value in values.items():
            if name not in live:
                raise ScenarioError(
                    f"{key}.{name}: not a key that {self.backend.name!r} can change mid-run. "
                    + suggest(name, live)
                )
            if value == "":
                del table[name]
        shared, settings = split_settings(Shared, self.backend, table, key, folder)
        return attrs.evolve(self, shared=shared, settings=settings)


def split_settings(
    common: Any,
    backend: Backend,
    table: Mapping[str, Any],
    key: str,
    folder: Path,
    added: Iterable[str] = (),
) -> tuple[Any, Any]:
    """Loads one table as the keys that all backends have, and those of the chosen one.

    `added` names the keys from plugins, for suggestions.
    """
    own_class = resolve(backend.settings)
    common_keys, own_keys = attrs.fields_dict(common), attrs.fields_dict(own_class)
    for name in table:
        if name not in common_keys and name not in own_keys:
            raise ScenarioError(
                f"{key}.{name}: unknown key for backend {backend.name!r}. "
                + suggest(name, [*common_keys, *own_keys, *added])
            )
    return (
        load(common, {k: v for k, v in table.items() if k in common_keys}, key, folder),
        load(own_class, {k: v for k, v in table.items() if k not in common_keys}, key, folder),
    )


@attrs.frozen
class Replicas:
    """Copies of one scenario that share a run, for speed. They fill the same space but never meet,
    and each goes exactly as it would alone. Every backend must be `replicable`.

    Totals over them would mean nothing, so such a run records and sums nothing.
    """

    seeds: Sequence[int]
    """For each replica."""
    index: Any
    """An array by vehicle id: its replica."""
    own_id: Any
    """An array by vehicle id: the id that it would have alone."""
    loss: Mapping[str, Sequence[float]]
    """For the networks where it differs: each replica's."""
    delay: Mapping[str, Sequence[float]]


@attrs.frozen
class Plan:
    name: str
    label: str
    folder: Path
    seed: int
    duration: float | None
    origin: Origin
    origin_given: bool
    """False when the origin is the default one, which no real vehicle should trust."""
    clock: Clock
    inbox: int
    vehicles: tuple[VehicleSpec[Any], ...]
    networks: Mapping[str, NetworkSpec[Any]]
    sensors: Mapping[str, SensorSpec]
    events: tuple[Event, ...]
    table: dict[str, Any]
    """The scenario with its defaults filled in. Resolving it again gives the same plan."""
    registry: Registry = attrs.field(eq=False, repr=False)
    tables: Mapping[str, Any] = attrs.Factory(dict)
    """The values of the top-level tables that plugins add, where the scenario has them."""
    forms: dict[int, str] = attrs.Factory(dict)
    """The form of each group's agent. Empty if the agents were not checked."""
    replicas: Replicas | None = None
    altitude_given: bool = True
    """False when the origin's `alt` is the default one, which a world's terrain replaces."""

    def vehicle(self, vehicle: int) -> VehicleSpec[Any]:
        return self.vehicles[vehicle - 1]

    def tasks(self, vehicle: int) -> dict[str, Any]:
        """By the group's key that asks for it: what runs beside the vehicle's agent."""
        spec, announced = self.vehicle(vehicle), self.registry.group_keys
        choosers = {key: resolve(announced[key].task) for key in spec.keys if announced[key].task}
        return {key: task for key, choose in choosers.items() if (task := choose(spec))}

    def check_event(self, event: Event, key: str) -> None:
        actions = self.registry.event_actions
        if event.action not in actions:
            choices = suggest(event.action, actions)
            raise ScenarioError(f"{key}.action: {event.action!r} is not allowed. {choices}")
        action = actions[event.action]
        allowed = (*action.needs, *action.allows, *["values"] * bool(action.values))
        for part in ("vehicles", "network", "values"):
            if part in action.needs and not getattr(event, part):
                raise ScenarioError(f"{key}.{part}: is required for {action.name!r}")
            if part not in allowed and getattr(event, part):
                raise ScenarioError(f"{key}.{part}: has no meaning for {action.name!r}. Remove it.")
        if action.values:
            load(resolve(action.values), event.values, f"{key}.values", self.folder)
        if event.network is not None and event.network not in self.networks:
            raise ScenarioError(
                f"{key}.network: no network {event.network!r}. "
                + suggest(event.network, self.networks)
            )
        for vehicle in event.vehicles:
            if not 1 <= vehicle <= len(self.vehicles):
                raise ScenarioError(
                    f"{key}.vehicles: no vehicle {vehicle}. Ids run from 1 to {len(self.vehicles)}."
                )
        if event.action == "set" and event.network:
            network = self.networks[event.network]
            changed = network.changed(event.values, f"{key}.values", self.folder)
            self.ask_backend(changed.backend, changed, f"{key}.values")

    def ask_backend(self, backend: Backend, subject: object, key: str) -> None:
        """Lets a backend refuse what it can see to be wrong before anything starts."""
        try:
            factory = resolve(backend.factory)
        except ImportError as error:
            raise ScenarioError(
                f"{key}.backend: {backend.name!r} cannot load: {error}. See `skyshoal doctor`."
            ) from None
        try:
            factory.check(subject, self)
        except SettingError as error:
            raise ScenarioError(f"{key}.{error.key}: {error}") from None
