"""Tables in a terminal."""

import sys
from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    # Users' text stays text, and a pipe gets whole lines to search.
    width = None if sys.stdout.isatty() else 240
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
