"""EMANE's three protocols as bytes: packets, events, and the control port's requests."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

EVERYONE = 0xFFFF

_PACKET = struct.Struct("!HIHHIIB")
_DATA = 1
_NO_CONTROLS = bytes(2)
"""A count of zero control messages. Without it EMANE aborts."""
_LOCATIONS, _PATH_LOSSES = 100, 101

# The fields that we use, as "name number type". A type in brackets repeats.
_MESSAGES = {
    "Event": "uuid 1 bytes, sequence 2 uint64, body 3 EventBody",
    "EventBody": "parts 1 [EventPart]",
    "EventPart": "nem 1 uint32, kind 2 uint32, data 3 bytes",
    "Locations": "entries 1 [Location]",
    "Location": "nem 1 uint32, position 2 Position",
    "Position": "lat 1 double, lon 2 double, alt 3 double",
    "PathLosses": "entries 1 [PathLoss]",
    "PathLoss": "nem 1 uint32, forward 2 float, reverse 3 float",
    "Value": "type 1 uint32, u32 2 uint32, i32 3 sint32, u64 4 uint64, i64 5 sint64, "
    "f32 6 float, f64 7 double, flag 8 bool, text 9 string",
    "Request": "sequence 1 uint32, type 2 uint32, query 3 Query, update 4 Update",
    "Query": "type 1 uint32, tables 4 TableQuery",
    "TableQuery": "layer 1 uint32, names 2 [string]",
    "Update": "type 1 uint32, change 2 Change",
    "Change": "layer 1 uint32, parameters 2 [Parameter]",
    "Parameter": "name 1 string, values 2 [Value]",
    "Response": "reference 2 uint32, answer 4 Answer, error 6 Error",
    "Error": "text 2 string",
    "Answer": "manifest 2 Manifest, tables 5 Tables",
    "Manifest": "nems 1 [Nem]",
    "Nem": "id 1 uint32, layers 2 [Layer]",
    "Layer": "id 1 uint32, type 2 uint32",
    "Tables": "entries 2 [Table]",
    "Table": "name 1 string, rows 2 [Row], labels 3 [string]",
    "Row": "values 1 [Value]",
}


def _classes() -> dict[str, Any]:
    field: Any = descriptor_pb2.FieldDescriptorProto
    file: Any = descriptor_pb2.FileDescriptorProto(name="emane")
    for message, fields in _MESSAGES.items():
        add = file.message_type.add(name=message).field.add
        for name, number, kind in map(str.split, fields.split(",")):
            label = field.LABEL_REPEATED if kind.startswith("[") else field.LABEL_OPTIONAL
            added, kind = add(name=name, number=int(number), label=label), kind.strip("[]")
            if kind in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, kind
            else:
                added.type = field.Type.Value(f"TYPE_{kind.upper()}")
    types = descriptor_pool.DescriptorPool().Add(file).message_types_by_name
    return {name: message_factory.GetMessageClass(types[name]) for name in _MESSAGES}


_CLASSES = _classes()


def _encode(message: str, **fields: Any) -> bytes:
    data: bytes = _CLASSES[message](**fields).SerializeToString()
    return data


def pack_packet(source: int, destination: int, payload: bytes) -> bytes:
    length = _PACKET.size + len(payload) + len(_NO_CONTROLS)
    header = _PACKET.pack(_DATA, length, source, destination, len(payload), len(_NO_CONTROLS), 0)
    return header + payload + _NO_CONTROLS


def unpack_packet(raw: bytes) -> tuple[int, int, bytes] | None:
    """Source, destination and payload. None for anything else, such as a radio's metrics."""
    if len(raw) < _PACKET.size:
        return None
    kind, length, source, destination, size, controls, _ = _PACKET.unpack_from(raw)
    if kind != _DATA or not length == len(raw) == _PACKET.size + size + controls:
        return None
    return source, destination, raw[_PACKET.size : _PACKET.size + size]


def location_event(places: Iterable[tuple[int, float, float, float]]) -> bytes:
    """For every radio: each one's id, latitude, longitude and altitude."""
    entries = [
        {"nem": nem, "position": {"lat": lat, "lon": lon, "alt": alt}}
        for nem, lat, lon, alt in places
    ]
    return _event(0, _LOCATIONS, _encode("Locations", entries=entries))


def path_loss_event(receiver: int, losses_db: Iterable[tuple[int, float]]) -> bytes:
    entries = [{"nem": nem, "forward": loss, "reverse": loss} for nem, loss in losses_db]
    return _event(receiver, _PATH_LOSSES, _encode("PathLosses", entries=entries))


def _event(nem: int, kind: int, data: bytes) -> bytes:
    body = {"parts": [{"nem": nem, "kind": kind, "data": data}]}
    event = _encode("Event", uuid=b"skyshoal".ljust(16), sequence=0, body=body)
    return len(event).to_bytes(2) + event


def manifest_query() -> dict[str, Any]:
    return {"type": 1, "query": {"type": 2}}


def tables_query(layer: int, names: Sequence[str]) -> dict[str, Any]:
    return {"type": 1, "query": {"type": 4, "tables": {"layer": layer, "names": names}}}


def change_request(layer: int, name: str, value: float) -> dict[str, Any]:
    parameters = [{"name": name, "values": [{"type": 10, "f64": value}]}]
    return {"type": 2, "update": {"type": 1, "change": {"layer": layer, "parameters": parameters}}}


def pack_request(sequence: int, request: dict[str, Any]) -> bytes:
    data = _encode("Request", sequence=sequence, **request)
    return len(data).to_bytes(4) + data


def take_response(stream: bytearray) -> Any:
    """Removes the first response from `stream`. None until all of it is there."""
    end = 4 + int.from_bytes(stream[:4])
    if len(stream) < end:
        return None
    response = _CLASSES["Response"].FromString(bytes(stream[4:end]))
    del stream[:end]
    return response


def read_layers(response: Any) -> dict[int, tuple[int, int]]:
    """By radio: the ids of its MAC and its physical layer."""
    layers = {}
    for nem in response.answer.manifest.nems:
        by_type = {layer.type: layer.id for layer in nem.layers}
        layers[nem.id] = by_type[1], by_type[2]
    return layers


def read_tables(response: Any) -> dict[str, list[dict[str, Any]]]:
    """By name: each table's rows, by their labels."""
    tables = {}
    for table in response.answer.tables.entries:
        labels = list(table.labels)
        tables[table.name] = [
            dict(zip(labels, [value.ListFields()[1][1] for value in row.values], strict=True))
            for row in table.rows
        ]
    return tables
