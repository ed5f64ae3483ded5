"""Interrupts an agent that keeps the loop to itself, so that the run fails rather than hangs."""

import ctypes
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from skyshoal.agents.loop import Blocked


class Watchdog:
    """`progress` gives None between windows, and a value that changes as agents take turns."""

    def __init__(self, patience: float, progress: Callable[[], object]) -> None:
        self._patience, self._progress = patience, progress
        self._watched = threading.get_ident()
        self._stopped = threading.Event()
        # Only a signal ends a blocking call such as time.sleep, and only in the main thread.
        self._by_signal = threading.current_thread() is threading.main_thread()
        if self._by_signal:
            self._previous = signal.signal(signal.SIGURG, self._on_signal)
        self._stuck: object = None
        threading.Thread(target=self._watch, name="skyshoal watchdog", daemon=True).start()

    def close(self) -> None:
        self._stopped.set()
        if self._by_signal:
            signal.signal(signal.SIGURG, self._previous or signal.SIG_DFL)

    def _on_signal(self, *_: Any) -> None:
        if self._stuck is not None and self._stuck == self._progress():
            raise Blocked

    def _watch(self) -> None:
        seen, since = None, 0.0
        while not self._stopped.wait(min(0.5, self._patience / 4)):
            progress = self._progress()
            if progress is None or progress != seen:
                seen, since = progress, time.monotonic()
            elif time.monotonic() - since > self._patience:
                self._stuck = seen
                if self._by_signal:
                    signal.pthread_kill(self._watched, signal.SIGURG)
                else:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(self._watched), ctypes.py_object(Blocked)
                    )
