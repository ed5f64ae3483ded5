"""`skyshoal run`."""

import inspect
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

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


def _add_plugins_options() -> None:
    """typer reads the signature, so the plugins' options take the place of `**options` there."""
    *parameters, _ = inspect.signature(run).parameters.values()
    taken = {parameter.name.rstrip("_") for parameter in parameters}
    for name, summary, metavar, kind in Registry().options.values():
        if name in taken:
            print(
                f"warning: a plugin offers --{name}, a name that `run` has taken", file=sys.stderr
            )
            continue
        option = typer.Option(f"--{name.replace('_', '-')}", help=summary, metavar=metavar)
        annotation: Any = Annotated[(kind | None) if metavar else bool, option]
        run.__annotations__[name] = annotation
        default = None if metavar else False
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=default, annotation=annotation))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]


_add_plugins_options()
