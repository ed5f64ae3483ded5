"""The far end of `connections`: a process that serves components for a run in another one.

`skyshoal join` is one. So is `python -m skyshoal_hosts.worker ADDRESS NAME`, for `--workers`.
"""

import contextlib
import io
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import zmq
from zmq.utils.monitor import recv_monitor_message

from skyshoal import BackendError, Parcel, ScenarioError, __version__
from skyshoal.backend import Component, Control, RunInfo
from skyshoal.hosting import build, close_all, encode, own_process, signals_as_requests
from skyshoal.registry import Registry
from skyshoal.scenario import resolve
from skyshoal_hosts.connections import SECRET_VARIABLE, Assignment
from skyshoal_hosts.keys import GuardedAddress


class _Uplink:
    """The connection to the run. Once lost it stays lost: the run has failed by then."""

    def __init__(
        self, context: "zmq.Context[zmq.Socket[bytes]]", run_address: GuardedAddress | None
    ) -> None:
        self._socket = context.socket(zmq.DEALER)
        self._socket.setsockopt(zmq.RCVTIMEO, 100)
        self._socket.set_hwm(0)
        if run_address:
            run_address.prepare(self._socket, "host")
        self._events = self._socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        )
        self._deadline = time.monotonic() + (run_address.wait if run_address else math.inf)
        self._connected = False
        self.control = Control()

    def call(self, address: str, name: str) -> Assignment:
        self._where = f"the run at {address.removeprefix('tcp://')}"
        if secret := os.environ.pop(SECRET_VARIABLE, ""):
            self._socket.setsockopt_string(zmq.ROUTING_ID, secret + name)
        self._socket.connect(address)
        self.send(b"hello", encode((__version__, name)))
        parts: list[bytes] = []
        for subject, body in self.messages():
            if subject == b"refused":
                raise ScenarioError(f"{self._where} refused: {body.decode()}")
            if subject == b"assignment":
                return msgspec.msgpack.decode(b"".join(parts), type=Assignment)
            parts.append(body)
        self.send(b"closed")
        raise BackendError(f"{self._where} ended before it began. Its own output says why.")

    def send(self, subject: bytes, body: bytes = b"") -> None:
        self._socket.send(subject, zmq.SNDMORE)
        self._socket.send(body)

    def messages(self) -> Iterator[tuple[bytes, bytes]]:
        """Ends with the run's `bye`."""
        while self.control.requests.empty():
            try:
                subject = self._socket.recv()
            except zmq.Again:
                self._check()
                continue
            body = self._socket.recv()
            if subject == b"bye":
                return
            if subject != b"ping":
                yield subject, body
        raise KeyboardInterrupt

    def _check(self) -> None:
        while self._events.poll(0) and not self._socket.poll(0):
            if recv_monitor_message(self._events)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._connected, self._deadline = True, math.inf
            elif self._connected:
                raise BackendError(f"{self._where} vanished: it was stopped, or the link broke")
            else:
                raise BackendError(
                    f"{self._where} refused this host. Its `--key` and this one must come from the "
                    "same `skyshoal keys`."
                )
        if time.monotonic() > self._deadline:
            raise BackendError(f"{self._where} did not answer. Was it started with `--listen`?")


@contextlib.contextmanager
def _uplink(run_address: GuardedAddress | None) -> Iterator[_Uplink]:
    os.environ["SKYSHOAL_WORKER"] = "1"
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
    try:
        uplink = _Uplink(context, run_address)
        with signals_as_requests(uplink.control):
            yield uplink
    finally:
        context.destroy(linger=1000)


def _serve(uplink: _Uplink, assignment: Assignment, root: str, folder: Path) -> str:
    """Returns the run's status. Whatever happens, every component is closed."""
    components: dict[str, Component] = {}
    try:
        registry, scenario = Registry(), assignment.parcel.scenario(root)
        scenario.name = assignment.name
        try:
            plan = resolve(scenario, registry, check_agents=False)
        except ScenarioError as error:
            uplink.send(b"ready", encode(({}, str(error))))
            raise
        local = frozenset(assignment.local)
        run = RunInfo(plan, folder, assignment.options, local, assignment.unattended)
        for role in assignment.roles:
            components[role.name] = build(role, run)
        uplink.send(b"ready", encode(({k: v.topics for k, v in components.items()}, "")))
        for subject, grant in uplink.messages():
            uplink.send(subject, components[subject.decode()].serve(grant))
    except KeyboardInterrupt:
        uplink.send(b"closed")  # at once, so that the run need not wait for a landing to hear it
        raise
    finally:
        problems = "\n".join(close_all(components.values()))
        uplink.send(b"closed", problems.encode())
        if problems:
            raise BackendError(problems)
    return next(iter(components.values())).context.status


def join(run_address: GuardedAddress, name: str, out: Path | None) -> str:
    """Serves one run as the host called `name`, and returns its status."""
    scratch = tempfile.TemporaryDirectory(prefix="skyshoal-", ignore_cleanup_errors=True)
    with _uplink(run_address) as uplink, scratch as root:
        assignment = uplink.call(f"tcp://{run_address.address}", name)
        folder = out or Path("runs", f"{assignment.name}-{name}-{time.strftime('%Y%m%d-%H%M%S')}")
        folder = folder.absolute()
        assignment.parcel.unpack(Path(root))
        print(f"Joined {assignment.name!r} as {name!r}.", file=sys.stderr, flush=True)
        with contextlib.chdir(Parcel.place(root, assignment.parcel.folder)):
            return _serve(uplink, assignment, root, folder)


def _work(address: str, name: str) -> None:
    with _uplink(None) as uplink:
        assignment = uplink.call(address, name)
        sys.path[:] = assignment.import_path
        _serve(uplink, assignment, "", Path(assignment.run_folder))


if __name__ == "__main__":
    own_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as the command itself does
    _work(*sys.argv[1:])
