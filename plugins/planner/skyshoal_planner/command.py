"""`skyshoal plan`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import attrs
import typer

from skyshoal import ScenarioError
from skyshoal.backend import REQUIRED, SettingError, setting
from skyshoal_planner.areas.reading import FORMATS, read_area
from skyshoal_planner.output import write_plan
from skyshoal_planner.planning import plan_tours

_LONGEST_FLIGHT_KJ = 1000
"""The built-in multirotor's battery holds half this, and flights take half their cost."""


@attrs.frozen
class _Options:
    drones: int | None = setting(REQUIRED, "", least=1, most=255)
    cell: float = setting(REQUIRED, "", least=0.1, most=1000)
    time_limit: float | None = setting(REQUIRED, "", above=0)
    height: float = setting(REQUIRED, "", above=0)
    separation: float = setting(REQUIRED, "", least=0)


def plan(
    area: Annotated[Path, typer.Argument(help=f"{FORMATS}, or a grid of . # and S.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    drones: Annotated[
        int | None, typer.Option(help="Default: one for each start, or else each field.")
    ] = None,
    cell: Annotated[float, typer.Option(help="A cell's side in metres.")] = 10.0,
    method: Annotated[Literal["lkh-d", "dls", "exact"], typer.Option()] = "lkh-d",
    time_limit: Annotated[
        float | None, typer.Option(metavar="S", help="Default: none, or 30 for `exact`.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same plan.")] = 0,
    height: Annotated[float, typer.Option(help="The first drone's, in metres.")] = 5.0,
    separation: Annotated[
        float, typer.Option(help="Each next drone flies this much higher.")
    ] = 2.0,
) -> None:
    """Plan minimum-energy missions that cover an area."""
    try:
        _Options(
            drones=drones, cell=cell, time_limit=time_limit, height=height, separation=separation
        )
    except SettingError as error:
        raise ScenarioError(f"--{error.key.replace('_', '-')}: {error}") from None
    with _writing(out):
        _need_empty(out)
    cells = read_area(area, cell)
    for warning in cells.warnings:
        _warn(f"{area}: {warning}")
    drones = drones or len(cells.starts) or min(len(cells.fields), 255) or 1
    if drones > min(len(cells.cells), 255):
        raise ScenarioError(f"--drones: {drones} is more than {area} has cells, or than 255")
    planned = plan_tours(cells, cell, drones, method, seed, time_limit)
    heights = [height + separation * drone for drone in range(drones)]
    with _writing(out):
        out.mkdir(parents=True, exist_ok=True)
        _need_empty(out)  # again, since a search takes a while
        try:
            made = write_plan(out, cells, cell, planned, heights, method=method, seed=seed)
        except BaseException:
            # A mission that is cut short would still fly, and never land.
            for file in out.iterdir():
                file.unlink()
            raise
    if lost := made["unreachable"]:
        _warn(
            f"{area}: {len(lost):,} cells are unreachable, cut off from every start by obstacles "
            f"or by gaps narrower than a cell; the first is {lost[0][0]:g} m east and "
            f"{lost[0][1]:g} m north. They are left out. "
            "Add a start among them, or lower --cell."
        )
    if not set(cells.cells).issuperset(cell for tour in planned.tours for cell in tour):
        _warn("a tour crosses the ground between fields. To avoid that, start a drone in each.")
    if planned.cut_short:
        _warn("--time-limit cut the search short, so the same seed may give another plan")
    if made["largest_cost"] > _LONGEST_FLIGHT_KJ:
        _warn("a tour may take more energy than a battery holds. Consider more --drones.")
    for drone in made["drones"]:
        bound = "" if drone["bound"] is None else f"; no simple tour is under {drone['bound']:.3f}"
        print(
            f"{drone['mission']}: {drone['cost']:.3f} kJ, {drone['distance']:,.1f} m, "
            f"{drone['turn_degrees']:,.0f}° of turns{bound}"
        )
    print(f"Fly it with: skyshoal run {out / 'scenario.toml'}")


def _need_empty(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ScenarioError(f"--out: {out} is not empty. Name a new or empty folder.")


@contextlib.contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScenarioError(
            f"cannot write in {out}: {error.strerror}. "
            "Check its free space and permissions, or name another folder with --out."
        ) from None


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
