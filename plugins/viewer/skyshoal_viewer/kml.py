"""Tracks and log lines as KML, for Google Earth and GIS tools."""

import colorsys
import html
import itertools
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from skyshoal import Result
from skyshoal_common.geo import to_geodetic
from skyshoal_viewer.recording import EPOCH, origin_of, run_name, vehicle_backends
from skyshoal_viewer.tracks import Tracks

_MOST_LOG_LINES = 2_000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_OPENING = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2">\n'
    "<Document>\n"
)


def write_kml(result: Result, path: Path) -> Path:
    tracks = Tracks(result)
    name = Element("name")
    name.text = run_name(result)
    with path.open("w", encoding="utf-8") as file:
        file.write(_OPENING)
        # A vehicle at a time: a swarm's whole tree would not fit in memory.
        for element in itertools.chain([name], _vehicles(result, tracks), [_log(result, tracks)]):
            file.write(_NOT_IN_XML.sub("\ufffd", tostring(element, "unicode")) + "\n")
        file.write("</Document>\n</kml>\n")
    return path


def _add(parent: Element, tag: str, text: str | None = None) -> Element:
    child = SubElement(parent, tag)
    child.text = text
    return child


def _stamp(seconds: float) -> str:
    return (EPOCH + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")[:-6] + "Z"


def _vehicles(result: Result, tracks: Tracks) -> Iterator[Element]:
    backends, origin = vehicle_backends(result.scenario), origin_of(result)
    stamps = [_stamp(time) for time in tracks.times]
    for vehicle in tracks.ids:
        lat, lon, alt = (each.tolist() for each in to_geodetic(origin, *tracks.path(vehicle)[1].T))
        places = [f"{x:.8f},{y:.8f},{z:.2f}" for x, y, z in zip(lon, lat, alt, strict=True)]
        # Hues a golden angle apart stay distinct however many there are.
        shade = colorsys.hsv_to_rgb(vehicle * 0.381966 % 1, 0.8, 1)
        folder = Element("Folder")
        _add(folder, "name", f"Vehicle {vehicle} ({backends[vehicle - 1]})")
        # Every tool reads a line. A track adds the times, for those that can play it.
        for title, tag in ((f"Path of {vehicle}", "LineString"), (str(vehicle), "gx:Track")):
            mark = _add(folder, "Placemark")
            _add(mark, "name", title)
            style = _add(_add(mark, "Style"), "LineStyle")
            _add(style, "color", "ff" + bytes(round(255 * part) for part in shade[::-1]).hex())
            _add(style, "width", "2")
            geometry = _add(mark, tag)
            _add(geometry, "altitudeMode", "absolute")
            if tag == "LineString":
                _add(geometry, "coordinates", " ".join(places * (1 + (len(places) == 1))))
            else:
                for stamp in stamps[-len(places) :]:
                    _add(geometry, "when", stamp)
                for place in places:
                    _add(geometry, "gx:coord", place.replace(",", " "))
        yield folder


def _log(result: Result, tracks: Tracks) -> Element:
    """Each line at the place where its vehicle wrote it."""
    folder = Element("Folder")
    _add(folder, "name", "Log")
    parts = result.table_parts("logs")
    lines = (line for part in parts for line in zip(*part.values(), strict=True))
    for time, vehicle, level, text in itertools.islice(lines, _MOST_LOG_LINES):
        if vehicle in tracks.phases:
            times, points = tracks.path(vehicle)
            place = (np.interp(time, times, axis) for axis in points.T)
            lat, lon, alt = to_geodetic(origin_of(result), *place)
            mark = _add(folder, "Placemark")
            _add(mark, "name", f"{level} from {vehicle} at {time:.1f} s")
            _add(mark, "description", html.escape(text))  # viewers read a description as HTML
            _add(_add(mark, "TimeStamp"), "when", _stamp(time))
            point = _add(mark, "Point")
            _add(point, "altitudeMode", "absolute")
            _add(point, "coordinates", f"{lon:.8f},{lat:.8f},{alt:.2f}")
    return folder
