"""The errors that users meet. Each message names the cause and the remedy."""

from collections.abc import Iterable
from typing import Any


class ScenarioError(ValueError):
    """Bad input: a scenario, an option or a folder. The command line exits 2."""


class BackendError(RuntimeError):
    """A backend cannot start or go on. The run fails with this message and no traceback."""


class CommandError(RuntimeError):
    """The vehicle cannot obey a command."""


class Superseded(CommandError):
    """A newer command replaced the one being awaited."""


class RunFailed(RuntimeError):
    """The run failed. Its folder is complete up to the failure, and `result` is its `Result`."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def suggest(word: object, choices: Iterable[object]) -> str:
    """The nearest valid choice and the list of them, worded to end an error message."""
    from difflib import get_close_matches

    names = [str(choice) for choice in choices]
    if not names:
        return "There are none to choose from."
    nearest = get_close_matches(str(word).lower(), names, n=1, cutoff=0.5)
    listing = ", ".join(names[:40]) + (", …" if len(names) > 40 else "")
    return (f"Did you mean {nearest[0]!r}? " if nearest else "") + f"Choices: {listing}."
