"""Each drone sweeps one strip of the town. Then they bid for the targets that anyone has seen.

There is no leader, and the radio does not reach across the town. Everybody repeats all that they
know, so news travels with the drones, and reaches the base in the end.
"""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from skyshoal import Node, Packet, Vec3
from skyshoal_navigation import Avoidance, NoPath

SEEN, CLAIMED, VISITED = range(3)
GOSSIP_PERIOD = 3.0
RESERVE = 0.35
"""The share of the battery that takes a drone home from any corner."""


class Case(NamedTuple):
    """What is known of one target. Whole metres keep the packets small."""

    target: int
    place: tuple[int, int, int]
    stage: int = SEEN
    bid: int = 0
    """The distance of the drone that has claimed it."""
    drone: int = 0

    def rank(self) -> tuple[int, int, int]:
        """The higher of two reports wins, so all agree whatever the order of their news."""
        return self.stage, -self.bid, -self.drone


@dataclass(frozen=True)
class News:
    cases: tuple[Case, ...]
    finished: tuple[int, ...]


class Board:
    """One vehicle's copy of what the swarm knows."""

    def __init__(self, me: Node) -> None:
        self.cases: dict[int, Case] = {}
        self.finished: set[int] = set()
        me.on_packet(self._hear, News)
        me.every(GOSSIP_PERIOD, lambda: me.broadcast(self._news()))

    def note(self, case: Case) -> None:
        known = self.cases.get(case.target)
        if known is None or case.rank() > known.rank():
            self.cases[case.target] = case

    def _news(self) -> News:
        return News(tuple(self.cases.values()), tuple(sorted(self.finished)))

    def _hear(self, packet: Packet) -> None:
        self.finished.update(packet.data.finished)
        for case in packet.data.cases:
            self.note(case)


async def base(me: Node, patience: float = 1400.0) -> dict[str, int]:
    board = Board(me)
    Avoidance(me, beacon_period=2)  # so that the drones hear of the mast
    while len(board.finished) < len(me.ids) - 1 and me.time < patience:
        await asyncio.sleep(GOSSIP_PERIOD)
        visited = sum(case.stage == VISITED for case in board.cases.values())
        me.record("targets reported", len(board.cases))
        me.record("targets visited", visited)
    return {"reported": len(board.cases), "visited": visited}


async def drone(
    me: Node, size: float = 2000.0, height: float = 60.0, speed: float = 15.0
) -> dict[str, list[int]]:
    board, avoidance = Board(me), Avoidance(me, separation=5, period=0.5, beacon_period=1)

    def look() -> None:
        for seen in me.sensor("camera").detections:
            if seen.kind == "target":
                east, north, up = map(round, seen.position)
                board.note(Case(seen.id, (east, north, up)))

    def above(place: tuple[float, ...], metres: float) -> Vec3:
        return Vec3(place[0], place[1], float(me.world.ground(place)) + metres)

    async def fly(goal: Vec3) -> bool:
        try:
            await avoidance.navigate(goal, speed)
        except NoPath as error:
            me.log.info("%s", error)
            return False
        return True

    async def recharge() -> None:
        await fly(above(me.home, height))
        await fly(above(me.home, 10))
        await me.recharge(0.9)

    me.every(1, look)
    await me.takeoff(10)
    await fly(above(me.home, height))
    # Vehicle 1 is the base. Neighbouring strips are swept from opposite ends.
    east, north = size * ((me.id - 1.5) / (len(me.ids) - 1) - 0.5), size / 2 * (-1) ** me.id
    await fly(above((east, north, 0), height))
    await fly(above((east, -north, 0), height))

    visited: list[int] = []
    while waiting := [case for case in board.cases.values() if case.stage == SEEN]:
        if me.battery < RESERVE:
            await recharge()
            await me.takeoff(10)
            await fly(above(me.home, height))
            continue
        case = min(waiting, key=lambda case: me.position.distance(case.place))
        board.note(
            case._replace(stage=CLAIMED, bid=round(me.position.distance(case.place)), drone=me.id)
        )
        # A nearer drone may bid too. It is asked again on arrival, where the radio may do better.
        await avoidance.hold(GOSSIP_PERIOD)
        if board.cases[case.target].drone != me.id or not await fly(above(case.place, height)):
            continue
        if board.cases[case.target].drone == me.id and await fly(Vec3(*case.place) + Vec3(up=15)):
            await avoidance.hold(5)
            board.note(case._replace(stage=VISITED, drone=me.id))
            visited.append(case.target)
            await fly(above(case.place, height))

    await recharge()
    board.finished.add(me.id)
    await asyncio.sleep(3 * GOSSIP_PERIOD)
    return {"visited": visited}
