"""A scenario with the files that it needs, for a machine that shares no disk with this one."""

import ast
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs

from skyshoal.errors import ScenarioError
from skyshoal.scenario import Plan, Scenario
from skyshoal.scenario.source import copy_tables
from skyshoal.settings import dump

_MOST_BYTES = 200_000_000


@attrs.frozen
class Parcel:
    """Holds agent files, the neighbours that they import, and whatever a relative path in the
    scenario or in that code names. Never the whole folder, which may hold keys and old runs."""

    table: dict[str, Any]
    folder: str
    files: dict[str, bytes]
    """Contents, by absolute path."""

    @classmethod
    def pack(cls, scenario: Scenario, plan: Plan) -> "Parcel":
        folder = scenario.folder.resolve()
        table = dump(scenario.table)
        paths = {path for text in _texts(table) for path in _named(text, folder)}
        code: set[Path] = set()
        for group, written in zip(table["vehicles"], plan.table["vehicles"], strict=True):
            group["agent"] = written["agent"]
            if file := _agent_file(group["agent"]):
                paths.update(_follow(file, file.parent, code))
        # A script that holds its own agents may also name `run.key`, which must stay here.
        paths = {path for path in paths if path.suffix != ".key"}
        try:
            if sum(path.stat().st_size for path in paths) > _MOST_BYTES:
                raise ScenarioError(
                    f"{scenario.label}: the files that it names pass the limit of 200 MB. Copy "
                    f"{max(paths, key=os.path.getsize)} yourself, and name it by an absolute path."
                )
            return cls(table, str(folder), {str(path): path.read_bytes() for path in sorted(paths)})
        except OSError as error:
            raise ScenarioError(f"cannot read {error.filename}: {error.strerror}") from None

    def unpack(self, root: Path) -> None:
        """Writes the files under `root`, laid out as they were, so that relative paths hold."""
        Path(f"{root}{self.folder}").mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            path = Path(f"{root}{name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def scenario(self, root: Path | str = "") -> Scenario:
        """The scenario whose files were unpacked under `root`, or are still where they were."""
        scenario = Scenario(**copy_tables(self.table))
        scenario.folder = Path(f"{root}{self.folder}")
        for group in scenario.table["vehicles"]:
            if _agent_file(group["agent"]):
                group["agent"] = f"{root}{group['agent']}"
        return scenario

    @staticmethod
    def check(plan: Plan, vehicles: Iterable[int]) -> None:
        """Refuses agents that another process could not find, and parameters that cannot go."""
        for index, vehicle in {each.group: each for each in map(plan.vehicle, vehicles)}.items():
            agent, key = plan.table["vehicles"][index]["agent"], f"{plan.label}: vehicles.{index}"
            if "<" in agent or agent.startswith("__main__:"):
                raise ScenarioError(
                    f"{key}.agent: another process cannot import {agent}. Define it at the top "
                    "level of a file."
                )
            for name, value in vehicle.params.items():
                if not _is_plain(value):
                    raise ScenarioError(
                        f"{key}.params.{name}: only numbers, text, lists and tables can go to "
                        f"another process, not {value!r:.80}"
                    )


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str)


def _agent_file(agent: str) -> Path | None:
    place = agent.rpartition(":")[0]
    return Path(place) if place.endswith(".py") else None


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _named(text: str, folder: Path) -> Iterator[Path]:
    """A folder counts only with a final slash, since any word might happen to name one."""
    path = Path(os.path.normpath(folder / text))
    if os.path.isabs(text) or folder.is_relative_to(path):
        return
    if os.path.isfile(path):
        yield path
    elif text.endswith("/") and os.path.isdir(path):
        yield from (f for f in path.rglob("*") if f.is_file() and f.parent.name != "__pycache__")


def _follow(file: Path, imports_from: Path, seen: set[Path]) -> Iterator[Path]:
    """A Python file, and all that it needs."""
    if file in seen or not file.is_file():
        return
    seen.add(file)
    yield file
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # whoever imports it reports that
        return
    for node in ast.walk(tree):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules = [node.module]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from _named(node.value, file.parent)
        for module in modules:
            top = imports_from / module.partition(".")[0]
            for each in (top.with_suffix(".py"), *top.rglob("*.py")):
                yield from _follow(each, imports_from, seen)
