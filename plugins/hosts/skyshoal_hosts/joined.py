"""The transport to machines that attach with `skyshoal join`."""

import sys
import time
from collections.abc import Sequence

import attrs
import zmq

from skyshoal import BackendError, Parcel, ScenarioError
from skyshoal.backend import Role, Stage
from skyshoal.hosting import Bus
from skyshoal_hosts.connections import Connections
from skyshoal_hosts.keys import WAIT, GuardedAddress, admitting_only


class JoinedHosts(Connections):
    def claim(self, roles: Sequence[Role]) -> list[Role]:
        options, plan = self.run.options, self.run.plan
        if "listen" not in options:
            raise ScenarioError("--key: it guards the address of `--listen`, so give that too")
        wait = options.get("wait", WAIT)
        self._listen_on = GuardedAddress.of(options["listen"], options.get("key"), wait, "run")
        placed = []
        for role in roles:
            if role.host:
                if role.stage == Stage.AGENTS:
                    Parcel.check(plan, role.vehicles)
                title = f"{role.title or 'agents'} on host {role.host!r}"
                self.roles.setdefault(role.host, []).append(role)
                role = attrs.evolve(role, transport=self.name, title=title)
            placed.append(role)
        if not self.roles:
            raise ScenarioError(
                f"--listen: {plan.label} places nothing on another machine. Give a group of "
                "vehicles or a network a `host`."
            )
        return placed

    def open(self, bus: Bus) -> None:
        super().open(bus)
        where, parcel = self._listen_on, Parcel.pack(self.source, self.run.plan)
        if where.key:
            self.cleanup.enter_context(admitting_only(where.key.peer, bus.context))
        where.prepare(self.socket, "run")
        try:
            self.socket.bind(f"tcp://{where.address}")
        except zmq.ZMQError as error:
            raise ScenarioError(f"--listen: {error}") from None
        address = self.socket.getsockopt_string(zmq.LAST_ENDPOINT).removeprefix("tcp://")
        deadline = time.monotonic() + where.wait
        told: list[str] = []

        def keep_waiting(absent: list[str]) -> None:
            if absent != told:
                told[:] = absent
                print(f"Waiting on {address} for: {', '.join(absent)}", file=sys.stderr, flush=True)
            if time.monotonic() > deadline:
                key = " --key host.key" if where.key else ""
                raise BackendError(
                    f"no host {', '.join(map(repr, absent))} joined within {where.wait:g} s. "
                    f"There, run: skyshoal join {address} --name {absent[0]}{key}"
                )

        self.gather(parcel, keep_waiting)
