"""The kernel's end of components that run in other processes, here or on other machines.

Each process has one connection, on which a message is a subject and a body. It says `hello`, gets
its `assignment` (after any `part`s of it), and says `ready`. Grants and their answers go under
their role's name, until `bye` is answered with `closed`.
"""

import contextlib
import math
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import msgspec
import zmq

from skyshoal import __version__
from skyshoal.backend import Block, Control, Observer, RunInfo
from skyshoal.children import Child
from skyshoal.errors import BackendError, ScenarioError, suggest
from skyshoal.kernel.bus import Bus, Peer
from skyshoal.kernel.component import decode, encode
from skyshoal.kernel.keys import Door
from skyshoal.kernel.roles import Role
from skyshoal.scenario.parcel import Parcel
from skyshoal.settings import dump

_PING_EVERY = 0.25
# A heartbeat waits behind the message being sent, so on a slow link that must be small.
_PART_BYTES = 64_000


@attrs.frozen
class Assignment:
    """All that another process needs to build its components."""

    roles: list[Role]
    parcel: Parcel
    name: str
    run_folder: str
    options: dict[str, Any]
    local: list[int]
    unattended: bool
    import_path: list[str]


class _Line:
    def __init__(self, identity: bytes, name: str) -> None:
        self.identity, self.name = identity, name
        self.arrived: defaultdict[bytes, deque[bytes]] = defaultdict(deque)
        self.lost = False


class Switchboard(Observer):
    """One ROUTER socket. As an observer, it also notices the loss of a process that has no work."""

    noun = "host"
    closing_time = math.inf
    """A host may be landing a real vehicle."""

    def __init__(self, run: RunInfo, control: Control, bus: Bus, roles: dict[str, list[Role]]):
        super().__init__(run, control)
        self._bus, self._roles = bus, roles
        self._socket = bus.context.socket(zmq.ROUTER)
        self._socket.setsockopt(zmq.ROUTER_MANDATORY, 1)
        self._socket.setsockopt(zmq.RCVTIMEO, 100)
        self._socket.set_hwm(0)
        self._lines: dict[bytes, _Line] = {}
        self._topics: dict[str, tuple[_Line, list[str]]] = {}
        self._pinged = 0.0
        self._gathering = True

    def attach(self, role: Role) -> None:
        line, topics = self._topics[role.name]
        subject = role.name.encode()
        if role.host:
            role = attrs.evolve(role, title=f"{role.title or 'agents'} on host {role.host!r}")
        peer = Peer(
            role,
            lambda grant: self._send(line, subject, grant),
            lambda: self._receive(line, subject),
        )
        self._bus.attach(peer, topics)

    def observe(self, time_ns: int, blocks: Sequence[Block]) -> None:
        while self._socket.poll(0):
            self._listen()
        self._ping()
        if any(line.lost for line in self._lines.values()):
            self.control.stop("failed")  # and telling the lost one to stop gives the reason

    def dismiss(self) -> None:
        for line in self._lines.values():
            self._send(line, b"bye")

    def wait_for_closing(self) -> list[str]:
        """After `dismiss`. Returns what went wrong."""
        problems, deadline = [], time.monotonic() + self.closing_time
        for line in list(self._lines.values()):
            while not (line.arrived[b"closed"] or line.lost or time.monotonic() > deadline):
                self._listen()
            for problem in filter(None, line.arrived[b"closed"]):
                problems.append(f"{self.noun} {line.name!r}: {problem.decode()}")
            if line.lost and not line.arrived[b"closed"]:
                problems.append(str(self._explain_loss(line.name)))
        self._socket.close()
        return problems

    def _gather(self, parcel: Parcel, keep_waiting: Callable[[list[str]], None]) -> None:
        """Waits for every process to call, and to build its components."""
        while absent := self._absent():
            keep_waiting(absent)
            self._listen()
        self._gathering = False
        run, path = self.run, [str(entry) for entry in sys.path]
        rest = (str(run.folder), dump(run.options), sorted(run.local), run.unattended, path)
        for line in self._lines.values():
            whole = encode(Assignment(self._roles[line.name], parcel, run.plan.name, *rest))
            for start in range(0, len(whole), _PART_BYTES):
                self._send(line, b"part", whole[start : start + _PART_BYTES])
            self._send(line, b"assignment")
        for line in self._lines.values():
            topics, problem = decode(self._receive(line, b"ready"))
            if problem:
                raise BackendError(f"{self.noun} {line.name!r} cannot run its part: {problem}")
            self._topics |= {name: (line, each) for name, each in topics.items()}

    def _absent(self) -> list[str]:
        if self._gathering:  # until the start, whoever left may come again
            self._lines = {key: line for key, line in self._lines.items() if not line.lost}
        present = {line.name for line in self._lines.values()}
        return [name for name in self._roles if name not in present]

    def _send(self, line: _Line, subject: bytes, body: bytes = b"") -> None:
        try:
            self._socket.send(line.identity, zmq.SNDMORE)
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            line.lost = True
        else:
            self._socket.send(subject, zmq.SNDMORE)
            self._socket.send(body)

    def _receive(self, line: _Line, subject: bytes) -> bytes:
        arrived = line.arrived[subject]
        while not arrived:
            if line.arrived[b"closed"] or line.lost:
                raise self._explain_loss(line.name)
            self._listen()
        return arrived.popleft()

    def _listen(self) -> None:
        try:
            identity, *message = self._socket.recv_multipart()
        except zmq.Again:
            self._ping()
            return
        if len(message) == 2 and identity in self._lines:
            self._lines[identity].arrived[message[0]].append(message[1])
        elif len(message) == 2 and message[0] == b"hello":
            with contextlib.suppress(msgspec.DecodeError):
                self._greet(identity, *msgspec.msgpack.decode(message[1], type=tuple[str, str]))

    def _ping(self) -> None:
        """A ROUTER tells of a closed connection only by refusing to send on it."""
        if time.monotonic() - self._pinged > _PING_EVERY:
            self._pinged = time.monotonic()
            for line in self._lines.values():
                self._send(line, b"ping")

    def _greet(self, identity: bytes, version: str, name: str) -> None:
        line = _Line(identity, name)
        if version != __version__:
            refusal = f"it has Skyshoal {__version__}, and this host {version}. Install the same."
        elif name not in self._roles:
            refusal = f"it has no host {name!r}. {suggest(name, self._roles)}"
        elif name not in self._absent():
            refusal = f"host {name!r} has joined already."
        else:
            self._lines[identity] = line
            return
        self._send(line, b"refused", refusal.encode())

    def _explain_loss(self, name: str) -> BackendError:
        return BackendError(f"host {name!r} vanished: it was stopped, or the link to it broke")


class Hosts(Switchboard):
    """Machines that attach with `skyshoal join`."""

    def open(self, door: Door, parcel: Parcel, cleanup: ExitStack) -> None:
        if door.key:
            from zmq.auth.thread import ThreadAuthenticator

            authenticator = ThreadAuthenticator(self._bus.context)
            authenticator.configure_curve_callback(credentials_provider=door)
            authenticator.start()
            cleanup.callback(authenticator.stop)
        door.prepare(self._socket, "run")
        try:
            self._socket.bind(f"tcp://{door.address}")
        except zmq.ZMQError as error:
            raise ScenarioError(f"--listen: {error}") from None
        address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT).removeprefix("tcp://")
        deadline = time.monotonic() + door.wait
        told: list[str] = []

        def keep_waiting(absent: list[str]) -> None:
            if absent != told:
                told[:] = absent
                print(f"Waiting on {address} for: {', '.join(absent)}", file=sys.stderr, flush=True)
            if time.monotonic() > deadline:
                raise BackendError(
                    f"no host {', '.join(map(repr, absent))} joined within {door.wait:g} s. There, "
                    f"run: skyshoal join {address} --name {absent[0]}"
                    + " --key host.key"
                    * bool(door.key)
                )

        self._gather(parcel, keep_waiting)


class Workers(Switchboard):
    """Children of this process, which host agents alone."""

    noun = "worker"
    closing_time = 2.0

    def open(self, cleanup: ExitStack) -> None:
        # A folder that only this user can enter keeps other users off the socket.
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="skyshoal-")))
        address = f"ipc://{folder}/bus"
        self._socket.bind(address)
        self._children: dict[str, Child] = {}
        for name in self._roles:
            command = [sys.executable, "-uP", "-m", "skyshoal.kernel.worker", address, name]
            child = Child(f"worker {name}", command, folder / f"{name}.log", stdout=None)
            cleanup.callback(child.stop)
            self._children[name] = child

        def keep_waiting(absent: Iterable[str]) -> None:
            for name in absent:
                self._children[name].check()

        self._gather(Parcel(self.run.plan.table, str(self.run.plan.folder), {}), keep_waiting)

    def wait_for_closing(self) -> list[str]:
        problems = super().wait_for_closing()
        # Python flushes the files that agents left open as it exits, and a signal would lose that.
        deadline = time.monotonic() + self.closing_time
        for line in self._lines.values():
            if line.arrived[b"closed"]:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._children[line.name].process.wait(deadline - time.monotonic())
        return problems

    def _ping(self) -> None:
        for child in self._children.values():
            with contextlib.suppress(BackendError):  # this ends a hung one, whose line is then lost
                child.check()
        super()._ping()

    def _explain_loss(self, name: str) -> BackendError:
        try:
            self._children[name].check(grace=2.0)
        except BackendError as error:
            return error
        return self._children[name].error("stopped answering")
