"""Puts OpenStreetMap XML into the form that osmium needs to assemble areas.

osmium wants nodes, ways and relations in that order, with rising, positive ids. Overpass puts the
nodes last or inside the ways. JOSM gives new things negative ids, and keeps deleted ones.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse

import osmium
from osmium.osm.mutable import Node, Relation, Way

Place = tuple[float, float]
Corner = Place | str | None
"""Its longitude and latitude, or its node's id."""


def sort_osm(source: Path, target: Path, keys: Collection[str]) -> None:
    """Copies the ways and relations that have one of `keys`, and their parts, numbered anew."""
    places: dict[Corner, Place] = {}
    corners: dict[str, list[Corner]] = {}
    ways: dict[str, dict[str, str]] = {}
    relations = []
    for element in _elements(source):
        tags = {tag.attrib["k"]: tag.attrib["v"] for tag in element.iterfind("tag")}
        name, is_wanted = element.attrib["id"], any(key in tags for key in keys)
        if element.tag == "node" and (place := _place(element)):
            places[name] = place
        elif element.tag == "way":
            corners[name] = _corners(element) or corners.get(name, [])
            if is_wanted:
                ways[name] = tags
        elif element.tag == "relation" and is_wanted:
            members = element.findall("member[@type='way']")
            for member in members:
                corners.setdefault(member.attrib["ref"], _corners(member))
                ways.setdefault(member.attrib["ref"], {})
            relations.append(([each.attrib["ref"] for each in members], tags))

    outlines = {name: [places.get(each, each) for each in corners[name]] for name in ways}
    distinct = dict.fromkeys(each for line in outlines.values() for each in line)
    node_ids = {corner: number for number, corner in enumerate(distinct, 1)}
    way_ids = {name: number for number, name in enumerate(ways, 1)}
    with osmium.SimpleWriter(str(target)) as writer:
        for corner, number in node_ids.items():
            if isinstance(corner, tuple):
                writer.add_node(Node(id=number, location=corner))
        for name, number in way_ids.items():
            nodes = [node_ids[each] for each in outlines[name]]
            if nodes:
                writer.add_way(Way(id=number, nodes=nodes, tags=ways[name]))
        for number, (names, tags) in enumerate(relations, 1):
            parts = [("w", way_ids[name], "") for name in names]
            writer.add_relation(Relation(id=number, members=parts, tags=tags))


def _elements(path: Path) -> Iterator[Element]:
    with path.open("rb") as file:
        for _, element in iterparse(file):
            if element.tag in ("node", "way", "relation"):
                if element.get("action") != "delete" and element.get("visible") != "false":
                    yield element
                element.clear()


def _place(element: Element) -> Place | None:
    if "lon" not in element.attrib:
        return None
    return float(element.attrib["lon"]), float(element.attrib["lat"])


def _corners(way: Element) -> list[Corner]:
    return [_place(each) or each.get("ref") for each in way.iterfind("nd")]
