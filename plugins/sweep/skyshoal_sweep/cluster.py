"""Does the runs on a Dask cluster, which deals them out and redoes those of a lost worker."""

import contextlib
import shutil
import sys
import threading
import uuid
from collections.abc import Generator, Sequence
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from skyshoal import BackendError, ScenarioError
from skyshoal.hooks import Finding
from skyshoal_sweep.runner import Crew, Order, crash_report
from skyshoal_sweep.store import Store

_REMEDY = "pip install distributed"

# On a worker: the crews of the sweeps under way.
_crews: dict[str, Crew] = {}
_dismissed: set[str] = set()
_lock = threading.Lock()


def check() -> Finding:
    if find_spec("distributed"):
        return Finding(True, f"distributed {version('distributed')}")
    return Finding(False, "`sweep --cluster` needs it", _REMEDY)


def run_on_cluster(
    job: bytes, orders: Sequence[Order], store: Store, cluster: Any
) -> Generator[str, None, None]:
    """Yields each run's name once it is in the store."""
    if not check().ok:
        raise ScenarioError(f"--cluster needs Dask: {_REMEDY}")
    dask: Any = import_module("distributed")
    sweep = uuid.uuid4().hex
    with contextlib.ExitStack() as cleanup:
        client = cluster
        if not isinstance(cluster, dask.Client):
            client = cleanup.enter_context(_connect(dask, cluster))
        if not client.nthreads():
            print("The cluster has no workers yet. Waiting for them.", file=sys.stderr)
        cleanup.callback(_quietly, client.run, _dismiss, sweep, on_error="ignore")
        # A task and not `scatter`, so that it can be made again if its worker is lost.
        shared = client.submit(bytes, job, key=f"skyshoal-job-{sweep}")
        waiting = {
            client.submit(_run, sweep, shared, order, key=("skyshoal", sweep, order.name)): order
            for order in orders
        }
        cleanup.callback(lambda: _quietly(client.cancel, list(waiting)))
        for future in dask.as_completed(waiting, loop=client.loop):
            name = waiting.pop(future).name
            try:
                files = future.result()
            except dask.KilledWorker as error:
                files = {"summary.json": crash_report(str(error))}
            except (ScenarioError, BackendError):
                raise
            except Exception as error:
                raise BackendError(
                    f"the cluster failed: {error!r}. Every worker needs Skyshoal installed. "
                    "Finished runs are kept."
                ) from None
            store.write(name, files)
            future.release()
            yield name


def _connect(dask: Any, cluster: Any) -> Any:
    try:
        return dask.Client(cluster, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ScenarioError(f"--cluster: no Dask scheduler answers at {cluster}: {error}") from None


def _quietly(function: Any, *arguments: Any, **options: Any) -> None:
    """For tidying up, on a cluster that may be gone."""
    with contextlib.suppress(Exception):
        function(*arguments, **options)


def _run(sweep: str, job: bytes, order: Order) -> dict[str, bytes]:
    from distributed import get_worker

    with _lock:
        if sweep in _dismissed:  # cancelling a task can take longer than dismissing its crew
            raise BackendError("the sweep was stopped")
        if sweep not in _crews:
            _crews[sweep] = Crew(job, Path(get_worker().local_directory), unpack=True)
        crew = _crews[sweep]
    folder = crew.run(order)
    files = [path for path in folder.rglob("*") if path.is_file()]
    contents = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    shutil.rmtree(folder)
    return contents


def _dismiss(sweep: str) -> None:
    with _lock:
        _dismissed.add(sweep)
    if crew := _crews.pop(sweep, None):
        crew.close()
