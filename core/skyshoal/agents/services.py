"""What the nodes of one host share."""

from skyshoal.agents.commands import Commander, CommandQueue
from skyshoal.agents.deliveries import Deliveries
from skyshoal.agents.inbox import discard
from skyshoal.agents.loop import VirtualLoop
from skyshoal.agents.networks import HostedNetworks
from skyshoal.agents.posts import Posts
from skyshoal.agents.readings import LatestReadings
from skyshoal.agents.typed import Kinds
from skyshoal.backend import Component, States
from skyshoal.messages import StateBatch
from skyshoal.vec import Vec3


class Services:
    def __init__(self, host: Component, loop: VirtualLoop, kinds: Kinds) -> None:
        self.context, self.plan, self.loop = host.context, host.context.plan, loop
        self.deliveries = Deliveries(self.context, kinds, frozenset(host.role.vehicles))
        self.networks = HostedNetworks(host, loop, kinds, self.deliveries)
        self.ids = tuple(self.deliveries.ids[1:])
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
