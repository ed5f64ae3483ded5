"""The transport to children of this process, which host agents alone."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

import attrs
import zmq

from skyshoal import BackendError, Parcel, ScenarioError
from skyshoal.backend import Child, Role, Stage
from skyshoal.hosting import FIXED_HASH_SEED, Bus
from skyshoal.scenario import Plan
from skyshoal_hosts.connections import SECRET_VARIABLE, Connections


class Workers(Connections):
    noun = "worker"
    closing_time = 2.0

    def claim(self, roles: Sequence[Role]) -> list[Role]:
        self._children: dict[str, Child] = {}
        if (count := self.run.options["workers"]) < 0:
            raise ScenarioError(f"--workers: must be at least 0, not {count}")
        placed = []
        for role in roles:
            if not count or role.stage != Stage.AGENTS or role.host:
                placed.append(role)
                continue
            Parcel.check(self.run.plan, role.vehicles)
            for share in _share_out(self.run.plan, role, count):
                name = f"agents/{share[0]}"
                placed.append(attrs.evolve(role, name=name, vehicles=share, transport=self.name))
                self.roles[str(len(self.roles) + 1)] = [placed[-1]]
        return placed

    def open(self, bus: Bus) -> None:
        if not self.roles:
            return
        super().open(bus)
        scratch = tempfile.TemporaryDirectory(prefix="skyshoal-", ignore_cleanup_errors=True)
        folder = Path(self.cleanup.enter_context(scratch))
        self.socket.bind(_local_address(folder))
        address = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)
        # Other users can reach a loopback port, but cannot read a process's environment.
        self.secret = secrets.token_hex(16)
        environment = os.environ | FIXED_HASH_SEED | {SECRET_VARIABLE: self.secret}
        for name in self.roles:
            command = [sys.executable, "-uP", "-m", "skyshoal_hosts.worker", address, name]
            log = folder / f"{name}.log"
            child = Child(f"worker {name}", command, log, stdout=None, env=environment)
            self.cleanup.callback(child.stop)
            self._children[name] = child

        def keep_waiting(absent: Iterable[str]) -> None:
            for name in absent:
                self._children[name].check()

        self.gather(Parcel(self.run.plan.table, str(self.run.plan.folder), {}), keep_waiting)

    def wait_for_closing(self) -> list[str]:
        problems = super().wait_for_closing()
        # Python flushes the files that agents left open as it exits, and a signal would lose that.
        deadline = time.monotonic() + self.closing_time
        for connection in self.connections.values():
            if connection.arrived[b"closed"]:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._children[connection.name].process.wait(deadline - time.monotonic())
        return problems

    def ping(self) -> None:
        for child in self._children.values():
            with contextlib.suppress(BackendError):  # this ends a hung one, which is then lost
                child.check()
        super().ping()

    def explain_loss(self, name: str) -> BackendError:
        try:
            self._children[name].check(grace=2.0)
        except BackendError as error:
            return error
        return self._children[name].error("stopped answering")


def _local_address(folder: Path) -> str:
    """A Unix socket is the faster, but Windows has none, and its path must be short."""
    path = folder / "bus"
    if hasattr(socket, "AF_UNIX") and len(bytes(path)) < zmq.IPC_PATH_MAX_LEN:
        return f"ipc://{path}"
    return "tcp://127.0.0.1:*"


def _share_out(plan: Plan, role: Role, workers: int) -> list[tuple[int, ...]]:
    """Each worker gets a part of every group, whose vehicles tend to cost the same. The parts are
    unbroken, so that neighbours share a worker and the others can skip their packets."""
    shares: list[list[int]] = [[] for _ in range(workers)]
    for _, group in groupby(role.vehicles, lambda vehicle: plan.vehicle(vehicle).group):
        members = list(group)
        shares.sort(key=len)
        for index, vehicle in enumerate(members):
            shares[index * min(workers, len(members)) * role.divisible // len(members)].append(
                vehicle
            )
    return sorted(map(tuple, filter(None, shares)))
