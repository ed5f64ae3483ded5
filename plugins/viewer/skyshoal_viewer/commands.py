"""`skyshoal view`, `report` and `export`."""

import contextlib
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import skyshoal

_Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]


class Format(StrEnum):
    csv = "csv"
    parquet = "parquet"
    kml = "kml"
    tlog = "tlog"
    rosbag = "rosbag"


def view(
    folder: _Folder,
    port: Annotated[int, typer.Option(help="Default: a free one.", show_default=False)] = 0,
) -> None:
    """Replay a run in the browser, until Ctrl-C."""
    from skyshoal_viewer.replay import Replay
    from skyshoal_viewer.server import PageServer

    server = PageServer(Replay(_open(folder)), port)
    with contextlib.suppress(KeyboardInterrupt):
        server.start()
        print("Press Ctrl-C to stop.", file=sys.stderr)
        while True:
            time.sleep(3600)  # on Windows, Ctrl-C ends a sleep but no other wait


def report(
    folder: _Folder,
    other: Annotated[
        Path | None, typer.Argument(metavar="[OTHER]", help="A second run, to compare with.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: in the first run's folder.")
    ] = None,
    pdf: Annotated[bool, typer.Option("--pdf", help="Write the figures as PDF too.")] = False,
) -> None:
    """Write report.html, and its figures as SVG in figures/."""
    results = [_open(each) for each in (folder, other) if each]
    from skyshoal_viewer.report.document import write_report

    print(write_report(results, out, pdf))


def export(
    folder: _Folder,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.csv,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. Default: DIR/export.")
    ] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="For CSV and Parquet: only this table. Repeatable."),
    ] = None,
) -> None:
    """Write a run's tables as CSV or Parquet, or its tracks as KML, tlogs or a ROS 2 bag."""
    from skyshoal_viewer.export import export_run

    for path in export_run(_open(folder), format, out, table or ()):
        print(path)


def _open(folder: Path) -> "skyshoal.Result":
    result = skyshoal.Result(folder)
    if result.status == "crashed":
        note = f"{folder} did not finish. Its recording ends at {result.sim_time:.1f} s."
        print(f"warning: {note}", file=sys.stderr)
    return result
