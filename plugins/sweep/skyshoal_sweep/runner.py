"""Gives each thread of a pool a process to do its runs in.

A run needs a process to itself, and one that crashes must cost a row and not the pool. The process
is kept between runs, because starting one costs more than most runs do. A line on its standard
input starts a run, and it answers with a line of JSON: those are the pipes that every system has.
"""

import contextlib
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from skyshoal import BackendError, ScenarioError
from skyshoal.children import Child
from skyshoal.hosting import FIXED_HASH_SEED

INSIDE_A_RUN = "SKYSHOAL_SWEEP"
READY = b"ready for runs\n"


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
        root = str(self.folder / "files") if unpack else ""
        setup = msgspec.Raw(job), root, [os.path.abspath(entry) for entry in sys.path]
        (self.folder / "job").write_bytes(msgspec.msgpack.encode(setup))
        # The runs fill the cores already.
        environment = {"OMP_NUM_THREADS": "1", **os.environ, **FIXED_HASH_SEED}
        environment["PYTHONIOENCODING"] = "utf-8:backslashreplace"
        reading, writing = os.pipe()
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read_answers, args=(reading,), daemon=True).start()
        with open(writing, "wb") as answers:
            self.child = Child(
                "the run's process",
                [sys.executable, "-uP", "-m", "skyshoal_sweep.child", self.folder / "job"],
                self.folder / "output.txt",
                stdin=subprocess.PIPE,
                stdout=answers,
                env=environment,
            )

    def run(self, order: Order, out: Path) -> str:
        """Returns how the process died, if it did."""
        # Through a file, as the job is, so that a process which hangs cannot block the write.
        (self.folder / "order").write_bytes(
            msgspec.msgpack.encode((order.table, order.seed, str(out)))
        )
        try:
            assert self.child.process.stdin
            self.child.process.stdin.write(b"\n")
            self.child.process.stdin.flush()
            bad_input, problem = json.loads(self._next_answer())
        except (ValueError, OSError, BackendError):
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

    def _read_answers(self, pipe: int) -> None:
        """In a thread, since Windows cannot wait on a pipe with a timeout."""
        with open(pipe, "rb") as lines:
            for line in lines:  # a library may print as it loads
                if line.endswith(READY):
                    break
            for line in lines:
                self._answers.put(line)
        self._answers.put(b"")

    def _next_answer(self) -> bytes:
        """Empty if the process has ended."""
        while True:
            with contextlib.suppress(queue.Empty):
                return self._answers.get(timeout=0.2)
            self.child.check()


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
