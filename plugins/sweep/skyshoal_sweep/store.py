"""A sweep's folder. A run is finished once its own folder is in `runs/`, where it arrives whole."""

import errno
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from skyshoal import BackendError, ScenarioError
from skyshoal.files import replacing
from skyshoal.json_values import with_floats

_MANIFEST = "sweep.json"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / "unfinished"

    def summary(self, name: str) -> dict[str, Any] | None:
        try:
            stored = json.loads((self.folder / "runs" / name / "summary.json").read_bytes())
        except (FileNotFoundError, ValueError):  # a power cut can leave an empty file
            return None
        return dict(with_floats(stored))

    def recorded(self, name: str) -> bool:
        return (self.folder / "runs" / name / "run.mcap").exists()

    def keep(self, name: str, finished: Path) -> None:
        shutil.rmtree(self.folder / "runs" / name, ignore_errors=True)
        finished.rename(self.folder / "runs" / name)

    def write(self, name: str, files: Mapping[str, bytes]) -> None:
        folder = self.scratch / name
        for place, content in files.items():
            path = (folder / place).resolve()
            if not path.is_relative_to(folder):
                raise BackendError(f"a worker sent {place!r}, which is outside its run's folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self.keep(name, folder)

    def replace(self, name: str, text: str) -> None:
        with replacing(self.folder / name) as partial:
            partial.write_text(text, encoding="utf-8", newline="")

    def note(self, variants: Mapping[str, Mapping[str, str]]) -> list[str]:
        """Records what each variant depends on. Returns what has changed since the last time."""
        try:
            before = json.loads((self.folder / _MANIFEST).read_bytes())["variants"]
        except (ValueError, KeyError):
            before = {}
        self.replace(_MANIFEST, json.dumps({"format": 1, "variants": variants}, indent=1))
        changed = {
            part
            for label in variants.keys() & before.keys()
            for part, _ in variants[label].items() ^ before[label].items()
        }
        return sorted(changed)


def is_sweep(folder: Path) -> bool:
    return (folder / _MANIFEST).is_file()


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    store = Store(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not is_sweep(folder):
            raise ScenarioError(f"--out: {folder} holds other files. Name a new or empty folder.")
        (folder / _MANIFEST).touch()
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ScenarioError(f"--out: another sweep is writing to {folder}") from None
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise _unwritable(folder, error) from None
        raise ScenarioError(f"--out: cannot use {error.filename}: {error.strerror}") from None
    with lock:
        try:
            shutil.rmtree(store.scratch, ignore_errors=True)
            for each in (store.scratch, folder / "runs"):
                each.mkdir(exist_ok=True)
            yield store
        except OSError as error:
            raise _unwritable(folder, error) from None
        finally:
            shutil.rmtree(store.scratch, ignore_errors=True)


def _unwritable(folder: Path, error: OSError) -> BackendError:
    problem = f"{error.strerror}. Free some space" if error.errno in _NO_ROOM else error
    return BackendError(f"cannot write into {folder}: {problem}. The same command then resumes.")
