"""The run folder, and the two small files in it."""

import itertools
import os
import platform
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tomli_w

from skyshoal.backend import RunInfo
from skyshoal.errors import ScenarioError

FORMAT = 1
RECORDING, SCENARIO, SUMMARY = "run.mcap", "scenario.toml", "summary.json"


@contextmanager
def claim_folder(out: str | os.PathLike[str] | None, name: str) -> Iterator[Path]:
    """An empty folder. It is left as it was found if the run turns out to be bad input."""
    try:
        folder = _new_folder(name) if out is None else Path(out).absolute()
        existed = out is not None and folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise ScenarioError(f"--out: {folder} is not empty. Name a new or empty folder.")
        # Exclusive, so that two runs given one folder cannot both have it.
        (folder / RECORDING).touch(exist_ok=False)
    except OSError as error:
        raise ScenarioError(f"--out: cannot use {error.filename}: {error.strerror}") from None
    try:
        yield folder
    except ScenarioError:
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


def write_scenario(
    run: RunInfo, versions: Mapping[str, str], live_events: Sequence[dict[str, Any]] = ()
) -> None:
    table = run.plan.table | {
        "events": [*run.plan.table["events"], *live_events],
        "versions": {**versions, "python": platform.python_version(), "numpy": np.__version__},
    }
    _replace(run.folder / SCENARIO, tomli_w.dumps(table).encode())


def write_summary(folder: Path, summary: Mapping[str, Any]) -> dict[str, Any]:
    text = msgspec.json.encode({"format": FORMAT, **summary})
    _replace(folder / SUMMARY, msgspec.json.format(text, indent=1) + b"\n")
    return msgspec.json.decode(text, type=dict[str, Any])


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_suffix(".partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
