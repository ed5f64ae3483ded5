"""Maps as people have them, against closed forms, and the errors for those that cannot work."""

import json
import shutil
import sys

import numpy as np
import osmium
import pymap3d
import pyproj
import pytest
import rasterio

import skyshoal
from skyshoal import Scenario, ScenarioError
from skyshoal.backend import world_of
from skyshoal.record import copies
from skyshoal.registry import Registry
from skyshoal.scenario import resolve
from skyshoal_world import files, terrain_files

LAT, LON = 46.5, 7.5
ORIGIN = {"lat": LAT, "lon": LON}
POINTS = np.random.default_rng(0).uniform(-900, 900, (200, 3))


def hillside(east, north):
    return 600 + 0.05 * east - 0.02 * north


def heights_at(lon, lat):
    return hillside(*pymap3d.geodetic2enu(lat, lon, 600, LAT, LON, 600)[:2])


def write_raster(path, crs="EPSG:32632", cell=20, driver="GTiff", change=None, **profile):
    transformer = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    x, y = transformer.transform(LON, LAT)
    transform = rasterio.Affine(cell, 0, x - 70.3 * cell, 0, -cell, y + 80.6 * cell)
    centres = np.meshgrid(x + (np.arange(150) - 69.8) * cell, y - (np.arange(150) - 80.1) * cell)
    heights = heights_at(*transformer.transform(*centres, direction="INVERSE"))
    if change:
        change(heights)
    shape = {"width": 150, "height": 150, "count": 1, "dtype": "float32"}
    with rasterio.open(path, "w", driver, crs=crs, transform=transform, **shape, **profile) as file:
        file.write(heights, 1)
    return path


def scenario(origin=ORIGIN, **world):
    world = {key: str(value) if hasattr(value, "suffix") else value for key, value in world.items()}
    group = {"agent": "idle", "position": [100, 0, 0]}
    return Scenario(
        duration=1, world=world, vehicles=[group], **({"origin": origin} if origin else {})
    )


def load(origin=ORIGIN, **world):
    return world_of(resolve(scenario(origin, **world), Registry()))


def assert_hillside(world, within=0.01):
    assert world.plan.origin.alt == pytest.approx(600, abs=within)
    assert world.ground(POINTS) + world.plan.origin.alt == pytest.approx(
        hillside(*POINTS.T[:2]), abs=within
    )


@pytest.mark.parametrize(
    ("crs", "cell"),
    [("EPSG:32632", 20), ("EPSG:4326", 0.0003), ("EPSG:3857", 30), ("EPSG:2056", 20)],
)
def test_a_geotiff_in_any_projection(tmp_path, crs, cell):
    world = load(terrain=write_raster(tmp_path / "Hills.TIF", crs, cell))
    assert_hillside(world)
    assert world.plan.vehicles[0].position.up == pytest.approx(5, abs=0.01)


def test_a_stated_altitude_stays(tmp_path):
    world = load(ORIGIN | {"alt": 500}, terrain=write_raster(tmp_path / "hills.tif"))
    assert world.ground([0, 0, 0]) == pytest.approx(100, abs=0.01)


def test_an_srtm_tile(tmp_path):
    lon, lat = np.meshgrid(np.linspace(7, 8, 1201), np.linspace(47, 46, 1201))
    heights_at(lon, lat).round().astype(">i2").tofile(tmp_path / "N46E007.hgt")
    assert_hillside(load(terrain=tmp_path / "N46E007.hgt", reach=1000), within=0.5)


def test_an_esri_grid_as_windows_saves_it_and_with_no_projection(tmp_path):
    path = write_raster(tmp_path / "hills.asc", driver="AAIGrid")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().upper().replace(b"\n", b"\r\n"))
    assert_hillside(load(terrain=path))
    path.with_suffix(".prj").unlink()
    shutil.move(path, path := tmp_path / "bare.asc")
    with pytest.raises(ScenarioError, match=r"bare\.asc states no projection.*terrain_crs"):
        load(terrain=path)
    assert_hillside(load(terrain=path, terrain_crs="EPSG:32632"))


@pytest.mark.parametrize(("gap", "nodata"), [(-32768, None), (-9999, None), (np.nan, None), (0, 0)])
def test_gaps_are_filled_and_reported(tmp_path, gap, nodata):
    def spoil(heights):
        heights[60:63, 40:100] = gap

    world = load(terrain=write_raster(tmp_path / "hills.tif", change=spoil, nodata=nodata))
    assert_hillside(world, within=1)
    assert "hills.tif has gaps in 0.8%" in world.warnings[0]


def square(east, north, half=10):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * half + (east, north)
    lat, lon, _ = pymap3d.enu2geodetic(*corners.T, 0, LAT, LON, 180)
    return np.column_stack([lon, lat]).tolist()


def feature(*rings, **properties):
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "Polygon", "coordinates": rings},
    }


def write_geojson(path, *features, encoding="utf-8", **members):
    path.write_text(
        json.dumps({"type": "FeatureCollection", "features": features, **members}), encoding
    )
    return path


def test_geojson_heights_as_they_are_tagged(tmp_path):
    tags = [
        ({"height": 12.5}, 12.5),
        ({"HEIGHT": "20 m"}, 20),
        ({"height": "7,5"}, 7.5),
        ({"height": "100 ft"}, 30.48),
        ({"height": "10'6\""}, 3.2),
        ({"height": None, "building:levels": "4"}, 12),
        ({"building": "yes", "height": "tall"}, 9),
        ({"height": "1,200 ft"}, 365.76),
        ({"height": "12,500"}, 12.5),
        ({"building:levels": "2;5"}, 15),
        ({"building": "no"}, 0),
        ({"building": "parking", "location": "underground"}, 0),
        ({"building": "yes", "building:levels": 0, "building:levels:underground": 2}, 0),
        ({"leisure": "pitch", "barrier": "fence", "height": 4}, 0),
        ({"leisure": "park"}, 0),
    ]
    features = [feature(square(50 * index, 0), **own) for index, (own, _) in enumerate(tags)]
    features += [
        feature(square(0, 100, 30), square(0, 100), height=5),
        {"type": "Feature", "geometry": None},
    ]
    world = load(
        buildings=write_geojson(tmp_path / "town.geojson", *features, encoding="utf-8-sig")
    )
    tops = world.surface([(50 * index + 9.9, -9.9, 0) for index in range(len(tags))])
    assert tops == pytest.approx([top for _, top in tags], abs=0.001)
    assert world.surface([(10.1, 0, 0), (0, 100, 0), (20, 100, 0)]).tolist() == [0, 0, 5]
    assert "1 of the 11 buildings" in world.warnings[0]


def test_projected_geojson_needs_its_crs(tmp_path):
    to_utm = pyproj.Transformer.from_crs("EPSG:4326", "EPSG:32632", always_xy=True)
    house = feature(list(to_utm.itransform(square(40, 30))), height=6)
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}
    world = load(buildings=write_geojson(tmp_path / "utm.json", house, crs=crs))
    assert world.buildings.boxes[0] == pytest.approx([30, 20, 50, 40], abs=0.01)
    with pytest.raises(ScenarioError, match=r"bare\.json has coordinates.*EPSG:4326"):
        load(buildings=write_geojson(tmp_path / "bare.json", house))


@pytest.mark.parametrize("name", ["town.osm", "town.osm.pbf"])
def test_an_openstreetmap_extract_with_a_courtyard(tmp_path, name):
    rings = [square(40, 0), square(0, 100, 30), square(0, 100), square(-50, 0)]
    tags = [{"building": "house", "building:levels": "2"}, {}, {}, {"leisure": "park"}]
    with osmium.SimpleWriter(str(tmp_path / name)) as writer:
        for number, place in enumerate([place for ring in rings for place in ring[:4]], 1):
            writer.add_node(osmium.osm.mutable.Node(id=number, location=place))
        for index, own in enumerate(tags):
            nodes = [4 * index + corner for corner in (1, 2, 3, 4, 1)]
            writer.add_way(osmium.osm.mutable.Way(id=index + 1, nodes=nodes, tags=own))
        members, own = (
            [("w", 2, "outer"), ("w", 3, "inner")],
            {"type": "multipolygon", "building": "yes", "height": "15"},
        )
        writer.add_relation(osmium.osm.mutable.Relation(id=1, members=members, tags=own))
    world = load(buildings=tmp_path / name)
    assert world.surface([(40, 0, 0), (20, 100, 0), (0, 100, 0), (-50, 0, 0)]).tolist() == [
        6,
        15,
        0,
        0,
    ]


def osm_text(form):
    """A house, a block whose outer ring is two ways, a silo, a cellar and a broken way."""
    sign, nodes, ways, lines = "-" * (form == "josm"), {}, [], []
    block = square(0, 100, 30)
    for ring, tags in [
        (block[:3], {}),
        (block[2:], {}),
        (square(0, 100), {}),
        (square(40, 0), {"building": "house", "height": "12 m"}),
        (square(80, 0), {"man_made": "silo", "height": "30"}),
        (square(120, 0), {"building": "parking", "location": "underground"}),
        ([*square(160, 0)[:2], None, *square(160, 0)[3:]], {"building": "yes"}),
    ]:
        line = ""
        for corner in ring:
            place = 'lon="{}" lat="{}"'.format(*corner) if corner else ""
            number = nodes.setdefault(place, len(nodes) + 1)
            line += f'<nd ref="{sign}{number}" {place * (form == "overpass geom")}/>'
        lines.append(line)
        line += "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        ways.append(f'<way id="{sign}{len(ways) + 1}">{line}</way>')
    points = [f'<node id="{sign}{number}" {place}/>' for place, number in nodes.items() if place]
    members = "".join(
        f'<member type="way" ref="{sign}{index + 1}" role="{role}">'
        f"{lines[index] * (form == 'overpass geom')}</member>"
        for index, role in enumerate(["outer", "outer", "inner"])
    )
    relation = (
        f'<relation id="{sign}1">{members}<tag k="type" v="multipolygon"/>'
        '<tag k="building" v="yes"/><tag k="building:levels" v="5"/></relation>'
    )
    deleted = f'<way id="99" action="delete">{lines[2]}<tag k="building" v="yes"/></way>'
    parts = {
        "sorted": [*points, *ways, relation],
        "josm": [*points, *ways, deleted, relation],
        "overpass": [*ways[3:], relation, *points[::-1], *ways[:3]],
        "overpass geom": [*ways[3:], relation],
    }
    return f'<osm version="0.6">{"".join(parts[form])}</osm>'


@pytest.mark.parametrize("form", ["sorted", "josm", "overpass", "overpass geom"])
def test_openstreetmap_xml_as_each_tool_saves_it(tmp_path, form):
    (tmp_path / "town.osm").write_text(osm_text(form), "utf-8-sig")
    world = load(buildings=tmp_path / "town.osm")
    assert world.surface([(east, 0, 0) for east in (40, 80, 120, 160)]).tolist() == [12, 30, 0, 0]
    assert world.surface([(0, 100, 0), (20, 100, 0)]).tolist() == [0, 15]
    (warning,) = world.warnings
    assert warning.startswith("1 of the buildings in town.osm were left out")


@pytest.mark.parametrize(
    ("key", "name", "content", "message"),
    [
        ("terrain", "gone.tif", None, "is not a file"),
        ("buildings", "gone.geojson", None, "is not a file"),
        ("terrain", "tile.hgt.zip", b"PK", "no known kind. Unpack"),
        ("terrain", "page.tif", b"<VRTDataset></VRTDataset>", "cannot be read as GTiff"),
        ("terrain", "renamed.hgt", bytes(2 * 1201**2), "must keep its name"),
        ("terrain", "empty.asc", b"", "cannot be read"),
        ("buildings", "cut.geojson", b'{"features": [', "not valid GeoJSON"),
        ("buildings", "list.geojson", b"[]", "not valid GeoJSON"),
        ("buildings", "none.geojson", b'{"features": []}', "holds no building"),
        ("buildings", "cut.osm", b"<osm", "not a valid OpenStreetMap"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, key, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ScenarioError, match=f"world.{key}: .*{name} .*{message}"):
        load(**{key: tmp_path / name})


@pytest.mark.parametrize(
    "origin", [None, {"lat": LON, "lon": LAT}, {"lat": -LAT, "lon": LON - 180}]
)
def test_a_distant_map_says_which_origin_fits(tmp_path, origin):
    terrain = write_raster(tmp_path / "hills.tif")
    buildings = write_geojson(tmp_path / "town.geojson", feature(square(0, 0)))
    for table in ({"terrain": terrain}, {"buildings": buildings}):
        with pytest.raises(
            ScenarioError, match=r"far from.*lat = 46\.(49|50)\d+, lon = 7\.(49|50)"
        ):
            load(origin, **table)


def test_a_huge_map_is_refused(tmp_path, monkeypatch):
    path = write_raster(tmp_path / "hills.tif")
    monkeypatch.setattr(terrain_files, "_MOST_CELLS", 5000)
    with pytest.raises(ScenarioError, match=r"hills\.tif has 22,500 cells.*Lower `reach`"):
        load(terrain=path)
    assert load(terrain=path, reach=500).ground([400, 0, 0]) == pytest.approx(20, abs=0.01)
    monkeypatch.setattr(files, "_MOST_BYTES", 1000)
    with pytest.raises(ScenarioError, match=r"hills\.tif has .* MB.*Cut out"):
        load(terrain=path)


def test_a_missing_reader_is_named(tmp_path, monkeypatch):
    path = write_raster(tmp_path / "hills.tif")
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(ScenarioError, match=r"pip install rasterio"):
        load(terrain=path)


def test_a_runs_folder_keeps_its_world(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "MOST_DATA_BYTES", 10)
    (maps := tmp_path / "maps").mkdir()
    terrain = write_raster(maps / "hills.asc", driver="AAIGrid")
    buildings = write_geojson(maps / "town.geojson", feature(square(100, 0), height=7))
    first = skyshoal.run(scenario(terrain=terrain, buildings=buildings), out=tmp_path / "first")
    assert first.vehicles[1]["position"][2] == pytest.approx(12, abs=0.01)
    shutil.rmtree(maps)
    shutil.move(first.folder, tmp_path / "moved")
    assert (
        skyshoal.run(tmp_path / "moved" / "scenario.toml", out=tmp_path / "again").digest
        == first.digest
    )
