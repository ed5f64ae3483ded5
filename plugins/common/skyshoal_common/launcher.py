"""Starts a program that would listen on every interface, in a network that has only loopback.

A socket stays in the network namespace where it was made. So the child makes some before it
becomes the program, and passes them to us. They are the only way in or out.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from skyshoal.backend import Child
from skyshoal_common import launcher_script

_SCRIPT = (sys.executable, "-IS", launcher_script.__file__)


def can_isolate() -> bool:
    """Whether this system lets the user make network namespaces."""
    return not subprocess.run(_SCRIPT, capture_output=True).returncode


def port_of(bound: socket.socket) -> int:
    return int(bound.getsockname()[1])


class Launcher:
    """A child that waits for `run`, so that its command can name the ports of `sockets`.

    It works in the folder of `log`. `cleanup` stops it and closes the sockets. `batch` is for a
    program that has work only when we step it.
    """

    def __init__(
        self,
        name: str,
        log: Path,
        cleanup: ExitStack,
        *,
        tcp: int = 0,
        udp: int = 0,
        isolate: bool = True,
        batch: bool = False,
    ) -> None:
        self._channel, theirs = socket.socketpair()
        cleanup.enter_context(self._channel)
        options = [word for word, wanted in (("isolate", isolate), ("batch", batch)) if wanted]
        with theirs:
            command = [*_SCRIPT, theirs.fileno(), tcp, udp, *options]
            self.child = Child(name, command, log, cwd=log.parent, pass_fds=[theirs.fileno()])
        cleanup.callback(self.child.stop)
        self.isolated = False
        """False if `isolate` was, or if the system refused. It then shares our network."""
        self.sockets = [cleanup.enter_context(self._receive_socket()) for _ in range(tcp + udp)]
        """Bound to free ports of the child's 127.0.0.1, the TCP ones first."""

    def run(self, command: Sequence[object]) -> None:
        """Replaces the child with the program, whose path is the first word."""
        # If the child has died, the caller's next `child.check()` says how.
        with self._channel, suppress(ConnectionError):
            self._channel.sendall(b"\0".join(os.fsencode(str(word)) for word in command))

    def _receive_socket(self) -> socket.socket:
        self.child.wait_for_file(self._channel)
        state, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            self.child.check(grace=2)
            raise self.child.error("could not pass its sockets. Raise the limit on open files")
        self.isolated = state == launcher_script.ISOLATED
        received = socket.socket(fileno=descriptors[0])
        received.set_inheritable(False)
        return received
