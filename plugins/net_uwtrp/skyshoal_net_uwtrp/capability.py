"""The ring as an agent sees it: `ring = me.use(Ring)`."""

import asyncio
from typing import TYPE_CHECKING, Literal

import msgspec

from skyshoal import Capability, CommandError
from skyshoal.messages import Point

if TYPE_CHECKING:
    from skyshoal import Node

Action = tuple[Literal["watch", "request", "leave", "join"], int]


class Entry(msgspec.Struct, frozen=True, array_like=True):
    """What this vehicle has heard of one vehicle."""

    position: Point
    """To the metre, as of its last report."""
    links: tuple[int, ...]
    """The vehicles that it hears well."""
    member: bool
    sending: bool
    top_speed: float
    energy_wh: int
    """The energy that it has used so far, or 0 if that is unknown."""


class View(msgspec.Struct, frozen=True, array_like=True):
    state: str = "listen"
    turns: int | None = None
    owner: int | None = None
    members: tuple[int, ...] = ()
    table: dict[int, Entry] = {}
    on_demand: bool | None = None


class Ring(Capability):
    """Its values are as of this vehicle's latest turn, or its latest request, leave or join."""

    name = "ring"

    def __init__(self, me: "Node") -> None:
        super().__init__(me)
        self._view = View()
        self._posted = asyncio.Event()
        self._ask("watch")

    @property
    def table(self) -> dict[int, Entry]:
        """The shared information table, by vehicle id."""
        return self._view.table

    @property
    def members(self) -> tuple[int, ...]:
        return self._view.members

    @property
    def owner(self) -> int | None:
        """The vehicle that counts the rounds."""
        return self._view.owner

    @property
    def state(self) -> str:
        return self._view.state

    async def turn(self) -> None:
        """Returns when this vehicle has next held the token: once a round."""
        while self._view.turns is None:
            await self._posted.wait()
        turns = self._view.turns
        while self._view.turns == turns:
            await self._posted.wait()

    def request(self, vehicle: int) -> None:
        """Gives a neighbour the token straight after this vehicle's next turn."""
        if vehicle == self.me.id or vehicle not in self.me.ids:
            raise ValueError(f"request another vehicle's id, not {vehicle!r}")
        if self._view.on_demand is False:
            raise CommandError('a request needs order = "on_demand" on the network')
        self._ask("request", int(vehicle))

    async def leave(self) -> None:
        """Sends what is queued, hands the token on, and falls silent. It can still listen."""
        self._ask("leave")
        while self.state != "left":
            await self._posted.wait()

    async def join(self) -> None:
        """Undoes `leave`. Returns at this vehicle's first turn."""
        self._ask("join")
        await self.turn()

    def on_post(self, data: bytes) -> None:
        self._view = msgspec.msgpack.decode(data, type=View)
        self._posted.set()
        self._posted.clear()

    def _ask(self, action: str, vehicle: int = 0) -> None:
        self.post(msgspec.msgpack.encode((action, vehicle)))
