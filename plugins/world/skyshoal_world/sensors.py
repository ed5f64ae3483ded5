"""Sensors that see the world: a camera, ranges and bearings to other vehicles, and a lidar."""

import math
from collections.abc import Sequence
from typing import Literal, TypeVar

import attrs
import numpy as np

from skyshoal.backend import SECOND, Listing, Phase, Sensor, SensorSettings, States, setting
from skyshoal_world.boxes import overlapping
from skyshoal_world.encounters import RADIUS
from skyshoal_world.shapes import Floats, Integers, expand

_SIGHT_HEIGHT = 0.5
"""Metres above the ground from which a vehicle on it looks, and at which a target on it shows."""


@attrs.frozen
class SightSettings(SensorSettings):
    range: float = setting(80.0, "The farthest that it sees, in metres.", above=0, most=1e6)
    misses: float = setting(0.0, "The chance of missing each thing in view.", least=0, most=1)
    noise: float = setting(0.0, "Standard deviation of what it measures, in metres.", least=0)


S = TypeVar("S", bound=SightSettings)


class Sight(Sensor[S]):
    """Its draws follow from the time and from who sees what, and so not from anybody else."""

    sees_others = True

    def start(self) -> None:
        self.world = self.context.world
        self.ids = np.array(sorted(self.context.run.local))

    def within(
        self, states: States, points: Floats, across: Floats | float
    ) -> tuple[Integers, Integers, Floats]:
        """The rows of live vehicles, the points in their range, and the offsets to these.

        It need not find points that are over `across` away horizontally.
        """
        reach = np.empty((3, len(states)))
        reach[:2], reach[2] = across, self.settings.range
        here = states.position.T
        rows, seen = overlapping((here - reach, here + reach), (points.T, points.T))
        order = np.argsort(rows * len(points) + seen)
        rows, seen = rows[order], seen[order]
        offsets = points[seen] - states.position[rows]
        near = (_length(offsets) <= self.settings.range) & (states.phase[rows] != Phase.DEAD)
        return rows[near], seen[near], offsets[near]

    def noticed(self, states: States, rows: Integers, keys: Integers, points: Floats) -> Integers:
        """Which of these are neither missed nor hidden."""
        chosen = np.arange(len(rows))
        if self.settings.misses:
            chosen = chosen[self.draw("uniform", rows, keys, 0) >= self.settings.misses]
        if self.world.empty or not len(chosen):
            return chosen
        eyes = self.off_the_ground(states.position)[rows[chosen]]
        return chosen[~self.world.blocked(eyes, self.off_the_ground(points[chosen]))]

    def off_the_ground(self, points: Floats) -> Floats:
        """So that a bump does not hide what stands on the ground."""
        raised, ground = points.copy(), self.world.ground(points)
        on_it = (raised[:, 2] >= ground - _SIGHT_HEIGHT) & (raised[:, 2] < ground + _SIGHT_HEIGHT)
        raised[on_it, 2] = ground[on_it] + _SIGHT_HEIGHT
        return raised

    def draw(
        self, kind: Literal["uniform", "normal"], rows: Integers, keys: Integers, channel: int
    ) -> Floats:
        draw = self._dice.uniform if kind == "uniform" else self._dice.normal
        return draw(self.context.time_ns, channel, self.vehicles[rows], keys)

    def error(
        self, deviation: float, rows: Integers, keys: Integers, channel: int
    ) -> Floats | float:
        return deviation and deviation * self.draw("normal", rows, keys, channel)


@attrs.frozen
class CameraSettings(SightSettings):
    field_of_view: float = setting(
        1.2, "The whole angle of its cone, which looks straight down.", above=0, most=math.tau
    )
    false_alarms: float = setting(
        0.0, "The chance that a reading holds a target that is not there.", least=0, most=1
    )
    noise: float = setting(0.0, "Standard deviation of a position's axes, in metres.", least=0)


class Camera(Sight[CameraSettings]):
    fields = ("detections",)

    def start(self) -> None:
        super().start()
        self._targets = self.world.target_tracks()
        self._half = self.settings.field_of_view / 2

    def read(self, states: States) -> Sequence[Listing]:
        settings, targets = self.settings, self._targets(self.context.time_ns / SECOND)
        points = np.concatenate([targets, self.everyone.position[self.ids]])
        keys = np.concatenate([-1 - np.arange(len(targets)), self.ids])  # targets are below 0
        across = settings.range * math.sin(min(self._half, math.pi / 2))
        rows, seen, offsets = self.within(states, points, across)
        in_view = -offsets[:, 2] >= _length(offsets) * math.cos(self._half)
        in_view &= keys[seen] != self.vehicles[rows]
        rows, seen = rows[in_view], seen[in_view]
        chosen = self.noticed(states, rows, keys[seen], points[seen])
        rows, keys, places = rows[chosen], keys[seen[chosen]], points[seen[chosen]]
        for axis in range(3):
            places[:, axis] += self.error(settings.noise, rows, keys, 1 + axis)
        kinds, ids = np.where(keys < 0, "target", "vehicle"), abs(keys)
        if settings.false_alarms:
            fooled, phantoms = self._false_alarms(states)
            rows, places = np.append(rows, fooled), np.concatenate([places, phantoms])
            kinds, ids = (
                np.append(kinds, ["target"] * len(fooled)),
                np.append(ids, np.full(len(fooled), -1)),
            )
        return [Listing(rows, kind=kinds.astype(object), id=ids, position=places)]

    def _false_alarms(self, states: States) -> tuple[Integers, Floats]:
        """Uniform over the footprint, on the surface."""
        rows = np.arange(len(states))
        chance, area, turn = (self.draw("uniform", rows, 0 * rows, each) for each in (4, 5, 6))
        height = states.position[:, 2] - self.world.ground(states.position)
        fooled = (chance < self.settings.false_alarms) & (states.phase != Phase.DEAD)
        fooled &= height <= self.settings.range
        height = np.maximum(height[fooled], 0)
        spread = height * math.tan(min(self._half, math.pi / 2))
        radius = np.minimum(spread, np.sqrt(self.settings.range**2 - height**2))
        radius, turn = radius * np.sqrt(area[fooled]), math.tau * turn[fooled]
        places = states.position[fooled]
        places[:, :2] += (radius * [np.sin(turn), np.cos(turn)]).T
        places[:, 2] = self.world.support(places)
        return rows[fooled], places


@attrs.frozen
class RangeBearingSettings(SightSettings):
    range: float = setting(50.0, "The farthest that it sees, in metres.", above=0, most=1e6)
    angle_noise: float = setting(0.0, "Standard deviation of each angle, in radians.", least=0)


class RangeBearing(Sight[RangeBearingSettings]):
    fields = ("contacts",)

    def read(self, states: States) -> Sequence[Listing]:
        settings, points = self.settings, self.everyone.position[self.ids]
        rows, seen, offsets = self.within(states, points, settings.range)
        (others,) = (self.ids[seen] != self.vehicles[rows]).nonzero()
        chosen = others[
            self.noticed(states, rows[others], self.ids[seen[others]], points[seen[others]])
        ]
        rows, ids, (east, north, up) = rows[chosen], self.ids[seen[chosen]], offsets[chosen].T
        distance = _length(offsets[chosen]) + self.error(settings.noise, rows, ids, 1)
        bearing = np.arctan2(east, north) + self.error(settings.angle_noise, rows, ids, 2)
        elevation = np.arctan2(up, np.hypot(east, north)) + self.error(
            settings.angle_noise, rows, ids, 3
        )
        return [
            Listing(
                rows,
                id=ids,
                range=np.maximum(distance, 0),
                bearing=bearing % math.tau,
                elevation=elevation,
            )
        ]


@attrs.frozen
class LidarSettings(SightSettings):
    range: float = setting(40.0, "The farthest that it sees, in metres.", above=0, most=1e6)
    beams: int = setting(16, "How many. One beam is a rangefinder.", least=1, most=4096)
    field_of_view: float = setting(
        math.tau, "The angle of the fan, centred on the heading.", least=0, most=6.3
    )
    elevation: float = setting(
        0.0, "Radians above the horizontal; -1.5708 is straight down.", least=-1.571, most=1.571
    )
    misses: float = setting(0.0, "The chance that a beam gets no return.", least=0, most=1)


class Lidar(Sight[LidarSettings]):
    fields = ("ranges",)

    def start(self) -> None:
        super().start()
        beams, fan = self.settings.beams, self.settings.field_of_view
        if fan > 6.28:  # all round, from straight ahead
            self._angles = np.arange(beams) * math.tau / beams
        else:
            self._angles = np.linspace(-fan / 2, fan / 2, beams) * (beams > 1)
        self._radii = np.array(
            [self.context.plan.vehicle(v).keys.get("radius", RADIUS) for v in self.ids.tolist()]
        )

    def read(self, states: States) -> Sequence[Listing]:
        settings = self.settings
        bearings, level = states.heading[:, None] + self._angles, math.cos(settings.elevation)
        rise = np.full_like(bearings, math.sin(settings.elevation))
        beams = np.stack([np.sin(bearings) * level, np.cos(bearings) * level, rise], axis=-1)
        ranges = self._to_the_world(states.position, beams)
        self._stop_at_vehicles(states, beams, ranges)
        rows, keys = expand(np.full(len(states), settings.beams))
        ranges = ranges.ravel()
        lost = (ranges > settings.range) | (states.phase[rows] == Phase.DEAD)
        if settings.misses:
            lost |= self.draw("uniform", rows, keys, 0) < settings.misses
        ranges = np.maximum(ranges + self.error(settings.noise, rows, keys, 1), 0)
        return [Listing(rows, range=np.where(lost, np.inf, ranges))]

    def _to_the_world(self, positions: Floats, beams: Floats) -> Floats:
        reach, starts = self.settings.range, positions[:, None]
        ranges = self.world.first_hit(starts, starts + beams * reach) * reach
        if (fall := -math.sin(self.settings.elevation)) > 0:
            # Water and plain level ground block no line, but from above they do return a beam.
            level = positions[:, 2:] / fall
            spots = starts + beams * np.minimum(level, reach)[..., None]
            is_level = (self.world.support(spots) == 0) & (
                level > 0 if self.world.water else level >= 0
            )
            ranges = np.where(is_level, np.minimum(ranges, level), ranges)
        return ranges

    def _stop_at_vehicles(self, states: States, beams: Floats, ranges: Floats) -> None:
        """Each is a ball of its group's `radius`."""
        points = self.everyone.position[self.ids]
        reach = self.settings.range + self._radii.max()
        here = states.position.T
        rows, seen = overlapping((here - reach, here + reach), (points.T, points.T))
        others = self.ids[seen] != self.vehicles[rows]
        rows, seen = rows[others], seen[others]
        offsets = points[seen] - states.position[rows]
        along = (beams[rows] * offsets[:, None]).sum(axis=2)
        chord = along**2 - (_length(offsets) ** 2 - self._radii[seen] ** 2)[:, None]
        pair, beam = ((chord > 0) & (along > 0)).nonzero()
        hits = np.maximum(along[pair, beam] - np.sqrt(chord[pair, beam]), 0)
        np.minimum.at(ranges, (rows[pair], beam), hits)


def _length(offsets: Floats) -> Floats:
    east, north, up = offsets.T
    length: Floats = np.sqrt(east * east + north * north + up * up)
    return length
