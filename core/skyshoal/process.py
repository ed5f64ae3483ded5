"""What the kernel and the hosts that join it both do to their own process."""

import _signal  # type: ignore[import-not-found]  # `signal` adds enums, at ten times the cost
import gc
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from skyshoal import posix

FIXED_HASH_SEED = {"PYTHONHASHSEED": "0"}
"""For the environment of every process that is started to run agents."""
_GRACE = 0.5
_SECONDS_BETWEEN_COLLECTIONS = 3.0
_is_ours = False
_collected_at = time.process_time()


class Stoppable(Protocol):
    def stop(self, status: str) -> None: ...


def own_process() -> None:
    """For the start of a program that only runs scenarios. It restarts with a fixed hash seed,
    unless it has one, so that sets of strings have the same order every time."""
    global _is_ours
    _is_ours = True
    tried = FIXED_HASH_SEED.items() <= os.environ.items()  # `python -I` ignores the environment
    if sys.flags.hash_randomization and not tried and not sys.gettrace():
        os.environ.update(FIXED_HASH_SEED)
        posix.replace_process([sys.executable, *sys.orig_argv[1:]])


def seed_global_generators(seed: int) -> None:
    """Only after `own_process`: otherwise they belong to the caller."""
    if _is_ours:
        import numpy as np  # not before the restart, which would load it twice

        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))


@contextmanager
def signals_as_requests(
    control: Stoppable, starting: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """The first Ctrl-C ends the run between windows, where all is consistent, or cuts a slow start
    short. The second is raw. No other signal gets in the way of closing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def cut_start_short() -> None:
        if starting():
            posix.interrupt_main_thread()

    def request_stop(*_: object) -> None:
        control.stop("interrupted")
        _signal.signal(signal.SIGINT, signal.default_int_handler)
        if starting():
            # Not at once: a quick start is better finished than left with half-made sockets.
            timer = threading.Timer(_GRACE, cut_start_short)
            timer.daemon = True
            timer.start()

    signals = [signal.SIGINT, signal.SIGTERM, *posix.hangup_signals()]
    previous = {each: _signal.getsignal(each) for each in signals}
    try:
        for each in signals:
            _signal.signal(each, request_stop)
        yield
    finally:
        for each, handler in previous.items():
            _signal.signal(each, _signal.SIG_DFL if handler is None else handler)


@contextmanager
def calm_collector() -> Iterator[None]:
    """Hides the objects that exist already, mostly libraries' own, from the collector.

    Going through them would take a quarter of a short run. New cycles go as in any program.
    """
    global _collected_at
    if gc.get_freeze_count():  # by the caller, or by a run in another thread
        yield
        return
    if time.process_time() - _collected_at > _SECONDS_BETWEEN_COLLECTIONS and gc.isenabled():
        gc.collect()  # or in a series of runs, the remains of each would be hidden by the next
        _collected_at = time.process_time()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
