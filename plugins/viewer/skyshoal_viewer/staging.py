"""Writes a set of files all or not at all, so that a full disk spoils no earlier output."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from skyshoal import ScenarioError


@contextlib.contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A scratch folder. What it holds at the end moves into `out`, unless anything failed."""
    with writing_in(out):
        out.mkdir(parents=True, exist_ok=True)
        # Inside `out`, since only a move within one disk is atomic.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
            yield Path(scratch)
            for made in sorted(Path(scratch).rglob("*")):
                place = out / made.relative_to(scratch)
                if made.is_dir():
                    place.mkdir(exist_ok=True)
                else:
                    made.replace(place)


@contextlib.contextmanager
def writing_in(folder: Path, option: str = "--out") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # A failed write names no file, and pyarrow words its own `strerror`.
        cause = os.strerror(error.errno) if error.errno else error
        raise ScenarioError(
            f"cannot write in {folder}: {cause}. "
            f"Check its free space and permissions, or name another folder with {option}."
        ) from None
