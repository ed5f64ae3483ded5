"""What the kernel and the hosts that join it both do to their own process."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from skyshoal.backend import Control


@contextmanager
def signals_as_requests(
    control: Control, starting: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """The first Ctrl-C ends the run between windows, where all is consistent, or cuts a slow start
    short. The second is raw. No other signal gets in the way of closing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def request_stop(*_: object) -> None:
        control.stop("interrupted")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if starting():
            raise KeyboardInterrupt

    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a dropped ssh session, but for nohup
        signals.append(signal.SIGHUP)
    previous = {each: signal.signal(each, request_stop) for each in signals}
    try:
        yield
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler or signal.SIG_DFL)


@contextmanager
def calm_collector() -> Iterator[None]:
    """Packets come and go by the thousand, and each wave would set off a useless collection."""
    thresholds = gc.get_threshold()
    gc.set_threshold(max(thresholds[0], 200_000), *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
