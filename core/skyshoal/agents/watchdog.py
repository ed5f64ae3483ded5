"""Interrupts an agent that keeps the loop to itself, so that the run fails rather than hangs."""

import ctypes
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ClassVar

from skyshoal import posix
from skyshoal.agents.loop import Blocked, VirtualLoop
from skyshoal.scenario.agents import is_users

_EXCUSED = ("bdb", "pdb", "pydevd", "_pydevd", "debugpy", "numba")
"""Modules in which an agent may wait for long: debuggers, and a compiler that runs once."""


class Watchdog:
    """`progress` gives a value that changes as agents take turns, and 0 in no agent's turn."""

    _open: ClassVar[list["Watchdog"]] = []
    """All share one signal handler, since runs may close in any order."""
    _previous_handler: ClassVar[Any] = None

    def __init__(self, patience: float, progress: Callable[[], object]) -> None:
        self.thread: int | None = None
        """The thread that runs agents' code, or None between windows."""
        self._patience, self._progress = patience, progress
        self._stopped = threading.Event()
        self._stuck: object = None
        self._strikes = 0

    def start(self) -> None:
        if _can_set_handler() and not self._has_handler():
            Watchdog._previous_handler = signal.signal(posix.WAKE_SIGNAL or 0, Watchdog._on_signal)
        self._open.append(self)
        threading.Thread(target=self._watch, name="skyshoal watchdog", daemon=True).start()

    def close(self) -> None:
        self._stopped.set()
        if self in self._open:
            self._open.remove(self)
        if not self._open and _can_set_handler() and self._has_handler():
            signal.signal(posix.WAKE_SIGNAL or 0, Watchdog._previous_handler or signal.SIG_DFL)

    @staticmethod
    def _has_handler() -> bool:
        wake = posix.WAKE_SIGNAL
        return wake is not None and signal.getsignal(wake) is Watchdog._on_signal

    @staticmethod
    def _on_signal(number: int, frame: FrameType | None) -> None:
        for each in Watchdog._open:
            if each.thread == threading.get_ident() and each._stuck == each._progress():
                each._strikes += 1
                if each._strikes > 1:
                    _raise_at_next_line(frame)
                raise Blocked
        if callable(previous := Watchdog._previous_handler):
            previous(number, frame)

    def _watch(self) -> None:
        seen, since = None, 0.0
        while not self._stopped.wait(min(0.5, self._patience / 4)):
            thread, progress = self.thread, self._progress()
            if thread is None or not progress or progress != seen or _is_excused(thread):
                seen, since, self._strikes = progress, time.monotonic(), 0
            elif time.monotonic() - since > self._patience:
                self._stuck = seen
                # Only a signal ends a blocking call such as time.sleep, in the main thread alone.
                if thread == threading.main_thread().ident and self._has_handler():
                    posix.wake(thread)
                else:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(thread), ctypes.py_object(_BlockedForGood)
                    )


class _BlockedForGood(Blocked):
    """Python makes the instance in the blocked thread, which alone can start tracing itself."""

    def __init__(self) -> None:
        _raise_at_next_line(sys._getframe(1))


def _can_set_handler() -> bool:
    return posix.WAKE_SIGNAL is not None and threading.current_thread() is threading.main_thread()


def _agents_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """From the innermost out to the loop."""
    while frame and frame.f_globals.get("__name__") != VirtualLoop.__module__:
        yield frame
        frame = frame.f_back


def _is_excused(thread: int) -> bool:
    frames = _agents_frames(sys._current_frames().get(thread))
    return any(str(frame.f_globals.get("__name__")).startswith(_EXCUSED) for frame in frames)


def _raise_at_next_line(innermost: FrameType | None) -> None:
    """A bare `except` swallows the exception, but not a second one raised on its own line."""

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            raise Blocked
        return trace

    for frame in _agents_frames(innermost):
        if is_users(frame.f_code.co_filename):
            frame.f_trace = trace
    sys.settrace(_ignore_calls)


def _ignore_calls(*_: object) -> None:
    """The trace function that an interrupted thread is left with, until its run takes it off."""
