import asyncio
import http.client
import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait

import skyshoal

MARKUP = "=1+1<img src=x onerror=window.ran=1>]]>&$\\frac$"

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
        return json.loads(self.request(f"frame?{query}")[1])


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


class Browser(webdriver.Chrome):
    def find(self, selector):
        return self.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def until(self, condition):
        wait = WebDriverWait(self, 60, 0.05, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def drawn(self, name):
        """The points of the map's marks or lines of this name, as seen from above."""
        return self.execute_script(
            """const { data = [], layout } = document.getElementById("map"), [name] = arguments;
            const marks = data.filter((trace) => trace.name === name && !trace.yaxis);
            const lines = (layout?.shapes ?? []).filter((shape) => shape.name === name);
            return [
                ...marks.flatMap(({ x, y }) => x.map((east, i) => [east, y[i]])),
                ...lines.flatMap(({ path }) => path.split(/[ML]/).slice(1))
                    .map((point) => point.split(",").map(Number)),
            ];""",
            name,
        )


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1280,1000"):
        options.add_argument(f"--{flag}")
    options.add_argument("--enable-unsafe-swiftshader")  # WebGL with no graphics card
    options.add_argument("--disable-gpu-compositing")
    # The page must work offline, so no name resolves.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with Browser(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser
