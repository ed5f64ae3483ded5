"""The page, driven in headless Chromium as a person would drive it, and judged by its pixels."""

import asyncio
import functools
import http.server
import json
import re
import threading
from xml.etree import ElementTree

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.select import Select

import skyshoal
from skyshoal_viewer.report.document import write_report

pytestmark = [pytest.mark.needs("chromium", "chromedriver"), pytest.mark.slow]


def page_time(browser):
    return float(browser.text("#time"))


def choose(browser, menu, value):
    Select(browser.find(menu)).select_by_value(value)


def type_setting(browser, name, text, then=Keys.ENTER):
    field = browser.find(f"input[name={name}]")
    field.click()
    field.send_keys(Keys.CONTROL, "a")
    field.send_keys(text or Keys.DELETE, then)


def drawn_links(browser):
    """Of the chatter's vehicles: 1 is in the south-west, 2 east of it and 3 north of it."""
    picture = browser.look()
    *west, two = picture.vehicles()
    three, one = sorted(west, key=lambda point: point[1])
    pairs = {"1-2": (one, two), "1-3": (one, three), "2-3": (two, three)}
    return {name for name, ends in pairs.items() if picture.joins(*ends)}


@pytest.fixture
def live(browser, serve, chatter, tmp_path):
    """The chatter, paused at time zero, with its page open."""
    served = serve("run", chatter, "--view", "--view-paused", "--out", tmp_path / "live", "-q")
    browser.open(served.url)
    browser.until(lambda: browser.text("#status") == "paused")
    return served


def test_steering_a_live_run_leaves_no_old_lines_and_can_be_repeated(browser, live, run, tmp_path):
    every_link = {"1-2", "1-3", "2-3"}
    browser.find("#play").click()
    browser.until(lambda: drawn_links(browser) == every_link)
    browser.until(lambda: browser.text("#lag").startswith("lag "))
    assert not browser.look().has("lost")

    browser.pointer_at("map", *browser.look().vehicles()[-1]).click().perform()
    browser.until(lambda: "30.0 east" in browser.text("#state"))
    assert "baro" in browser.text("#state")
    assert "2 → 3" in browser.text("#packets")
    assert browser.text("#log").endswith("vehicle 2: ready")

    choose(browser, "#speed", "2")
    browser.until(lambda: live.frame()["speed"] == 2)
    browser.find("#radio").click()
    browser.until(lambda: drawn_links(browser) == {"1-3"} and browser.look().has("lost"))
    assert "radio_off" in browser.text(".dropped") and "radio_off" in browser.text("#packets")
    browser.find("#radio").click()
    browser.until(lambda: drawn_links(browser) == every_link and not browser.look().has("lost"))

    choose(browser, "#window", "0")
    browser.until(lambda: not browser.look().has("first network"))
    choose(browser, "#window", "1")
    type_setting(browser, "range", "45")  # 2 and 3 are 50 m apart
    browser.until(lambda: drawn_links(browser) == {"1-2", "1-3"})
    type_setting(browser, "topology", "1 > 2")
    browser.until(lambda: drawn_links(browser) == {"1-2"})
    assert "air: topology 1>2" in browser.text("#events")
    type_setting(browser, "topology", "none")
    browser.until(lambda: not any(browser.look(v).has("first network") for v in ("map", "space")))
    type_setting(browser, "topology", "")
    browser.until(lambda: drawn_links(browser) == {"1-2", "1-3"})

    browser.find("#stop").click()
    browser.switch_to.alert.accept()
    assert live.process.wait(60) == 0
    browser.until(lambda: "The run has ended" in browser.text("#message"))

    watched = skyshoal.Result(tmp_path / "live")
    assert browser.shows_totals_of(watched)
    actions = [(e["action"], e.get("values")) for e in watched.scenario["events"]]
    assert actions == [
        ("radio_off", None),
        ("radio_on", None),
        ("set", {"range": 45}),
        ("set", {"topology": [[1, 2]]}),
        ("set", {"topology": []}),
        ("set", {"topology": ""}),
    ]
    again = run(watched.folder, set={"duration": watched.sim_time})
    assert again.networks["air"]["dropped"] == pytest.approx(
        watched.networks["air"]["dropped"],
        abs=2,  # a stop comes before the sends of its instant, and a duration after them
    )


def test_only_enter_applies_a_setting_and_a_refusal_names_the_field(browser, live, tmp_path):
    for leaving in (Keys.ESCAPE, Keys.TAB):
        type_setting(browser, "loss", "0.5", leaving)
        browser.find("h1").click()
        assert browser.find("input[name=loss]").get_property("value") == "0"
    for name, text in [("loss", "7"), ("range", "far"), ("delay", "-1"), ("topology", "1-9")]:
        type_setting(browser, name, text)
        subject = f"{name.title()} of air: "
        browser.until(lambda subject=subject: browser.text("#message").startswith(subject))
        assert not re.search(r"event|values|\w\.[a-z]|`", browser.text("#message"))
    live.act(do="stop")
    assert live.process.wait(60) == 0
    assert skyshoal.Result(tmp_path / "live").scenario["events"] == []


def test_keys_act_after_a_click_and_no_quick_step_is_lost(browser, live):
    clicks = ActionChains(browser, duration=0).move_to_element(browser.find("#step"))
    for _ in range(6):
        clicks.click()
    clicks.send_keys(Keys.ARROW_RIGHT * 4).perform()
    browser.until(lambda: page_time(browser) == 1 and browser.text("#status") == "paused")
    assert live.frame()["time"] == 1
    browser.find("#fit").click()
    browser.press(Keys.SPACE)
    browser.until(lambda: page_time(browser) > 1.2)
    browser.press(Keys.SPACE)
    browser.until(lambda: browser.text("#status") == "paused")


def test_keys_act_in_a_replay_wherever_the_focus_is(browser, replay, square):
    replay(square, "time=5")
    browser.find("#step").click()
    browser.press(Keys.ARROW_RIGHT * 5, Keys.ARROW_LEFT)
    browser.until(lambda: page_time(browser) == 5.5)
    choose(browser, "#speed", "2")
    browser.press(Keys.ARROW_LEFT)
    browser.until(lambda: page_time(browser) == 5.4)
    browser.find("#play").click()
    browser.until(lambda: page_time(browser) > 5.6)
    browser.press(Keys.SPACE)  # once, and not again for the button under the focus
    browser.until(lambda: browser.text("#play") == "Play")


@pytest.mark.parametrize("view", ["map", "space"])
def test_a_moved_view_stays_while_the_run_goes_on(browser, live, view):
    def vehicles():
        return np.array(browser.look(view).vehicles())

    def near(points):
        return vehicles().shape == points.shape and np.abs(vehicles() - points).max() < 4

    browser.find("#play").click()
    browser.until(lambda: page_time(browser) > 0.3)
    fitted = vehicles()
    browser.pointer_at(view, 200, 60).click_and_hold().move_by_offset(-20, 25).release().perform()
    browser.until(lambda: not near(fitted))
    if view == "map":
        assert near(fitted + np.array([-20, 25]))
    width = np.ptp(vehicles()[:, 0])
    wheel = ScrollOrigin.from_element(browser.find(f"#{view}"))
    ActionChains(browser).scroll_from_origin(wheel, 0, 200).perform()
    browser.until(lambda: np.ptp(vehicles()[:, 0]) < 0.8 * width)
    moved, then = vehicles(), page_time(browser)
    browser.until(lambda: page_time(browser) > then + 0.3)
    assert near(moved)
    browser.find("#fit").click()
    browser.until(lambda: not near(moved))


def test_a_moved_view_stays_through_a_replays_steps(browser, replay, square):
    replay(square, "time=1000")
    fitted = browser.look().vehicles()
    browser.pointer_at("map", 200, 60).click_and_hold().move_by_offset(0, 50).release().perform()
    browser.press(Keys.ARROW_LEFT)
    browser.until(lambda: page_time(browser) < round(square.sim_time, 1))
    assert np.subtract(browser.look().vehicles(), fitted) == pytest.approx(
        np.tile([0, 50], (4, 1)), abs=1.5
    )


def test_a_failed_agent_is_named_live_and_in_the_replay(browser, serve, replay, chatter, tmp_path):
    agent = chatter.with_suffix(".py")
    failing = "await asyncio.sleep(1.5 if me.id == 2 else 9); raise ValueError('no <b>fuel')"
    agent.write_text(agent.read_text().replace("await asyncio.Future()", failing))
    out = tmp_path / "failed"
    browser.open(serve("run", chatter, "--view", "--view-paused", "--speed=max", "--out", out).url)
    browser.until(lambda: browser.text("#play") == "Run")
    browser.find("#play").click()
    browser.until(lambda: browser.text("#status") == "failed")
    shown = browser.find("#failure").text
    assert re.search(r"vehicle 2 failed at t = 1\.5.*ValueError: no <b>fuel", shown, re.DOTALL)
    replay(skyshoal.Result(out))
    assert browser.find("#failure").text == shown


def test_a_run_at_full_speed_ends_on_its_last_frame(browser, serve, tmp_path):
    options = ("--view", "--view-paused", "--speed=max", "--out", tmp_path / "fast", "-q")
    live = serve("run", "leader-follower", *options)
    browser.open(live.url)
    browser.until(lambda: browser.text("#play") == "Run")
    browser.find("#play").click()
    assert live.process.wait(60) == 0
    browser.until(lambda: browser.text("#status") == "ended")
    result = skyshoal.Result(tmp_path / "fast")
    assert page_time(browser) == pytest.approx(result.sim_time, abs=0.051)
    assert browser.shows_totals_of(result)
    controls = browser.find_elements("css selector", "button, select")
    working = {each.get_property("id") for each in controls if each.is_displayed()}
    assert working == {"view", "fit", "save"}
    narrow = browser.look().rgb.shape[1]
    choose(browser, "#view", "map")
    browser.until(lambda: browser.look().rgb.shape[1] > 1.5 * narrow)
    assert len(browser.look().vehicles()) == 5


def test_a_replay_with_delay_plays_to_the_summarys_totals(browser, replay, lossy):
    assert lossy.networks["air"]["in_flight"] > 0
    replay(lossy, "time=5.7")
    assert browser.totals()["air"]["in_flight"] > 0 and not browser.shows_totals_of(lossy)
    picture = browser.look()
    assert len(picture.blobs(picture.vehicle_mask(), least=4)) > 40 and picture.has("lost")
    browser.find("#play").click()
    browser.until(lambda: browser.shows_totals_of(lossy))


def test_lost_only_finds_drops_of_long_ago(browser, replay, simulate):
    async def talk(me):
        while me.id == 1:
            me.send(2, b"x")
            await asyncio.sleep(0.5)

    events = [
        {"at": at, "action": action, "vehicles": [2]}
        for at, action in [(5, "radio_off"), (25, "radio_on")]
    ]
    result = simulate(talk, backend="static", count=2, duration=450, events=events)
    replay(result, "time=450&vehicle=2")
    browser.find("#lost").click()
    browser.until(lambda: browser.text("#packets").count("radio_off") == 40)


def test_vehicles_above_each_other_and_their_networks_all_show(browser, replay, run):
    replay(run("auv-gateway", set={"duration": 101}), "time=100")
    for view in ("map", "space"):
        picture = browser.look(view)
        buoy, *others = picture.vehicles()
        assert len(others) == 4
        auvs = [max(pair, key=lambda point: point[1]) for pair in (others[:2], others[2:])]
        for vehicle in others:
            network = "first network" if vehicle in auvs else "second network"
            assert picture.joins(buoy, vehicle, network)


def test_the_address_moves_an_open_tab(browser, replay, square):
    url = replay(square)
    browser.get(f"{url}#time=35&vehicle=2")
    browser.until(lambda: page_time(browser) == 35 and "50.0 east" in browser.text("#state"))
    browser.get(f"{url}#time=soon&vehicle=9&window=3")
    browser.until(lambda: "an id from 1 to 4" in browser.text("#message"))
    assert "number of seconds" in browser.text("#message") and page_time(browser) == 35
    assert Select(browser.find("#window")).first_selected_option.text == "3 s"


def test_scrubbing_draws_vehicles_where_they_were(browser, replay, square):
    replay(square, "vehicle=2&view=map")
    states, slider = square.table("states"), browser.find("#slider")
    for time, silent in [(15, True), (25, False)]:
        offset = (time / square.sim_time - 0.5) * (slider.size["width"] - 16)
        ActionChains(browser).move_to_element_with_offset(slider, offset, 0).click().perform()
        browser.until(lambda time=time: abs(page_time(browser) - time) < 1)
        chosen = float(slider.get_property("value"))
        row = ((states["vehicle"] == 1) & (states["time"] <= chosen)).nonzero()[0][-1]
        picture = browser.look()
        # The three that stand, at 0, 50 and 150 m east and 9 m south, give the scale.
        flier, *standing = sorted(picture.vehicles(), key=lambda point: point[1])
        four, two, three = sorted(standing)
        metres = 150 / (three[0] - four[0])
        drawn = [(flier[0] - four[0]) * metres, (four[1] - flier[1]) * metres - 9]
        assert drawn == pytest.approx([states["east"][row], states["north"][row]], abs=0.5)
        assert picture.joins(four, two) != silent
        assert ("radio_off" in browser.text("#packets tr")) == silent


def test_a_saved_image_has_the_views_and_their_legend(browser, replay, square, tmp_path):
    replay(square, "time=25")
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    browser.find("#save").click()
    (image,) = browser.until(lambda: list(tmp_path.glob("swarm-25.0s.svg")))
    words = set(ElementTree.parse(image).getroot().itertext())
    assert {"<b>run& at 25.0 s", "air (last 1 s)", "lost", "radio off", "North (m)"} <= words
    browser.get(image.as_uri())
    picture = browser.screen()
    assert picture.mask("first network")[:50].any()  # the legend's key
    assert len(picture.vehicles(least=150)) >= 4


def test_names_and_log_text_stay_text(browser, replay, square, markup, tmp_path):
    replay(square, "time=1000&vehicle=4")
    browser.until(lambda: markup in browser.text("#state"))
    browser.find("#chosen").send_keys(Keys.ESCAPE)
    browser.until(lambda: markup in browser.text("#log"))
    assert browser.text("#name") == "<b>run&"
    assert not browser.find_elements("css selector", "aside img, h1 b")

    browser.get(write_report([square], tmp_path).as_uri())
    assert markup in browser.text(".log") and markup in browser.text(".vehicles")
    assert browser.text("h1").startswith("<b>run&")
    images = browser.find_elements("css selector", "img")
    assert all(image.get_property("naturalWidth") for image in images)
    assert len(images) == len(list(tmp_path.glob("figures/*.svg")))


def test_another_site_can_neither_read_nor_control_even_with_the_address(
    browser, serve, chatter, tmp_path
):
    live = serve("run", chatter, "--view", "--view-paused", "--out", tmp_path / "live", "-q")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        browser.get(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    body = json.dumps({"do": "event", "event": {"action": "kill", "vehicles": [1]}})
    reached = browser.execute_script(
        """const [url, body] = arguments, headers = { "Content-Type": "application/json" };
        return Promise.allSettled([
            fetch(url + "frame"),
            fetch(url + "act", { method: "POST", body, headers }),
            fetch(url + "act", { method: "POST", body, mode: "no-cors" }),
        ]).then((all) => all.map((each) => each.status));""",
        live.url,
        body,
    )
    assert reached == ["rejected"] * 3
    live.act(do="stop")
    assert live.process.wait(60) == 0
    assert skyshoal.Result(tmp_path / "live").scenario["events"] == []
