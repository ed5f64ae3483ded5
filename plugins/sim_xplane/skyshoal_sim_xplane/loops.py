"""What the inner loops of both kinds of aircraft share: their orders and their phases."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, Phase
from skyshoal_sim_xplane.codec import Pose
from skyshoal_sim_xplane.controls import Controls

GRAVITY = 9.80665
AIRBORNE = 0.7
"""Metres above the ground. X-Plane reads a few decimetres for an aircraft at rest."""


class Flight(NamedTuple):
    """Horizontal vectors are complex, north + i·east, so that their angle is the heading."""

    place: complex
    up: float
    velocity: complex
    airspeed: float
    pose: Pose


def clip(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


def shorten(vector: complex, limit: float) -> complex:
    return vector * (limit / abs(vector)) if abs(vector) > limit else vector


def turn_between(start: float, end: float) -> float:
    return math.remainder(end - start, math.tau)


def pace(flight: Flight, offset: complex) -> float:
    """The share of `offset` that it covers in a second. Climbing at that pace keeps it in line."""
    distance = abs(offset) + 1e-9
    closing = (flight.velocity * offset.conjugate()).real / distance
    return max(closing, 0.5) / distance


class InnerLoops(ABC):
    """Turns commands into controls, once a step."""

    lift_off_time: float
    """Seconds on the ground after which a takeoff has failed."""

    def __init__(self) -> None:
        self.phase = Phase.PARKED
        self.target: Vec3 | None = None
        """Where it is going; `None` while it holds a velocity."""
        self.velocity = Vec3()
        self.rate: float | None = None
        """The command's speed or yaw rate."""
        self.cuts: list[str] = []
        """What of its `velocity` commands has met a limit."""
        self._most_up = self._most_down = math.inf

    @abstractmethod
    def abilities(self) -> Abilities: ...

    @abstractmethod
    def engage(self, flight: Flight) -> None:
        """Takes the controls of an aircraft that it has not been flying."""

    @abstractmethod
    def stopping_point(self, flight: Flight) -> complex: ...

    @abstractmethod
    def fly(self, flight: Flight, dt: float) -> Controls: ...

    @abstractmethod
    def parked(self) -> Controls: ...

    def objection(self, command: Command) -> str | None:
        """Why it cannot obey."""
        if command.action == "disarm" and self.phase > Phase.ARMED:
            return "cannot disarm in the air: land first"
        return None

    def resume(self, flight: Flight) -> None:
        """Holds the aircraft as it finds it, on the ground or in the air."""
        self.phase = Phase.PARKED
        if flight.pose.height > AIRBORNE:
            self.phase = Phase.ACTIVE
            self.engage(flight)
            self.obey(Command(0, "hold"), flight)

    def obey(self, command: Command, flight: Flight) -> None:
        action = command.action
        if self.phase <= Phase.ARMED:
            if action != "takeoff":
                if action != "hold":
                    self.phase = Phase.ARMED if action == "arm" else Phase.PARKED
                return
            self.engage(flight)
        elif action == "arm":
            return
        self.rate, self.phase = command.rate, Phase.ACTIVE
        self.target = Vec3(*command.target) + command.overrun
        self._most_up, self._most_down = command.climb or math.inf, command.descent or math.inf
        if action == "velocity":
            self.velocity, self.target = self.target, None
        elif action in ("hold", "land"):
            place = self.stopping_point(flight)
            self.target = Vec3(place.imag, place.real, flight.up)
            if action == "land" or flight.pose.height < AIRBORNE:
                self.phase = Phase.LANDING

    def note_cut(self, what: str, wanted: complex, limit: float) -> None:
        if self.target is None and abs(wanted) > limit and what not in self.cuts:
            self.cuts.append(what)

    def vertical_limit(self, rise: float, fastest: float) -> float:
        return min(self._most_up if rise > 0 else self._most_down, fastest)

    def step(self, flight: Flight, dt: float) -> Controls:
        return self.fly(flight, dt) if self.phase > Phase.ARMED else self.parked()
