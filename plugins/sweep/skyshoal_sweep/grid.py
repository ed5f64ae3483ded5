"""The scenarios of a sweep, each with a fingerprint of everything that decides its results."""

import hashlib
import itertools
import json
import math
import os
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import attrs

import skyshoal
from skyshoal import Parcel, Scenario, ScenarioError
from skyshoal.hooks import resolve as resolve_ref
from skyshoal.registry import Registry
from skyshoal.scenario import Plan, parse_value, resolve
from skyshoal.settings import dump
from skyshoal_common.groups import vehicle_groups

MOST_VARIANTS = 10_000
MOST_RUNS = 1_000_000

Vary = Mapping[str, Iterable[Any]] | Iterable[str]


@attrs.frozen
class Variant:
    values: dict[str, Any]
    table: dict[str, Any]
    parts: dict[str, str]
    """A digest of each thing that it depends on, by a name that a user would know."""
    groups: list[str]

    def run_name(self, seed: int) -> str:
        return f"{digest(json.dumps(self.parts).encode())}-seed-{seed}"


@attrs.frozen
class Job:
    """What all runs of a sweep share, and a runner is told once."""

    parcel: Parcel
    """With the files of every variant."""
    packages: dict[str, str]
    """A digest of each installed package whose agents or backends are used."""
    recordings: bool


class Grid:
    """Checks every combination, so that a mistake shows before the first run."""

    def __init__(self, source: Scenario, vary: Vary, seeds: int | Iterable[int], out: Path) -> None:
        axes = _axes(vary)
        self.keys = list(axes)
        self.variants: list[Variant] = []
        self.packages: dict[str, str] = {}
        files: dict[str, bytes] = {}
        registry, digest_once = Registry(), cache(package_digest)
        if math.prod(map(len, axes.values())) > MOST_VARIANTS:
            raise ScenarioError(f"--vary: over the limit of {MOST_VARIANTS:,} combinations")
        for combination in itertools.product(*axes.values()):
            values = dict(zip(axes, combination, strict=True))
            scenario = source.set(values)
            plan = resolve(scenario, registry)
            Parcel.check(plan, range(1, len(plan.vehicles) + 1))
            parcel = Parcel.pack(scenario, plan)
            # A script that holds its own agents may well name the results that it reads back.
            needed = {k: v for k, v in parcel.files.items() if not Path(k).is_relative_to(out)}
            packages = {name: digest_once(name) for name in _packages(plan, registry)}
            # With relative paths, so that a project which is moved still resumes.
            text = json.dumps(plan.table | {"seed": 0})
            for folder in (plan.folder, parcel.folder):
                text = text.replace(json.dumps(f"{folder}{os.sep}")[:-1], '"')
            parts = {"the scenario": digest(text.encode()), **packages}
            parts |= {_relative(k, parcel.folder): digest(v) for k, v in needed.items()}
            self.variants.append(Variant(values, parcel.table, parts, vehicle_groups(plan.table)))
            files |= needed
            self.packages |= packages
        self.parcel = Parcel({}, parcel.folder, files)
        self.seeds = _seeds(seeds, plan.seed, len(self.variants))


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def package_digest(name: str) -> str:
    """By source, since a plugin that is being written changes without a new version."""
    spec = find_spec(name)
    if name == "skyshoal" or spec is None:
        return skyshoal.__version__ if spec else "absent"
    folders = spec.submodule_search_locations or ()
    files = [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    return digest(b"".join(file.read_bytes() for file in files or [Path(str(spec.origin))]))


def _relative(file: str, folder: str) -> str:
    """No relative path leads to another drive."""
    same_drive = Path(file).drive == Path(folder).drive
    return Path(os.path.relpath(file, folder) if same_drive else file).as_posix()


def _packages(plan: Plan, registry: Registry) -> list[str]:
    users: list[Any] = [*plan.vehicles, *plan.networks.values(), *plan.sensors.values()]
    modules = {resolve_ref(ref).__module__ for ref in {user.backend.factory for user in users}}
    for group in plan.table["vehicles"]:
        place = group["agent"].rpartition(":")[0]
        if not place:
            modules.add(resolve_ref(registry.agents[group["agent"]].function).__module__)
        elif not place.endswith(".py"):
            modules.add(place)
    return sorted({"skyshoal", *(module.partition(".")[0] for module in modules)})


def _axes(vary: Vary) -> dict[str, list[Any]]:
    axes: dict[str, list[Any]] = {}
    texts = [vary] if isinstance(vary, str) else vary
    for key, given in vary.items() if isinstance(vary, Mapping) else map(_parse, texts):
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            raise ScenarioError(f"--vary {key}: give a list of values, not {given!r}")
        values = [v if v is None or callable(v) else dump(v) for v in given]
        if key == "seed":
            raise ScenarioError("--vary seed: use --seeds")
        if key in axes:
            raise ScenarioError(f"--vary {key}: it is given twice. List all its values in one.")
        if not values or len(set(map(repr, values))) < len(values):
            raise ScenarioError(f"--vary {key}: give one or more values, each once")
        axes[key] = values
    return axes


def _parse(text: str) -> tuple[str, list[Any]]:
    key, equals, values = text.partition("=")
    if not equals:
        raise ScenarioError(f"--vary {text}: write KEY=A,B as in networks.air.loss=0,0.1,0.3")
    listed = parse_value(f"[{values}]")
    if not isinstance(listed, list):  # bare words
        listed = [parse_value(word) for word in values.rstrip(", ").split(",")]
    return key.strip(), listed


def _seeds(seeds: int | Iterable[int], first: int, variants: int) -> list[int]:
    wanted = seeds if isinstance(seeds, Iterable) else range(first, first + seeds)
    listed = list(dict.fromkeys(map(int, itertools.islice(wanted, MOST_RUNS + 1))))
    if not listed or not 0 <= min(listed) <= max(listed) < 2**63:
        raise ScenarioError("--seeds: needs at least one seed, and none below 0")
    if len(listed) * variants > MOST_RUNS:
        raise ScenarioError(f"--seeds: over the limit of {MOST_RUNS:,} runs")
    return listed
