"""How a component is described before it is built: what it is, and when and where it runs."""

from enum import IntEnum

import attrs


class Stage(IntEnum):
    """The order in which components act at one instant."""

    NETWORKS = 0
    EVENTS = 1
    VEHICLES = 2
    WORLD = 3
    """For whatever follows from where the vehicles now are."""
    AGENTS = 4
    """These get a window of time, where the stages before get one instant."""
    RECORDING = 5
    """These are stepped about once a simulated second, and affect nothing."""


@attrs.frozen
class Role:
    kind: str
    """The name under which a plugin announced its class."""
    stage: Stage
    name: str
    """Unique in the run."""
    title: str
    """What errors call it; empty if its errors speak for themselves."""
    vehicles: tuple[int, ...] = ()
    host: str | None = None
    """The machine that the scenario names for it, if any."""
    transport: str = ""
    """What reaches it in another process; empty if it runs in the clock's."""
    networks: tuple[str, ...] = ()
    """For a host of agents: the networks that it runs itself, with no bus in between."""
    divisible: bool = True
    """Whether a transport may share out the vehicles of one group among processes."""
