"""`skyshoal run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from skyshoal.cli.options import add_options
from skyshoal.console import run_and_show
from skyshoal.registry import Registry

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key; an empty value removes it."),
]


def run(
    scenario: Annotated[str, typer.Argument(help="A TOML file, or an example's name.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder. Default: new, in runs/.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Replace the scenario's seed.")] = None,
    speed: Annotated[
        str | None,
        typer.Option(metavar="X|max", help="Default: max, or 1 if watched or on the wall clock."),
    ] = None,
    set_: SetOption = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors.")] = False,
    **options: Any,
) -> None:
    """Run a scenario file, or a bundled example by name."""
    run_and_show(
        scenario,
        quiet=quiet,
        out=out,
        seed=seed,
        speed=speed,
        set=set_ or (),
        **options,
    )


add_options(run, Registry().options.values())
