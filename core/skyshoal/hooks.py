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
_hookspec = pluggy.HookspecMarker("skyshoal")


def resolve(ref: Ref) -> Any:
    return pkgutil.resolve_name(ref) if isinstance(ref, str) else ref


class Backend(NamedTuple):
    """A `Simulator`, `Network` or `Sensor` class, and the frozen attrs class of its settings."""

    name: str
    summary: str
    factory: Ref
    settings: Ref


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


class Estimate(NamedTuple):
    """Lines for `skyshoal check`: a function from a `Plan` to strings."""

    name: str
    function: Ref


class Hooks(Protocol):
    @_hookspec
    def skyshoal_vehicles(self) -> Iterable[Backend]:
        """Vehicle backends."""

    @_hookspec
    def skyshoal_networks(self) -> Iterable[Backend]:
        """Network backends."""

    @_hookspec
    def skyshoal_sensors(self) -> Iterable[Backend]:
        """Sensors."""

    @_hookspec
    def skyshoal_agents(self) -> Iterable[Agent]:
        """Agents that scenarios can name."""

    @_hookspec
    def skyshoal_examples(self) -> Iterable[Example]:
        """Bundled scenarios."""

    @_hookspec
    def skyshoal_commands(self) -> Iterable[CliCommand]:
        """Subcommands of `skyshoal`."""

    @_hookspec
    def skyshoal_options(self) -> Iterable[RunOption]:
        """Options of `run`."""

    @_hookspec
    def skyshoal_observers(self) -> Iterable[Watcher]:
        """Observers of a live run."""

    @_hookspec
    def skyshoal_checks(self) -> Iterable[Check]:
        """Checks for `doctor`."""

    @_hookspec
    def skyshoal_estimates(self) -> Iterable[Estimate]:
        """What `check` can foretell of a scenario."""

    @_hookspec
    def skyshoal_defaults(self) -> Mapping[str, str]:
        """The backend to use when a scenario names none, under "vehicles" or "networks"; and under
        "stations", one that stays where it is put, for the contract suites."""
