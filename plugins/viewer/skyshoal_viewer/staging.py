"""Writes a set of files all or not at all, and never over a file that someone else made."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from skyshoal import ScenarioError
from skyshoal.files import replacing

_RECORD = ".skyshoal-files.json"
"""In an output folder: the hash of each file as it was written there."""


@contextlib.contextmanager
def staged(
    out: Path, expected: Iterable[str] = (), *, replaces: str = "", default: bool = False
) -> Iterator[Path]:
    """A scratch folder. What it holds at the end moves into `out`, unless anything failed.

    The `expected` names are checked at once, to spare a long wait for a refusal. Earlier output
    whose name begins with `replaces` is removed. `default` says that Skyshoal chose `out`.
    """
    with writing_in(out):
        out.mkdir(parents=True, exist_ok=True)
        earlier = _Earlier(out, default)
        earlier.check(expected)
        # Inside `out`, since only a move within one disk is atomic.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as folder:
            scratch = Path(folder)
            yield scratch
            files = (path for path in sorted(scratch.rglob("*")) if path.is_file())
            made = {path.relative_to(scratch).as_posix(): _hash(path) for path in files}
            # The same content is no loss, and is what an interrupted move leaves behind.
            earlier.check(name for name in made if _hash(out / name) != made[name])
            stale = [n for n in earlier.hashes if replaces and n.startswith(replaces)]
            stale = [name for name in stale if name not in made and earlier.is_ours(name)]
            with replacing(out / _RECORD) as record:
                kept = {name: kept for name, kept in earlier.hashes.items() if name not in stale}
                record.write_text(json.dumps(kept | made, indent=1), encoding="utf-8")
                for parent in {(out / name).parent for name in made}:
                    parent.mkdir(parents=True, exist_ok=True)
                for name in made:
                    (scratch / name).replace(out / name)
                for name in stale:
                    (out / name).unlink()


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


class _Earlier:
    """What earlier reports and exports wrote in a folder."""

    def __init__(self, out: Path, default: bool) -> None:
        self._out = out
        self.hashes: dict[str, str] = {}
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            listed = dict(json.loads((out / _RECORD).read_bytes()))
            # A folder from someone else must not be able to name files outside itself.
            inside = (n for n in listed if (out / n).resolve().is_relative_to(out.resolve()))
            self.hashes = {name: listed[name] for name in inside}
        self._default = default

    def is_ours(self, name: str) -> bool:
        if name not in self.hashes:
            return self._default  # version 0.2.0 kept no record of what it wrote there
        return _hash(self._out / name) == self.hashes[name]

    def check(self, names: Iterable[str]) -> None:
        for name in names:
            if os.path.lexists(self._out / name) and not self.is_ours(name):
                why = "was edited since it was written" if name in self.hashes else "exists already"
                raise ScenarioError(
                    f"{self._out / name} {why}, and would be overwritten. "
                    "Move it, or name another folder with --out."
                )


def _hash(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
