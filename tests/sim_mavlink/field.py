"""A flying field: a copter, a link that drops, delays and repeats chosen messages, and a pilot.

The `mavlink` backend runs unchanged but for its clock, which is the copter's. So a flight takes a
second or so, and repeats exactly.
"""

import contextlib
import heapq
import itertools
import math
import random
from typing import NamedTuple
from unittest import mock

from copters import ARM, BRAKE, LAND, ORIGIN, RTL, SET_MODE, STABILIZE

from skyshoal import Scenario
from skyshoal_sim_mavlink import attached
from skyshoal_sim_mavlink.authority import Effect, effect, verb
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.link import Link, mav

STEP = 0.1


class Fault(NamedTuple):
    direction: str
    """"up" to the copter, or "down"."""
    kinds: tuple = ()
    """Types of message and numbers of commands. Default: all."""
    start: float = 0.0
    end: float = math.inf
    loss: float = 0.0
    delay: float = 0.0
    repeat: float | None = None
    """A copy arrives this much later."""


class Moment(NamedTuple):
    time: float
    position: tuple
    velocity: tuple
    mode: int
    armed: bool


class _InFlight(NamedTuple):
    due: float
    order: int
    sent_at: float
    message: object
    frame: bytes


class _Cutter:
    """Cuts a stream into messages."""

    def __init__(self):
        self._chunks = []
        self._link = Link(self)

    def read(self):
        return self._chunks.pop() if self._chunks else b""

    def cut(self, data):
        self._chunks.append(data)
        return self._link.receive()


class Field:
    brake, land, rtl, manual = BRAKE, LAND, RTL, STABILIZE
    """The modes that a pilot chooses among."""

    def __init__(self, copter, seed=0):
        self.copter, self.now, self.faults = copter, 0.0, []
        self.mode, self.armed, self.latest = None, False, {}
        """As the pilot's station sees them, on a perfect link of its own."""
        self.station = None
        """Its system id, while it sends heartbeats."""
        self.sent, self.track, self.downlink_bytes = [], [], 0
        self.told_to_arm_at = -math.inf
        self.received = []
        """When each message reached Skyshoal, when the copter sent it, and the message."""
        self.each_step = lambda: None
        self._random, self._order = random.Random(seed), itertools.count()
        self._queues = {"up": [], "down": []}
        self._cutters = {"up": _Cutter(), "down": _Cutter()}
        self._pilot = mav.MAVLink(None, 253, 190)

    def fault(self, direction, *kinds, seconds=math.inf, **what):
        self.faults.append(Fault(direction, kinds, self.now, self.now + seconds, **what))

    def as_pilot(self, message):
        message.target_system = 1
        self.copter.write(message.pack(self._pilot))

    def choose(self, mode):
        self.as_pilot(long_command(SET_MODE, 1, mode))

    def pass_on(self, message, sender):
        """To Skyshoal alone, as a router does."""
        self._carry("down", message, message.pack(sender))

    def undid(self, chosen):
        """Whether it has left the mode that the pilot chose."""
        return self.mode != chosen

    def orders(self, since=0.0):
        """All that Skyshoal has sent, but for questions."""
        return [each for at, each in self.sent if at >= since and effect(each) is not Effect.ASKS]

    def wait(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.advance()

    def advance(self):
        self.each_step()
        if self.station and round(self.now / STEP) % 10 == 0:
            beat = mav.MAVLink_heartbeat_message(mav.MAV_TYPE_GCS, 8, 0, 0, 0, 3)
            frame = beat.pack(mav.MAVLink(None, self.station, 190))
            self.copter.write(frame)
            self._carry("down", beat, frame)  # ArduPilot passes heartbeats on to its other ports
        while due := self._take("up"):
            self.copter.write(due.frame)
            if verb(due.message) == ARM and due.message.param1:
                self.told_to_arm_at = self.now
        self.copter.advance(STEP)
        self.now = round(self.now + STEP, 6)
        for message in self._cutters["down"].cut(b"".join(iter(self.copter.read, b""))):
            self.latest[message.get_type()] = message
            if message.get_type() == "HEARTBEAT":
                self.mode, self.armed = message.custom_mode, message.base_mode >= 128
            self.downlink_bytes += len(message.get_msgbuf())
            self._carry("down", message, bytes(message.get_msgbuf()))
        copter = self.copter
        self.track.append(Moment(self.now, copter.position, copter.velocity, self.mode, self.armed))

    @property
    def farthest(self):
        return max(math.hypot(*moment.position[:2]) for moment in self.track)

    @property
    def highest(self):
        return max(moment.position.up for moment in self.track)

    @property
    def hardest_contact(self):
        """The highest speed, other than upward, within 0.2 m of the ground."""
        low = (moment.velocity for moment in self.track if moment.position.up < 0.2)
        return max(math.hypot(east, north, min(up, 0)) for east, north, up in low)

    def scenario(self, agent, origin=None, duration=200, **keys):
        origin = origin or {"lat": ORIGIN.lat, "lon": ORIGIN.lon, "alt": ORIGIN.alt}
        group = {"agent": agent, "backend": "mavlink", "url": "udpout:127.0.0.1:1"}
        group["autopilot_fence"] = False  # so that Skyshoal's own is what holds it
        return Scenario(origin=origin, duration=duration, vehicles=[group | keys])

    @contextlib.contextmanager
    def connected(self):
        """While this lasts, every URL leads to the copter, and no socket is opened."""
        field = self

        class OnTheField(attached.Attached):
            wall_clock = hardware = False

            def now(self):
                return field.now

            def idle(self):
                field.advance()

            def open_port(self, url, baud):
                return field

            def step(self, time_ns, commands):
                field.advance()
                return super().step(time_ns, commands)

        with mock.patch.object(attached, "Attached", OnTheField):
            yield self

    # Skyshoal's end of the link.

    def read(self):
        if not (due := self._take("down")):
            return b""
        self.received.append((self.now, due.sent_at, due.message))
        return due.frame

    def write(self, data):
        for message in self._cutters["up"].cut(data):
            self.sent.append((self.now, message))
            self._carry("up", message, data)

    def close(self):
        pass

    def _carry(self, direction, message, frame):
        delays = [0.0]
        for fault in self.faults:
            applies = fault.direction == direction and fault.start <= self.now < fault.end
            if applies and (
                not fault.kinds or {verb(message), message.get_type()} & {*fault.kinds}
            ):
                if self._random.random() < fault.loss:
                    return
                delays = [delay + fault.delay for delay in delays]
                if fault.repeat is not None:
                    delays.append(delays[0] + fault.repeat)
        for delay in delays:
            entry = _InFlight(self.now + delay, next(self._order), self.now, message, frame)
            heapq.heappush(self._queues[direction], entry)

    def _take(self, direction):
        queue = self._queues[direction]
        return heapq.heappop(queue) if queue and queue[0].due <= self.now + 1e-6 else None
