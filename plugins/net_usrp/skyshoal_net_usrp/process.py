"""Starts the worker, and talks to it."""

import json
import os
import select
import socket
import time
from pathlib import Path
from typing import Any

from skyshoal import BackendError
from skyshoal.backend import Child
from skyshoal_net_usrp.worker.setup import Setup

_START_SECONDS = {"sim": 20.0, "uhd": 90.0}
"""A USRP may load its FPGA image first."""
_BUFFERS = {"GR_CONF_DEFAULT_BUFFER_SIZE": str(2**20)}
"""Blocks that take a packet at a time, as OFDM's do, stall on one that outgrows their buffers."""


class WorkerProcess:
    """The socket is one of a pair, with no address, so no other program can start a transmitter."""

    def __init__(self, python: str, setup: Setup, folder: Path) -> None:
        self._setup, self._unread = setup, b""
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(setup.patience)
        paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        with theirs:
            self._child = Child(
                "the GNU Radio worker",
                [python, "-B", "-m", "worker", theirs.fileno()],
                folder / "worker.log",
                cwd=folder,
                pass_fds=[theirs.fileno()],
                env=_BUFFERS | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(paths)},
            )

    def start(self) -> list[Any]:
        self.tell(self._setup._asdict())
        return self.ask([], 0.0, _START_SECONDS[self._setup.frontend] + self._setup.patience)

    def tell(self, message: object) -> None:
        try:
            self._socket.sendall(json.dumps(message).encode() + b"\n")
        except TimeoutError:
            raise self.stalled(self._setup.patience) from None
        except ConnectionError:
            while True:  # its last report may say why it exited
                self.reports(self._setup.patience)

    def ask(self, orders: list[Any], when: float, patience: float | None = None) -> list[Any]:
        """Gives orders, and returns the reports up to the answer that follows them."""
        self.tell([*orders, ["answer", when]])
        patience = patience or self._setup.patience
        deadline = time.monotonic() + patience
        reports: list[Any] = []
        while not any(report[0] == "answer" for report in reports):
            if time.monotonic() > deadline:
                raise self.stalled(patience)
            reports += self.reports(max(0, deadline - time.monotonic()))
        return reports

    def reports(self, timeout: float = 0.0) -> list[Any]:
        if not select.select([self._socket], [], [], timeout)[0]:
            return []
        try:
            data = self._socket.recv(1 << 20)
        except ConnectionError:
            data = b""
        if not data:
            raise self._died()
        *lines, self._unread = (self._unread + data).split(b"\n")
        reports = [report for line in lines for report in json.loads(line)]
        for name, _, *details in reports:
            if name == "refusal":
                raise BackendError(details[0])
        return reports

    def stalled(self, seconds: float) -> BackendError:
        return BackendError(
            f"the GNU Radio worker has not answered for {seconds:g} s. If the machine "
            "is that busy, free a core or raise `patience`. A `flowgraph` of your own must finish "
            f"when its input does. See {self._child.log}"
        )

    def stop(self) -> None:
        self._socket.close()
        self._child.stop()

    def _died(self) -> BackendError:
        try:
            self._child.check(grace=2)
            error = self._child.error("hung up")
        except BackendError as exited:
            error = exited
        suspect = self._setup.flowgraph or "GNU Radio with `skyshoal doctor`"
        return BackendError(f"{error}\nCheck {suspect}, and see {self._child.log}")
