"""The run's end of components that run in other processes, here or on other machines.

Each process has one connection, on which a message is a subject and a body. It says `hello`, gets
its `assignment` (after any `part`s of it), and says `ready`. Grants and their answers go under
their role's name, until `bye` is answered with `closed`.
"""

import contextlib
import hmac
import math
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import msgspec
import zmq

from skyshoal import BackendError, Parcel, Scenario, __version__
from skyshoal.backend import Block, Control, Role, RunInfo, Transport
from skyshoal.errors import suggest
from skyshoal.hosting import Bus, Peer, decode, encode
from skyshoal.settings import dump

SECRET_VARIABLE = "SKYSHOAL_WORKER_SECRET"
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


class Connection:
    def __init__(self, identity: bytes, name: str) -> None:
        self.identity, self.name = identity, name
        self.arrived: defaultdict[bytes, deque[bytes]] = defaultdict(deque)
        self.lost = False


class Connections(Transport):
    """One ROUTER socket, with a connection to each process."""

    noun = "host"
    closing_time = math.inf
    """A host may be landing a real vehicle."""
    secret = ""
    """Only a process whose routing id begins with this is answered."""

    def __init__(self, name: str, run: RunInfo, control: Control, source: Scenario) -> None:
        super().__init__(name, run, control, source)
        self.roles: dict[str, list[Role]] = {}
        """By the name of the process that is to run them."""
        self.cleanup = contextlib.ExitStack()
        self.connections: dict[bytes, Connection] = {}
        self._topics: dict[str, tuple[Connection, dict[str, bool]]] = {}
        self._pinged = 0.0
        self._gathering = True

    def open(self, bus: Bus) -> None:
        self._bus, self.socket = bus, bus.context.socket(zmq.ROUTER)
        self.cleanup.callback(self.socket.close)
        self.socket.setsockopt(zmq.ROUTER_MANDATORY, 1)
        self.socket.setsockopt(zmq.RCVTIMEO, 100)
        self.socket.set_hwm(0)

    def close(self) -> None:
        self.cleanup.close()

    def attach(self, role: Role) -> None:
        connection, topics = self._topics[role.name]
        subject = role.name.encode()
        peer = Peer(
            role,
            lambda grant: self._send(connection, subject, grant),
            lambda: self._receive(connection, subject),
        )
        self._bus.attach(peer, topics)

    def observe(self, time_ns: int, blocks: Sequence[Block]) -> None:
        while self.connections and self.socket.poll(0):
            self._listen()
        self.ping()
        if any(connection.lost for connection in self.connections.values()):
            self.control.stop("failed")  # and telling the lost one to stop gives the reason

    def dismiss(self) -> None:
        for connection in self.connections.values():
            self._send(connection, b"bye")

    def wait_for_closing(self) -> list[str]:
        """After `dismiss`. Returns what went wrong."""
        problems, deadline = [], time.monotonic() + self.closing_time
        for connection in list(self.connections.values()):
            while not (
                connection.arrived[b"closed"] or connection.lost or time.monotonic() > deadline
            ):
                self._listen()
            for problem in filter(None, connection.arrived[b"closed"]):
                problems.append(f"{self.noun} {connection.name!r}: {problem.decode()}")
            if connection.lost and not connection.arrived[b"closed"]:
                problems.append(str(self.explain_loss(connection.name)))
        return problems

    def gather(self, parcel: Parcel, keep_waiting: Callable[[list[str]], None]) -> None:
        """Waits for every process to call, and to build its components."""
        while absent := self._absent():
            keep_waiting(absent)
            self._listen()
        self._gathering = False
        run, path = self.run, [str(entry) for entry in sys.path]
        rest = (str(run.folder), dump(run.options), sorted(run.local), run.unattended, path)
        for connection in self.connections.values():
            whole = encode(Assignment(self.roles[connection.name], parcel, run.plan.name, *rest))
            for start in range(0, len(whole), _PART_BYTES):
                self._send(connection, b"part", whole[start : start + _PART_BYTES])
            self._send(connection, b"assignment")
        for connection in self.connections.values():
            topics, problem = decode(self._receive(connection, b"ready"))
            if problem:
                raise BackendError(
                    f"{self.noun} {connection.name!r} cannot run its part: {problem}"
                )
            self._topics |= {name: (connection, each) for name, each in topics.items()}

    def _absent(self) -> list[str]:
        if self._gathering:  # until the start, whoever left may come again
            self.connections = {
                key: connection
                for key, connection in self.connections.items()
                if not connection.lost
            }
        present = {connection.name for connection in self.connections.values()}
        return [name for name in self.roles if name not in present]

    def _send(self, connection: Connection, subject: bytes, body: bytes = b"") -> None:
        try:
            self.socket.send(connection.identity, zmq.SNDMORE)
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            connection.lost = True
        else:
            self.socket.send(subject, zmq.SNDMORE)
            self.socket.send(body)

    def _receive(self, connection: Connection, subject: bytes) -> bytes:
        arrived = connection.arrived[subject]
        while not arrived:
            if connection.arrived[b"closed"] or connection.lost:
                raise self.explain_loss(connection.name)
            self._listen()
        return arrived.popleft()

    def _listen(self) -> None:
        try:
            identity, *message = self.socket.recv_multipart()
        except zmq.Again:
            self.ping()
            return
        if len(message) == 2 and identity in self.connections:
            self.connections[identity].arrived[message[0]].append(message[1])
        elif len(message) == 2 and message[0] == b"hello" and self._knows_secret(identity):
            with contextlib.suppress(msgspec.DecodeError):
                self._greet(identity, *msgspec.msgpack.decode(message[1], type=tuple[str, str]))

    def _knows_secret(self, identity: bytes) -> bool:
        return hmac.compare_digest(identity[: len(self.secret)], self.secret.encode())

    def ping(self) -> None:
        """A ROUTER tells of a closed connection only by refusing to send on it."""
        if time.monotonic() - self._pinged > _PING_EVERY:
            self._pinged = time.monotonic()
            for connection in self.connections.values():
                self._send(connection, b"ping")

    def _greet(self, identity: bytes, version: str, name: str) -> None:
        connection = Connection(identity, name)
        if version != __version__:
            refusal = f"it has Skyshoal {__version__}, and this host {version}. Install the same."
        elif name not in self.roles:
            refusal = f"it has no host {name!r}. {suggest(name, self.roles)}"
        elif name not in self._absent():
            refusal = f"host {name!r} has joined already."
        else:
            self.connections[identity] = connection
            return
        self._send(connection, b"refused", refusal.encode())

    def explain_loss(self, name: str) -> BackendError:
        return BackendError(f"host {name!r} vanished: it was stopped, or the link to it broke")
