"""Turns the settings into the bridge's options and ns-3's attributes."""

from skyshoal_common.radio import DSSS_RATES, HT_RATES, Radio, radio_of
from skyshoal_net_ns3.settings import Ns3Settings

Arguments = dict[str, bool | int | float | str]

_LOSS_MODELS = {
    "friis": "ns3::FriisPropagationLossModel",
    "log_distance": "ns3::LogDistancePropagationLossModel",
    "three_log_distance": "ns3::ThreeLogDistancePropagationLossModel",
    "two_ray": "ns3::TwoRayGroundPropagationLossModel",
}
_NAKAGAMI = "ns3::NakagamiPropagationLossModel"


def arguments(settings: Ns3Settings, routing: str) -> Arguments:
    """Raises `SettingError` where the keys do not fit together."""
    ub_anc = settings.profile == "ub-anc"
    radio = radio_of(settings)
    device = _wpan if radio.standard == "802.15.4" else _wifi
    # ns-3 keeps 3 packets for an unresolved address, and gives up on a silent one for 100 s.
    # Linux keeps 101, and tries again at once.
    arp: Arguments = {"ns3::ArpCache::PendingQueueSize": 101, "ns3::ArpCache::DeadTimeout": "1ms"}
    return {
        "standard": radio.standard,
        "routing": routing,
        "arp": int(ub_anc if settings.arp is None else settings.arp),
        "pcap": int(settings.pcap),
        "routing_tables": settings.routing_tables or 0,
        **device(radio, settings.queue),
        **_propagation(settings, radio),
        **({} if ub_anc else arp),
        **settings.attributes,
    }


def words(arguments: Arguments) -> list[str]:
    return [
        f"{key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in arguments.items()
    ]


def _mode(radio: Radio) -> str:
    """ns-3's name for the rate."""
    if radio.standard == "802.11n":
        return f"HtMcs{HT_RATES.index(radio.rate)}"
    if radio.rate in DSSS_RATES:
        return f"DsssRate{radio.rate:g}Mbps".replace(".", "_")
    return f"{'Erp' if radio.standard == '802.11g' else ''}OfdmRate{radio.rate:g}Mbps"


def _wpan(radio: Radio, queue: int) -> Arguments:
    return {"power_dbm": radio.power_dbm, "sensitivity_dbm": radio.sensitivity_dbm, "queue": queue}


def _wifi(radio: Radio, queue: int) -> Arguments:
    mode = _mode(radio)
    chosen: Arguments = {
        "preamble_detection": int(radio.detects_preambles),
        "ns3::ConstantRateWifiManager::DataMode": mode,
        "ns3::ConstantRateWifiManager::ControlMode": mode,
        "ns3::WifiRemoteStationManager::NonUnicastMode": mode,
        "ns3::WifiPhy::TxPowerStart": radio.power_dbm,
        "ns3::WifiPhy::TxPowerEnd": radio.power_dbm,
        "ns3::WifiPhy::TxGain": radio.send_gain_db,
        "ns3::WifiPhy::RxGain": radio.receive_gain_db,
        "ns3::WifiPhy::RxSensitivity": radio.floor_dbm,
        "ns3::ThresholdPreambleDetectionModel::MinimumRssi": radio.sensitivity_dbm,
        "ns3::WifiMacQueue::MaxSize": f"{queue}p",
    }
    if radio.standard == "802.11n":
        chosen["ns3::WifiPhy::ChannelSettings"] = "{1, 20, BAND_2_4GHZ, 0}"
    return chosen


def _propagation(settings: Ns3Settings, radio: Radio) -> Arguments:
    name = radio.propagation
    model = _LOSS_MODELS[name]
    chosen: Arguments = {
        "propagation": model if settings.fading == "none" else f"{model} {_NAKAGAMI}",
        "by_distance_alone": int(settings.fading == "none" and name != "two_ray"),
    }
    if name in ("friis", "two_ray"):
        chosen[f"{model}::Frequency"] = radio.frequency
    else:
        chosen[f"{model}::ReferenceLoss"] = radio.first_metre_db
    if name == "two_ray":
        chosen[f"{model}::HeightAboveZ"] = radio.antenna_height
    if name == "log_distance":
        chosen[f"{model}::Exponent"] = radio.exponent
    if settings.fading == "rayleigh":
        chosen |= {f"{_NAKAGAMI}::m{field}": 1 for field in range(3)}
    return chosen
