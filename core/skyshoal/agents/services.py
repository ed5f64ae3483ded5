"""What the nodes of one host share."""

import logging
from collections.abc import Sequence

from skyshoal.agents.commands import Commander, CommandQueue
from skyshoal.agents.inbox import discard
from skyshoal.agents.loop import VirtualLoop
from skyshoal.agents.networks import HostedNetworks
from skyshoal.agents.posts import Posts
from skyshoal.agents.readings import LatestReadings
from skyshoal.backend import Component, States
from skyshoal.messages import SECOND, StateBatch
from skyshoal.vec import Vec3

_LONGEST_PHASE_NS = SECOND // 10


class Services:
    def __init__(
        self, host: Component, loop: VirtualLoop, networks: HostedNetworks, ids: Sequence[int]
    ) -> None:
        self.context, self.plan, self.loop = host.context, host.context.plan, loop
        self.networks, self.ids = networks, tuple(ids)
        self.states = States(len(self.ids) + 1)
        self.table = self.states.table.data
        self.positions: list[Vec3 | None] = [None] * len(self.states)
        """Those that have been asked for since they changed."""
        self.handlers = [discard] * len(self.states)
        """What takes each vehicle's packets."""
        self.readings = LatestReadings()
        self.commands = CommandQueue(self.plan, loop, self.states)
        self.commanders: dict[int, Commander] = {}
        self.posts = Posts(self.plan, loop, self.networks, self.commanders)

    def update(self, batch: StateBatch) -> None:
        self.states.update(batch)
        self.positions[:] = [None] * len(self.positions)

    def phase_ns(self, vehicle: int) -> int:
        """Real vehicles never share a clock tick, and radios that did would all collide."""
        return self.context.vehicle_seed("phase", vehicle) % _LONGEST_PHASE_NS

    def logger(self, vehicle: int) -> logging.Logger:
        """Its lines go into the recording, with the vehicle's id and the scenario's time."""
        logger = logging.Logger(f"vehicle {vehicle}")
        logger.addHandler(_Recorded(self, vehicle))
        return logger


class _Recorded(logging.Handler):
    def __init__(self, services: Services, vehicle: int) -> None:
        super().__init__()
        self._services, self._vehicle = services, vehicle

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record).encode(errors="replace").decode()
        line = self._services.loop.now, self._vehicle, record.levelname, text
        self._services.context.notes.logs.append(line)
