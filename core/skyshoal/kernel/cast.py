"""Decides which process plays each role, puts them all on the bus, and closes them again."""

from contextlib import ExitStack

from skyshoal.backend import Control, RunInfo
from skyshoal.errors import ScenarioError
from skyshoal.kernel.bus import Bus
from skyshoal.kernel.component import Component, close_all
from skyshoal.kernel.keys import Door
from skyshoal.kernel.remote import Hosts, Switchboard, Workers
from skyshoal.kernel.roles import Role, build, divide
from skyshoal.registry import Registry
from skyshoal.scenario import Scenario
from skyshoal.scenario.parcel import Parcel


class Cast:
    """With no door, the roles of named hosts are played here, and the run is the same."""

    def __init__(
        self, run: RunInfo, registry: Registry, workers: int, door: Door | None, source: Scenario
    ) -> None:
        self.problems: list[str] = []
        """What went wrong in closing."""
        self._run, self._registry, self._door, self._source = run, registry, door, source
        self._roles = divide(run, workers)
        in_workers = [role for role in self._roles if role.in_worker]
        self._workers = {str(number): [role] for number, role in enumerate(in_workers, 1)}
        self._hosts: dict[str, list[Role]] = {}
        for role in self._roles:
            if door and role.host:
                self._hosts.setdefault(role.host, []).append(role)
            if role.in_worker or (door and role.host and role.kind == "agents"):
                Parcel.check(run.plan, role.vehicles)
        if door and not self._hosts:
            raise ScenarioError(
                f"--listen: {run.plan.label} places nothing on another machine. Give a group of "
                "vehicles or a network a `host`."
            )
        self._components: list[Component] = []
        self._boards: list[Switchboard] = []

    def attach(self, bus: Bus, control: Control, cleanup: ExitStack) -> list[Switchboard]:
        """Returns the observers that watch over the other processes."""
        underneath = cleanup.enter_context(ExitStack())
        cleanup.callback(self._close)
        hosts = workers = None
        if self._door:
            self._boards.append(hosts := Hosts(self._run, control, bus, self._hosts))
            hosts.open(self._door, Parcel.pack(self._source, self._run.plan), underneath)
        if self._workers:
            self._boards.append(workers := Workers(self._run, control, bus, self._workers))
            workers.open(underneath)
        for role in self._roles:
            if hosts and role.host:
                hosts.attach(role)
            elif workers and role.in_worker:
                workers.attach(role)
            else:
                self._components.append(build(role, self._run, self._registry))
                bus.attach_local(role, self._components[-1])
        return self._boards

    def _close(self) -> None:
        # Everyone is told first, so that the vehicles of all hosts land at the same time.
        for board in self._boards:
            board.dismiss()
        self.problems += close_all(self._components)
        for board in self._boards:
            self.problems += board.wait_for_closing()
