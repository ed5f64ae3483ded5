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

    @classmethod
    def replicable(cls, spec: Any, /) -> bool:
        """Whether it can serve `Plan.replicas`: it keeps them apart, and its random draws follow
        each one's own seed and ids. `spec` is a vehicle's, a network's or a sensor's."""
        return False

    def start(self) -> None:
        """Returns once it is ready for time zero."""

    def close(self) -> None:
        """Releases everything. Always called, whatever failed."""
