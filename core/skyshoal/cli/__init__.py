"""The `skyshoal` command. This file imports little, since Python may have to start again."""

import sys
from pathlib import Path

from skyshoal.process import own_process


def main(arguments: list[str] | None = None) -> None:
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or "")
    is_the_program = (script.parent if script.name == "__main__.py" else script).stem == "skyshoal"
    try:
        if arguments is None and is_the_program:  # another script must not be run twice
            own_process()
        from skyshoal.cli.application import execute

        execute(arguments)
    except KeyboardInterrupt:  # before the command has begun
        sys.exit(130)
