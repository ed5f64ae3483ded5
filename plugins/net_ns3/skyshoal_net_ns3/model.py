"""Turns the settings into the bridge's options and ns-3's attributes."""

from typing import NamedTuple

from skyshoal.backend import SettingError
from skyshoal_common.pathloss import path_loss_db
from skyshoal_net_ns3.settings import Ns3Settings

Arguments = dict[str, bool | int | float | str]

_DSSS = {rate: f"DsssRate{rate:g}Mbps".replace(".", "_") for rate in (1, 2, 5.5, 11)}
_OFDM = (6, 9, 12, 18, 24, 36, 48, 54)
_HT = (6.5, 13, 19.5, 26, 39, 52, 58.5, 65)


class _Standard(NamedTuple):
    frequency: float
    modes: dict[float, str]
    """ns-3's name for each rate in Mbit/s. The first is the default."""


_STANDARDS = {
    "802.11a": _Standard(5.18e9, {rate: f"OfdmRate{rate}Mbps" for rate in _OFDM}),
    "802.11b": _Standard(2.412e9, _DSSS),
    "802.11g": _Standard(2.412e9, {**{rate: f"ErpOfdmRate{rate}Mbps" for rate in _OFDM}, **_DSSS}),
    "802.11n": _Standard(2.412e9, {rate: f"HtMcs{index}" for index, rate in enumerate(_HT)}),
    "802.15.4": _Standard(2.405e9, {0.25: ""}),
}

_LOSS_MODELS = {
    "friis": "ns3::FriisPropagationLossModel",
    "log_distance": "ns3::LogDistancePropagationLossModel",
    "three_log_distance": "ns3::ThreeLogDistancePropagationLossModel",
    "two_ray": "ns3::TwoRayGroundPropagationLossModel",
}
_NAKAGAMI = "ns3::NakagamiPropagationLossModel"


def arguments(settings: Ns3Settings) -> Arguments:
    """Raises `SettingError` where the keys do not fit together."""
    ub_anc = settings.profile == "ub-anc"
    name = settings.standard or ("802.11b" if ub_anc else "802.11g")
    mode = _mode(name, settings.bitrate)
    radio = _wpan(settings) if name == "802.15.4" else _wifi(settings, name, mode)
    # ns-3 keeps 3 packets for an unresolved address, and gives up on a silent one for 100 s.
    # Linux keeps 101, and tries again at once.
    arp: Arguments = {"ns3::ArpCache::PendingQueueSize": 101, "ns3::ArpCache::DeadTimeout": "1ms"}
    return {
        "standard": name,
        "routing": settings.routing,
        "pcap": int(settings.pcap),
        "routing_tables": settings.routing_tables or 0,
        **radio,
        **_propagation(settings, _STANDARDS[name].frequency),
        **({} if ub_anc else arp),
        **settings.attributes,
    }


def words(arguments: Arguments) -> list[str]:
    return [
        f"{key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in arguments.items()
    ]


def _mode(standard: str, bitrate: float | None) -> str:
    modes = _STANDARDS[standard].modes
    if bitrate is None:
        return next(iter(modes.values()))
    rate = bitrate / 1e6
    if rate not in modes:
        rates = ", ".join(f"{each:g}e6" for each in sorted(modes))
        others = [name for name, other in _STANDARDS.items() if rate in other.modes]
        remedy = f', or set standard = "{others[0]}"' if others else ""
        raise SettingError("bitrate", f"{standard} has no rate {rate:g}e6. Use {rates}{remedy}.")
    return modes[rate]


def _wpan(settings: Ns3Settings) -> Arguments:
    return {
        "power_dbm": _or(settings.power_dbm, 0),
        "sensitivity_dbm": _or(settings.sensitivity_dbm, -97),
        "queue": settings.queue,
    }


def _wifi(settings: Ns3Settings, standard: str, mode: str) -> Arguments:
    power_dbm = _or(settings.power_dbm, 16.0206)
    common: Arguments = {
        "ns3::ConstantRateWifiManager::DataMode": mode,
        "ns3::ConstantRateWifiManager::ControlMode": mode,
        "ns3::WifiRemoteStationManager::NonUnicastMode": mode,
        "ns3::WifiPhy::TxPowerStart": power_dbm,
        "ns3::WifiPhy::TxPowerEnd": power_dbm,
        "ns3::WifiMacQueue::MaxSize": f"{settings.queue}p",
    }
    if standard == "802.11n":
        common["ns3::WifiPhy::ChannelSettings"] = "{1, 20, BAND_2_4GHZ, 0}"
    if settings.profile == "ub-anc":
        return common | {
            "preamble_detection": 0,
            "ns3::WifiPhy::TxGain": 1,
            "ns3::WifiPhy::RxGain": -10,
            "ns3::WifiPhy::RxSensitivity": _or(settings.sensitivity_dbm, -96.414),
        }
    # Frames between the two thresholds cannot be received, and still interfere.
    sensitivity_dbm = _or(settings.sensitivity_dbm, -82)
    return common | {
        "preamble_detection": 1,
        "ns3::ThresholdPreambleDetectionModel::MinimumRssi": sensitivity_dbm,
        "ns3::WifiPhy::RxSensitivity": min(sensitivity_dbm, -101),
    }


def _propagation(settings: Ns3Settings, frequency: float) -> Arguments:
    ub_anc = settings.profile == "ub-anc"
    name = settings.propagation or ("log_distance" if ub_anc else "friis")
    model = _LOSS_MODELS[name]
    chosen: Arguments = {
        "propagation": model if settings.fading == "none" else f"{model} {_NAKAGAMI}",
        "by_distance_alone": int(settings.fading == "none" and name != "two_ray"),
    }
    if name in ("friis", "two_ray"):
        chosen[f"{model}::Frequency"] = frequency
    elif not ub_anc:
        chosen[f"{model}::ReferenceLoss"] = float(path_loss_db(1.0, frequency))
    if name == "two_ray":  # an antenna at a height of zero would be heard by nobody
        chosen[f"{model}::HeightAboveZ"] = 0.2
    if settings.exponent is not None:
        if name != "log_distance":
            raise SettingError("exponent", 'has no effect. Add propagation = "log_distance".')
        chosen[f"{model}::Exponent"] = settings.exponent
    if settings.fading == "rayleigh":
        chosen |= {f"{_NAKAGAMI}::m{field}": 1 for field in range(3)}
    return chosen


def _or(value: float | None, default: float) -> float:
    return default if value is None else value
