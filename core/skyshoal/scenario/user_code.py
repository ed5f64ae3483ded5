"""Users' code other than agents, for plugins that run some."""

import importlib
from pathlib import Path
from typing import Any

from skyshoal.errors import ScenarioError, suggest
from skyshoal.repeatable.monitor import Monitor
from skyshoal.scenario.agents import agent_file, reference, user_traceback
from skyshoal.scenario.modules import UserModules


class UserCode:
    """What `file.py:name` or `module:name` refers to. A file is run afresh, as agents' are."""

    traceback = staticmethod(user_traceback)

    def __init__(self, name: str, key: str, folder: Path, seed: int) -> None:
        """Raises `ScenarioError`, starting with `key`."""
        self.reference = reference(name, folder)
        """The name to put into `Plan.table`, so that the file is stored with the run."""
        file = agent_file(name, folder)
        self.modules = UserModules([file] if file else [], Monitor(seed))
        """Call the code inside `with modules:`."""
        place, _, attribute = name.rpartition(":")
        if file and not file.is_file():
            files = sorted(each.name for each in file.parent.glob("*.py"))
            raise ScenarioError(f"{key}: no file {file}. {suggest(file.name, files)}")
        try:
            module = self.modules.load(file) if file else importlib.import_module(place)
        except (Exception, SystemExit) as error:
            trace = user_traceback(error)
            raise ScenarioError(f"{key}: {place} failed to load:\n{trace}") from None
        if not hasattr(module, attribute):
            known = [each for each in vars(module) if not each.startswith("_")]
            raise ScenarioError(f"{key}: {place} has no {attribute!r}. {suggest(attribute, known)}")
        self.value: Any = getattr(module, attribute)
