"""The component that hosts array agents."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from skyshoal.backend import Outcomes, Role, RunInfo, StateBatch
from skyshoal.hosting import AgentHost
from skyshoal_swarm.receiver import Receiver
from skyshoal_swarm.swarm import Swarm


class SwarmHost(AgentHost):
    """A swarm's agent runs as its first vehicle's, and outlives that vehicle."""

    polls_for_packets = True
    drives_groups = True

    def __init__(self, role: Role, run: RunInfo) -> None:
        alone = "rows_alone" in run.options
        groups = groupby(role.vehicles, lambda v: v if alone else run.plan.vehicle(v).group)
        self._members = {ids[0]: ids for ids in (tuple(members) for _, members in groups)}
        self._first = {vehicle: first for first, ids in self._members.items() for vehicle in ids}
        super().__init__(role, run)
        self._receiver = Receiver(self.services, role.vehicles)
        self._ended: dict[int, str] = {}

    def owners(self) -> Sequence[int]:
        return list(self._members)

    def owner_of(self, vehicle: int) -> int:
        return self._first.get(vehicle, 0)

    def prepare(self, owner: int, agent: Callable[[Any], Any]) -> None:
        swarm = self.handles[owner] = Swarm(self.services, self._members[owner], self._receiver)
        self.supervisor.call_at(0, owner, self.supervisor.launch, owner, agent, swarm)

    def deliver(self, outcomes: Outcomes) -> None:
        self._receiver.add(outcomes)

    def on_states(self, batch: StateBatch) -> None:
        super().on_states(batch)
        self._receiver.relieve(self.loop.now)

    def disable(self, vehicle: int, why: str) -> None:
        swarm: Swarm = self.handles[self._first[vehicle]]
        swarm._alive[swarm._row_of[vehicle]] = False
        commander = self.services.commanders[vehicle]
        commander.disable(why)
        commander.skip()

    def end(self, vehicle: int, why: str) -> None:
        if vehicle in self._ended:
            return
        owner = self._first[vehicle]
        swarm: Swarm = self.handles[owner]
        self.disable(vehicle, why)
        swarm._running[swarm._row_of[vehicle]] = False
        self._ended[vehicle] = why
        self.context.notes.logs.append((self.loop.now, vehicle, "INFO", f"agent stopped: {why}"))
        if not swarm._running.any():
            self.supervisor.end(owner)

    def release(self, owner: int) -> None:
        self.handles[owner]._commands.hold()

    def skip_command(self, owner: int) -> bool:
        skipped = [self.services.commanders[vehicle].skip() for vehicle in self._members[owner]]
        return any(skipped)

    def entries(self) -> dict[int, dict[str, Any]]:
        entries: dict[int, dict[str, Any]] = {}
        for owner, ids in self._members.items():
            stored = self.supervisor.entries[owner].get("result")
            returned = self.supervisor.returned.get(owner)
            for row, vehicle in enumerate(ids):
                entries[vehicle] = {"result": _share(stored, returned, row, len(ids))}
                if vehicle in self._ended:
                    entries[vehicle] = {"ended": self._ended[vehicle]}
        return entries


def _share(stored: Any, returned: Any, row: int, rows: int) -> Any:
    """A vehicle's part of what its swarm returned: its row of each array or list.

    `stored` is `returned` as JSON, in which a tuple can no longer be told from a list.
    """
    if isinstance(returned, tuple):
        return [_share(*pair, row, rows) for pair in zip(stored, returned, strict=True)]
    if isinstance(stored, dict):
        own = returned if isinstance(returned, dict) else {}
        by_name = {str(key): value for key, value in own.items()}
        return {
            key: _share(value, by_name.get(key, getattr(returned, key, None)), row, rows)
            for key, value in stored.items()
        }
    return stored[row] if isinstance(stored, list) and len(stored) == rows else stored
