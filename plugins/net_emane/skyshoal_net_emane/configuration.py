"""Writes EMANE's XML: one platform with every radio, none of which needs a TAP device."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skyshoal_net_emane.settings import WIFI_RATES, EmaneSettings

OUR_HOST, EMANE_HOST = "127.0.0.1", "127.0.0.2"
"""EMANE's sockets use the same port numbers as ours, on another address, so they are free."""
EVENT_GROUP = "239.255.83.75"
PLATFORM = "platform.xml"


def write_configuration(
    folder: Path,
    share: Path,
    settings: EmaneSettings,
    control_port: int,
    event_port: int,
    radio_ports: Mapping[int, int],
    fed_losses: bool = False,
) -> None:
    platform = _element(
        "platform",
        {
            "otamanagerchannelenable": False,
            "eventservicegroup": f"{EVENT_GROUP}:{event_port}",
            "eventservicedevice": "lo",
            "eventservicettl": 0,
            "controlportendpoint": f"{EMANE_HOST}:{control_port}",
        },
    )
    for vehicle, port in radio_ports.items():
        ends = {
            "platformendpoint": f"{EMANE_HOST}:{port}",
            "transportendpoint": f"{OUR_HOST}:{port}",
        }
        platform.append(
            _element("nem", ends, id=str(vehicle), definition="nem.xml", transport="external")
        )
    nem = Element("nem")
    SubElement(nem, "transport", definition="transport.xml")
    SubElement(nem, "mac", definition="mac.xml")
    nem.append(_element("phy", _phy(settings, fed_losses)))
    mac = _element("mac", _mac(settings, share), library=f"{settings.model}maclayer")
    # Never loaded, since the transport is external, but a radio must name one.
    transport = Element("transport", library="transvirtual")
    _save((platform, nem, mac, transport), folder, share)


def _mac(settings: EmaneSettings, share: Path) -> dict[str, object]:
    curves = share / "xml" / "models" / "mac" / settings.model
    own: dict[str, object] = {"datarate": round(settings.rate)}
    curve = curves / "rfpipepcr.xml"
    if settings.is_wifi:
        index, curve = WIFI_RATES.index(settings.rate) + 1, curves / "ieee80211pcr.xml"
        own = {"mode": int(index > 4), "unicastrate": index, "multicastrate": index}
        own["rtsthreshold"] = 0
    return {**own, "pcrcurveuri": (settings.curve or curve).as_uri(), **settings.mac}


def _phy(settings: EmaneSettings, fed_losses: bool) -> dict[str, object]:
    return {
        "subid": 1,
        # With `all`, senders are noise to each other. 802.11 has a collision model of its own
        # instead, and drops every frame under `all`.
        "noisemode": "outofband" if settings.is_wifi else "all",
        "propagationmodel": "precomputed" if fed_losses else "freespace",
        "frequency": round(settings.frequency),
        "frequencyofinterest": round(settings.frequency),
        "bandwidth": round(settings.bandwidth or (20e6 if settings.is_wifi else 1e6)),
        "txpower": settings.power_dbm,
        **settings.phy,
    }


def _element(tag: str, parameters: Mapping[str, object], **attributes: str) -> Element:
    element = Element(tag, attributes)
    for name, value in parameters.items():
        text = str(value).lower() if isinstance(value, bool) else str(value)
        SubElement(element, "param", name=name, value=text)
    return element


def _save(roots: Sequence[Element], folder: Path, share: Path) -> None:
    for root in roots:
        indent(root)
        dtd = (share / "dtd" / f"{root.tag}.dtd").as_uri()
        text = f'<!DOCTYPE {root.tag} SYSTEM "{dtd}">\n{tostring(root, "unicode")}\n'
        (folder / f"{root.tag}.xml").write_text(text, "utf-8")
