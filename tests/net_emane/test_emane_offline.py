"""What needs no EMANE: the codecs, against bytes recorded from 1.5.3, and failures to start."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyshoal import RunFailed, ScenarioError
from skyshoal.backend import Send
from skyshoal_common.pathloss import path_loss_db
from skyshoal_net_emane import wire
from skyshoal_net_emane.configuration import write_configuration
from skyshoal_net_emane.drops import DROP_TABLES, SENT_TABLES, DropReasons, packets_sent
from skyshoal_net_emane.install import examine
from skyshoal_net_emane.settings import EmaneSettings
from skyshoal_net_emane.traffic import Flight, Sender

RECORDED = json.loads(Path(__file__).with_name("recorded_emane.json").read_text())
EXCHANGES = RECORDED["exchanges"]


def response(name):
    return wire.take_response(bytearray.fromhex(EXCHANGES[name]["response"]))


def test_packets_read_and_write_as_emane_does():
    received = [bytes.fromhex(raw) for raw in RECORDED["received"]]
    packets = [(1, 2, b"to two"), (1, wire.EVERYONE, b"to all")]
    assert [wire.unpack_packet(raw) for raw in received] == packets
    assert [wire.pack_packet(*packet) for packet in packets] == received


def test_events_are_the_bytes_that_emane_understood():
    places = [(1, 43, -78, 9), (2, 43.0009, -78, 9), (3, 43.9, -78, 9)]
    assert wire.location_event(places).hex() == RECORDED["events"]["locations"]
    assert wire.path_loss_event(2, [(1, 80.5)]).hex() == RECORDED["events"]["path_loss"]
    tables = wire.read_tables(response("radio_2"))
    assert sorted(tuple(row.values())[:4] for row in tables["LocationEventInfoTable"]) == places
    assert [tuple(row.values())[:2] for row in tables["PathlossEventInfoTable"]] == [(1, 80.5)]


def test_our_rssi_is_emanes_receive_power():
    (row,) = wire.read_tables(response("radio_2"))["ReceivePowerTable"]
    assert row["Rx Power"] == pytest.approx(7 - path_loss_db(100, 2.412e9), abs=0.01)


def test_requests_are_the_bytes_that_emane_answered():
    layers = wire.read_layers(response("manifest"))
    assert sorted(layers) == [1, 2, 3]
    requests = {
        "manifest": wire.manifest_query(),
        "power": wire.change_request(layers[1][1], "txpower", 7.0),
        "sent": wire.tables_query(layers[1][0], SENT_TABLES),
        "drops_at_3": wire.tables_query(layers[3][1], DROP_TABLES),
    }
    for name, request in requests.items():
        assert (
            wire.pack_request(response(name).reference, request).hex() == EXCHANGES[name]["request"]
        )


def test_each_counted_drop_is_claimed_once_and_overhearing_is_none():
    assert packets_sent(1, wire.read_tables(response("sent"))) == 3
    reasons = DropReasons()
    for receiver in (2, 3, 3):
        reasons.update(receiver, receiver, wire.read_tables(response(f"drops_at_{receiver}")))
    assert [reasons.claim(1, 3, True) for _ in range(2)] == ["gain_horizon", None]
    assert reasons.claim(1, 3, False) == "gain_horizon"
    assert reasons.claim(1, 2, False) is None


@given(st.integers(1, 3000))
def test_responses_may_arrive_in_any_pieces(size):
    data = bytes.fromhex("".join(exchange["response"] for exchange in EXCHANGES.values()))
    stream, references = bytearray(), []
    for start in range(0, len(data), size):
        stream += data[start : start + size]
        while (taken := wire.take_response(stream)) is not None:
            references.append(taken.reference)
    assert references == [response(name).reference for name in EXCHANGES]


@given(st.binary(), st.integers(0))
def test_a_packet_survives_whole_and_never_in_part(payload, cut):
    raw = wire.pack_packet(7, 9, payload)
    assert wire.unpack_packet(raw) == (7, 9, payload)
    assert wire.unpack_packet(raw[: cut % len(raw)]) is None


@given(st.lists(st.sampled_from([0, 74, 64_000]), max_size=50), st.integers(1, 8))
def test_a_sender_releases_everything_in_order_and_within_emanes_room(sizes, times):
    sender, released = Sender(), []
    for number, size in enumerate(sizes * times):
        sender.waiting.append(Flight(Send(0, 1, number, 2, bytes(size)), {2}))
    for count in range(1, len(sender) + 1):
        released += [flight.packet.id for flight in sender.release(0)]
        assert 0 < len(sender.inside) < 255
        assert sum(len(flight.packet.data) for flight in sender.inside) < 106_000
        sender.aired(count, 0)
    assert released == list(range(len(sizes) * times))


def test_the_xml_stays_on_loopback_and_keeps_text_as_text(tmp_path):
    settings = EmaneSettings(model="ieee80211abg", bitrate=54e6, phy={"note": '"/><x a="&'})
    write_configuration(tmp_path, Path("/a b"), settings, 10, 11, {1: 12, 5: 13})

    def values(name):
        parameters = ElementTree.parse(tmp_path / name).iter("param")
        return {each.get("name"): each.get("value") for each in parameters}

    platform = values("platform.xml")
    assert (platform["otamanagerchannelenable"], platform["eventservicettl"]) == ("false", "0")
    assert all(value.startswith("127.") for key, value in platform.items() if "endpoint" in key)
    assert (values("mac.xml")["mode"], values("mac.xml")["multicastrate"]) == ("1", "12")
    assert values("nem.xml")["note"] == '"/><x a="&'


def test_without_emane_doctor_and_run_say_how_to_get_it(simulate, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    finding = examine()
    assert not finding.ok and "adjacentlink" in finding.remedy
    with pytest.raises(RunFailed, match=r"no `emane` on PATH.*adjacentlink"):
        simulate("idle", count=2, networks={"air": {"backend": "emane"}})


def test_a_program_that_exits_is_reported_with_its_words(simulate, tmp_path):
    program, dtd = tmp_path / "bin/emane", tmp_path / "share/emane/dtd/platform.dtd"
    for path in (program, dtd):
        path.parent.mkdir(parents=True)
        path.write_text("#!/bin/sh\necho no such library; exit 3\n")
    program.chmod(0o755)
    air = {"backend": "emane", "program": program, "isolate": False}
    with pytest.raises(RunFailed, match=r"(?s)emane exited with 3.*no such library"):
        simulate("idle", count=2, networks={"air": air})


@pytest.mark.parametrize(
    ("keys", "count", "complaint"),
    [
        ({"model": "ieee80211abg", "bitrate": 3e6}, 2, "bitrate: 802.11 has only these rates"),
        ({"phy": {"txpower": 3}}, 2, r"phy\.txpower: use the network's `power_dbm`"),
        ({"curve": "absent.xml"}, 2, "curve: there is no file"),
        ({}, 251, "250 radios at the most"),
    ],
)
def test_bad_settings_are_refused(simulate, keys, count, complaint):
    with pytest.raises(ScenarioError, match=complaint):
        simulate("idle", count=count, networks={"air": {"backend": "emane", **keys}})
