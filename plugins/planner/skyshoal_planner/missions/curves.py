"""ArduCopter's circles and splines, as short straight legs with the speed that each allows."""

import math
from collections.abc import Iterator

import numpy as np

from skyshoal import Vec3

_SAG = 0.25
"""Metres by which a side may lie inside its circle. With more, vehicles slow for the corners."""
_SPLINE_STEP = 3.0
_MOST_SPLINE_STEPS = 60
_LONGEST_TANGENTS = 4
"""Both ends' together, as a multiple of the distance between the ends."""


def circle(centre: Vec3, radius: float, bearing: float, turns: float) -> Iterator[Vec3]:
    """From the edge at `bearing` from the centre. Positive turns are clockwise."""
    sides = math.ceil(abs(turns) * max(math.pi * math.sqrt(radius / (2 * _SAG)), 8))
    for angle in np.linspace(bearing, bearing + turns * math.tau, sides + 1).tolist():
        yield centre + Vec3(math.sin(angle), math.cos(angle)) * radius


def spline(start: Vec3, end: Vec3, leaving: Vec3, arriving: Vec3) -> Iterator[tuple[Vec3, float]]:
    """A cubic Hermite curve with those tangents: points after the start, and their turn radii."""
    span = start.distance(end)
    scale = min(1, _LONGEST_TANGENTS * span / (leaving.norm() + arriving.norm() or 1))
    chord, out, into = np.array(end - start), np.array(leaving) * scale, np.array(arriving) * scale
    square, cube = 3 * chord - 2 * out - into, out + into - 2 * chord
    steps = min(max(math.ceil(span / _SPLINE_STEP), 4), _MOST_SPLINE_STEPS)
    t = np.arange(1, steps + 1)[:, None] / steps
    points = np.array(start) + out * t + square * t**2 + cube * t**3
    middle = t - 0.5 / steps
    velocity = out + 2 * square * middle + 3 * cube * middle**2
    bending = np.linalg.norm(np.cross(velocity, 2 * square + 6 * cube * middle), axis=1)
    radii = np.linalg.norm(velocity, axis=1) ** 3 / np.maximum(bending, 1e-9)
    for point, radius in zip(points.tolist(), radii.tolist(), strict=True):
        yield Vec3(*point), max(radius, 0.5)
