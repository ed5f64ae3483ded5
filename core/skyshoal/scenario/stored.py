"""The copies of agents' code and data that a run's folder holds, and how a repeat finds them.

`files/` has them as they lay beside each other. `files.json` says where each came from. The stored
scenario keeps the original paths, which `redirect` turns to the copies as it is read.
"""

import shutil
from pathlib import Path
from typing import Any

import msgspec

from skyshoal.errors import ScenarioError
from skyshoal.scenario.needs import code_file

FILES, INDEX = "files", "files.json"


class Index(msgspec.Struct):
    folder: str
    """The place in `files/` of the scenario's folder."""
    working_folder: str | None
    """That of the current directory, if any file was found from there."""
    places: dict[str, str]
    """The place of each original file or folder."""
    digests: dict[str, str]
    """The SHA-256 of each original file."""


def read_index(run_folder: Path) -> Index | None:
    try:
        return msgspec.json.decode((run_folder / INDEX).read_bytes(), type=Index)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise ScenarioError(
            f"{run_folder / INDEX}: {error}. Delete it to repeat from the original files."
        ) from None


def repeated_run(folder: Path) -> tuple[Path, Index] | None:
    """The run's folder, if `folder` is among the files that one holds."""
    for each in (folder, *folder.parents):
        if each.name == FILES and (index := read_index(each.parent)):
            return each.parent, index
    return None


def redirect(table: dict[str, Any], run_folder: Path) -> tuple[dict[str, Any], Path]:
    """The table and the folder of a stored scenario. Folders with no copies keep their paths."""
    if (index := read_index(run_folder)) is None:
        return table, run_folder
    copies = run_folder.resolve() / FILES
    for original in index.digests:
        if not (copy := copies / index.places[original]).is_file():
            raise ScenarioError(
                f"{copy} is missing. Restore it, or delete {INDEX} to repeat from the originals."
            )

    def turn(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: turn(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(turn, value))
        if isinstance(value, str):
            path = code_file(value) or value
            if path in index.places:
                return f"{copies / index.places[path]}{value[len(path) :]}"
        return value

    return turn(table), copies / index.folder


def working_folder(folder: Path, new_run: Path | None) -> Path | None:
    """Where a repeat's agents must work, if they open files by paths relative to there.

    It is a second copy, in the new run's folder, since they may write files too.
    """
    found = repeated_run(folder)
    if found is None or found[1].working_folder is None:
        return None
    copies = found[0] / FILES
    if new_run:
        if not (new_run / "work").exists():
            shutil.copytree(copies, new_run / "work", dirs_exist_ok=True)
        copies = new_run / "work"
    (copies / found[1].working_folder).mkdir(parents=True, exist_ok=True)
    return copies / found[1].working_folder
