"""The page, driven in headless Chromium as a person would drive it."""

import functools
import http.server
import json
import threading

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import skyshoal
from skyshoal_viewer.report.document import write_report

pytestmark = pytest.mark.needs("chromium", "chromedriver")


def open_page(browser, url):
    browser.get(url)
    browser.until(lambda: browser.drawn("vehicles"))


def page_time(browser):
    return float(browser.text("#time"))


def click_vehicle(browser, vehicle):
    label = browser.find_elements("css selector", ".xy .textpoint")[vehicle - 1]
    ActionChains(browser).move_to_element(label).pause(0.2).click().perform()
    return browser.find("#chosen").get_property("value") == str(vehicle)


def set_network(browser, name, text):
    field = browser.find(f"input[name={name}]")
    field.click()
    field.send_keys(Keys.CONTROL, "a")
    field.send_keys(text or Keys.DELETE, Keys.ENTER)


def test_steering_a_live_run_shows_its_effects_and_can_be_repeated(
    browser, serve, chatter, run, tmp_path
):
    live = serve("run", chatter, "--view", "--out", tmp_path / "live", "-q")
    open_page(browser, live.url)
    browser.until(lambda: len(browser.drawn("links")) == 2 * 3)
    browser.until(lambda: browser.text("#lag").startswith("lag "))
    assert not browser.drawn("drops")

    browser.find("#play").click()
    browser.until(lambda: browser.text("#status") == "paused")
    paused_at = live.frame()["time"]
    browser.find("#step").click()
    browser.until(lambda: live.frame()["time"] == pytest.approx(paused_at + 0.1, abs=1e-9))
    browser.until(lambda: page_time(browser) == pytest.approx(paused_at + 0.1, abs=0.051))

    browser.until(lambda: click_vehicle(browser, 2))
    browser.until(lambda: "30.0 east" in browser.text("#state"))
    assert "baro" in browser.text("#state")
    assert "2 → 3" in browser.text("#packets")
    assert browser.text("#log").endswith("vehicle 2: ready")

    browser.find("#radio").click()
    browser.until(lambda: browser.text("#radio") == "Restore radio")
    browser.find("#play").click()
    browser.until(lambda: len(browser.drawn("links")) == 2 and browser.drawn("drops"))
    assert [east for east, _ in browser.drawn("links")] == [0, 0]
    browser.until(lambda: "radio_off" in browser.text(".dropped"))
    browser.until(lambda: "radio_off" in browser.text("#packets"))

    Select(browser.find("#speed")).select_by_value("2")
    browser.until(lambda: live.frame()["speed"] == 2)
    browser.find("#radio").click()
    browser.until(lambda: len(browser.drawn("links")) == 2 * 3)
    set_network(browser, "range", "45")  # 2 and 3 are 50 m apart
    browser.until(lambda: len(browser.drawn("links")) == 2 * 2)
    set_network(browser, "topology", "1 > 2")
    browser.until(lambda: [east for east, _ in browser.drawn("links")] == [0, 30])
    set_network(browser, "loss", "7")
    browser.until(lambda: "loss" in browser.text("#message"))
    set_network(browser, "topology", "")
    browser.until(lambda: len(browser.drawn("links")) == 2 * 2)

    browser.find("#stop").click()
    browser.switch_to.alert.accept()
    assert live.process.wait(60) == 0
    browser.until(lambda: "The run has ended" in browser.text("#message"))

    watched = skyshoal.Result(tmp_path / "live")
    actions = [(e["action"], e.get("values")) for e in watched.scenario["events"]]
    assert actions == [
        ("radio_off", None),
        ("radio_on", None),
        ("set", {"range": 45}),
        ("set", {"topology": [[1, 2]]}),
        ("set", {"topology": ""}),
    ]
    again = run(watched.folder, set={"duration": watched.sim_time})
    assert again.networks["air"]["dropped"] == pytest.approx(
        watched.networks["air"]["dropped"],
        abs=2,  # a stop comes before the sends of its instant, and a duration after them
    )


def test_scrubbing_a_replay_and_saving_its_image(browser, serve, square, tmp_path):
    open_page(browser, serve("view", square.folder).url + "#vehicle=2")
    states = square.table("states")
    slider = browser.find("#slider")
    for time, silent in [(15, True), (25, False), (5, False)]:
        offset = (time / square.sim_time - 0.5) * (slider.size["width"] - 16)
        ActionChains(browser).move_to_element_with_offset(slider, offset, 0).click().perform()
        chosen = float(slider.get_property("value"))
        assert chosen == pytest.approx(time, abs=1)
        browser.until(lambda chosen=chosen: abs(page_time(browser) - chosen) < 0.051)
        row = ((states["vehicle"] == 1) & (states["time"] <= chosen)).nonzero()[0][-1]
        flown = [states["east"][row], states["north"][row]]
        assert browser.drawn("vehicles")[0] == pytest.approx(flown, abs=0.01)
        assert bool(browser.drawn("silent")) == silent
        assert bool(browser.drawn("links")) != silent
        assert ("radio_off" in browser.text("#packets tr")) == silent

    browser.find("#play").click()
    browser.until(lambda: page_time(browser) > chosen + 0.5)
    browser.find("#play").click()
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    browser.find("#save").click()
    (image,) = browser.until(lambda: list(tmp_path.glob("swarm-*.svg")))
    browser.until(lambda: "North (m)" in image.read_text())


def test_large_swarms_are_drawn(browser, serve, lossy, run):
    open_page(browser, serve("view", lossy.folder).url + "#time=5")
    assert len(browser.drawn("vehicles")) == 50
    assert browser.drawn("links") and browser.drawn("lost")

    huge = run("flock", set={"vehicles.0.count": 400, "duration": 0.3})
    open_page(browser, serve("view", huge.folder).url + "#time=0.3")
    assert len(browser.drawn("vehicles")) == 400 and len(browser.drawn("links")) == 2 * 2000
    assert browser.find("#map canvas") and not browser.find_elements("css selector", ".no-webgl")


def test_names_and_log_text_stay_text(browser, serve, square, markup, tmp_path):
    open_page(browser, serve("view", square.folder).url + "#time=1000&vehicle=4")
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
