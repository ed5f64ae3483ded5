"""Exports, read back by the programs that people use."""

import csv
from xml.etree import ElementTree

import numpy as np
import pandas
import polars
import pymap3d
import pytest
from pymavlink import mavutil

from skyshoal_viewer.export import export_run

TABLES = ["states", "packets", "sends", "logs", "series", "events", "sensors/baro"]
KML = {"": "http://www.opengis.net/kml/2.2", "gx": "http://www.google.com/kml/ext/2.2"}
ORIGIN = (43.0008, -78.7890, 180.0)


def exported(result, format, out):
    return {path.stem: path for path in export_run(result, format, out)}


@pytest.mark.parametrize("name", TABLES)
def test_tables_go_straight_into_pandas_and_polars(square, name):
    table = square.table(name)
    rows = len(next(iter(table.values())))
    assert pandas.DataFrame(table).shape == polars.DataFrame(table).shape == (rows, len(table))
    assert rows and polars.Object not in polars.DataFrame(table).dtypes


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_files_hold_what_the_tables_do(lossy, tmp_path, format):
    files = exported(lossy, format, tmp_path)
    read = getattr(pandas, f"read_{format}")
    for name in ("states", "packets", "sends"):
        table = pandas.DataFrame(lossy.table(name))
        found = read(files[name])[table.columns].astype(table.dtypes)
        pandas.testing.assert_frame_equal(found, table, rtol=1e-12)
    distances = [entry["distance"] for entry in lossy.vehicles.values()]
    assert list(read(files["vehicles"]).distance) == pytest.approx(distances)
    last = read(files["states"]).iloc[-1]
    place = pymap3d.geodetic2enu(last.lat, last.lon, last.alt, *ORIGIN)
    assert place == pytest.approx((last.east, last.north, last.up), abs=0.01)


def test_text_is_never_a_formula_in_csv_and_is_exact_in_parquet(simulate, tmp_path):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1", " =1", "\r=1"]
    plain = ['a,"b"\n=c', "naïve 群", "-5", "bell\x07"]

    async def talk(me):
        for text in formulas + plain:
            me.log.info(text)

    result = simulate(talk)
    with exported(result, "csv", tmp_path)["logs"].open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    assert texts == [f"'{text}" for text in formulas] + plain
    logs = polars.read_parquet(exported(result, "parquet", tmp_path)["logs"])
    assert logs["text"].to_list() == formulas + plain
    kml = ElementTree.parse(exported(result, "kml", tmp_path)["tracks"])
    assert kml.findall(".//description", KML)[-1].text == "bell\ufffd"


def test_kml_has_tracks_on_the_earth_and_text_as_text(square, tmp_path):
    document = ElementTree.parse(exported(square, "kml", tmp_path)["tracks"]).find("Document", KML)
    assert document.findtext("name", namespaces=KML) == "<b>run&"
    lines = document.findall(".//LineString/coordinates", KML)
    for line, entry in zip(lines, square.vehicles.values(), strict=True):
        lon, lat, alt = map(float, line.text.split()[-1].split(","))
        place = pymap3d.geodetic2enu(lat, lon, alt, *ORIGIN)
        assert place == pytest.approx(entry["position"], abs=0.02)
    track = document.find(".//gx:Track", KML)
    assert len(track.findall("when", KML)) == len(track.findall("gx:coord", KML))
    assert track.findall("when", KML)[15].text == "2020-01-01T00:00:01.500Z"
    assert document.findtext(".//description", namespaces=KML).startswith("=1+1&lt;img src=x")


def test_pymavlink_reads_the_tlogs(square, markup, tmp_path):
    files = exported(square, "tlog", tmp_path)

    def messages(vehicle, kind):
        log = mavutil.mavlink_connection(str(files[f"vehicle-{vehicle}"]))
        found = list(iter(log.recv_msg, None))
        log.close()
        assert {message.get_srcSystem() for message in found} == {vehicle}
        assert (np.diff([message._timestamp for message in found]) >= 0).all()
        return [message for message in found if message.get_type() == kind]

    states, fixes = square.table("states"), messages(1, "GLOBAL_POSITION_INT")
    own = states["vehicle"] == 1
    lat, lon, alt = np.transpose([(fix.lat / 1e7, fix.lon / 1e7, fix.alt / 1e3) for fix in fixes])
    times = [fix.time_boot_ms / 1000 for fix in fixes]
    places = pymap3d.geodetic2enu(lat, lon, alt, *ORIGIN)
    for axis, found in zip(("east", "north", "up"), places, strict=True):
        assert found == pytest.approx(
            np.interp(times, states["time"][own], states[axis][own]), abs=0.02
        )
    armed = [bool(beat.base_mode & 128) for beat in messages(1, "HEARTBEAT")]
    assert (armed[0], any(armed), armed[-1]) == (False, True, False)
    assert [message.text for message in messages(1, "STATUSTEXT")] == [markup]
    assert len(messages(3, "HEARTBEAT")) == int(square.sim_time) + 1


def test_the_command_lists_its_files_and_refuses_bad_input(cli, square, tmp_path):
    done = cli("export", square.folder, "--format", "CSV", "--table", "sensors/baro", "--out", "to")
    assert done.stdout.split() == ["to/sensors-baro.csv"]
    for arguments, message in [
        (["--table", "state"], "Did you mean 'states'?"),
        (["--format", "kml", "--table", "states"], "no meaning for kml"),
        (["--out", "to/sensors-baro.csv"], "cannot write in to/sensors-baro.csv"),
    ]:
        done = cli("export", square.folder, *arguments)
        assert done.returncode == 2 and message in done.stderr
