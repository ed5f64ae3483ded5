"""The run folder, and the two small files in it."""

import errno
import itertools
import os
import platform
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tomli_w

from skyshoal.backend import RunInfo
from skyshoal.errors import BackendError, ScenarioError
from skyshoal.files import replacing
from skyshoal.record.copies import store_files
from skyshoal.scenario.stored import FILES

FORMAT = 1
RECORDING, SCENARIO, SUMMARY = "run.mcap", "scenario.toml", "summary.json"
_LEAST_ROOM = 4096


class Unwritable(BackendError):
    def __init__(self, path: object, error: OSError) -> None:
        super().__init__(
            f"cannot write {path}: {error.strerror}. Free some space, or change --out."
        )
        self.error = error


def check_room(folder: Path) -> None:
    """Outside programs die of a full disk in their own ways, and cannot even log why."""
    with suppress(OSError):
        disk = shutil.disk_usage(folder)
        if disk.total and disk.free < _LEAST_ROOM:
            raise Unwritable(folder, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))


@contextmanager
def claim_folder(out: str | os.PathLike[str] | None, name: str) -> Iterator[Path]:
    """An empty folder. It is left as it was found if the run is bad input, or has no room."""
    try:
        folder = _new_folder(name) if out is None else Path(out).absolute()
        existed = out is not None and folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise ScenarioError(f"--out: {folder} is not empty. Name a new or empty folder.")
        # Exclusive, so that two runs given one folder cannot both have it.
        (folder / RECORDING).touch(exist_ok=False)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Unwritable(error.filename, error) from None
        raise ScenarioError(f"--out: cannot use {error.filename}: {error.strerror}") from None
    try:
        yield folder
    except (ScenarioError, Unwritable):
        for made in folder.iterdir():
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        if not existed:
            folder.rmdir()
        raise


def _new_folder(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for suffix in itertools.chain([""], (f"-{number}" for number in itertools.count(2))):
        folder = Path("runs", stem + suffix).absolute()
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            if not folder.parent.is_dir():
                raise
        else:
            break
    return folder


def write_scenario(run: RunInfo, live_events: Sequence[dict[str, Any]] = ()) -> None:
    versions = run.plan.registry.versions
    table = run.plan.table | {
        "events": [*run.plan.table["events"], *live_events],
        "versions": {**versions, "python": platform.python_version(), "numpy": np.__version__},
    }
    _replace(run.folder / SCENARIO, tomli_w.dumps(table).encode())


def write_copies(run: RunInfo) -> list[str]:
    """Stores the code and data that the run uses, and returns warnings."""
    try:
        return store_files(run.plan, run.folder, linked=run.unattended)
    except OSError as error:
        raise Unwritable(run.folder / FILES, error) from None


def encode_summary(summary: Mapping[str, Any]) -> bytes:
    return msgspec.json.format(msgspec.json.encode({"format": FORMAT, **summary}), indent=1) + b"\n"


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    _replace(folder / SUMMARY, encode_summary(summary))


def _replace(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise Unwritable(path, error) from None
