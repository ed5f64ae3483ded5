"""The numbers of 802.11: how long frames take, and how much noise each rate bears."""

import math

import numpy as np
from numpy.typing import NDArray

from skyshoal_common.pathloss import SPEED_OF_LIGHT
from skyshoal_common.radio import DSSS_RATES, RadioSettings, radio_of
from skyshoal_net_wifi.state import MODE, RULES, Table

MTU = 2268
_US = 1000
_HEADER_BYTES = 24 + 8 + 20 + 8 + 4  # MAC, LLC, IPv4, UDP, and the frame's checksum
_NOISE_DBM = -93.97  # thermal noise in 20 MHz, with a noise figure of 7 dB
_CARRIER_SENSE_DBM = -82.0
_PREAMBLE_SINR_DB = 4.0
_NAKAGAMI_SHAPES = {"none": (0, 0), "rayleigh": (1, 1), "nakagami": (1.5, 0.75)}

# By rate in Mbit/s: the SINRs in dB at which 50% and 1% of 1,000-byte frames are lost. They are
# fitted to ns-3's curves, but for 9, which is 18 with half the bits in a symbol.
_ERROR_POINTS = {
    1: (-4.05, -2.32),
    2: (0.49, 2.38),
    5.5: (3.09, 4.87),
    11: (6.11, 7.88),
    9: (2.63, 3.95),
    **dict.fromkeys((6, 6.5), (0.14, 1.46)),
    **dict.fromkeys((12, 13), (3.14, 4.48)),
    **dict.fromkeys((18, 19.5), (5.64, 6.96)),
    **dict.fromkeys((24, 26), (8.77, 10.31)),
    **dict.fromkeys((36, 39), (11.89, 13.38)),
    **dict.fromkeys((48, 52), (16.09, 17.77)),
    **dict.fromkeys((54, 58.5), (17.38, 19.03)),
    65: (18.74, 20.33),
}


def linear(db: float) -> float:
    """A ratio from dB, or milliwatts from dBm."""
    return math.pow(10, db / 10)


def rules_of(settings: RadioSettings) -> Table:
    """One row of `RULES`."""
    radio = radio_of(settings)
    ht = radio.standard == "802.11n"
    slot_us, sifs_us, slowest_ack_us = (9, 16, 44) if radio.standard == "802.11a" else (20, 10, 304)
    # The floor is stated for 20 MHz, and DSSS spreads over 22.
    floor = linear(radio.floor_dbm) * (22 / 20 if radio.rate in DSSS_RATES else 1)
    near_shape, far_shape = _NAKAGAMI_SHAPES[settings.fading]
    return _row(
        RULES,
        slot_ns=slot_us * _US,
        sifs_ns=sifs_us * _US,
        difs_ns=(sifs_us + (3 if ht else 2) * slot_us) * _US,
        eifs_extra_ns=(sifs_us + slowest_ack_us) * _US,
        least_window=31 if radio.standard == "802.11b" else 15,
        queue=settings.queue,
        header_bytes=_HEADER_BYTES + (2 if ht else 0),
        high_throughput=ht,
        ack_reach=slot_us * 1e-6 * SPEED_OF_LIGHT / 2,
        noise=linear(_NOISE_DBM),
        floor=floor,
        sensitivity=linear(radio.sensitivity_dbm),
        carrier_sense=linear(_CARRIER_SENSE_DBM),
        preamble_sinr=linear(_PREAMBLE_SINR_DB) if radio.detects_preambles else 0,
        near_shape=near_shape,
        far_shape=far_shape,
    )


def modes_of(settings: RadioSettings) -> Table:
    """Rows of `MODE`, by kind of frame."""
    radio = radio_of(settings)
    if radio.rate in DSSS_RATES:
        return np.concatenate([_dsss(radio.rate)] * 3)
    extension_us = 0 if radio.standard == "802.11a" else 6
    ack_rate = max(rate for rate in (6, 12, 24) if rate <= radio.rate)
    header_us = 36 if radio.standard == "802.11n" else 20
    data, ack = _ofdm(radio.rate, header_us, extension_us), _ofdm(ack_rate, 20, extension_us)
    return np.concatenate([data, ack, ack])


def _dsss(rate: float) -> Table:
    return _row(
        MODE,
        preamble_ns=144 * _US,
        header_ns=192 * _US,
        symbol_ns=_US,
        symbol_bits=rate,
        header_errors=_error_curve(1),
        payload_errors=_error_curve(rate),
    )


def _ofdm(rate: float, header_us: int, extension_us: int) -> Table:
    return _row(
        MODE,
        preamble_ns=16 * _US,
        header_ns=header_us * _US,
        symbol_ns=4 * _US,
        symbol_bits=4 * rate,
        service_bits=22,
        extension_ns=extension_us * _US,
        header_errors=_error_curve(6),
        payload_errors=_error_curve(rate),
    )


def _error_curve(rate: float) -> tuple[float, float]:
    """`scale` and `slope`, such that errors come at scale * exp(-slope * SINR) a nanosecond."""
    half, hundredth = map(linear, _ERROR_POINTS[rate])
    frame_ns = 8000 * _US / rate
    slope = math.log(math.log(0.5) / math.log(0.99)) / (hundredth - half)
    return -math.log(0.5) / frame_ns * math.exp(slope * half), slope


def _row(kind: np.dtype[np.void], **values: object) -> NDArray[np.void]:
    row = np.zeros(1, kind)
    for name, value in values.items():
        row[name] = value
    return row
