"""Reads the command line. A subcommand's code is imported only when it is called."""

import errno
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import skyshoal
from skyshoal.errors import BackendError, RunFailed, ScenarioError
from skyshoal.hooks import resolve
from skyshoal.registry import Registry
from skyshoal.tables import printable


class _LazyCommands(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        registry = Registry()
        self._known = registry.commands
        for problem in registry.problems:
            if "among the commands" in problem:
                print(f"warning: {problem}", file=sys.stderr)
        for name, command in self._known.items():
            self.add_command(TyperCommand(name, short_help=command.summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if command := self._known.get(args[0]):
            single = typer.Typer(add_completion=False, rich_markup_mode=None)
            single.command(command.name, short_help=command.summary)(resolve(command.function))
            self.add_command(typer.main.get_command(single))
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_LazyCommands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"skyshoal {skyshoal.__version__}")
        raise typer.Exit


@app.callback()
def _skyshoal(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Run a swarm's mission code against vehicles and networks of any fidelity."""


def execute(arguments: list[str] | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does
    try:
        app(arguments, prog_name="skyshoal")
    except (ScenarioError, RunFailed, BackendError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ScenarioError) else 1)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        what = error.filename or "the output"
        sys.exit(f"error: cannot write {what}: {error.strerror}. Free some space.")
