"""Terrain, buildings, targets, hops and attitude, drawn from recorded tables alone."""

import asyncio
import math

import numpy as np
import pytest

import skyshoal
from skyshoal.backend import Block
from skyshoal_viewer.history import History
from skyshoal_viewer.scene import Query, Scene

in_browser = pytest.mark.needs("chromium", "chromedriver")

PLACES = [[0, 0, 40], [200, 0, 40], [200, 200, 40], [0, 200, 40]]
FIELD_OF_VIEW = 1.2


def table(name, time=0, **columns):
    columns = {"time_ns": round(time * 1e9), **columns}
    arrays = [np.array(values, ndmin=1) for values in columns.values()]
    arrays = [each.astype(object) if each.dtype.kind == "U" else each for each in arrays]
    rows = dict(zip(columns, np.broadcast_arrays(*arrays), strict=True))
    return Block(f"tables/{name}", 0, rows)


def corners(west, south, side):
    east, north = west + side, south + side
    return {"east": [west, east, east, west], "north": [south, south, north, north]}


def slope():
    """Rises 1 m for each 20 m eastward."""
    east, north = (each.ravel() for each in np.meshgrid(*[np.linspace(-40, 240, 15)] * 2))
    return table("terrain", east=east, north=north, up=east / 20)


class Dressed(skyshoal.Result):
    """A run with more tables, cameras on its vehicles, and walls in place of its range."""

    def __init__(self, result, *tables, **states):
        self.added, self.states = tables, states
        super().__init__(result.folder)
        camera = {"backend": "camera", "range": 45, "field_of_view": FIELD_OF_VIEW}
        self.scenario["sensors"]["camera"] = camera
        self.scenario["vehicles"][0]["sensors"] = ["camera"] * bool(tables)

    def blocks(self, *topics):
        yield from self.added
        for block in super().blocks(*topics):
            if "reasons" in block.columns:
                reasons = block.columns["reasons"]
                reasons[reasons == "out_of_range"] = "blocked"
            for name, value in self.states.items() if block.topic == "states" else ():
                block.columns[name] = np.full_like(block.columns[name], value)
            yield block


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Four stand on a square. 1 sends to 3, across it and out of range."""

    async def talk(me):
        await asyncio.sleep(0.5)
        if me.id == 1:
            me.send(3, b"x")
        await asyncio.sleep(3)

    scenario = skyshoal.Scenario(
        networks={"air": {"backend": "link", "range": 250}},
        vehicles=[{"agent": talk, "backend": "static", "positions": PLACES}],
    )
    return skyshoal.run(scenario, out=tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def town(plain):
    (packet,) = plain.table("sends")["packet"]
    hops = {"sender": [1, 2], "receiver": [2, 3], "outcome": "delivered"}
    meeting = {"vehicle": 1, "other": 2, "north": 170.0, "up": 30.0, "distance": 0.5}
    return Dressed(
        plain,
        slope(),
        table("buildings", building=7, ring=0, base=0.0, top=30.0, **corners(120, 40, 50)),
        table("buildings", building=7, ring=1, base=0.0, top=30.0, **corners(135, 55, 20)),
        table("zones", zone=0, base=0.0, top=math.inf, **corners(20, 110, 30)),
        table("chargers", east=60.0, north=25.0, up=3.0),
        table("targets", target=[0, 1], east=[100.0, 180.0], north=[20.0, 120.0], up=5.0),
        table("targets", 2, target=[0, 1], east=[100.0, 180.0], north=[20.0, 140.0], up=5.0),
        table("detections", 2, vehicle=1, kind=["target", "vehicle"], id=[0, 1]),
        table("encounters", 2, kind=["collision", "near_miss"], east=[70.0, 110.0], **meeting),
        table("hops", 0.6, network="air", packet=packet, **hops),
        table("hops", 0.6, network="other", packet=packet, **hops | {"receiver": 4}),
    )


def test_a_footprint_follows_the_ground_and_the_cameras_range(town, frame_of):
    vehicles = frame_of(town, time=1)["vehicles"]
    assert vehicles["ground"] == pytest.approx([0, 10, 10, 0])
    by_range, by_angle = math.sqrt(45**2 - 40**2), 30 * math.tan(FIELD_OF_VIEW / 2)
    assert vehicles["footprint"] == pytest.approx([by_range, by_angle, by_angle, by_range])


def test_a_live_history_never_forgets_the_map(town):
    history = History(most_bytes=100)
    scene = Scene(town.scenario, history)
    before = scene.frame(0, Query())["surroundings"]
    for block in town.blocks():
        history.add(block)
    frame = scene.frame(3 * 10**9, Query())
    assert frame["surroundings"] != before and len(frame["encounters"]) == 2
    assert frame["targets"]["found"].tolist() == [True, False]
    assert len(scene.surroundings.described()["buildings"][0]["rings"]) == 2


@in_browser
def test_the_map_has_everything_in_its_place(browser, replay, town):
    url = replay(town, "time=1&view=map")
    picture = browser.look()
    xs, ys = np.transpose(picture.vehicles())

    def pixel(east, north):
        return xs.min() + east * np.ptp(xs) / 200, ys.max() - north * np.ptp(ys) / 200

    def found_at(colour, *places):
        blobs = picture.blobs(picture.mask(colour, 3))
        wanted = np.array([pixel(*place) for place in places])
        return len(blobs) == len(places) and np.allclose(blobs, wanted, atol=4)

    def colour_at(east, north):
        x, y = pixel(east, north)
        return picture.rgb[round(y), round(x)]

    assert found_at("target", (100, 20), (180, 120)) and found_at("charger", (60, 25))
    assert not picture.has("collision") and not picture.has("found")
    assert colour_at(127, 63).tolist() == [176, 178, 190] != colour_at(145, 63).tolist()
    assert colour_at(10, 73).sum() < colour_at(190, 73).sum() < 3 * 245  # higher is lighter
    assert picture.joins(pixel(20, 110), pixel(50, 110), "zone")
    assert picture.joins(pixel(0, 0), pixel(200, 200), "blocked") and not picture.has("lost")
    assert colour_at(218, 3)[2] < colour_at(223, 3)[2] - 15  # a footprint of 20.5 m, in yellow

    browser.get(f"{url}#time=2&vehicle=1")
    browser.until(lambda: "blocked" in browser.text("#packets"))
    browser.find("#packets tr").click()
    browser.until(lambda: browser.text("#hops") == "Chosen packet: 1 → 2, 2 → 3")
    picture = browser.look()
    assert picture.joins(pixel(0, 0), pixel(200, 0), "hop")
    assert picture.joins(pixel(200, 0), pixel(200, 200), "hop")
    assert not picture.joins(pixel(0, 0), pixel(0, 200), "hop")
    assert found_at("found", (100, 20)) and found_at("target", (180, 140))
    assert found_at("collision", (70, 170)) and found_at("near miss", (110, 170))
    assert "vehicles 1 and 2: near miss, 0.5 m apart" in browser.text("#events")

    browser.get(f"{url}#view=3d")
    browser.until(lambda: browser.look("space").rgb.shape[1] > 800)
    for colour in ("hop", "found", "target", "charger", "collision", "near miss", "zone", "roof"):
        assert browser.look("space").has(colour) and browser.look("legend").has(colour)


@in_browser
def test_a_tower_hides_a_vehicle_until_the_view_is_turned(browser, replay, plain):
    tower = table("buildings", building=0, base=0.0, top=120.0, **corners(155, 130, 40))
    replay(Dressed(plain, tower), "view=3d")
    assert len(browser.look("space").vehicles()) == 3
    browser.pointer_at("space", 50, 50).click_and_hold().move_by_offset(0, 170).release().perform()
    browser.until(lambda: len(browser.look("space").vehicles()) == 4)


@in_browser
def test_the_sea_covers_only_the_ground_below_it(browser, replay, plain):
    replay(Dressed(plain, slope(), table("sea", up=5.0)), "view=map")
    picture = browser.look()
    xs, ys = np.transpose(picture.vehicles())
    red, _, blue = picture.rgb[round(ys.mean()) + 9, round(xs.min()) : round(xs.max())].T
    assert (blue > red).mean() == pytest.approx(0.5, abs=0.02)  # the shore is at 100 m east


@in_browser
def test_attitude_shows_in_3d(browser, replay, simulate):
    async def wait(me):
        await asyncio.sleep(0.1)

    result = simulate(wait)

    def lean(**attitude):
        """The slope of the dart's wings on the screen: positive where they rise to the right."""
        replay(Dressed(result, **attitude), "view=3d")
        ys, xs = browser.look("space").vehicle_mask().nonzero()
        return -np.corrcoef(xs, ys)[0, 1]

    away, across = 0.45, 0.45 + math.pi / 2  # from the view's first bearing
    assert lean(heading=across, pitch=0.6) > 0.3 > -0.3 > lean(heading=across, pitch=-0.6)
    assert lean(heading=away, roll=-0.6) > 0.1 > -0.1 > lean(heading=away, roll=0.6)
