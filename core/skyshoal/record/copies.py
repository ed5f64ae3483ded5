"""Copies the code and data that a run uses into its folder, so that it can be repeated."""

import contextlib
import hashlib
import os
import re
import shutil
from functools import lru_cache
from itertools import islice
from pathlib import Path

import msgspec

from skyshoal.scenario import Plan, needs
from skyshoal.scenario.modules import import_roots, is_library
from skyshoal.scenario.stored import FILES, INDEX, Index, repeated_run

MOST_DATA_BYTES = 20_000_000
_SECRET_SETTING = re.compile(r"(\b|_)(key|secret|password|token)(_file)?$")
_SECRET_FILE = re.compile(r"^\.|^id_|\.(key|pem)$|secret|password|credential|token", re.IGNORECASE)
_LEAST_TO_SHARE = 65_536


def store_files(plan: Plan, folder: Path, linked: bool) -> list[str]:
    """Returns warnings. With `linked`, runs beside each other share large copies on disk."""
    repeated = repeated_run(plan.folder)
    warnings = _changes(*repeated) if repeated else []
    current: Path | None = Path.cwd()
    if repeated:
        place = repeated[1].working_folder
        current = None if place is None else repeated[0] / FILES / place
    code, data, folders, from_current = _needed(plan, current)
    data = {path for path in data | from_current if _is_data(path) and folder not in path.parents}
    # A plugin sets its own limits on what its table names, such as a world's maps.
    named = [text for name in plan.tables for _, text in needs.texts(plan.table[name])]
    maps = data & {Path(os.path.normpath(text)) for text in named}
    data, left_out = _within_limit(data - code - maps)
    data |= maps
    if left_out:
        warnings.append(
            f"{_some(left_out)} passed the limit of 20 MB for data in a run's folder, so a repeat "
            "needs the original"
        )
    if not (files := sorted(code | data)):
        return warnings
    current = current if from_current & data else None
    bases = [Path(os.path.normpath(plan.folder)), *([current] if current else [])]

    def absolute(path: Path) -> Path:
        """With the drive as a folder, for systems that have several."""
        return Path("/", path.drive.strip(":\\"), *path.parts[1:])

    roots = [import_roots(file)[-1] for file in code]  # so that packages keep their names
    root = os.path.commonpath(map(absolute, [*bases, *(file.parent for file in files), *roots]))

    def place_of(path: Path) -> str:
        return absolute(Path(os.path.normpath(path))).relative_to(root).as_posix()

    index = Index(place_of(bases[0]), place_of(current) if current else None, {}, {})
    pool = folder.parent / ".copies" if linked else None
    for file in files:
        index.places[str(file)] = place_of(file)
        index.digests[str(file)] = _copy(file, folder / FILES / place_of(file), pool)
    for _, text in needs.texts(plan.table):
        path = Path(os.path.normpath(needs.code_file(text) or text))
        if str(path) in index.digests or (folders.get(path) and folders[path] <= code | data):
            index.places[needs.code_file(text) or text] = place_of(path)
    (folder / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(index), indent=1))
    return warnings


def _needed(
    plan: Plan, current: Path | None
) -> tuple[set[Path], set[Path], dict[Path, set[Path]], set[Path]]:
    """Code, data, the folders that parameters name, and data found from the current directory."""
    starts: list[Path] = []
    data: set[Path] = set()
    folders: dict[Path, set[Path]] = {}
    from_current: set[Path] = set()
    for key, text in needs.texts(plan.table):
        path = Path(os.path.normpath(plan.folder / (needs.code_file(text) or text)))
        if _SECRET_SETTING.search(key) or is_library(str(path)):
            continue
        if needs.code_file(text):
            starts.append(path)
        elif not os.path.isabs(text):
            data.update(needs.named(text, plan.folder))
            from_current.update(needs.named(text, current) if current and ".params." in key else ())
        elif os.path.isfile(path):
            data.add(path)
        elif ".params." in key and os.path.isdir(path) and not plan.folder.is_relative_to(path):
            folders[path] = set(
                filter(_is_data, islice(needs.files_in(path), needs.MOST_IN_A_FOLDER))
            )
            data |= folders[path]
    code, beside, patterns = needs.follow(starts)
    from_current |= needs.matching(patterns, current) if current else set()
    return code, data | beside, folders, from_current - code


def _is_data(path: Path) -> bool:
    """Not a secret, since run folders are passed around, nor a program."""
    is_program = path.suffix in ("", ".exe") and os.access(path, os.X_OK)
    is_secret = path.suffix != ".py" and _SECRET_FILE.search(path.name)
    return not is_program and not is_secret and os.access(path, os.R_OK)


def _within_limit(files: set[Path]) -> tuple[set[Path], list[Path]]:
    """Those to store, and the largest, which do not fit."""
    kept, left_out, total = set(), [], 0
    for size, file in sorted((file.stat().st_size, file) for file in files):
        total += size
        if total <= MOST_DATA_BYTES:
            kept.add(file)
        else:
            left_out.append(file)
    return kept, left_out


def _copy(original: Path, copy: Path, pool: Path | None) -> str:
    """Returns the digest."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    status = original.stat()
    if pool is None or status.st_size < _LEAST_TO_SHARE:
        return _digest(shutil.copyfile(original, copy))
    digest = _remembered_digest(original, status.st_size, status.st_mtime_ns)
    try:
        os.link(pool / digest, copy)
    except OSError:
        shutil.copyfile(original, copy)
        with contextlib.suppress(OSError):  # another run was first, or this disk has no links
            pool.mkdir(exist_ok=True)
            os.link(copy, pool / digest)
    return digest


@lru_cache(maxsize=256)
def _remembered_digest(file: Path, size: int, changed_ns: int) -> str:
    return _digest(file)


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _changes(run_folder: Path, index: Index) -> list[str]:
    changed, gone, edited = [], [], []
    for name, digest in index.digests.items():
        original, copy = Path(name), run_folder / FILES / index.places[name]
        if not (os.path.isfile(original) and os.access(original, os.R_OK)):
            gone.append(original)
        elif _digest(original) != digest:
            changed.append(original)
        if _digest(copy) != digest:
            edited.append(copy)
    sentences = [
        (changed, "changed since the first run. This one uses the copy in that run's folder"),
        (gone, "went missing since the first run. This one uses the copy in that run's folder"),
        (edited, "changed since it was stored, so this is no exact repeat"),
    ]
    return [f"{_some(files)} {what}" for files, what in sentences if files]


def _some(files: list[Path]) -> str:
    more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
    return ", ".join(map(str, files[:3])) + more
