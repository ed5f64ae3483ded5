"""Does the runs on this machine."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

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
    try:
        for future in as_completed([pool.submit(run, order) for order in orders]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        crew.close()
        pool.shutdown()
