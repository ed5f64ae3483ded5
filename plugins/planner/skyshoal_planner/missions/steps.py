"""The steps that a mission comes to, which the agent turns into commands."""

from typing import NamedTuple

from skyshoal import Vec3
from skyshoal.backend import Abilities


class Leg(NamedTuple):
    """Legs that follow one another are flown without a stop. None is the vehicle's own speed."""

    start: Vec3
    end: Vec3
    speed: float | None
    climb: float | None
    descent: float | None


class Takeoff(NamedTuple):
    height: float


class Wait(NamedTuple):
    seconds: float


class Land:
    pass


class Glide(NamedTuple):
    """A plane flies the leg until it is a `landing_run` from the end, and then lands."""

    leg: Leg


Step = Leg | Takeoff | Wait | Land | Glide


def landing_run(can: Abilities, speed: float, height: float) -> float:
    """The metres that a plane takes to come down and stop."""
    return speed * height / can.descent + speed**2 / (2 * can.acceleration)
