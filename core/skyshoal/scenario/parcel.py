"""A scenario with the files that it needs, for a machine that shares no disk with this one."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import attrs

from skyshoal.errors import ScenarioError
from skyshoal.scenario import Plan, Scenario, needs
from skyshoal.scenario.source import copy_tables
from skyshoal.settings import dump

_MOST_BYTES = 200_000_000


@attrs.frozen
class Parcel:
    """Holds agent files, the neighbours that they import, and whatever a relative path in the
    scenario or in that code names. Never the whole folder, which may hold keys and old runs."""

    table: dict[str, Any]
    folder: str
    files: dict[str, bytes]
    """Contents, by absolute path."""

    @classmethod
    def pack(cls, scenario: Scenario, plan: Plan) -> "Parcel":
        folder = scenario.folder.resolve()
        table = dump(scenario.table)
        paths = {path for _, text in needs.texts(table) for path in needs.named(text, folder)}
        for group, written in zip(table["vehicles"], plan.table["vehicles"], strict=True):
            group["agent"] = written["agent"]
        files = [needs.code_file(text) for _, text in needs.texts(table)]
        code, data, _ = needs.follow(Path(os.path.normpath(folder / f)) for f in files if f)
        paths |= code | data
        # A script that holds its own agents may also name `run.key`, which must stay here.
        paths = {path for path in paths if path.suffix != ".key"}
        try:
            if sum(path.stat().st_size for path in paths) > _MOST_BYTES:
                raise ScenarioError(
                    f"{scenario.label}: the files that it names pass the limit of 200 MB. Copy "
                    f"{max(paths, key=os.path.getsize)} yourself, and name it by an absolute path."
                )
            return cls(table, str(folder), {str(path): path.read_bytes() for path in sorted(paths)})
        except OSError as error:
            raise ScenarioError(f"cannot read {error.filename}: {error.strerror}") from None

    def unpack(self, root: Path) -> None:
        """Writes the files under `root`, laid out as they were, so that relative paths hold."""
        self.place(root, self.folder).mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            path = self.place(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def scenario(self, root: Path | str = "") -> Scenario:
        """The scenario whose files were unpacked under `root`, or are still where they were."""
        scenario = Scenario(**copy_tables(self.table))
        scenario.folder = self.place(root, self.folder)
        for group in scenario.table["vehicles"]:
            if file := needs.code_file(group["agent"]):
                group["agent"] = f"{self.place(root, file)}{group['agent'].removeprefix(file)}"
        return scenario

    @staticmethod
    def place(root: Path | str, original: str) -> Path:
        """Where an absolute path of the sender's, whatever its system, lies under `root`."""
        if not root:
            return Path(original)
        path = PurePosixPath(original) if original.startswith("/") else PureWindowsPath(original)
        return Path(root, *path.drive.replace(":", "").split("\\"), *path.parts[1:])

    @staticmethod
    def check(plan: Plan, vehicles: Iterable[int]) -> None:
        """Refuses agents that another process could not find, and parameters that cannot go."""
        for index, vehicle in {each.group: each for each in map(plan.vehicle, vehicles)}.items():
            agent, key = plan.table["vehicles"][index]["agent"], f"{plan.label}: vehicles.{index}"
            if "<" in agent or agent.startswith("__main__:"):
                raise ScenarioError(
                    f"{key}.agent: another process cannot import {agent}. Define it at the top "
                    "level of a file."
                )
            for name, value in vehicle.params.items():
                if not _is_plain(value):
                    raise ScenarioError(
                        f"{key}.params.{name}: only numbers, text, lists and tables can go to "
                        f"another process, not {value!r:.80}"
                    )


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, bool | int | float | str)
