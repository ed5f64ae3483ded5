import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyshoal import ScenarioError
from skyshoal_planner.areas.reading import read_area
from skyshoal_planner.missions.items import Item
from skyshoal_planner.missions.reading import read_mission
from skyshoal_planner.missions.wpl import format_wpl, parse_wpl


def lon_lat(east, north):
    return [-78.789 + east / 81_541, 43.0008 + north / 111_093]


def box(west, south, east, north):
    return [
        lon_lat(*corner) for corner in [(west, south), (east, south), (east, north), (west, north)]
    ]


def geojson(*rings, start=None):
    shapes = [{"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]}]
    shapes += [{"type": "Point", "coordinates": [*lon_lat(*start), 0]}] if start else []
    features = [{"type": "Feature", "properties": None, "geometry": shape} for shape in shapes]
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1)


def wpl(*items):
    rows = [
        f"{n}\t0\t3\t{command}\t{p1}\t{p2}\t0\t0\t{lat:.7f}\t{lon:.7f}\t{alt}\t1"
        for n, (command, (lon, lat), alt, p1, p2) in enumerate((*item, 0, 0)[:5] for item in items)
    ]
    return "\n".join(["QGC WPL 110", *rows]) + "\n"


def polygon_items(ring):
    return [(command, corner, 5) for command, corner in zip((22, 16, 16, 21), ring, strict=True)]


FIELD, SHED = box(0, 0, 40, 30), box(13, 13, 15, 15)
FORMS = [
    "....\n.#..\nS...\n",
    geojson(FIELD, SHED, start=(2, 2)),
    wpl((16, FIELD[0], 0), *polygon_items(FIELD), *polygon_items(SHED), (20, lon_lat(2, 2), 0)),
]
SAVES = [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: "\n" + text.replace("\n", " \n\n").replace("\t", "  ").replace("S...", "s..."),
]


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "file").write_bytes(text.encode())
        return tmp_path / "file"

    return saved


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("form", FORMS, ids=["grid", "geojson", "wpl"])
def test_every_form_of_an_area_reads_alike_with_its_obstacle_inside_one_cell(saved, form, save):
    area = read_area(saved(save(form)), 10)
    assert set(area.cells) == {(x, y) for x in range(4) for y in range(3)} - {(1, 1)}
    assert area.starts == [(0, 0)]


def test_a_fence_on_the_line_between_cells_blocks_them(saved):
    area = read_area(saved(geojson(FIELD, box(19.99, 11, 20.01, 19))), 10)
    assert not {(1, 1), (2, 1)} & set(area.cells)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (geojson([FIELD[0], FIELD[2], FIELD[1], FIELD[3]]), "feature 1 crosses itself"),
        (geojson(FIELD, SHED, start=(14, 14)), "feature 2 is inside an obstacle"),
        (geojson(box(0, 0, 5000, 5000)), "limit"),
        (geojson(box(0, 0, 5, 5)), "no free cell"),
        (geojson([[500_000, 0], [500_100, 0], [500_000, 100]]), "WGS84"),
        (("." * 200 + "\n") * 200, "limit"),
        ("...\n..\n", "line 2"),
        ("..x\n", "'x' has no meaning"),
        (wpl((22, FIELD[0], 5)), "LAND"),
        (FORMS[2].replace("43.", "43°"), "line 2: '43°0008000' is not a number"),
        (FORMS[2].replace("\t", ","), "line 2: needs 12 numbers"),
        ('{"type": "Polygon"', "GeoJSON.*line 1"),
        (FORMS[1].replace('"Point"', "null"), r"features\[1\].geometry.type"),
        (FORMS[1].replace('"Point"', '"point"'), "'point'"),
        (" \n", "empty"),
    ],
    ids=range(15),
)
def test_bad_areas_name_their_cause(saved, text, cause):
    with pytest.raises(ScenarioError, match=f"file: .*{cause}"):
        read_area(saved(text), 10)


def qgc_plan():
    def item(command, place, alt, number, p1=0, p2=0):
        params = [p1, p2, 0, None, *place[::-1], alt]
        return {
            "type": "SimpleItem",
            "command": command,
            "frame": 3,
            "params": params,
            "doJumpId": number,
        }

    survey = {
        "Items": [
            item(16, lon_lat(30, 0), 8, 3, p1=2),
            item(206, [0, 0], 0, 4),
            item(16, lon_lat(30, 30), 8, 5),
        ]
    }
    items = [
        item(22, [0, 0], 8, 1),
        item(178, [0, 0], 0, 2, p1=1, p2=2),
        {"type": "ComplexItem", "complexItemType": "survey", "TransectStyleComplexItem": survey},
        item(177, [0, 0], 0, 6, p1=3, p2=1),
        item(20, [0, 0], 0, 7),
    ]
    return json.dumps({"fileType": "Plan", "mission": {"items": items}})


@settings(max_examples=300)
@given(
    st.sampled_from([*FORMS, qgc_plan()]),
    st.floats(0, 1),
    st.integers(0, 9),
    st.text('0189-.,e"[]{}\n\tnaifS#', max_size=4),
)
def test_damaged_files_are_read_or_refused_cleanly(tmp_path_factory, text, where, removed, added):
    at = int(where * len(text))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_text(text[:at] + added + text[at + removed :])
    with contextlib.suppress(ScenarioError):
        assert read_area(path, 10).cells
    with contextlib.suppress(ScenarioError):
        assert all(item.alt == item.alt for item in read_mission(path).items)


def with_one_part_changed(node, data):
    keys = list(node) if isinstance(node, dict) else range(len(node))
    key = data.draw(st.sampled_from(keys))
    if node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 5)):
        with_one_part_changed(node[key], data)
    elif data.draw(st.integers(0, 4)):
        node[key] = data.draw(st.sampled_from([None, True, "", "5", [], {}, 10**400]) | st.floats())
    else:
        del node[key]
    return node


@settings(max_examples=200)
@given(st.sampled_from([FORMS[1], qgc_plan()]), st.data())
def test_json_of_the_wrong_shape_is_refused_in_plain_words(tmp_path_factory, text, data):
    path = tmp_path_factory.getbasetemp() / "reshaped"
    path.write_text(json.dumps(with_one_part_changed(json.loads(text), data)))
    try:
        if text == FORMS[1]:
            assert read_area(path, 10).cells
        else:
            assert all(len(item.params) == 4 for item in read_mission(path).items)
    except ScenarioError as error:
        assert "Error" not in str(error)


def decimals(most, places):
    return st.integers(-most * 10**places, most * 10**places).map(lambda whole: whole / 10**places)


ITEMS = st.builds(
    Item,
    st.integers(0, 65_535),
    decimals(90, 8),
    decimals(180, 8),
    decimals(9_000, 2),
    st.tuples(*[decimals(999, 3)] * 4),
    st.integers(0, 21),
)


@given(st.lists(ITEMS, max_size=4))
def test_a_written_mission_reads_back(items):
    numbered = [item._replace(number=number) for number, item in enumerate(items)]
    assert parse_wpl(format_wpl(items)) == numbered


def test_collections_and_multi_shapes_are_opened_and_lines_ignored(saved):
    shapes = [
        {"type": "MultiPolygon", "coordinates": [[FIELD, SHED]]},
        {"type": "MultiPoint", "coordinates": [lon_lat(2, 2)]},
        {"type": "LineString", "coordinates": SHED},
    ]
    text = json.dumps({"type": "GeometryCollection", "geometries": shapes})
    assert read_area(saved(text), 10)[:4] == read_area(saved(FORMS[1]), 10)[:4]


@pytest.mark.parametrize("backend", ["multirotor", "rover"])
def test_a_plan_with_a_survey_a_jump_and_a_change_of_speed_is_flown(simulate, saved, backend):
    result = simulate("mission", backend=backend, params={"file": str(saved(qgc_plan()))})
    climb = 7 * (backend != "rover")  # to return
    assert result.results[1]["distance"] == pytest.approx(4 * 30 + 30 * 2**0.5 + climb, abs=0.1)
    assert result.results[1]["mean_speed"] < 2
    assert result.vehicles[1]["position"] == pytest.approx([0, 0, 0], abs=0.4)
    assert result.table("states")["up"].max() == pytest.approx(15 * (backend != "rover"), abs=0.3)
    assert "[206]" in result.summary["warnings"][0]
