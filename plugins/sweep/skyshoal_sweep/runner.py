"""Gives each thread of a pool a process to do its runs in.

A run needs a process to itself, and one that crashes must cost a row and not the pool. The process
is kept between runs, because starting one costs more than most runs do.
"""

import json
import os
import shutil
import sys
import tempfile
import threading
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from skyshoal import BackendError, ScenarioError
from skyshoal.children import Child
from skyshoal.hosting import FIXED_HASH_SEED

INSIDE_A_RUN = "SKYSHOAL_SWEEP"


class Order(NamedTuple):
    name: str
    table: dict[str, Any]
    seed: int


def crash_report(error: str) -> bytes:
    """Stands in for the `summary.json` that a run did not live to write."""
    return json.dumps({"format": 1, "status": "crashed", "error": error}).encode()


class _Runner:
    def __init__(self, job: bytes, scratch: Path, unpack: bool) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self._pipe, far = Pipe()
        with far:
            self.child = Child(
                "the run's process",
                [sys.executable, "-uP", "-m", "skyshoal_sweep.child", far.fileno()],
                self.folder / "output.txt",
                pass_fds=[far.fileno()],
                # The runs fill the cores already.
                env={"OMP_NUM_THREADS": "1", **os.environ, **FIXED_HASH_SEED},
            )
        root = str(self.folder / "files") if unpack else ""
        self._unsent = [(msgspec.Raw(job), root, [os.path.abspath(p) for p in sys.path])]

    def run(self, order: Order, out: Path) -> str:
        """Returns how the process died, if it did."""
        try:
            # The job may be more than the pipe holds, so it waits until the child is reading.
            if self._unsent:
                self._receive()
            for message in (*self._unsent, (order.table, order.seed, str(out))):
                self._pipe.send_bytes(msgspec.msgpack.encode(message))
            self._unsent = []
            bad_input, problem = msgspec.msgpack.decode(self._receive())
        except (EOFError, OSError, BackendError):
            try:
                self.child.check(grace=5.0)
            except BackendError as error:
                return str(error)
            return "the run's process stopped answering"
        if problem:
            raise (ScenarioError if bad_input else BackendError)(problem)
        if self.child.log.stat().st_size:
            shutil.copy(self.child.log, out)
            os.truncate(self.child.log, 0)
        return ""

    def _receive(self) -> bytes:
        while not self._pipe.poll(0.2):
            self.child.check()
        return self._pipe.recv_bytes()


class Crew:
    """The runners of one sweep on one machine."""

    def __init__(self, job: bytes, parent: Path, unpack: bool) -> None:
        self._job, self._unpack = job, unpack
        parent.mkdir(exist_ok=True)
        self._scratch = Path(tempfile.mkdtemp(prefix="sweep-", dir=parent)).resolve()
        self._runners: dict[int, _Runner] = {}
        self._lock = threading.Lock()
        self._closed = False

    def run(self, order: Order) -> Path:
        """Returns the run's finished folder, for the caller to take away."""
        out = self._scratch / order.name
        # Twice, since a signal meant for the machine's whole job is no fault of the run's.
        for _ in range(2):
            shutil.rmtree(out, ignore_errors=True)
            if not (death := self._own_runner().run(order, out)):
                return out
            with self._lock:
                if self._closed:
                    raise BackendError("the sweep was stopped")
                self._runners.pop(threading.get_ident()).child.stop()
        out.mkdir(exist_ok=True)
        (out / "summary.json").write_bytes(crash_report(death))
        return out

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for runner in self._runners.values():
            runner.child.stop()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _own_runner(self) -> _Runner:
        with self._lock:
            if self._closed:
                raise BackendError("the sweep was stopped")
            if (thread := threading.get_ident()) not in self._runners:
                self._runners[thread] = _Runner(self._job, self._scratch, self._unpack)
            return self._runners[thread]
