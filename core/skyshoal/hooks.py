"""What a plugin can announce. Hooks run once, at start-up; the running loop never calls them.

Every `Ref` may be the object itself or a "module:name" string that is imported on first use.
Strings keep `skyshoal --help` quick, and keep a missing dependency from breaking other plugins.
"""

import pkgutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

import pluggy

API_VERSION = 1
"""A plugin module states the version it was written for as `SKYSHOAL_API = 1`."""

Ref: TypeAlias = Any

hookimpl = pluggy.HookimplMarker("skyshoal")
hookspec = pluggy.HookspecMarker("skyshoal")


def resolve(ref: Ref) -> Any:
    return pkgutil.resolve_name(ref) if isinstance(ref, str) else ref


class Backend(NamedTuple):
    """A `Simulator`, `Network` or `Sensor` class, and the frozen attrs class of its settings."""

    name: str
    summary: str
    factory: Ref
    settings: Ref
    systems: tuple[str, ...] = ()
    """Those of `Linux`, `macOS` and `Windows` on which it runs, unless it runs on all."""


class Agent(NamedTuple):
    """An `async def` that scenarios can name."""

    name: str
    summary: str
    function: Ref


class Example(NamedTuple):
    """A scenario file. `skyshoal new` copies the whole folder that holds it."""

    name: str
    summary: str
    scenario: Path


class CliCommand(NamedTuple):
    """A subcommand: a function with typer's annotations."""

    name: str
    summary: str
    function: Ref


class RunOption(NamedTuple):
    """An option of `skyshoal run` and a keyword of `skyshoal.run()`. With no metavar, a flag."""

    name: str
    summary: str
    metavar: str | None = None
    kind: type = str


class Watcher(NamedTuple):
    """An `Observer` class, which joins the runs that set the run option of the same name."""

    name: str
    factory: Ref


class Finding(NamedTuple):
    ok: bool
    detail: str
    remedy: str = ""


class Check(NamedTuple):
    """A line of `skyshoal doctor`: a function of no arguments that returns a `Finding`."""

    name: str
    function: Ref
    systems: tuple[str, ...] = ()
    """As for a `Backend`. On any other, `doctor` says so and does not call the function."""


class Estimate(NamedTuple):
    """Lines for `skyshoal check`: a function from a `Plan` to strings."""

    name: str
    function: Ref
    option_help: str | None = None
    """With this, it runs only when `check` is given the flag of its name. Raising fails `check`."""


class ComponentKind(NamedTuple):
    """A `Component` class. It says which runs need it, and in which stage it acts."""

    name: str
    factory: Ref


class TransportKind(NamedTuple):
    """A `Transport` class, which joins the runs that set any of these run options."""

    name: str
    options: tuple[str, ...]
    factory: Ref


class AgentForm(NamedTuple):
    """A kind of agent, chosen by the class with which it annotates its first parameter.

    The factory is the component that hosts such agents, usually a subclass of `AgentHost`.
    """

    name: str
    annotation: Ref
    factory: Ref


class EventAction(NamedTuple):
    """An `action` for `[[events]]`. Components read such events from the topic "event"."""

    name: str
    summary: str
    needs: tuple[str, ...] = ()
    """Which of `vehicles`, `network` and `values` it must have."""
    allows: tuple[str, ...] = ()
    """Which of them it may have."""
    values: Ref = None
    """A settings class, against which `values` is checked."""


class ScenarioKey(NamedTuple):
    """A key that a plugin adds to scenarios: at the top level, to groups, or to networks."""

    name: str
    summary: str
    kind: Ref
    """The type of its value: a settings class, a list of them, `float` and so on."""
    apply: Ref = None
    """A function from `Plan` to `Plan`, called once if the scenario uses the key. It may move
    vehicles, for instance, or raise `ScenarioError`. Those of top-level tables come last."""
    defaults: Mapping[str, Any] = {}
    """Defaults for the other keys of a group or network that has this one."""
    task: Ref = None
    """For a group's key: a function from a `VehicleSpec` to None, or to an `async def` of the
    `Node` and the `Plan`. That runs beside the vehicle's agent, for as long as the agent does."""


class NetworkLayer(NamedTuple):
    """A `Layer` class, for the networks that have the key of this name and that it has `wanted`."""

    name: str
    factory: Ref


class WorldModel(NamedTuple):
    """A `World` class, for the scenarios that have the top-level table of this name."""

    name: str
    factory: Ref


class RecordedTable(NamedTuple):
    """A table that `context.write` fills, and `Result.table` reads. It also has `time`."""

    name: str
    summary: str
    columns: Mapping[str, type]
    """Each one's type: `int`, `float`, `bool`, `str` or one of numpy's."""


class SummaryEntry(NamedTuple):
    """A key of `summary.json`, which a component sets with `summarise`."""

    name: str
    summary: str
    describe: Ref = None
    """A function from its value to lines of text for the end of `skyshoal run`."""


class Hooks(Protocol):
    @hookspec
    def skyshoal_hooks(self) -> Iterable[type]:
        """Classes with further hooks, marked with `hookspec`, for other plugins to implement.

        What `skyshoal_NAME` announces is then in `plan.registry.offered(NAME)`.
        """

    @hookspec
    def skyshoal_components(self) -> Iterable[ComponentKind]:
        """Components for the clock to step."""

    @hookspec
    def skyshoal_transports(self) -> Iterable[TransportKind]:
        """Ways to run components in other processes."""

    @hookspec
    def skyshoal_agent_forms(self) -> Iterable[AgentForm]:
        """Kinds of agent."""

    @hookspec
    def skyshoal_event_actions(self) -> Iterable[EventAction]:
        """Actions of events."""

    @hookspec
    def skyshoal_tables(self) -> Iterable[ScenarioKey]:
        """Top-level tables of a scenario. Their values are in `Plan.tables`."""

    @hookspec
    def skyshoal_group_keys(self) -> Iterable[ScenarioKey]:
        """Keys of `[[vehicles]]`, on any backend. Their values are in `VehicleSpec.keys`."""

    @hookspec
    def skyshoal_network_keys(self) -> Iterable[ScenarioKey]:
        """Keys of networks, on any backend. Their values are in `NetworkSpec.keys`."""

    @hookspec
    def skyshoal_network_layers(self) -> Iterable[NetworkLayer]:
        """Layers between agents and any network backend, the uppermost first."""

    @hookspec
    def skyshoal_worlds(self) -> Iterable[WorldModel]:
        """Worlds."""

    @hookspec
    def skyshoal_recorded_tables(self) -> Iterable[RecordedTable]:
        """Tables of the recording."""

    @hookspec
    def skyshoal_summary_entries(self) -> Iterable[SummaryEntry]:
        """Entries of the summary."""

    @hookspec
    def skyshoal_vehicles(self) -> Iterable[Backend]:
        """Vehicle backends."""

    @hookspec
    def skyshoal_networks(self) -> Iterable[Backend]:
        """Network backends."""

    @hookspec
    def skyshoal_sensors(self) -> Iterable[Backend]:
        """Sensors."""

    @hookspec
    def skyshoal_agents(self) -> Iterable[Agent]:
        """Agents that scenarios can name."""

    @hookspec
    def skyshoal_examples(self) -> Iterable[Example]:
        """Bundled scenarios."""

    @hookspec
    def skyshoal_commands(self) -> Iterable[CliCommand]:
        """Subcommands of `skyshoal`."""

    @hookspec
    def skyshoal_options(self) -> Iterable[RunOption]:
        """Options of `run`."""

    @hookspec
    def skyshoal_observers(self) -> Iterable[Watcher]:
        """Observers of a live run."""

    @hookspec
    def skyshoal_checks(self) -> Iterable[Check]:
        """Checks for `doctor`."""

    @hookspec
    def skyshoal_estimates(self) -> Iterable[Estimate]:
        """What `check` can foretell of a scenario."""

    @hookspec
    def skyshoal_defaults(self) -> Mapping[str, str]:
        """The backend to use when a scenario names none, under "vehicles" or "networks"; and under
        "stations", one that stays where it is put, for the contract suites."""
