"""How much of a radio's power crosses a path, before fading, and which paths are good links."""

import math
from typing import TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Network, NetworkContext
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_common.pathloss import SPEED_OF_LIGHT
from skyshoal_common.propagation import Propagation, check_propagation
from skyshoal_common.radio import OWN_MODELS, Radio, RadioSettings, radio_of

Floats = NDArray[np.float64]
S = TypeVar("S", bound=RadioSettings)

_NOISE_DBM = -94.0
# By rate: the dB above the noise at which about nine in ten frames of 500 bytes are intact.
_LEAST_SNR_DB: dict[float, float] = {
    **{0.25: -12, 1: -3, 2: 2, 5.5: 4, 11: 7},
    **{6: 4, 9: 4, 12: 4, 18: 7, 24: 10, 36: 13, 48: 17, 54: 19},
    **{6.5: 4, 13: 4, 19.5: 7, 26: 10, 39: 13, 52: 17, 58.5: 19, 65: 20},
}


class RadioNetwork(Network[S]):
    """A backend whose links follow from the radio keys."""

    def __init__(self, spec: NetworkSpec[S], context: NetworkContext) -> None:
        super().__init__(spec, context)
        settings, world, radio = spec.settings, context.world, radio_of(spec.settings)
        # The backends' own `two_ray` takes the ground to be at up = 0.
        name = settings.propagation or radio.propagation
        is_own = name in OWN_MODELS and (name != "two_ray" or world.empty)
        free_space = attrs.evolve(settings, propagation="friis", exponent=None)
        self.own_settings = settings if is_own else free_space
        """With the part of the loss that the backend works out for itself."""
        self.added: Propagation | None = None
        """Its `excess_db` is the rest, if there is any."""
        if not (is_own and settings.is_plain(world)):
            rest = free_space if is_own else settings
            self.added = Propagation(rest, world, radio.frequency, rest.exponent)

    @classmethod
    def check(cls, spec: NetworkSpec[S], plan: Plan) -> None:
        check_propagation(spec, plan, radio_of(spec.settings).frequency, spec.settings.exponent)

    def reach(self) -> float:
        radio = radio_of(self.own_settings)
        gain_db = self.added.most_gain_db if self.added else 0.0
        return min(self.spec.shared.range, horizon(radio, _least_gain(radio) * _linear(-gain_db)))

    def connects(self, senders: NDArray[np.intp], receivers: NDArray[np.intp]) -> NDArray[np.bool_]:
        radio, position = radio_of(self.own_settings), self.context.states.position
        here, there = position[senders], position[receivers]
        gain = path_gain(radio, here, there, np.linalg.norm(there - here, axis=1))
        if self.added:
            gain *= 10 ** (-self.added.excess_db(senders, receivers, here, there) / 10)
        return gain >= _least_gain(radio)


def path_gain(radio: Radio, here: Floats, there: Floats, distance: Floats) -> Floats:
    """The share of the power that crosses each pair of positions."""
    gain = _gain(radio, distance)
    if radio.propagation == "two_ray":
        heights = (here[:, 2] + radio.antenna_height) * (there[:, 2] + radio.antenna_height)
        gain = np.minimum(gain, (heights / np.maximum(distance, 0.5) ** 2) ** 2)
    return gain


def horizon(radio: Radio, least_gain: float) -> float:
    """A distance just beyond the last with that gain."""
    distances = np.geomspace(1, 1e9, 2000)
    return float(distances[np.count_nonzero(_gain(radio, distances[:-1]) >= least_gain)])


def _least_gain(radio: Radio) -> float:
    needed_dbm = max(radio.sensitivity_dbm, _NOISE_DBM + _LEAST_SNR_DB[radio.rate])
    return _linear(needed_dbm - radio.power_dbm - radio.send_gain_db - radio.receive_gain_db)


def _gain(radio: Radio, distance: Floats) -> Floats:
    """Under `two_ray` the ground then takes more."""
    if radio.propagation in ("friis", "two_ray"):
        lossless = SPEED_OF_LIGHT / radio.frequency / (4 * math.pi)
        return (lossless / np.maximum(distance, lossless)) ** 2
    distance = np.maximum(distance, 1.0)
    if radio.propagation == "log_distance":
        return _linear(-radio.first_metre_db) * distance**-radio.exponent
    # The exponent is 1.9 up to 200 m, and twice that beyond.
    return _linear(-radio.first_metre_db) * (distance * np.maximum(distance / 200, 1.0)) ** -1.9


def _linear(db: float) -> float:
    return math.pow(10, db / 10)
