"""The interface of a transport: a way to run components in other processes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from skyshoal.backend.context import RunInfo
from skyshoal.backend.observer import Control, Observer
from skyshoal.kernel.bus import Bus
from skyshoal.kernel.role import Role
from skyshoal.scenario import Scenario


class Transport(Observer, ABC):
    """It is an observer too, so that `observe` can notice the loss of a process with no work."""

    def __init__(self, name: str, run: RunInfo, control: Control, source: Scenario) -> None:
        super().__init__(run, control)
        self.name, self.source = name, source

    @abstractmethod
    def claim(self, roles: Sequence[Role]) -> list[Role]:
        """All the roles, with `transport` set to `name` in those that it takes or splits."""

    @abstractmethod
    def open(self, bus: Bus) -> None:
        """Returns once the other processes have built their components."""

    @abstractmethod
    def attach(self, role: Role) -> None:
        """Puts a `Peer` for one of its roles on the bus."""

    def dismiss(self) -> None:
        """Tells the other processes to close their components."""

    def wait_for_closing(self) -> list[str]:
        """After `dismiss`. Returns what went wrong. `close` follows, to release what is left."""
        return []
