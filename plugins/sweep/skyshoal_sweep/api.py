"""`sweep`: plans the runs, does those that are not finished, and writes the tables and the page."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from rich import progress
from rich.console import Console

from skyshoal import Scenario, ScenarioError
from skyshoal.tables import printable
from skyshoal_sweep import tables
from skyshoal_sweep.cluster import run_on_cluster
from skyshoal_sweep.grid import Grid, Job, Vary
from skyshoal_sweep.local import run_locally
from skyshoal_sweep.results import Combination, Results, publish, tabulate
from skyshoal_sweep.runner import INSIDE_A_RUN, Order
from skyshoal_sweep.store import open_store

_SECONDS_BETWEEN_LINES = 5.0


def sweep(
    scenario: str | os.PathLike[str] | Scenario,
    vary: Vary = (),
    *,
    seeds: int | Iterable[int] = 1,
    out: str | os.PathLike[str] | None = None,
    set: Mapping[str, Any] | Iterable[str] = (),
    jobs: int | None = None,
    cluster: Any = None,
    retry_failed: bool = False,
    recordings: bool = True,
    quiet: bool = False,
) -> Results:
    """Runs every combination of `vary`, such as `{"networks.air.loss": [0, 0.1]}`, with each seed.

    `seeds` is a count, from the scenario's own seed upwards, or the seeds themselves. `cluster` is
    a Dask scheduler's address, or a cluster or `Client` object. Raises `ScenarioError` for bad
    input. A run that fails raises nothing: it is a row of `failed`.
    """
    if INSIDE_A_RUN in os.environ:
        raise ScenarioError('a sweep imported this file: guard it with `if __name__ == "__main__"`')
    if jobs is not None and (jobs < 1 or cluster is not None):
        raise ScenarioError("--jobs: must be at least 1, and has no meaning with --cluster")
    source = Scenario.load(scenario).set(set)
    folder = Path(Path("runs", f"{source.name}-sweep") if out is None else out).resolve()
    grid = Grid(source, vary, seeds, folder)
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)
    say = console.print
    with open_store(folder) as store:
        labelled = {_label(variant.values): variant.parts for variant in grid.variants}
        if changed := store.note(labelled):
            what = printable(", ".join(dict.fromkeys(map(_in_words, changed))))
            say(f"Changed since the last sweep: {what}. Its runs are done again.")
        planned = {
            order.name: order
            for variant in grid.variants
            for order in (Order(variant.run_name(s), variant.table, s) for s in grid.seeds)
        }
        orders = [
            order
            for order in sorted(planned.values(), key=lambda order: order.seed)
            if not (summary := store.summary(order.name))
            or (retry_failed and summary["status"] != "ok")
            or (recordings and summary["status"] != "crashed" and not store.recorded(order.name))
        ]
        finished = len(planned) - len(orders)
        say(f"Runs: {finished:,} finished, {len(orders):,} to do.")
        job = msgspec.msgpack.encode(Job(grid.parcel, grid.packages, recordings))
        if cluster is None or not orders:
            finishing = run_locally(job, orders, store, jobs)
        else:
            finishing = run_on_cluster(job, orders, store, cluster)
        try:
            with closing(finishing), _progress(len(orders), console) as count:
                for name in finishing:
                    count((store.summary(name) or {}).get("status") != "ok")
        finally:
            results = tabulate(store, _combinations(grid), len(orders))
            publish(results, store, source.name, len(planned))
    return results


def _combinations(grid: Grid) -> Iterator[Combination]:
    for variant in grid.variants:
        runs = {seed: variant.run_name(seed) for seed in grid.seeds}
        yield Combination(variant.values, variant.groups, runs)


def _in_words(part: str) -> str:
    """Users know Skyshoal's own packages by no name but its."""
    return "Skyshoal or its plugins" if re.fullmatch(r"skyshoal(_\w+)?", part) else part


def _label(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={tables.as_text(value)}" for key, value in values.items())


@contextmanager
def _progress(total: int, console: Console) -> Iterator[Callable[[bool], None]]:
    """A bar in a terminal or a notebook, and now and then a line in a log."""
    live = console.is_terminal or console.is_jupyter
    columns = progress.BarColumn(), "{task.description}", progress.TimeRemainingColumn()
    bar = progress.Progress(*columns, console=console, transient=True, disable=not live)
    task = bar.add_task(f"0 of {total:,} runs", total=total)
    done, failed, said = 0, 0, time.monotonic()

    def count(has_failed: bool) -> None:
        nonlocal done, failed, said
        done, failed = done + 1, failed + has_failed
        line = f"{done:,} of {total:,} runs" + f", {failed:,} failed" * bool(failed)
        bar.update(task, completed=done, description=line)
        if not live and (done == total or time.monotonic() - said > _SECONDS_BETWEEN_LINES):
            said = time.monotonic()
            console.print(line)

    with bar:
        yield count
