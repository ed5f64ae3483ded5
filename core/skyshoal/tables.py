"""Tables and users' text in a terminal."""

import re
import sys
from collections.abc import Iterable, Sequence

# Every control character but tab and newline, and the marks that reorder text.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With control characters spelled out, since a terminal would obey them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def print_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(printable, row))
    # Users' text stays text, and a pipe gets whole lines to search.
    width = None if sys.stdout.isatty() else 240
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
