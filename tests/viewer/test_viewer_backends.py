"""The page on every example, and on the backends that are outside programs."""

import pytest

import skyshoal
from skyshoal.backend import nanoseconds
from skyshoal.registry import Registry
from skyshoal_viewer.replay import Replay
from skyshoal_viewer.report.document import write_report
from skyshoal_viewer.scene import Query

needs, unpackaged = pytest.mark.needs, pytest.mark.unpackaged
pytestmark = [needs("chromium", "chromedriver"), pytest.mark.slow]

EXAMPLES_NEED = {
    "formation-autopilots": [needs("X-Plane stand-in")],
    "range-sweep": [needs("ns-3")],
    "manet": [needs("ns-3")],
    "mixed-radios": [needs("gnuradio-config-info")],
}
SECONDS = 5.0


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=EXAMPLES_NEED.get(name, ())) for name in Registry().examples]
)
def test_an_examples_page_ends_on_its_summary(browser, replay, run, name):
    """Cut short, which also leaves packets in flight."""
    result = run(name, set={"duration": SECONDS})
    replay(result, f"time={SECONDS}")
    assert browser.shows_totals_of(result)
    assert browser.look("map").vehicle_mask().any() and browser.look("space").vehicle_mask().any()
    assert not browser.text("#message")
    # The last frame takes its totals from the summary. Those that lead up to it are counted.
    counted = Replay(result).scene.frame(nanoseconds(result.sim_time), Query())
    for network in counted["networks"]:
        totals, summary = network["totals"], result.networks[network["name"]]
        assert totals["delivered"] == summary["delivered"]
        undelivered = totals["in_flight"] + sum(totals["dropped"].values())
        assert undelivered == summary["attempts"] - summary["delivered"]


TALK = """
import asyncio

async def talk(me):
    me.every(0.1, lambda: me.send(3 - me.id, b"hello"))
    await asyncio.Future()
"""
PAIR = """
duration = 3000
networks.air.backend = "link"

[[vehicles]]
agent = "talk.py:talk"
positions = [[0, 0, 0], [30, 0, 0]]
"""


@pytest.mark.parametrize(
    "change",
    [
        pytest.param("networks.air.backend=ns3", marks=needs("ns-3")),
        pytest.param("networks.air.backend=usrp", marks=needs("gnuradio-config-info")),
        pytest.param("networks.air.backend=emane", marks=[needs("emane"), unpackaged]),
        pytest.param("vehicles.0.backend=ardupilot", marks=[needs("arducopter"), unpackaged]),
    ],
    ids=lambda change: change.partition("=")[2],
)
def test_a_backend_is_watched_replayed_and_reported(browser, serve, replay, tmp_path, change):
    def check():
        assert browser.shows_totals_of(result)
        for view in ("map", "space"):
            picture = browser.look(view)
            assert picture.joins(*picture.vehicles())

    (tmp_path / "talk.py").write_text(TALK)
    (tmp_path / "pair.toml").write_text(PAIR)
    out = tmp_path / "run"
    live = serve("run", tmp_path / "pair.toml", "--set", change, "--view", "--out", out, "-q")
    browser.open(live.url)
    browser.until(lambda: browser.totals()["air"]["delivered"] > 10)
    live.act(do="stop")
    assert live.process.wait(60) == 0
    browser.until(lambda: browser.text("#status") == "ended")
    result = skyshoal.Result(out)
    check()
    replay(result, "time=3000")
    check()
    report = write_report([result], tmp_path / "report").read_text()
    assert f"<td>{result.networks['air']['delivered']:,}" in report
