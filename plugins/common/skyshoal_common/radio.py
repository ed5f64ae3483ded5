"""The radio keys that `wifi` and `ns3` share, and the values of those that are left out."""

from typing import Literal

import attrs

from skyshoal.backend import SettingError, setting
from skyshoal_common.pathloss import path_loss_db
from skyshoal_common.paths import ANTENNA_HEIGHT
from skyshoal_common.propagation import PropagationSettings

Standard = Literal["802.11a", "802.11b", "802.11g", "802.11n", "802.15.4"]
OWN_MODELS = ("friis", "log_distance", "three_log_distance", "two_ray")
"""Those that the two work out for themselves. Any other is added to free space."""

DSSS_RATES = (1, 2, 5.5, 11)
OFDM_RATES = (6, 9, 12, 18, 24, 36, 48, 54)
HT_RATES = (6.5, 13, 19.5, 26, 39, 52, 58.5, 65)
RATES: dict[str, tuple[float, ...]] = {
    "802.11a": OFDM_RATES,
    "802.11b": DSSS_RATES,
    "802.11g": OFDM_RATES + DSSS_RATES,
    "802.11n": HT_RATES,
    "802.15.4": (0.25,),
}
"""In Mbit/s. The first of each is its default."""

_FREQUENCIES = {"802.11a": 5.18e9, "802.15.4": 2.405e9}


@attrs.frozen
class RadioSettings(PropagationSettings):
    profile: Literal["open-air", "ub-anc"] = setting(
        "open-air", "Supplies the radio keys that are left out."
    )
    standard: Standard | None = setting(
        None, "802.11a, 802.11b (ub-anc), 802.11g (open-air), 802.11n, or on ns3 802.15.4."
    )
    bitrate: float | None = setting(
        None, "Bits a second on the air: one of the standard's rates.", above=0
    )
    exponent: float | None = setting(None, "Of `log_distance`; 3 if unset.", least=1, most=10)
    fading: Literal["none", "rayleigh", "nakagami"] = setting(
        "none", "Multipath fading, drawn for each frame and receiver."
    )
    power_dbm: float | None = setting(
        None, "Transmit power; 16.02 if unset, or 0 for 802.15.4.", least=-100, most=100
    )
    sensitivity_dbm: float | None = setting(
        None, "The weakest signal that a receiver locks on to.", least=-200, most=100
    )
    queue: int = setting(500, "Packets that a radio's queue holds.", least=1, most=1_000_000)
    host_latency: float = setting(
        0.001, "A send reaches the radio up to this many seconds later, seeded.", least=0, most=10
    )


@attrs.frozen
class Radio:
    """The settings, with the profile's values in place of those that were left out."""

    standard: str
    rate: float
    """Mbit/s."""
    frequency: float
    power_dbm: float
    send_gain_db: float
    receive_gain_db: float
    sensitivity_dbm: float
    floor_dbm: float
    """A weaker signal does not even interfere."""
    detects_preambles: bool
    """If not, a receiver locks on to any frame above the floor, however noisy."""
    propagation: str
    """One of `OWN_MODELS`."""
    exponent: float
    first_metre_db: float
    """The loss that the log-distance models start from."""
    antenna_height: float = ANTENNA_HEIGHT


def radio_of(settings: RadioSettings) -> Radio:
    """Raises `SettingError` where the keys do not fit together."""
    ub_anc = settings.profile == "ub-anc"
    standard = settings.standard or ("802.11b" if ub_anc else "802.11g")
    rate = _rate(standard, settings.bitrate)
    frequency = _FREQUENCIES.get(standard, 2.412e9)
    propagation = settings.propagation or ("log_distance" if ub_anc else "friis")
    if settings.exponent is not None and propagation != "log_distance" and ":" not in propagation:
        raise SettingError("exponent", 'has no effect. Add propagation = "log_distance".')
    if standard == "802.15.4":
        power_dbm, sensitivity_dbm = 0.0, -97.0
    else:
        power_dbm, sensitivity_dbm = 16.0206, -96.414 if ub_anc else -82.0
    sensitivity_dbm = _or(settings.sensitivity_dbm, sensitivity_dbm)
    return Radio(
        standard=standard,
        rate=rate,
        frequency=frequency,
        power_dbm=_or(settings.power_dbm, power_dbm),
        send_gain_db=1 if ub_anc else 0,
        receive_gain_db=-10 if ub_anc else 0,
        sensitivity_dbm=sensitivity_dbm,
        floor_dbm=sensitivity_dbm if ub_anc else min(sensitivity_dbm, -101),
        detects_preambles=not ub_anc,
        propagation=propagation if propagation in OWN_MODELS else "friis",
        exponent=_or(settings.exponent, 3.0),
        first_metre_db=46.6777 if ub_anc else float(path_loss_db(1.0, frequency)),
    )


def _rate(standard: str, bitrate: float | None) -> float:
    if bitrate is None:
        return RATES[standard][0]
    rate = bitrate / 1e6
    if rate not in RATES[standard]:
        rates = ", ".join(f"{each:g}e6" for each in sorted(RATES[standard]))
        others = [name for name, other in RATES.items() if rate in other]
        remedy = f', or set standard = "{others[0]}"' if others else ""
        raise SettingError("bitrate", f"{standard} has no rate {rate:g}e6. Use {rates}{remedy}.")
    return rate


def _or(value: float | None, default: float) -> float:
    return default if value is None else value
