"""The live page's cost to a large run, its responsiveness, and the report of that run."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import row

import skyshoal

VEHICLES = 1000
WATCHED_SECONDS = 25
SKYSHOAL = [sys.executable, "-m", "skyshoal"]

# Records how long the page keeps a user waiting: the lateness of a timer, and the frames drawn.
PROBE = """
const probe = (window.probe = { waits: [], frames: 0 });
let last = performance.now();
setInterval(() => {
    probe.waits.push(performance.now() - last - 20);
    last = performance.now();
}, 20);
// The time is written after the views are drawn. A frame counts only if it shows a new time.
const time = document.getElementById("time");
let shown = time.textContent;
new MutationObserver(() => {
    probe.frames += time.textContent !== shown;
    shown = time.textContent;
}).observe(time, { childList: true });
"""


def flock(out, seconds, *options):
    changes = ["--set", f"vehicles.0.count={VEHICLES}", "--set", f"duration={seconds}"]
    command = [*SKYSHOAL, "run", "flock", "--quiet", "--out", out, *changes, *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def usage_of(process):
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{process.args} failed")
    return usage


def cpu_seconds(process):
    usage = usage_of(process)
    return usage.ru_utime + usage.ru_stime


def page_cpu_seconds(page):
    metrics = page.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "ProcessTime")


def report(folder):
    usage_of(flock(folder, 60))
    began = time.perf_counter()
    usage = usage_of(subprocess.Popen([*SKYSHOAL, "report", folder], stdout=subprocess.DEVNULL))
    seconds, gigabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9
    page, air = (folder / "report.html").read_text(), skyshoal.Result(folder).networks["air"]
    totals = "".join(f"<td>{air[key]:,}" for key in ("sent", "attempts", "delivered"))
    row(
        f"`report` of `flock`, {VEHICLES:,} vehicles for 60 s ({air['delivered']:,} deliveries)",
        "under 20 s, 1 GB of memory and 10 MB; the summary's totals",
        f"{seconds:.1f} s, {gigabytes:.2f} GB, {len(page) / 1e6:.1f} MB; "
        f"totals {'equal' if totals in page else 'differ'}",
        seconds < 20 and gigabytes < 1 and len(page) < 10e6 and totals in page,
    )


def live_page(folder):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    alone = cpu_seconds(flock(folder / "alone", WATCHED_SECONDS))
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-gpu", "window-size=1280,900"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as page:
        run = flock(folder / "watched", WATCHED_SECONDS, "--view", "--view-paused", "--speed=max")
        try:
            page.get(run.stderr.readline().split()[1])
            WebDriverWait(page, 120).until(lambda _: page.find_element("id", "play").text == "Run")
            page.execute_script(PROBE)
            page.execute_cdp_cmd("Performance.enable", {})
            drawing = -page_cpu_seconds(page)
            page.find_element("id", "play").click()
            began = time.perf_counter()
            watched = cpu_seconds(run)
            seconds = time.perf_counter() - began
            drawing += page_cpu_seconds(page)
        finally:
            run.kill()
        probe = page.execute_script("return probe")
    results = [skyshoal.Result(folder / name) for name in ("alone", "watched")]
    same = results[0].digest == results[1].digest
    row(
        f"`flock`, {VEHICLES:,} vehicles at full speed for {WATCHED_SECONDS} s: CPU time of "
        "the run's process with the page open in Chromium, against none",
        "under 10% more; the same digest",
        f"{watched:.2f} s against {alone:.2f} s ({watched / alone - 1:+.1%}); "
        f"by the wall clock {seconds:.1f} s against {results[0].summary['wall_time']:.1f} s; "
        f"{'same' if same else 'different'} digest",
        watched < 1.1 * alone and same,
    )
    waits = sorted(probe["waits"])
    wait = waits[int(0.95 * len(waits))]
    row(
        "That page, with no graphics card: how long it keeps input waiting, 95th percentile",
        "responsive: under 200 ms",
        f"{wait:.0f} ms (worst {waits[-1]:.0f} ms)",
        wait < 200,
    )
    rate = probe["frames"] / seconds
    row(
        "That page, drawing the map and the 3-D view: frames that show a new time",
        "10 a second or more",
        f"{rate:.1f} a second, at {1000 * drawing / probe['frames']:.0f} ms of the page's CPU each",
        rate >= 10,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(Path(scratch, "report"))
        if shutil.which("chromium") and shutil.which("chromedriver"):
            live_page(Path(scratch))
        else:
            print("| The live page | | skipped: needs chromium and chromedriver | |")
