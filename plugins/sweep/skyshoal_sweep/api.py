"""`sweep`: plans the runs, does those that are not finished, and writes the tables and the page."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import attrs
import msgspec
from rich import progress
from rich.console import Console

from skyshoal import Scenario, ScenarioError
from skyshoal_sweep import page, tables
from skyshoal_sweep.cluster import run_on_cluster
from skyshoal_sweep.grid import Grid, Job, Vary
from skyshoal_sweep.local import run_locally
from skyshoal_sweep.runner import INSIDE_A_RUN, Order
from skyshoal_sweep.store import Store, open_store
from skyshoal_sweep.tables import Row

_SECONDS_BETWEEN_LINES = 5.0


@attrs.frozen
class Results:
    folder: Path
    rows: list[Row] = attrs.field(repr=False)
    """As in `results.csv`, and ready for `pandas.DataFrame`."""
    means: list[Row] = attrs.field(repr=False)
    """As in `means.csv`."""
    ran: int
    """How many runs this call did. The others were finished already."""

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "ok"]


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
            say(f"Changed since the last sweep: {', '.join(changed)}. Its runs are done again.")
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
            rows, means = _publish(source.name, grid, store)
    return Results(folder, rows, means, len(orders))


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


def _publish(name: str, grid: Grid, store: Store) -> tuple[list[Row], list[Row]]:
    heads, measured, returned, good = [], [], [], []
    for variant in grid.variants:
        good.append(list[Row]())
        for seed in grid.seeds:
            if summary := store.summary(run := variant.run_name(seed)):
                heads.append(variant.values | _head(seed, run, summary))
                measured.append(tables.metrics(summary))
                returned.append(tables.results(summary))
                if summary["status"] == "ok":
                    good[-1].append(measured[-1])
    tables.count_absent_drops(measured)
    rows = [{**a, **b, **c} for a, b, c in zip(heads, measured, returned, strict=True)]
    header = tables.columns([dict.fromkeys(grid.keys) | _head(0, "", {}), *measured, *returned])
    points = [
        page.Point(variant.values, tables.means(each))
        for variant, each in zip(grid.variants, good, strict=True)
    ]
    means = []
    for values, found in points:
        for metric, (mean, margin, n) in found.items():
            low, high = (None, None) if margin is None else (mean - margin, mean + margin)
            means.append(
                values | {"metric": metric, "mean": mean, "low": low, "high": high, "n": n}
            )
    store.replace("results.csv", tables.as_csv(rows, header))
    store.replace(
        "means.csv", tables.as_csv(means, [*grid.keys, "metric", "mean", "low", "high", "n"])
    )
    planned = len(grid.variants) * len(grid.seeds)
    store.replace("report.html", page.render(name, grid.keys, points, rows, planned))
    return rows, means


def _head(seed: int, run: str, summary: Mapping[str, Any]) -> Row:
    lines = summary.get("error", "").splitlines()
    return {
        "seed": seed,
        **{key: summary.get(key) for key in ("status", "digest", "reproducible", "wall_time")},
        # Where and what. The traceback between them is in the run's summary.
        "error": " ".join(lines[:1] + lines[1:][-1:]),
        "folder": f"runs/{run}",
    }
