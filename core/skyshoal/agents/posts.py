"""Messages between agents' capabilities and the backends that provide them."""

from collections.abc import Callable

from skyshoal.agents.commands import Commander
from skyshoal.agents.loop import VirtualLoop
from skyshoal.agents.networks import HostedNetworks
from skyshoal.errors import CommandError
from skyshoal.messages import Extra, round_up
from skyshoal.scenario import Plan


class Posts:
    def __init__(
        self,
        plan: Plan,
        loop: VirtualLoop,
        networks: HostedNetworks,
        commanders: dict[int, Commander],
    ) -> None:
        self._plan, self._loop, self._networks, self._commanders = plan, loop, networks, commanders
        self.outgoing: dict[str, tuple[int, list[Extra]]] = {}
        """By component: when it must be stepped, and what for."""
        self._readers: dict[tuple[int, str], Callable[[bytes], None]] = {}
        self._unread: dict[tuple[int, str], bytes] = {}

    def provider(self, vehicle: int, capability: str) -> tuple[str, int]:
        """The component that provides a capability, and when it would hear of a post."""
        commander, outboxes = self._commanders[vehicle], self._networks.outboxes
        if capability in commander.abilities.capabilities:
            buffer = commander.buffer
            return buffer.simulator, round_up(self._loop.now + 1, buffer.period_ns)
        spec = self._plan.vehicle(vehicle)
        for network in spec.networks:
            if capability in outboxes[network].capabilities:
                return outboxes[network].component, self._loop.now
        backends = [spec.backend, *(self._plan.networks[name].backend for name in spec.networks)]
        raise CommandError(
            f"the capability {capability!r} is not offered by this vehicle's backends: "
            + ", ".join(backend.name for backend in backends)
        )

    def post(self, vehicle: int, capability: str, data: bytes) -> None:
        component, wake_ns = self.provider(vehicle, capability)
        _, extras = self.outgoing.setdefault(component, (wake_ns, []))
        extras.append(Extra(self._loop.now, vehicle, capability, bytes(data)))
        if wake_ns == self._loop.now:
            self._networks.expect_reply()

    def connect(self, vehicle: int, capability: str, reader: Callable[[bytes], None]) -> None:
        self._readers[vehicle, capability] = reader
        if (latest := self._unread.pop((vehicle, capability), None)) is not None:
            reader(latest)

    def hand_over(self, post: Extra) -> None:
        if reader := self._readers.get((post.vehicle, post.name)):
            reader(post.data)
        else:
            self._unread[post.vehicle, post.name] = post.data
