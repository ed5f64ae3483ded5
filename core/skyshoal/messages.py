"""What components say to each other. A message is a batch: one frame a topic a window.

They travel as MessagePack, and nothing is pickled. Those that come with every window are msgspec
structs, which decode several times faster than attrs classes.
"""

import math
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import attrs
import msgspec

SECOND = 1_000_000_000
NEVER = 2**62
BROADCAST = 0
"""The destination of a broadcast, and the receiver of one that reached nobody."""
MAX_MTU = 65_536
BACKGROUND = "-"
"""The `kind` of a packet that a component sends, on the topic `background/network/NAME`."""

STEER, VELOCITY = 1, 2

Point = tuple[float, float, float]
Action = Literal[
    "takeoff", "goto", "path", "steer", "velocity", "land", "hold", "arm", "disarm", "recharge"
]


def nanoseconds(seconds: float) -> int:
    return round(seconds * SECOND)


def round_up(time_ns: int, step_ns: int) -> int:
    return -(-time_ns // step_ns) * step_ns


def packet_id(source: Any, count: Any) -> Any:
    """Unique in a run: the sender, and its count of sends. These three also take int64 arrays."""
    return source << 32 | count


def packet_source(packet: Any) -> Any:
    return packet >> 32


def packet_count(packet: Any) -> Any:
    return packet & 0xFFFF_FFFF


class Phase(IntEnum):
    PARKED = 0
    """Disarmed, on the ground or drifting."""
    ARMED = 1
    """Armed and still on the ground."""
    ACTIVE = 2
    """Flying, driving or diving."""
    LANDING = 3
    DEAD = 4


class Send(msgspec.Struct, array_like=True, frozen=True, order=True, gc=False):
    """A packet. Sorting gives the total order of sends."""

    time_ns: int
    source: int
    id: int
    """See `packet_id`."""
    destination: int
    data: bytes
    kind: str = ""
    """The class of a typed message; empty for plain bytes."""


class Fate(msgspec.Struct, array_like=True, gc=False):
    """Some attempts of one packet."""

    packet: Send
    time_ns: int
    receivers: bytes
    """Vehicle ids as uint16, one an attempt."""


class Speeds(NamedTuple):
    """Limits for one leg of a path, in m/s. `None` leaves one to the vehicle."""

    speed: float | None = None
    climb: float | None = None
    descent: float | None = None


class Command(msgspec.Struct, array_like=True, gc=False):
    vehicle: int
    action: Action
    target: Point = (0.0, 0.0, 0.0)
    """A position, or a velocity. For a takeoff, `target[2]` is the `up` to reach, and for a
    recharge the share of the battery."""
    rate: float | None = None
    """A horizontal speed; with a velocity, a yaw rate in rad/s. `None` is the vehicle's own."""
    ticket: int = 0
    """Non-zero when an agent awaits the command."""
    path: tuple[Point, ...] = ()
    speeds: tuple[Speeds, ...] = ()
    """For the leg to each point of `path`."""
    climb: float | None = None
    descent: float | None = None
    """The fastest to climb and descend on the way to a position. `None` is the vehicle's own."""
    overrun: Point = (0.0, 0.0, 0.0)
    """On a path, the next target comes before this one is reached. A vehicle keeps more speed if
    it heads for `target` plus this, which may lie far off the path; a fixed wing must."""
    takeoff: bool = False
    """Whether a `steer` stands for a takeoff that was asked for in the air."""
    on_path: bool = False
    """Whether a `steer` is a leg of a path, where keeping to the line matters more than speed."""


class Answer(msgspec.Struct, array_like=True, gc=False):
    time_ns: int
    vehicle: int
    verdict: Literal["done", "refused", "disabled", "taken"]
    ticket: int = 0
    reason: str = ""


class Extra(msgspec.Struct, array_like=True, gc=False):
    """A message between a capability and its backend, in either direction."""

    time_ns: int
    vehicle: int
    name: str
    data: bytes


@attrs.frozen
class Abilities:
    """What a vehicle can do. Agents' commands are checked against it as they are given."""

    moves: bool = True
    takes_off: bool = True
    """Whether it obeys `takeoff`, and must do so before it can move."""
    ground: float = 0.0
    """The `up` that takeoff heights count from."""
    floor: float = -0.3
    ceiling: float = math.inf
    planar: bool = False
    """Whether to ignore `up` when judging arrival."""
    cruise_speed: float = 10.0
    top_speed: float = math.inf
    least_speed: float = 0.0
    acceleration: float = 2.5
    turn_radius: float = 0.0
    """Zero for a vehicle that can stop to turn."""
    arrival_radius: float = 0.3
    arrival_height: float = 0.0
    """The vertical tolerance, where it is not `arrival_radius`."""
    arrival_speed: float = 0.3
    capabilities: tuple[str, ...] = ()
    climb: float = math.inf
    descent: float = math.inf
    """The fastest that it climbs and descends; infinite where that is not known."""
    vertical_acceleration: float = 1.0
    fence_radius: float = math.inf
    fence_floor: float = -math.inf
    """The backend refuses targets farther from the origin, or lower but to take off or land."""
    lands_on_runway: bool = False
    """Whether `land` flies an approach of its own to its runway, from wherever it is."""


@attrs.define
class Ready:
    """A component's traits, known once it has started."""

    name: str
    wall_clock: bool = False
    hardware: bool = False
    reproducible: bool = True
    period_ns: int = 0
    retargets: bool = False
    mtu: int = 0
    capabilities: tuple[str, ...] = ()
    abilities: list[tuple[int, Abilities]] = attrs.Factory(list)


class StateBatch(msgspec.Struct, array_like=True, gc=False):
    time_ns: int
    vehicles: bytes
    table: memoryview
    """The bytes of float64, a row a vehicle, in the order of `backend.states.COLUMNS`."""


class Readings(msgspec.Struct, array_like=True, gc=False):
    time_ns: int
    sensor: str
    fields: tuple[str, ...]
    vehicles: bytes
    table: bytes
    lists: dict[str, bytes] = {}
    """A packed `Listing` for each field that is a list. `table` has their lengths."""


class Commands(msgspec.Struct, array_like=True, gc=False):
    commands: list[Command]
    operator: str = ""
    """Who gave them, if not the agent. An operator takes the vehicle from its agent."""
    targets: bytes = b""
    """For vehicles that were steering already: float64 rows of row, east, north, up, speed."""
    arrays: bytes = b""
    """From array agents: a float64 row for each of the simulator's vehicles. It holds `STEER`,
    `VELOCITY` or 0 for no command, and then `Command.target` and `rate`, which may be NaN."""


class Traffic(msgspec.Struct, array_like=True, gc=False):
    """A network's sends and outcomes since the last recording, as the recording's columns."""

    network: str
    sends: bytes
    payload_crcs: bytes
    outcomes: bytes


class RadioUse(msgspec.Struct, array_like=True, gc=False):
    """What a network's radios spent in the interval that ends at `time_ns`."""

    time_ns: int
    network: str
    joules: bytes
    """float64, by vehicle id."""


@attrs.define
class Notes:
    logs: list[tuple[int, int, str, str]] = attrs.Factory(list)
    """Time, vehicle (0 for none), level, text."""
    series: list[tuple[int, int, str, float]] = attrs.Factory(list)
    """Time, vehicle, name, value."""
    rows: list[tuple[str, bytes]] = attrs.Factory(list)
    """A plugin's table, and packed columns to add to it."""
    not_reproducible: list[str] = attrs.Factory(list)
    """Why the run would not repeat."""

    def clear(self) -> None:
        for entries in (self.logs, self.series, self.rows, self.not_reproducible):
            entries.clear()


@attrs.define
class TimedEvent:
    """An event of the scenario, an operator or a component, at the time it takes effect."""

    time_ns: int
    event: dict[str, Any]
    live: bool = False
    """True for an operator's, which joins the stored scenario."""
    reason: str = ""
    """For a component's `kill`, how the vehicle ended; for its `radio_off`, the drop reason."""


@attrs.define
class Stop:
    time_ns: int
    status: str


@attrs.define
class Report:
    """A component's last word: entries for the summary."""

    vehicles: dict[int, dict[str, Any]] = attrs.Factory(dict)
    networks: dict[str, dict[str, Any]] = attrs.Factory(dict)
    entries: dict[str, Any] = attrs.Factory(dict)
    waiting: list[str] = attrs.Factory(list)
    """Where unfinished agents stand, for the diagnosis of a deadlock."""


@attrs.define
class Failure:
    text: str
    bad_input: bool = False
