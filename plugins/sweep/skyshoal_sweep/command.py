"""`skyshoal sweep`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from skyshoal import RunFailed
from skyshoal.tables import printable
from skyshoal_sweep.api import sweep


def command(
    scenario: Annotated[str, typer.Argument(help="A TOML file, or an example's name.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="Values for a key. Repeat it for all combinations."),
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many seeds, from the scenario's upwards.")] = 1,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Give it again to resume. Default: runs/NAME-sweep."),
    ] = None,
    set_: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change every run.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Runs at once. Default: one a core.")] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Do failed runs again.")
    ] = False,
    recordings: Annotated[bool, typer.Option(help="Keep each run's run.mcap.")] = True,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors.")] = False,
) -> None:
    """Run a scenario over many settings and seeds, here or on a cluster."""
    # A batch system ends a job with SIGTERM, and the tables should still be written.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        results = sweep(
            scenario,
            vary or (),
            seeds=seeds,
            out=out,
            set=set_ or (),
            jobs=jobs,
            cluster=cluster,
            retry_failed=retry_failed,
            recordings=recordings,
            quiet=quiet,
        )
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes.", file=sys.stderr)
        raise
    if not quiet:
        print(f"Runs:  {results.folder / 'results.csv'}\nMeans: {results.folder / 'report.html'}")
    if failed := results.failed:
        raise RunFailed(
            f"{len(failed):,} of {len(results.rows):,} runs failed, and are marked in results.csv. "
            f"The first, {failed[0]['folder']}: {printable(failed[0]['error'])}"
        )
