"""Addresses, options and small files: what is well written reads back, and the rest is named.

Nothing here opens a socket.
"""

import json
import math
from types import SimpleNamespace

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyshoal import ScenarioError, Vec3
from skyshoal.agents.typed import Kinds
from skyshoal.backend import SettingError
from skyshoal.repeatable.monitor import Monitor
from skyshoal.scenario.modules import UserModules
from skyshoal_common.addresses import split_address
from skyshoal_gcs.gateway import _parse_ids
from skyshoal_gcs.stations import Station
from skyshoal_hosts import keys
from skyshoal_sim_mavlink.parameter_files import read_parameter_file
from skyshoal_sim_mavlink.settings import MavlinkSettings
from skyshoal_sim_xplane.addresses import xplane_address
from skyshoal_sweep.grid import _axes

HOSTS = st.sampled_from(["127.0.0.1", "localhost", "sim-1.lab"])
PORTS = st.integers(1, 65_535)
PIECES = ["udp", "udpin", "tcp", "/dev/a", "127.0.0.1", "0", "7", "65536", "\u00b2", *":/-,= []\0"]
MISTYPED = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


@pytest.mark.parametrize("parse", [split_address, xplane_address])
@given(HOSTS, PORTS, MISTYPED)
def test_addresses(parse, host, port, rest):
    assert parse(f" {host}:{port} ") == (host, port)
    try:
        assert 0 < parse(f"{host}:{rest}")[1] < 65_536
    except ValueError as error:
        assert "HOST:PORT" in str(error)


def test_optional_parts_of_an_address():
    assert split_address("[::1]:7400", ipv6=True) == ("::1", 7400)
    assert split_address(":0", default_host="127.0.0.1", any_port=True) == ("127.0.0.1", 0)
    assert split_address("Sim.local", default_port=49000) == ("sim.local", 49000)
    for text in ("[::1]:7400", "::1:7400", ":7400", "host:0", "host", "two words:1"):
        with pytest.raises(ValueError, match="HOST:PORT"):
            split_address(text)


@given(st.sampled_from(["udp:", "udpin:", "UDPOUT:", "udp://"]), HOSTS, PORTS, MISTYPED)
def test_ground_station_urls(scheme, host, port, text):
    assert Station(f"{scheme}{host}:{port}")._address == (host, port)
    try:
        assert 0 < Station(text)._address[1] < 65_536
    except ScenarioError as error:
        assert str(error).startswith("--gcs: ") and "HOST:PORT" in str(error)


@given(st.sampled_from(["udp", "udpin", "udpout", "tcp", "tcpin"]), HOSTS, PORTS, MISTYPED)
def test_autopilot_urls(scheme, host, port, text):
    assert MavlinkSettings(url=f"{scheme}:{host}:{port}").url
    try:
        assert MavlinkSettings(urls=(text,)) and text.startswith(("udp", "tcp", "/dev/", "COM"))
    except SettingError as error:
        assert error.key == "urls" and "HOST:PORT" in str(error)


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 9)), min_size=1), MISTYPED)
def test_lists_of_vehicles(ranges, text):
    run = SimpleNamespace(local=frozenset(range(1, 60)))
    written = ", ".join(f"{first}-{first + more}" if more else str(first) for first, more in ranges)
    meant = {first + step for first, more in ranges for step in range(more + 1)}
    assert _parse_ids(written, run) == meant
    try:
        assert set() < _parse_ids(text, run) <= run.local
    except ScenarioError as error:
        assert str(error).startswith("--gcs-vehicles: ")


WORDS = st.from_regex(r"[a-z]{1,5}[0-9]", fullmatch=True)
VARIED = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS


@given(st.lists(VARIED | st.lists(VARIED), min_size=1, unique_by=repr), MISTYPED)
def test_vary(values, text):
    assert _axes([f"key={','.join(map(json.dumps, values))}"]) == {"key": values}
    if bare := [value for value in values if not isinstance(value, list)]:
        assert _axes([f"key={', '.join(map(str, bare))}"]) == {"key": bare}
    try:
        assert _axes([f"key={text}"])["key"]
    except ScenarioError as error:
        assert str(error).startswith("--vary key")


@given(
    st.dictionaries(st.from_regex(r"[A-Z][A-Z0-9_]{0,15}", fullmatch=True), st.floats(-1e9, 1e9)),
    st.sampled_from(["{} {}\n", "{},{}\r\n", "1\t1\t{}\t{}\t9\n", "{}  {} # why\n\n"]),
    st.binary(max_size=8) | MISTYPED.map(str.encode),
)
def test_parameter_files(folder, values, line, tail):
    path, text = folder / "a.parm", "".join(line.format(*item) for item in values.items())
    path.write_bytes(text.encode())
    assert read_parameter_file(path) == values
    path.write_bytes(text.encode() + tail)
    try:
        assert all(map(math.isfinite, read_parameter_file(path).values()))
    except SettingError as error:
        assert str(error).startswith(str(path))


KEY_FILE = f'side = "run"\nsecret = "{"a" * 40}"\npeer = "{"b" * 40}"\n'


@given(st.integers(0, len(KEY_FILE)), st.integers(0, 5), MISTYPED)
def test_key_files(folder, at, removed, added):
    path = folder / "run.key"
    path.write_text(KEY_FILE)
    assert keys._read_key(path, "run").peer == b"b" * 40
    path.write_text(KEY_FILE[:at] + added + KEY_FILE[at + removed :])
    try:
        key = keys._read_key(path, "run")
        assert len(key.secret) == len(key.peer) == 40
    except ScenarioError as error:
        assert str(error).startswith(f"--key: {path}")


@attrs.frozen
class Sighting:
    where: Vec3
    name: str
    counts: list[int]


METRES = st.floats(allow_nan=False)


@given(st.builds(Vec3, METRES, METRES, METRES), st.text(), st.lists(st.integers(-(2**63), 2**63)))
def test_typed_messages(where, name, counts):
    message = Sighting(where, name, counts)
    sender, receiver = (Kinds(UserModules([], Monitor(0))) for _ in range(2))
    data, kind = sender.encode(message)
    assert receiver.named(kind).decode(data) == message
