"""What vehicles, networks and sensors have in common."""

from typing import Any

from skyshoal.scenario import Plan


class LifeCycle:
    """`check`, the constructor, `start`, the run, and `close`.

    Acquire nothing in the constructor: `start` does, so that `close` can undo a start that failed.
    """

    @classmethod
    def check(cls, spec: Any, plan: Plan, /) -> None:
        """Raise `SettingError` to refuse the scenario before anything starts."""

    def start(self) -> None:
        """Returns once it is ready for time zero."""

    def close(self) -> None:
        """Releases everything. Always called, whatever failed."""
