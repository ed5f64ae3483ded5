"""The kernel's end of components that run in other processes."""

import sys
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import zmq

from skyshoal.backend import RunInfo
from skyshoal.children import Child
from skyshoal.errors import BackendError, ScenarioError
from skyshoal.kernel.bus import Bus, Peer
from skyshoal.kernel.component import decode, encode
from skyshoal.kernel.roles import Role
from skyshoal.scenario import Plan
from skyshoal.settings import dump


@attrs.frozen
class Assignment:
    """All that another process needs to build a component."""

    role: Role
    scenario: dict[str, Any]
    scenario_folder: str
    run_folder: str
    options: dict[str, Any]
    local: list[int]
    unattended: bool
    import_path: list[str]


class Switchboard:
    """One ROUTER socket for all remote components, each of which is known by its role's name."""

    def __init__(self, bus: Bus, address: str) -> None:
        self._bus = bus
        self._socket = bus.context.socket(zmq.ROUTER)
        self._socket.setsockopt(zmq.ROUTER_MANDATORY, 1)
        self._socket.setsockopt(zmq.RCVTIMEO, 100)
        self._socket.bind(address)
        self._arrived: defaultdict[bytes, deque[bytes]] = defaultdict(deque)

    def attach(self, assignment: Assignment, check_alive: Callable[[], None]) -> None:
        """Waits for the component to call, and hands it its assignment."""
        name = assignment.role.name.encode()

        def send(message: bytes) -> None:
            try:
                self._socket.send(name, zmq.SNDMORE)
                self._socket.send(message)
            except zmq.ZMQError as error:
                if error.errno != zmq.EHOSTUNREACH:  # which `receive` is about to explain
                    raise

        def receive() -> bytes:
            while not self._arrived[name]:
                try:
                    sender = self._socket.recv()
                    self._arrived[sender].append(self._socket.recv())
                except zmq.Again:
                    check_alive()
            return self._arrived[name].popleft()

        receive()
        send(encode(assignment))
        topics, problem = decode(receive())
        if problem:
            raise BackendError(problem)
        self._bus.attach(Peer(assignment.role, send, receive), topics)


def start_workers(roles: Sequence[Role], run: RunInfo, bus: Bus, cleanup: ExitStack) -> None:
    # A folder that only this user can enter keeps other users off the socket.
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="skyshoal-")))
    address = f"ipc://{folder}/bus"
    switchboard = Switchboard(bus, address)
    children = []
    for number, role in enumerate(roles, 1):
        command = [sys.executable, "-uP", "-m", "skyshoal.kernel.worker", address, role.name]
        children.append(Child(f"worker {number}", command, folder / f"{number}.log", stdout=None))
        cleanup.callback(children[-1].stop)
    for role, child in zip(roles, children, strict=True):
        assignment = Assignment(
            role,
            run.plan.table,
            str(run.plan.folder),
            str(run.folder),
            dump(run.options),
            sorted(run.local),
            run.unattended,
            [str(entry) for entry in sys.path],
        )
        switchboard.attach(assignment, child.check)


def check_portable(plan: Plan) -> None:
    """Refuses agents that another process could not find, or parameters it would see changed."""
    for index, vehicle in {vehicle.group: vehicle for vehicle in plan.vehicles}.items():
        written = plan.table["vehicles"][index]
        key = f"{plan.label}: vehicles.{index}"
        if "<" in written["agent"] or written["agent"].startswith("__main__:"):
            raise ScenarioError(
                f"{key}.agent: another process cannot import {written['agent']}. Define it at the "
                "top level of a file."
            )
        for name, value in vehicle.params.items():
            if not _is_plain(value):
                raise ScenarioError(
                    f"{key}.params.{name}: only numbers, text, lists and tables can go to another "
                    f"process, not {value!r:.80}"
                )


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str)
