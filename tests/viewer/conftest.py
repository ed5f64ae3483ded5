import asyncio
import base64
import http.client
import io
import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

import skyshoal
from skyshoal_viewer.replay import Replay
from skyshoal_viewer.scene import Query
from skyshoal_viewer.server import PageServer

MARKUP = "=1+1<img src=x onerror=window.ran=1>]]>&$\\frac$"

COLOURS = {
    "first network": (0, 114, 178),
    "second network": (230, 159, 0),
    "lost": (207, 46, 46),
    "blocked": (122, 74, 30),
    "hop": (181, 23, 158),
    "target": (255, 123, 0),
    "found": (45, 198, 83),
    "charger": (0, 229, 212),
    "collision": (255, 31, 31),
    "near miss": (255, 183, 3),
    "zone": (255, 93, 143),
    "roof": (176, 178, 190),
}
_STOPS = np.array([(98, 174, 224), (127, 205, 187), (217, 240, 163), (255, 224, 102)])
_SCALE = [np.interp(np.arange(25), [0, 8, 16, 24], channel) for channel in _STOPS.T]
HEIGHT_COLOURS = np.array([65536, 256, 1]) @ np.floor(np.add(_SCALE, 0.5)).astype(int)
_COUNT = r"(\d[\d,]*) ([a-z_]+)"

CHATTER = """
import asyncio

async def chat(me):
    me.every(0.1, lambda: me.broadcast(b"hello"))
    me.set_velocity((0, 0.01, 0))
    me.log.info("ready")
    await asyncio.Future()
"""
SCENARIO = """
duration = 3000
networks.air = { backend = "link", range = 100, delay = 0.005 }

[[vehicles]]
agent = "chat.py:chat"
positions = [[0, 0, 10], [30, 0, 10], [0, 40, 10]]
sensors = ["baro"]
"""


@pytest.fixture(scope="session")
def markup():
    """Text that a page, an XML parser, a spreadsheet or matplotlib could take for more."""
    return MARKUP


@pytest.fixture(scope="session")
def square(tmp_path_factory):
    """1 flies three sides of a square and lands. 2 and 3 stand 50 m and 150 m east of 4, and
    4 sends to each 5 times a second over a range of 100 m. 2's radio is off from 10 s to 20 s."""

    async def fly(me):
        await me.takeoff(5)
        for corner in [(20, 0, 5), (20, 20, 5), (0, 20, 5)]:
            await me.goto(corner)
        await me.land()
        me.log.info(MARKUP)
        return MARKUP

    async def stand(me):
        await asyncio.sleep(0.1 - me.time)
        for count in range(200 if me.id == 4 else 0):
            me.send(2, bytes(10))
            me.send(3, bytes(30))
            me.record(MARKUP, count)
            await asyncio.sleep(0.2)

    scenario = skyshoal.Scenario(
        networks={"air": {"backend": "link", "range": 100, "delay": 0.02}},
        vehicles=[
            {"agent": fly, "sensors": ["baro"]},
            {"agent": stand, "backend": "static", "positions": [[x, -9, 0] for x in (50, 150, 0)]},
        ],
        events=[
            {"at": 10, "action": "radio_off", "vehicles": [2]},
            {"at": 20, "action": "radio_on", "vehicles": [2]},
        ],
    )
    return skyshoal.run(scenario, out=tmp_path_factory.mktemp("square") / "<b>run&")


@pytest.fixture(scope="session")
def lossy(tmp_path_factory):
    """Broadcasts with every kind of fate: delivered, dropped, queued and on the way at the end."""
    changes = {"model": "path_loss", "power_dbm": -5, "shadowing_db": 4, "bitrate": 1500}
    changes |= {"delay": 0.3, "jitter": 0.2, "loss": 0.1}
    changes = {f"networks.air.{key}": value for key, value in changes.items()}
    changes |= {"duration": 6, "vehicles.0.count": 50}
    return skyshoal.run("flock", set=changes, out=tmp_path_factory.mktemp("lossy"))


@pytest.fixture
def chatter(tmp_path):
    (tmp_path / "chat.py").write_text(CHATTER)
    (tmp_path / "chat.toml").write_text(SCENARIO)
    return tmp_path / "chat.toml"


def decode(text):
    """What the server sent, with its arrays as flat lists."""

    def array(value):
        if "float32" not in value:
            return value
        return np.frombuffer(base64.b64decode(value["float32"]), "<f4").tolist()

    return json.loads(text, object_hook=array)


@pytest.fixture(scope="session")
def frame_of():
    return lambda result, **query: decode(Replay(result).frame(Query(**query)))


class Served:
    """A `skyshoal` command that serves the page."""

    def __init__(self, process):
        self.process = process
        line = next(line for line in process.stderr if line.startswith("View: "))
        self.url = line.split()[1]
        self.port, self.path = urlsplit(self.url).port, urlsplit(self.url).path

    def request(self, name, body=None, headers=(), path=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Content-Type": "application/json", **dict(headers)}
        connection.request("POST" if body else "GET", (path or self.path) + name, body, headers)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    def act(self, **request):
        return self.request("act", json.dumps(request))

    def frame(self, query=""):
        return decode(self.request(f"frame?{query}")[1])


@pytest.fixture
def serve():
    with ExitStack() as cleanup:

        def serve(*arguments):
            command = [sys.executable, "-m", "skyshoal", *map(str, arguments)]
            process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return Served(process)

        yield serve


@pytest.fixture
def replay(browser):
    """Opens a result's replay, served from this process."""
    with ExitStack() as cleanup:

        def replay(result, address=""):
            server = PageServer(Replay(result))
            server.start()
            cleanup.callback(server.stop)
            browser.open(f"{server.url}#{address}")
            return server.url

        yield replay
        browser.get("about:blank")


class Browser(webdriver.Chrome):
    def find(self, selector):
        return self.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def until(self, condition):
        wait = WebDriverWait(self, 60, 0.1, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def open(self, url):
        self.get(url)
        self.until(lambda: self.find_elements("css selector", ".network"))

    def look(self, view="map"):
        """The pixels that a view shows now."""
        data = self.execute_script("return arguments[0].toDataURL()", self.find(f"#{view}"))
        return Picture(base64.b64decode(data.partition(",")[2]))

    def screen(self):
        return Picture(self.get_screenshot_as_png())

    def pointer_at(self, view, x, y):
        box = self.find(f"#{view}").rect
        actions = ActionChains(self, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(box["x"] + x, box["y"] + y)
        return actions

    def press(self, *keys):
        ActionChains(self).send_keys(*keys).perform()

    def totals(self):
        """What each network's card says, in the summary's terms."""

        def counts(card, selector):
            text = card.find_element("css selector", selector).get_property("textContent")
            return {word: int(n.replace(",", "")) for n, word in re.findall(_COUNT, text)}

        return {
            card.find_element("css selector", "b").get_property("textContent"): {
                "delivered": counts(card, ".delivered")["delivered"],
                "in_flight": counts(card, ".in-flight")["in"],
                "dropped": counts(card, ".dropped"),
            }
            for card in self.find_elements("css selector", ".network")
        }

    def shows_totals_of(self, result):
        keys = ("delivered", "in_flight", "dropped")
        wanted = {name: {key: net[key] for key in keys} for name, net in result.networks.items()}
        return self.totals() == wanted


class Picture:
    """Finds things in an image by their colours. Points are (x, y)."""

    def __init__(self, png):
        self.rgb = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), np.int16)

    def mask(self, colour, tolerance=26):
        return np.abs(self.rgb - COLOURS.get(colour, colour)).max(axis=2) <= tolerance

    def has(self, colour):
        return bool(self.mask(colour).any())

    def blobs(self, mask, least=12, gap=1):
        """The middles of the patches of a mask that have that many pixels, from left to right."""
        labels = ndimage.label(ndimage.binary_dilation(mask, iterations=gap))[0] * mask
        return sorted(
            ((xs.start + xs.stop) / 2, (ys.start + ys.stop) / 2)
            for number, (ys, xs) in enumerate(ndimage.find_objects(labels), 1)
            if (labels[ys, xs] == number).sum() >= least
        )

    def vehicle_mask(self):
        return np.isin(self.rgb.astype(int) @ [65536, 256, 1], HEIGHT_COLOURS)

    def vehicles(self, least=12):
        return self.blobs(self.vehicle_mask(), least, gap=3)  # an id or a fin divides a vehicle

    def joins(self, one, other, colour="first network"):
        """Whether a line of that colour, dashed or not, runs between two points."""
        near = ndimage.binary_dilation(self.mask(colour), iterations=4)
        xs, ys = np.linspace(one, other, 50)[10:40].round().astype(int).T
        return near[ys, xs].mean() > 0.8


@pytest.fixture(scope="session")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1280,1000"):
        options.add_argument(f"--{flag}")
    options.add_argument("--disable-gpu")
    # The page must work offline, so no name resolves.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with Browser(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser
