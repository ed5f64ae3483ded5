"""Child processes that cannot outlive the run, and ports for them."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from skyshoal import posix
from skyshoal.errors import BackendError

PATIENCE = 10.0
"""Seconds for which a child may stand still, using no processor time, before it counts as hung."""


def free_port(kind: socket.SocketKind = socket.SOCK_STREAM) -> int:
    """A loopback port that is free now. Where a program can bind port 0 itself, prefer that."""
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Child:
    """A program whose output goes to `log`. Linux kills it when the starting thread ends."""

    def __init__(self, name: str, command: Sequence[object], log: Path, **options: Any) -> None:
        self.name, self.log = name, log
        self._used: list[bytes] = []
        self._looked_at = self._still_for = 0.0
        with log.open("ab") as output:
            options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **options}
            try:
                self.process: subprocess.Popen[bytes] = subprocess.Popen(
                    [str(word) for word in command], **posix.child_options(), **options
                )
            except OSError as error:
                raise BackendError(f"{name} could not start: {error}") from None

    def last_output(self) -> str:
        with self.log.open("rb") as output:
            output.seek(max(0, self.log.stat().st_size - 2000))
            return "\n".join(output.read().decode(errors="replace").splitlines()[-12:])

    def check(self, grace: float = 0.0) -> None:
        """Raises, with the last output, if the child has exited or does so within `grace`.

        One that is found suspended for `PATIENCE` is killed, and raises too.
        """
        if grace:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace)
        status = self.process.poll()
        if status is None:
            self._watch(b"T")
        if self._still_for > PATIENCE:
            raise self.error(f"hung: it did nothing for {PATIENCE:g} s")
        if status is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            raise self.error(how)

    def error(self, problem: str) -> BackendError:
        output = self.last_output()
        return BackendError(f"{self.name} {problem}" + (output and f". Its last output:\n{output}"))

    def wait_until(self, ready: Callable[[], object], timeout: float, what: str) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise self.error(f"did not {what} within {timeout:g} s")
            time.sleep(0.01)

    def wait_for_file(
        self, file: IO[bytes] | socket.socket, event: int = posix.READABLE, computing: bool = False
    ) -> None:
        """Waits until our end of a pipe or socket to the child is ready, however slow the child.

        `computing` says that it has nothing but us to wait for, so that asleep it is hung.
        """
        while not posix.wait_for_file(file, event, 0.2):
            if computing:
                self._watch(b"TS")
            self.check()

    def stop(self, grace: float = 2.0) -> None:
        """Ends the child and everything it started."""
        for force in (False, True):
            posix.end_process(self.process, force)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace)
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()

    def _watch(self, idle_states: bytes) -> None:
        now = time.monotonic()
        if now - self._looked_at < 0.1:
            return
        state, used = posix.activity(self.process.pid)
        if state in idle_states and used == self._used:
            # A long gap between looks is no evidence: we may have been suspended as well.
            self._still_for += min(now - self._looked_at, 1.0)
        else:
            self._still_for = 0.0
        self._used, self._looked_at = used, now
        if self._still_for > PATIENCE:
            posix.end_process(self.process, force=True)
