"""Reads a scenario file, and applies `--set` to it."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from skyshoal.errors import ScenarioError, suggest
from skyshoal.registry import Registry
from skyshoal.scenario.stored import redirect

MAX_BYTES = 10_000_000
DEFAULT_NETWORK = "air"

Overrides = Mapping[str, Any] | Iterable[str]


class Scenario:
    """The tables of a scenario file, as keywords. In code, `agent` may be the function itself.

    >>> Scenario(duration=60, vehicles=[{"count": 5, "agent": follower}])
    """

    def __init__(self, **table: Any) -> None:
        self.table: dict[str, Any] = table
        self.name = "scenario"
        self.label = "scenario"
        """What errors call it: the file's path, if it has one."""
        self.folder = Path.cwd()
        """Where its relative paths start."""

    @classmethod
    def load(
        cls, source: "str | os.PathLike[str] | Scenario", registry: Registry | None = None
    ) -> "Scenario":
        """Opens a file, or a bundled example by name, or a folder that holds `scenario.toml`."""
        if isinstance(source, Scenario):
            return source
        path = Path(source)
        name = path.resolve().parent.name if path.name == "scenario.toml" else path.stem
        if not os.path.isfile(path):
            examples = (registry or Registry()).examples
            if os.path.isfile(path / "scenario.toml"):
                path = path / "scenario.toml"
            elif str(source) in examples:
                path = examples[str(source)].scenario
            else:
                raise ScenarioError(
                    f"{source}: no such file or example. {suggest(source, examples)}"
                )
        scenario = cls()
        scenario.table, scenario.name, scenario.label = _read(path), name, str(path)
        scenario.folder = path.absolute().parent
        if path.name == "scenario.toml":
            scenario.table, scenario.folder = redirect(scenario.table, scenario.folder)
        return scenario

    def set(self, overrides: Overrides) -> "Scenario":
        """A copy with keys changed: `{"networks.air.range": 50}` or `["networks.air.range=50"]`."""
        changed = Scenario()
        vars(changed).update(vars(self), table=copy_tables(self.table))
        pairs = overrides.items() if isinstance(overrides, Mapping) else map(_split, overrides)
        touched: list[tuple[dict[str, Any], str]] = []
        for key, value in pairs:
            try:
                touched += _assign(changed.table, key.split("."), value)
            except ScenarioError as error:
                raise ScenarioError(f"{self.label}: --set {key}: {error}") from None
        # The chosen backend's sub-table would otherwise win over the value just set.
        for table, key in touched:
            if (
                any(isinstance(value, dict) for value in table.values())
                and table is not changed.table
            ):
                for name in (
                    [table["backend"]] if "backend" in table else Registry().defaults.values()
                ):
                    own = table.get(str(name))
                    if isinstance(own, dict) and not any(own is t and key == k for t, k in touched):
                        own.pop(key, None)
        return changed


def parse_value(text: str) -> Any:
    """A TOML value, or the text itself if it is none. Empty text means "remove the key"."""
    if not text.strip():
        return None
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()


def copy_tables(value: Any) -> Any:
    """Copies tables and lists, and shares every other object."""
    if type(value) is dict:
        return {key: copy_tables(item) for key, item in value.items()}
    return [copy_tables(item) for item in value] if type(value) is list else value


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ScenarioError(f"{path}: over the limit of 10 MB. Use `count` for large groups.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ScenarioError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ScenarioError(f"{path}: {error.strerror}") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ScenarioError(f"{path}: not valid TOML: {error}{_quote(text, error)}") from None


def _quote(text: str, error: Exception) -> str:
    """The line at fault, escaped, since a no-break space or a curly quote is hard to see."""
    place = re.search(r"at line (\d+)", str(error))
    return ": " + ascii(text.split("\n")[int(place[1]) - 1][:200]) if place else ""


def _split(assignment: str) -> tuple[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise ScenarioError(f"--set {assignment}: write KEY=VALUE, as in networks.air.range=50")
    return key.strip(), parse_value(text)


def _assign(root: dict[str, Any], path: list[str], value: Any) -> Iterator[tuple[Any, Any]]:
    if path[0] == "networks" and len(path) > 2:
        if not root.get("networks"):
            root["networks"] = {DEFAULT_NETWORK if path[1] == "*" else path[1]: {}}
        networks = _keys(root["networks"], "*")
        if path[1] not in ("*", *networks):
            raise ScenarioError(f"no such network. {suggest(path[1], networks)}")
    places: list[Any] = [root]
    for step in path[:-1]:
        places = [
            place.setdefault(key, {}) if isinstance(place, dict) else place[key]
            for place in places
            for key in _keys(place, step)
        ]
    for place in places:
        for key in reversed(_keys(place, path[-1])):
            if value is not None:
                place[key] = copy_tables(value)
            elif isinstance(place, list) or key in place:
                del place[key]
            if isinstance(place, dict):
                yield place, key


def _keys(place: Any, step: str) -> list[Any]:
    if isinstance(place, dict):
        return list(place) if step == "*" else [step]
    if not isinstance(place, list):
        raise ScenarioError(f"{place!r} is a value, so it has no key {step!r}")
    if step == "*":
        return list(range(len(place)))
    if not step.isdecimal() or float(step) >= len(place):
        raise ScenarioError(f"{step!r} is not in the list. Use 0 to {len(place) - 1}, or *.")
    return [int(float(step))]
