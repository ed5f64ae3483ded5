import csv
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

SCENARIO = """
seed = 10
[[vehicles]]
count = 2
backend = "static"
agent = "mission.py:ping"
"""

MISSION = """
import asyncio, os, time
from pathlib import Path
from tuning import COUNT

async def ping(me, mode="fine", journal="", gate=""):
    if me.id == 1:
        print(__file__)
        if journal:
            with open(journal, "ab", buffering=0) as file:
                size = file.write(b"%.9f " % me.rng.random())
                number = file.tell() // size
            while number > 3 and not os.path.exists(gate):
                time.sleep(0.02)
    if mode == "raise":
        raise ValueError("<b>bad</b> luck")
    if mode == "crash":
        os._exit(9)
    heard = []
    me.on_packet(heard.append)
    await asyncio.sleep(1)
    for _ in range(COUNT):
        me.broadcast((Path(__file__).parent / "word.txt").read_bytes())
    await asyncio.sleep(1)
    return {"heard": len(heard), "mode": mode}
"""


@pytest.fixture
def study(tmp_path):
    """A project whose runs write a word into `journal`. With `gated`, the fourth and later ones
    then wait for `gate`, which holds a sweep part-way however slow the machine is."""
    folder = tmp_path / "project"
    folder.mkdir()
    files = {"scenario.toml": SCENARIO, "mission.py": MISSION}
    for name, text in (files | {"tuning.py": "COUNT = 50", "word.txt": "hello"}).items():
        (folder / name).write_text(text)
    study = SimpleNamespace(folder=folder, out=tmp_path / "out", gate=tmp_path / "gate")
    journal, started = tmp_path / "journal", []
    journal.touch()
    gated = [f"vehicles.0.params.journal={journal}", f"vehicles.0.params.gate={study.gate}"]
    study.gated = [*gated, "clock.patience=inf"]
    study.journal = lambda: journal.read_text().split()

    def table(name="results.csv"):
        with (study.out / name).open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def start(*arguments):
        command = [sys.executable, "-m", "skyshoal", "sweep", folder, "--out", study.out]
        command += [*(f"--set={each}" for each in study.gated), *arguments]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    def wait_until_held(at_once):
        deadline = time.monotonic() + 120
        while len(study.journal()) < 3 + at_once or len(list(study.out.glob("runs/*"))) < 3:
            assert started[-1].poll() is None, started[-1].stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.05)

    study.table, study.start, study.wait_until_held = table, start, wait_until_held
    yield study
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()
