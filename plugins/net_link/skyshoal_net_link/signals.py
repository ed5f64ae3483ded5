"""Signal strength, and the losses that follow from it."""

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import NetworkContext
from skyshoal_common.pathloss import path_loss_db
from skyshoal_common.paths import Ids
from skyshoal_common.propagation import Propagation
from skyshoal_net_link.settings import LinkSettings

_MULTIPATH_GAIN_DB = 12.0
_SHADOWING_DEVIATIONS = 5.0


class Signals:
    def __init__(self, settings: LinkSettings, network: str, context: NetworkContext) -> None:
        self._settings, self._positions = settings, context.states.position
        self._paths = Propagation(settings, context.world, settings.frequency, settings.exponent)
        self._by_distance = settings.is_plain(context.world) and not settings.propagation
        self._dice = context.dice("fading", network)
        self._power_dbm = np.full(len(self._positions), settings.power_dbm)
        for vehicle, radio in settings.radios.items():
            if radio.power_dbm is not None:
                self._power_dbm[vehicle] = radio.power_dbm

    def horizon(self) -> NDArray[np.float64]:
        """For each vehicle, the distance past which fading helps under once in a million."""
        settings = self._settings
        gain = _SHADOWING_DEVIATIONS * settings.shadowing_db
        gain += _MULTIPATH_GAIN_DB * (settings.fading != "none")
        return self.reach(gain + self._paths.most_gain_db)

    def reach(self, gain_db: float = 0.0) -> NDArray[np.float64]:
        """For each vehicle, the distance at which its signal, lifted so much, is just heard."""
        settings = self._settings
        budget = self._power_dbm + gain_db - settings.sensitivity_dbm
        return np.asarray(self._paths.reach(budget))

    def steady_reach(self) -> NDArray[np.float64]:
        """For each vehicle, the farthest that it could be heard without fading."""
        return self.reach(self._paths.most_gain_db)

    def steady_dbm(
        self, source: Ids, receiver: Ids, distance: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The signal without fading."""
        settings, positions = self._settings, self._positions
        if self._by_distance:  # which spares gathering the positions
            loss = path_loss_db(distance, settings.frequency, settings.exponent or 2.0)
        else:
            loss, (real,) = np.zeros(len(receiver)), receiver.nonzero()  # 0 stands for nobody
            ones, others = source[real], receiver[real]
            loss[real] = self._paths.loss_db(ones, others, positions[ones], positions[others])
        return np.asarray(self._power_dbm.take(source) - loss)

    def rssi_dbm(
        self, source: Ids, receiver: Ids, distance: NDArray[np.float64], key: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        settings, rssi = self._settings, self.steady_dbm(source, receiver, distance)
        if settings.shadowing_db:
            rssi += settings.shadowing_db * self._dice.normal(key)
        if settings.fading != "none":
            k = 10 ** (settings.rician_k_db / 10) if settings.fading == "rician" else 0.0
            inphase, quadrature = self._dice.normal(key, np.array([[1], [2]]))
            rssi += 10 * np.log10(((inphase + (2 * k) ** 0.5) ** 2 + quadrature**2) / (2 * k + 2))
        return rssi

    def jammed(self, receiver: NDArray[np.uint16], rssi: NDArray[np.float64]) -> NDArray[np.bool_]:
        settings, here = self._settings, self._positions[receiver]
        milliwatts = np.zeros(len(receiver))
        for source in settings.interferers:
            there = np.tile(source.position, (len(here), 1))
            loss = self._paths.loss_db(np.zeros_like(receiver), receiver, there, here)
            milliwatts += 10 ** ((source.power_dbm - loss) / 10)
        return np.asarray(10 ** ((rssi - settings.capture_db) / 10) < milliwatts)
