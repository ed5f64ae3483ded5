"""Each sensor adds seeded noise to what the vehicle's backend knows."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Sensor, SensorSettings, States, World, setting
from skyshoal.scenario import SensorSpec
from skyshoal_common.geo import to_geodetic

Values: TypeAlias = Sequence[NDArray[np.float64]]

# The International Standard Atmosphere, below 11 km.
_SEA_LEVEL_PA = 101_325.0
_SCALE_HEIGHT = 288.15 / 0.0065
_POWER = 5.25588
_SEAWATER_PA_PER_METRE = 1025 * 9.80665


S = TypeVar("S", bound=SensorSettings)


class _OwnState(Sensor[S]):
    @classmethod
    def replicable(cls, spec: SensorSpec) -> bool:
        return True


@attrs.frozen
class CurrentSettings(SensorSettings):
    noise: float = setting(0.1, "Standard deviation of the current, in amperes.", least=0)


class Current(_OwnState[CurrentSettings]):
    fields = ("current", "voltage", "power", "energy")

    def read(self, states: States) -> Values:
        current = states.current + self.noise(self.settings.noise) * (states.current > 0)
        return current, states.voltage, current * states.voltage, states.energy


@attrs.frozen
class BaroSettings(SensorSettings):
    noise: float = setting(1.0, "Standard deviation, in pascals.", least=0)


class Baro(_OwnState[BaroSettings]):
    fields = ("pressure", "height")

    def read(self, states: States) -> Values:
        ground = self.context.plan.origin.alt
        thinning = np.maximum(1 - (ground + states.position[:, 2]) / _SCALE_HEIGHT, 0)
        modelled = _SEA_LEVEL_PA * thinning**_POWER + self.noise(self.settings.noise)
        pressure = np.where(np.isnan(states.pressure), np.maximum(modelled, 0), states.pressure)
        return pressure, _SCALE_HEIGHT * (1 - (pressure / _SEA_LEVEL_PA) ** (1 / _POWER)) - ground


@attrs.frozen
class GpsSettings(SensorSettings):
    rate: float = setting(5.0, "Readings a second.", least=1e-6, most=1000)
    noise: float = setting(0.5, "Standard deviation east and north, in metres.", least=0)
    vertical_noise: float = setting(1.0, "Standard deviation of height, in metres.", least=0)


class Gps(_OwnState[GpsSettings]):
    fields = ("lat", "lon", "alt", "east", "north", "up", "speed")

    def read(self, states: States) -> Values:
        origin, settings = self.context.plan.origin, self.settings
        deviations = (settings.noise, settings.noise, settings.vertical_noise)
        east, north, up = (states.position[:, i] + self.noise(deviations[i], i) for i in range(3))
        place = to_geodetic(origin, east, north, up)
        fix = np.array([*place, east, north, up, np.hypot(*states.velocity.T[:2])])
        fix[:, _depth(states, self.context.world) > 0.5] = np.nan  # no signal under water
        return list(fix)


@attrs.frozen
class DepthSettings(SensorSettings):
    rate: float = setting(2.0, "Readings a second.", least=1e-6, most=1000)
    noise: float = setting(0.02, "Standard deviation, in metres.", least=0)


class Depth(_OwnState[DepthSettings]):
    fields = ("depth", "pressure")

    def read(self, states: States) -> Values:
        depth = _depth(states, self.context.world) + self.noise(self.settings.noise)
        return depth, _SEA_LEVEL_PA + _SEAWATER_PA_PER_METRE * depth


def _depth(states: States, world: World) -> NDArray[np.float64]:
    """A dry valley may lie below up = 0 too."""
    return np.maximum(min(world.lowest, 0.0) - states.position[:, 2], 0)
