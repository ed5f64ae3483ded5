"""Does the runs on this machine."""

import contextlib
import os
import queue
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from skyshoal_sweep.runner import Crew, Order
from skyshoal_sweep.store import Store


def run_locally(
    job: bytes, orders: Sequence[Order], store: Store, jobs: int | None
) -> Generator[str, None, None]:
    """Yields each run's name once it is in the store."""
    crew = Crew(job, store.scratch, unpack=False)

    def run(order: Order) -> str:
        store.keep(order.name, crew.run(order))
        return order.name

    # On a shared node, this process may use fewer cores than the machine has.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(jobs or cores)
    finished: queue.SimpleQueue[Future[str]] = queue.SimpleQueue()
    try:
        for order in orders:
            pool.submit(run, order).add_done_callback(finished.put)
        for _ in orders:
            yield _next(finished).result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        crew.close()
        pool.shutdown()


def _next(finished: queue.SimpleQueue[Future[str]]) -> Future[str]:
    """In short waits, since on Windows Ctrl-C does not end one."""
    while True:
        with contextlib.suppress(queue.Empty):
            return finished.get(timeout=0.5)
