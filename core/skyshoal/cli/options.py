"""Gives a command the options that plugins offer."""

import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from skyshoal.hooks import RunOption


def add_options(command: Callable[..., None], options: Iterable[RunOption]) -> None:
    """typer reads the signature, so the options take the place of `**options` there."""
    *parameters, _ = inspect.signature(command).parameters.values()
    taken = {parameter.name.rstrip("_") for parameter in parameters}
    for name, summary, metavar, kind in options:
        if name in taken:
            problem = f"a plugin offers --{name}, a name that `{command.__name__}` has taken"
            print(f"warning: {problem}", file=sys.stderr)
            continue
        option = typer.Option(f"--{name.replace('_', '-')}", help=summary, metavar=metavar)
        annotation: Any = Annotated[(kind | None) if metavar else bool, option]
        command.__annotations__[name] = annotation
        default = None if metavar else False
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=default, annotation=annotation))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
