"""The polygons and points of KML, KMZ and shapefiles."""

import io
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any
from xml.etree import ElementTree

from skyshoal import ScenarioError
from skyshoal_planner import files
from skyshoal_planner.areas import geojson
from skyshoal_planner.areas.shapes import Ring, Shape, label, reprojected

_SHAPEFILE_PARTS = (".shp", ".dbf", ".prj")


def read_kml(data: bytes) -> list[Shape]:
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ScenarioError(f"not valid KML: {error}. Mend it, or export it again.") from None
    shapes = []
    for number, placemark in enumerate(root.iterfind(".//{*}Placemark"), 1):
        name = label("placemark", number, placemark.findtext("{*}name", "").strip())
        polygons = placemark.findall(".//{*}Polygon")
        for polygon in polygons:
            outline = _kml_rings(polygon, "outerBoundaryIs", name) or [[]]
            holes = _kml_rings(polygon, "innerBoundaryIs", name)
            shapes.append(Shape(name, "field", [*outline, *holes]))
        if not polygons:  # beside a polygon, a point only anchors the label
            points = _kml_rings(placemark, "Point", name)
            shapes += [Shape(name, "start", [point[:1]]) for point in points if point]
    return shapes


def _kml_rings(parent: ElementTree.Element, tag: str, name: str) -> list[Ring]:
    rings: list[Ring] = []
    for element in parent.iterfind(f".//{{*}}{tag}//{{*}}coordinates"):
        words = re.sub(r", +", ",", element.text or "").split()
        places = [word.split(",") for word in words]
        try:
            if any(len(place) > 3 for place in places):
                raise ValueError
            rings.append([(float(lon), float(lat)) for lon, lat, *_ in places])
        except ValueError:
            raise ScenarioError(f"{name}: write each corner like `-78.79,43.01,0`") from None
    return rings


def read_zip(data: bytes) -> list[Shape]:
    """A KMZ, or zipped shapefiles."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = {
                PurePath(entry.filename.lower()): entry
                for entry in archive.infolist()
                if entry.filename.lower().endswith((".kml", *_SHAPEFILE_PARTS))
                and not entry.filename.startswith("__MACOSX")
            }
            files.check_size(sum(entry.file_size for entry in entries.values()))
            members = {path: archive.read(entry) for path, entry in entries.items()}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError) as error:
        raise ScenarioError(f"cannot unzip it: {error}") from None
    shapes = []
    for path, content in members.items():
        if path.suffix == ".kml":
            shapes += read_kml(content)
        elif path.suffix == ".shp":
            parts = {p.suffix: part for p, part in members.items() if p.with_suffix(".shp") == path}
            shapes += _from_parts(parts, f"{path.name}, record")
    return shapes


def read_shapefile(path: Path) -> list[Shape]:
    parts = {
        file.suffix.lower(): files.read_bytes(file)
        for file in path.parent.iterdir()
        if file.stem == path.stem and file.suffix.lower() in _SHAPEFILE_PARTS
    }
    return _from_parts(parts, "record")


def _from_parts(parts: Mapping[str, bytes], kind: str) -> list[Shape]:
    import shapefile

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", shapefile.PossiblyCorruptFileHeader)
            shapes = list(_records(parts, kind))
    except (shapefile.ShapefileException, Warning, struct.error, LookupError, ValueError) as error:
        raise ScenarioError(f"not a whole shapefile: {error}. Export it again.") from None
    if ".prj" in parts:
        return reprojected(shapes, parts[".prj"].decode("utf-8-sig", "replace"), ".prj")
    return shapes


def _records(parts: Mapping[str, bytes], kind: str) -> Iterator[Shape]:
    import shapefile

    streams: Any = {key[1:]: io.BytesIO(part) for key, part in parts.items() if key != ".prj"}
    reader = shapefile.Reader(**streams, encodingErrors="replace")
    for index, shape in enumerate(reader.iterShapes()):
        record = reader.record(index) if "dbf" in streams else ()
        deleted = record is None
        if shape and shape.points and not deleted:
            properties = record.as_dict() if record else None
            name = label(kind, index + 1, geojson.name_in(properties))
            yield from geojson.geometry_shapes(shape.__geo_interface__, name)
