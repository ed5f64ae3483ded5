"""Areas as people bring them: from GIS programs and ground stations, and in several pieces."""

import contextlib
import json
import zipfile
from itertools import pairwise
from pathlib import Path

import pyproj
import pytest
import shapefile
from hypothesis import given, settings
from hypothesis import strategies as st

from skyshoal import ScenarioError
from skyshoal_planner.areas.reading import read_area
from skyshoal_planner.planning import plan_tours

FLIGHTS = Path(__file__).parent / "flights"


def box(west, south, east, north):
    """Clockwise and closed, near 10° N, 20° E."""
    corners = [(west, south), (west, north), (east, north), (east, south), (west, south)]
    return [[20 + x / 109_641.1, 10 + y / 110_609.5] for x, y in corners]


def cells(west, south, east, north):
    return {(x, y) for x in range(west, east) for y in range(south, north)}


FIELD, POND = box(0, 0, 80.02, 50.02), box(22, 12, 38, 18)
AROUND_THE_POND = cells(0, 0, 8, 5) - cells(2, 1, 4, 2)


def geojson(*polygons, start=None):
    geometries = [{"type": "Polygon", "coordinates": rings} for rings in polygons]
    geometries += [{"type": "Point", "coordinates": box(*start, *start)[0]}] if start else []
    features = [
        {"type": "Feature", "properties": {"Name": f"plot {'ABCD'[n]}"}, "geometry": geometry}
        for n, geometry in enumerate(geometries)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def kml(outline, hole):
    def ring(corners):
        text = "\n".join(f"{lon}, {lat},0" for lon, lat in corners)
        return f"<LinearRing><coordinates>{text}</coordinates></LinearRing>"

    return (
        '<?xml version="1.0"?><kml xmlns="http://earth.google.com/kml/2.1"><Folder><Placemark>'
        "<name>Long Acre</name><MultiGeometry><Point><coordinates>0,0</coordinates></Point>"
        f"<Polygon><outerBoundaryIs>{ring(outline)}</outerBoundaryIs><innerBoundaryIs>{ring(hole)}"
        "</innerBoundaryIs></Polygon></MultiGeometry></Placemark></Folder></kml>"
    )


def lat_lon(ring):
    return [corner[::-1] for corner in ring[:-1]]


def fence_list(*rows):
    lines = (
        f"{n}\t0\t0\t{c}\t{p}\t0\t0\t0\t{x}\t{y}\t0\t1" for n, (c, p, (x, y)) in enumerate(rows)
    )
    return "\n".join(["QGC WPL 110", *lines])


def qgc_plan(items=(), inclusion=FIELD):
    polygons = [
        {"inclusion": ring is inclusion, "polygon": lat_lon(ring)} for ring in (inclusion, POND)
    ]
    return json.dumps({"mission": {"items": items}, "geoFence": {"polygons": polygons}})


def lines(ring, separator=" "):
    return "".join(f"{a}{separator}{b}\n" for a, b in ring)


SURVEY = {"type": "ComplexItem", "complexItemType": "survey", "polygon": lat_lon(FIELD)}
WITH_A_POND = {
    "kml": kml(FIELD, POND),
    "poly": f"farm\n1\n{lines(FIELD)}END\n!2\n{lines(POND)}END\nEND\n",
    "waypoints": fence_list(
        *((5001, 4, corner) for corner in lat_lon(FIELD)),
        *((5002, 4, corner) for corner in lat_lon(POND)),
    ),
    "txt": fence_list(
        *((5001, 4, corner) for corner in lat_lon(FIELD)),
        (5004, 4, box(30, 15, 0, 0)[0][::-1]),
    ),
    "plan": qgc_plan(),
    "survey.plan": qgc_plan([SURVEY], box(-500, -500, 500, 500)),
}


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="area"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return saved


@pytest.mark.parametrize("suffix", WITH_A_POND)
def test_each_format_gives_the_field_without_its_pond(saved, suffix):
    text = WITH_A_POND[suffix]
    for each in (text, "\ufeff" + text.replace("\n", "\r\n")):
        assert set(read_area(saved(each, f"a.{suffix}"), 10).cells) == AROUND_THE_POND


@pytest.mark.parametrize(
    "text",
    [
        (FLIGHTS / "field.kml").read_text(),
        (FLIGHTS / "field.poly").read_text(),
        (FLIGHTS / "field.poly").read_text().replace(".", ","),
        (FLIGHTS / "field.poly").read_text().replace("\n", "\r"),
        lines(lat_lon(FIELD), ", "),
        "10.0002\t20.0003\n" + lines([corner[::-1] for corner in FIELD], "\t"),
    ],
    ids=["kml", "poly", "decimal commas", "CR", "csv", "fence with a return point"],
)
def test_a_field_of_80_by_50_metres_has_40_cells(saved, text):
    assert set(read_area(saved(text), 10).cells) == cells(0, 0, 8, 5)


def zipped(path, *files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, f"farm/{file.name}")
    return path


def test_kmz(saved, tmp_path):
    kmz = zipped(tmp_path / "a.kmz", saved(kml(FIELD, POND), "doc.kml"))
    assert set(read_area(kmz, 10).cells) == AROUND_THE_POND
    with pytest.raises(ScenarioError, match="10 MB"):
        read_area(zipped(kmz, saved(" " * 11_000_000, "doc.kml")), 10)


def write_shapefile(folder, epsg):
    project = pyproj.Transformer.from_crs(4326, epsg, always_xy=True).itransform
    with shapefile.Writer(folder / "farm") as writer:
        writer.field("NAME", "C")
        writer.poly([list(project(FIELD)), list(project(POND[::-1]))])
        writer.record("Long Acre")
    (folder / "farm.prj").write_text(pyproj.CRS(epsg).to_wkt("WKT1_ESRI"))
    return folder / "farm.shp"


@pytest.mark.parametrize("epsg", [4326, 32634], ids=["degrees", "UTM"])
def test_a_shapefile_loose_or_zipped(tmp_path, epsg):
    loose = write_shapefile(tmp_path, epsg)
    for path in (loose, zipped(tmp_path / "a.zip", *tmp_path.glob("farm.*"))):
        assert set(read_area(path, 10).cells) == AROUND_THE_POND


@pytest.mark.parametrize("epsg", [4326, 32634, 3857])
def test_geojson_in_the_projection_that_it_names(tmp_path, epsg):
    project = pyproj.Transformer.from_crs(4326, epsg, always_xy=True).itransform
    layer = json.loads(geojson([list(project(FIELD)), list(project(POND))]))
    layer["crs"] = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{epsg}"}}
    path = tmp_path / "farm.geojson"
    path.write_text(json.dumps(layer))
    assert set(read_area(path, 10).cells) == AROUND_THE_POND


def test_a_projected_shapefile_without_its_projection_names_the_record(tmp_path):
    path = write_shapefile(tmp_path, 32634)
    path.with_suffix(".prj").unlink()
    with pytest.raises(ScenarioError, match=r"record 1 \('Long Acre'\).*not WGS84"):
        read_area(path, 10)


@settings(max_examples=150)
@given(st.sampled_from([*WITH_A_POND, "shp", "dbf", "zip"]), st.floats(0, 1), st.binary(max_size=3))
def test_damaged_files_are_read_or_refused_cleanly(tmp_path_factory, suffix, where, added):
    folder = tmp_path_factory.mktemp("damaged")
    path = folder / f"farm.{suffix}"
    if suffix in WITH_A_POND:
        path.write_text(WITH_A_POND[suffix])
    else:
        write_shapefile(folder, 4326)
        zipped(folder / "farm.zip", *folder.glob("farm.*"))
    data = path.read_bytes()
    at = int(where * len(data))
    path.write_bytes(data[:at] + added + data[at + 2 :])
    with contextlib.suppress(ScenarioError):
        assert read_area(path.with_suffix(".shp") if suffix == "dbf" else path, 10).cells


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (geojson([FIELD], [[*POND[:2], POND[3], POND[2]]]), r"feature 2 \('plot B'\) crosses"),
        (kml(FIELD, [*POND[:2], POND[3], POND[2]]), r"hole 1 of placemark 1 \('Long Acre'\)"),
        (kml(FIELD, POND).replace("20.", "20,"), "Long Acre.*write each corner"),
        (kml(FIELD, POND).replace("Polygon", "LineString"), "no polygon"),
        (qgc_plan().replace("10.0,", "null,", 1), "fence polygon 1: a latitude"),
        ("10.0 20.0\n10.1\n", "line 2"),
        (fence_list((5001, 4, (10, 20))), "item 0 has 1 of its 4 corners"),
    ],
    ids=range(7),
)
def test_a_refusal_names_the_feature(saved, text, cause):
    with pytest.raises(ScenarioError, match=cause):
        read_area(saved(text), 10)


def test_a_plot_in_a_field_is_merged():
    area = read_area(FLIGHTS / "plot-in-field.geojson", 10)
    assert set(area.cells) == cells(0, 0, 10, 6) and len(area.fields) == 1
    assert "feature 2 lies inside feature 1" in area.warnings[0]


def test_a_hole_is_filled_only_by_what_lies_within_it(saved):
    over = geojson([FIELD, POND], [box(10, 5, 60, 30)])
    assert set(read_area(saved(over), 10).cells) == AROUND_THE_POND
    assert len(read_area(saved(geojson([FIELD, POND], [POND])), 10).cells) == 40


def test_a_survey_is_cut_to_its_fence_and_a_tiny_field_is_named(saved):
    area = read_area(saved(qgc_plan([SURVEY], box(-9, -9, 61, 99))), 10)
    assert set(area.cells) == AROUND_THE_POND & cells(0, 0, 6, 5)
    area = read_area(saved(geojson([FIELD], [box(100, 0, 104, 4)])), 10)
    assert "no cell fits in feature 2" in area.warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--drones", 2], []])
def test_two_fields_get_a_drone_each(cli, tmp_path, options):
    done = cli("plan", FLIGHTS / "two-fields.geojson", "--out", "plan", "--method", "dls", *options)
    assert (done.returncode, done.stderr) == (0, "")
    plan = json.loads((tmp_path / "plan/plan.json").read_text())
    assert plan["cells"] == 72
    assert [len(set(map(tuple, tour))) for tour in plan["tours"]] == [60, 12]


@pytest.mark.parametrize("method", ["lkh-d", "dls"])
@pytest.mark.parametrize(("drones", "start"), [(1, None), (2, None), (5, None), (2, (5, 5))])
def test_any_number_of_drones_covers_every_field(saved, drones, start, method):
    fields = [FIELD], [box(200, 100, 240.02, 130.02)], [box(0, 90, 30.02, 110.02)]
    area = read_area(saved(geojson(*fields, start=start)), 10)
    planned = plan_tours(area, 10, drones, method, effort=0.01)
    assert len(area.cells) == 40 + 12 + 6 and not planned.unreachable
    assert {cell for tour in planned.tours for cell in tour} >= set(area.cells)
    for tour in planned.tours:
        assert all(max(abs(a[0] - b[0]), abs(a[1] - b[1])) == 1 for a, b in pairwise(tour))


def test_a_crossing_goes_round_an_obstacle_and_never_into_a_hole(saved):
    rings = {"1": FIELD, "2": box(150, 0, 180.02, 30.02), "!3": box(100, -100, 120, 40)}
    text = "".join(f"{name}\n{lines(ring)}END\n" for name, ring in rings.items())
    area = read_area(saved(f"farm\n{text}END\n"), 10)
    (tour,) = plan_tours(area, 10, 1, effort=0.01).tours
    assert set(tour) >= set(area.cells) and not set(tour) & cells(10, -10, 12, 4)
    island = read_area(
        saved(geojson([FIELD, box(12, 12, 58, 38)], [box(29.9, 19.9, 40.1, 30.1)])), 10
    )
    assert plan_tours(island, 10, 1, effort=0.01).unreachable == [(3, 2)]
