"""Finds the function that a scenario names as an agent, and checks its parameters."""

import importlib
import inspect
import os
import sys
import traceback
import types
import typing
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any

from cattrs.errors import StructureHandlerNotFoundError

from skyshoal.errors import ScenarioError, suggest
from skyshoal.hooks import resolve
from skyshoal.registry import Registry
from skyshoal.repeatable.monitor import Monitor
from skyshoal.scenario.modules import UserModules, is_library, is_library_name
from skyshoal.scenario.needs import code_file
from skyshoal.scenario.plan import Plan, VehicleSpec
from skyshoal.scenario.source import copy_tables
from skyshoal.scenario.stored import working_folder
from skyshoal.settings import load

AgentFunction = Callable[[Any], Coroutine[Any, Any, Any]]

_STANDARD_LIBRARY = f"{Path(inspect.__file__).parent}{os.sep}"
_PLUMBING = (
    f"{Path(__file__).parent.parent}{os.sep}",
    f"{_STANDARD_LIBRARY}asyncio",
    f"{_STANDARD_LIBRARY}importlib",
    "<frozen importlib",
)


def is_users(filename: str) -> bool:
    return not filename.startswith(_PLUMBING)


def user_traceback(error: BaseException) -> str:
    """The traceback without Skyshoal's and asyncio's own frames."""
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if is_users(frame.filename)]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return "".join(report.format()).rstrip()


def _is_own(filename: str) -> bool:
    """Neither a library's, nor Skyshoal's or a plugin's."""
    package = f"{os.sep}skyshoal_"
    foreign = is_library(filename) or filename.startswith((_STANDARD_LIBRARY, "<frozen", "<attrs"))
    return is_users(filename) and not foreign and package not in os.path.dirname(filename)


def agent_file(agent: Any, folder: Path) -> Path | None:
    """The file of `file.py:function`, or of `module:function` if that lies in `folder`."""
    if not isinstance(agent, str):
        return None
    if place := code_file(agent):
        return (folder / place).resolve()
    parts = agent.rpartition(":")[0].split(".")
    file = folder / f"{'/'.join(parts)}.py"
    is_own = all(map(str.isidentifier, parts)) and os.path.isfile(file)
    return file.resolve() if is_own and not is_library_name(parts[0]) else None


def reference(agent: Any, folder: Path) -> str:
    """A name by which another process, started anywhere, can find the same agent."""
    if isinstance(agent, str):
        path = agent_file(agent, folder)
        return f"{path}:{agent.rpartition(':')[2]}" if path else agent
    name = getattr(agent, "__qualname__", repr(agent))
    module = sys.modules.get(getattr(agent, "__module__", ""))
    file = getattr(module, "__file__", None)
    if file and not Path(file).with_name("__init__.py").exists():
        return f"{Path(file).resolve()}:{name}"
    return f"{getattr(module, '__name__', '')}:{name}"


class AgentLoader:
    """Runs agent files afresh, so that edits count and one run's globals never reach the next."""

    def __init__(self, plan: Plan, registry: Registry, run_folder: Path | None = None) -> None:
        self._folder, self._registry = plan.folder, registry
        agents = {vehicle.group: vehicle.agent for vehicle in plan.vehicles}.values()
        files = [file for agent in agents if (file := agent_file(agent, plan.folder))]
        # An agent given as a function brings along the modules that its caller has imported.
        codes = [agent.__code__ for agent in agents if hasattr(agent, "__code__")]
        shared = [os.path.dirname(os.path.realpath(code.co_filename)) for code in codes]
        self.modules = UserModules(files, Monitor(plan.seed), shared)
        """Agents' code runs inside `with modules:`."""
        self.modules.working_folder = working_folder(plan.folder, run_folder)
        self._plan = plan
        self._groups: dict[int, AgentFunction] = {}
        self.paths: dict[int, dict[str, str]] = {}
        """For each group, the parameters that are paths, made absolute."""
        self.annotations: dict[int, object] = {}
        """For each group, the annotation of its agent's first parameter."""
        self.any_on_wall_clock = False
        """An agent that talks to the outside world says so with `function.wall_clock = True`."""

    def load(self, vehicle: VehicleSpec[Any], group: Sequence[Any] = ()) -> AgentFunction:
        """The vehicle's agent with its parameters bound: a function of the node alone.

        With the vehicle's `group`, the agent's `check_group` is called too.
        """
        if vehicle.group not in self._groups:
            key = f"vehicles.{vehicle.group}"
            function = self._find(vehicle.agent, f"{key}.agent")
            if not inspect.iscoroutinefunction(function):
                raise ScenarioError(f"{key}.agent: {vehicle.agent!r} must be an `async def`")
            self.any_on_wall_clock |= getattr(function, "wall_clock", False)
            if not agent_file(vehicle.agent, self._folder):
                self.modules.monitor.watch(function, _is_own)
            params = self._check(function, vehicle.params, key)
            try:
                if check := getattr(function, "check", None):
                    with self.modules:
                        check(**params)
                if group and (check := getattr(function, "check_group", None)):
                    with self.modules:
                        check(group, self._plan, **params)
            except ScenarioError as error:
                raise ScenarioError(f"{key}.params: {error}") from None
            first = next(iter(inspect.signature(function).parameters.values()))
            self.annotations[vehicle.group] = _hint(function, first)
            self.paths[vehicle.group] = {
                k: str(v) for k, v in params.items() if isinstance(v, Path)
            }
            # Each vehicle gets its own lists and tables, as it would in a process of its own.
            self._groups[vehicle.group] = lambda node: function(node, **copy_tables(params))
        return self._groups[vehicle.group]

    def _find(self, agent: Any, key: str) -> Any:
        if not isinstance(agent, str):
            return agent
        place, colon, name = agent.rpartition(":")
        if not colon:
            if agent not in self._registry.agents:
                raise ScenarioError(
                    f'{key}: no agent {agent!r}. For your own, write "file.py:function". '
                    + suggest(agent, self._registry.agents)
                )
            return resolve(self._registry.agents[agent].function)
        path = agent_file(agent, self._folder)
        if path and not os.path.isfile(path):
            files = sorted(file.name for file in path.parent.glob("*.py"))
            raise ScenarioError(f"{key}: no file {path}. {suggest(path.name, files)}")
        try:
            module = self.modules.load(path) if path else importlib.import_module(place)
        except (Exception, SystemExit) as error:
            trace = user_traceback(error)
            raise ScenarioError(f"{key}: {place} failed to load:\n{trace}") from None
        if not hasattr(module, name):
            agents = [k for k, v in vars(module).items() if inspect.iscoroutinefunction(v)]
            raise ScenarioError(f"{key}: {place} has no function {name!r}. {suggest(name, agents)}")
        return getattr(module, name)

    def _check(self, function: Any, params: Mapping[str, Any], key: str) -> dict[str, Any]:
        signature = inspect.signature(function)
        try:
            signature.bind_partial(None)
        except TypeError:
            raise ScenarioError(f"{key}.agent: give it a first parameter, `me`") from None
        _, *rest = signature.parameters.values()
        named = {p.name: p for p in rest if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        checked = dict(params)
        for name, value in params.items():
            if name in named:
                hint = _hint(function, named[name])
                try:
                    checked[name] = load(hint, value, f"{key}.params.{name}", self._folder)
                except StructureHandlerNotFoundError:
                    continue  # a class of the user's own, which only code can have passed
            elif not any(p.kind is p.VAR_KEYWORD for p in rest):
                raise ScenarioError(
                    f"{key}.params.{name}: the agent has no such parameter. {suggest(name, named)}"
                )
        for name, parameter in named.items():
            if parameter.default is parameter.empty and name not in params:
                raise ScenarioError(f"{key}.params.{name}: the agent requires this parameter")
        return checked


def _hint(function: Any, parameter: inspect.Parameter) -> Any:
    if parameter.annotation is parameter.empty:
        # With no annotation, the default still tells a number from text.
        guesses = {int: int | float, float: float, bool: bool, str: str}
        return guesses.get(type(parameter.default), Any)
    holder = types.SimpleNamespace(__annotations__={"value": parameter.annotation})
    try:
        return typing.get_type_hints(holder, getattr(function, "__globals__", {}))["value"]
    except NameError:  # imported for type checkers alone
        return Any
