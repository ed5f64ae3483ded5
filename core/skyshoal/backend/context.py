"""What every backend may know about its run, and the ways it can speak."""

import random
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from skyshoal.backend.world import World, world_of
from skyshoal.columns import pack
from skyshoal.messages import SECOND, Extra, Notes, TimedEvent
from skyshoal.randomness import Dice, derive_seed
from skyshoal.scenario import Plan


@attrs.frozen
class RunInfo:
    plan: Plan
    folder: Path
    """The run's folder."""
    options: Mapping[str, Any]
    """The values of plugins' run options. An option that was not given is absent."""
    local: frozenset[int]
    """The vehicles that this run hosts: all of them, unless it flies one of a real swarm."""
    unattended: bool = False
    """Set by sweeps, which must never reach hardware."""
    world: World = attrs.Factory(lambda run: world_of(run.plan), takes_self=True)


class Context:
    def __init__(self, run: RunInfo, name: str) -> None:
        self.run, self.plan, self.name = run, run.plan, name
        self.world = run.world
        self.time_ns = 0
        """The time that the backend has been, or is being, advanced to."""
        self.status = "failed"
        """In `close`: how the run ended. "ok", "failed" or "interrupted"."""
        self.epoch_ns: int | None = None
        self.notes = Notes()
        self.extras: list[Extra] = []
        self.events: list[TimedEvent] = []

    def wall_ns(self) -> int:
        """The scenario's time by the wall clock; 0 before the start. Safe from any thread."""
        return 0 if self.epoch_ns is None else time.monotonic_ns() - self.epoch_ns

    def folder(self) -> Path:
        """A folder of this backend's own inside the run's, made on first use."""
        folder = self.run.folder / re.sub(r"[^\w-]", "-", self.name)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def seed(self, *name: object) -> int:
        """64 bits that follow from the run's seed and `name` alone."""
        return derive_seed(self.plan.seed, *name)

    def random(self, *name: object) -> random.Random:
        return random.Random(self.seed(*name))

    def dice(self, *name: object, of: NDArray[Any] | None = None) -> Dice:
        """A `replicable` backend says which vehicles the draws are `of`, and keys them by
        `own_ids`. Outside replicas that changes nothing."""
        if of is None or not self.plan.replicas:
            return Dice(self.plan.seed, *name)
        return Dice(self.seeds(*name)[of])

    def seeds(self, *name: object) -> NDArray[np.uint64]:
        """By vehicle id: `seed(*name)` as it would be with that vehicle's replica alone."""
        if not (replicas := self.plan.replicas):
            return np.full(len(self.plan.vehicles) + 1, self.seed(*name), np.uint64)
        seeds = np.array([derive_seed(seed, *name) for seed in replicas.seeds], np.uint64)
        return seeds.take(replicas.index)  # type: ignore[no-any-return]

    def own_ids(self, vehicles: NDArray[Any]) -> NDArray[Any]:
        """The ids that these vehicles would have with their replicas alone."""
        return self.plan.replicas.own_id[vehicles] if self.plan.replicas else vehicles

    def vehicle_seed(self, name: str, vehicle: int) -> int:
        """`seed(name, vehicle)` as it would be with that vehicle's replica alone."""
        if not (replicas := self.plan.replicas):
            return self.seed(name, vehicle)
        seed = replicas.seeds[replicas.index.item(vehicle)]
        return derive_seed(seed, name, replicas.own_id.item(vehicle))

    def log(self, text: str, vehicle: int = 0, level: str = "INFO") -> None:
        """Adds a line to the run's log. A WARNING also stands in the summary."""
        self.notes.logs.append((self.time_ns, vehicle, level, text))

    def record(self, vehicle: int, name: str, value: float, time_ns: int | None = None) -> None:
        """Adds a point to a time series, as an agent's `record` does."""
        when = self.time_ns if time_ns is None else time_ns
        self.notes.series.append((when, vehicle, name, float(value)))

    def post(self, vehicle: int, capability: str, data: bytes, time_ns: int | None = None) -> None:
        """Sends bytes to a vehicle's `Capability`. For a network, this counts as a delivery."""
        when = self.time_ns if time_ns is None else time_ns
        self.extras.append(Extra(when, vehicle, capability, data))

    def write(self, table: str, **columns: ArrayLike) -> None:
        """Adds rows to a table from `skyshoal_recorded_tables`. They count towards the digest.

        Each column is an array, or one value for all rows. `time_ns` defaults to now.
        """
        if table not in self.plan.registry.recorded_tables:
            raise ValueError(f"no plugin announces the recorded table {table!r}")
        kinds = {"time_ns": np.int64, **self.plan.registry.recorded_tables[table].columns}
        columns.setdefault("time_ns", self.time_ns)
        if columns.keys() != kinds.keys():
            raise ValueError(f"table {table!r} has the columns {list(kinds)}, not {list(columns)}")
        arrays: list[Any] = [
            np.array(columns[name], object if kind is str else kind, ndmin=1)
            for name, kind in kinds.items()
        ]
        rows = dict(zip(kinds, np.broadcast_arrays(*arrays), strict=True))
        self.notes.rows.append((table, pack(rows)))

    def emit(self, action: str, vehicles: Iterable[int], reason: str = "") -> None:
        """Makes an event happen now, from a component of the stage VEHICLES or WORLD.

        The `reason` of a `kill` becomes the vehicle's `ended`. That of a `radio_off` is the drop
        reason, and only a `radio_on` with the same reason undoes it.
        """
        event = {"at": self.time_ns / SECOND, "action": action, "vehicles": list(vehicles)}
        self.events.append(TimedEvent(self.time_ns, event, reason=reason))

    def not_reproducible(self, reason: str) -> None:
        """Clears the run's `reproducible`, and puts the reason into its summary."""
        self.notes.not_reproducible.append(reason)
