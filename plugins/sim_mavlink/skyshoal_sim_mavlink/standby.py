"""Keeps a link served while the kernel's own thread is busy starting the run."""

import threading
from collections.abc import Callable

_PERIOD = 0.05


class Standby:
    """Calls `serve` again and again from a thread. Touch nothing that it uses until `stop`."""

    def __init__(self, serve: Callable[[], None]) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(serve,), name="skyshoal mavlink standby", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self, serve: Callable[[], None]) -> None:
        while not self._stopping.wait(_PERIOD):
            serve()
