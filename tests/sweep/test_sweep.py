import re
import shutil
import signal
import subprocess
import sys

import pytest
from scipy import stats

from skyshoal import BackendError, Result, Scenario, ScenarioError
from skyshoal_sweep import sweep
from skyshoal_sweep.grid import Grid

pytestmark = pytest.mark.slow

LOSS, MODE = "networks.air.loss", "vehicles.0.params.mode"


def test_rows_are_the_runs_and_means_follow_the_loss(study, cli, run):
    done = cli("sweep", study.folder, "--vary", f"{LOSS}=0,0.3", "--seeds", 6, "--out", study.out)
    assert done.returncode == 0 and "12 of 12 runs" in done.stderr
    rows = study.table()
    expected = [(loss, str(seed)) for loss in ("0", "0.3") for seed in range(10, 16)]
    assert [(row[LOSS], row["seed"]) for row in rows] == expected
    alone = run(study.folder, seed=15, set={LOSS: 0.3})
    assert rows[-1]["digest"] == alone.digest == Result(study.out / rows[-1]["folder"]).digest
    assert int(rows[-1]["result.2.heard"]) == alone.results[2]["heard"]
    assert (rows[0]["air.dropped.loss"], rows[0]["mean.result.heard"]) == ("0", "50.0")

    values = [float(row["air.delivery"]) for row in rows[6:]]
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    means = {(row[LOSS], row["metric"]): row for row in study.table("means.csv")}
    mean = means["0.3", "air.delivery"]
    assert (float(mean["low"]), float(mean["high"])) == pytest.approx((low, high))
    assert float(mean["mean"]) == pytest.approx(0.7, abs=0.07)
    assert f"± {100 * (high - low) / 2:.3g}" in (study.out / "report.html").read_text()


def test_failures_are_marked_rows_and_the_rest_goes_on(study, cli):
    arguments = ("sweep", study.folder, "--vary", f"{MODE}=crash,raise,fine", "--out", study.out)
    done = cli(*arguments, "--jobs", 1)
    assert done.returncode == 1 and "2 of 3 runs failed" in done.stderr
    crashed, raised, fine = study.table()
    assert [row["status"] for row in (crashed, raised, fine)] == ["crashed", "failed", "ok"]
    assert "exited with 9" in crashed["error"] and "bad</b> luck" in raised["error"]
    assert {row[MODE] for row in study.table("means.csv")} == {"fine"}
    assert "0 to do" in cli(*arguments).stderr
    assert "2 to do" in cli(*arguments, "--retry-failed").stderr


@pytest.mark.parametrize("sign", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_sweep_resumes_and_repeats_no_finished_run(study, sign):
    first = study.start("--seeds=6", "--jobs=1")
    study.wait_until_held(1)
    with pytest.raises(ScenarioError, match="another sweep"):
        sweep(study.folder, out=study.out)
    first.send_signal(sign)
    assert first.wait() != 0
    assert sign == signal.SIGKILL or len(study.table()) == 3
    study.gate.touch()
    results = sweep(study.folder, seeds=6, set=study.gated, out=study.out)
    assert results.ran == 3 and [row["status"] for row in results.rows] == ["ok"] * 6
    journal = study.journal()
    assert [journal.count(each) for each in journal[:4]] == [1, 1, 1, 2]


def test_changes_are_noticed_and_nothing_else_is_redone(study, capsys, tmp_path):
    def again(losses=(0,), folder=study.folder, **options):
        return sweep(folder, {LOSS: losses}, out=study.out, jobs=1, **options)

    assert again().ran == 1
    assert again((0, 0.5), seeds=2).ran == 3
    moved = shutil.copytree(study.folder, tmp_path / "moved")
    (moved / "scenario.toml").write_text("# A remark.\n" + (moved / "scenario.toml").read_text())
    assert again(folder=moved).ran == 0
    edits = {"mission.py": "\nCOUNT = COUNT + 1", "tuning.py": "0", "word.txt": "!"}
    for name, more in (edits | {"scenario.toml": "spacing = 9"}).items():
        with (study.folder / name).open("a") as file:
            file.write(more)
        capsys.readouterr()
        results = again()
        assert results.ran == 1
        assert f"sweep: {name.replace('scenario.toml', 'the scenario')}." in capsys.readouterr().err
    assert results.rows[0]["result.1.heard"] == 501


def test_one_runs_globals_never_reach_the_next(study):
    (study.folder / "shelf").mkdir()
    (study.folder / "shelf/box.py").write_text("seen = []")
    (study.folder / "mission.py").write_text(
        "import tuning\nfrom shelf import box\n"
        "async def ping(me):\n"
        "    box.seen.append(me.id)\n"
        "    tuning.COUNT += 1\n"
        "    return [len(box.seen), tuning.COUNT]\n"
    )
    rows = sweep(study.folder, seeds=3, jobs=1, out=study.out, set=["vehicles.0.count=1"]).rows
    assert [row["result.1"] for row in rows] == [[1, 51]] * 3


def test_an_edit_to_an_installed_agent_is_noticed(study, monkeypatch):
    monkeypatch.syspath_prepend(study.folder)
    module = study.folder / "installed_for_sweep.py"
    scenario = Scenario(vehicles=[{"agent": "installed_for_sweep:agent"}])
    for answer in ("1", "22"):
        module.write_text(f"async def agent(me): return {answer}")
        assert sweep(scenario, out=study.out).rows[0]["result.1"] == int(answer)


def test_an_edit_during_the_sweep_stops_it_before_results_mix(study):
    process = study.start("--seeds=6", "--jobs=1")
    study.wait_until_held(1)
    (study.folder / "tuning.py").write_text("COUNT = 1")
    study.gate.touch()
    assert "tuning.py changed during" in process.communicate()[1] and process.returncode == 1
    assert [row["result.1.heard"] for row in study.table()] == ["50"] * 3


def test_a_script_can_sweep_its_own_agent(tmp_path):
    script = (
        "import skyshoal, skyshoal_sweep\n"
        "async def agent(me, n=0): return n * n\n"
        "{}:\n"
        "    scenario = skyshoal.Scenario(vehicles=[dict(agent=agent)])\n"
        "    vary = {{'vehicles.0.params.n': range(3)}}\n"
        "    done = skyshoal_sweep.sweep(scenario, vary, out='out', recordings=False)\n"
        "    print(done.ran, [row['result.1'] for row in done.rows], 'out/results.csv')\n"
    )

    def python(guard):
        (tmp_path / "study.py").write_text(script.format(guard))
        command = [sys.executable, "study.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "guard it" in python("if True").stderr
    assert python("if __name__ == '__main__'").stdout.startswith("3 [0, 1, 4]")
    assert python("if __name__ == '__main__'").stdout.startswith("0 [0, 1, 4]")
    assert not list(tmp_path.rglob("*.mcap"))


def test_hardware_is_never_swept(study, monkeypatch):
    (study.folder / "armed.py").write_text(
        "import attrs\nfrom skyshoal import backend, hooks\n"
        "Settings = attrs.make_class('Settings', {})\n"
        "class Radio(backend.Network):\n"
        "    hardware = True\n"
        "    def send(self, packets): raise SystemExit\n"
        "@hooks.hookimpl\n"
        "def skyshoal_networks(): return [hooks.Backend('real', '', Radio, Settings)]\n"
    )
    (info := study.folder / "armed-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: armed\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[skyshoal]\narmed = armed\n")
    monkeypatch.setenv("PYTHONPATH", str(study.folder))
    process = study.start("--vary=networks.air.backend=real")
    assert "cannot be swept" in process.communicate()[1] and process.returncode == 2
    assert study.journal() == study.table() == []


HOSTILE = [
    "=1+1",
    " @SUM(A1)",
    "</script><img src=x onerror=document.title='hit'>",
    "{{7*7}}'\",é\n",
]


def test_users_text_stays_text_in_the_table(study):
    sweep(study.folder, {MODE: HOSTILE, "vehicles.0.heading": [-1]}, out=study.out)
    rows = study.table()
    safe = ["'=1+1", "' @SUM(A1)", *HOSTILE[2:]]
    assert [row[MODE] for row in rows] == [row["result.1.mode"] for row in rows] == safe
    assert rows[0]["vehicles.0.heading"] == "-1"


@pytest.mark.needs("chromium")
def test_the_page_draws_its_charts_and_users_text_stays_text(study, tmp_path):
    vary = {MODE: [*HOSTILE, "<b>x</b>", "raise"], LOSS: [0, 0.5]}
    sweep(study.folder, vary, out=study.out, seeds=2)
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'browser'}"]
    command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--dump-dom", (study.out / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "<title>Sweep of project</title>" in page and 'class="yerror"' in page
    legends = re.findall(
        r'<text class="legendtext"(?: [\w-]+="[^"]*")*>(.*?)</text>', page, re.DOTALL
    )
    assert any("&lt;b&gt;x&lt;/b&gt;" in legend for legend in legends)
    assert "&lt;b&gt;bad&lt;/b&gt; luck</td>" in page and ">{{7*7}}" in page


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (f"{LOSS} = 0, 1e-1,", [0, 0.1]),
        (f"{LOSS}=,0.5", [None, 0.5]),
        ("vehicles.0.position=[0,0,1],[2,0,3]", [[0, 0, 1], [2, 0, 3]]),
        (f'{MODE}="a,b","c"', ["a,b", "c"]),
        ("vehicles.0.backend=static, rover,", ["static", "rover"]),
    ],
)
def test_values_are_read_as_people_write_them(study, text, values):
    grid = Grid(Scenario.load(study.folder), [text], 1, study.out)
    assert [value for variant in grid.variants for value in variant.values.values()] == values


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": ["networks.air.los=0,1"]}, "Did you mean 'loss'"),
        ({"vary": [f"{LOSS}=0,2"]}, "at most 1"),
        ({"vary": [LOSS]}, "KEY=A,B"),
        ({"vary": [f"{LOSS}="]}, "one or more"),
        ({"vary": [f"{LOSS}=0,0"]}, "each once"),
        ({"vary": [f"{LOSS}=0", f"{LOSS}=1"]}, "twice"),
        ({"vary": {LOSS: 0.5}}, "a list"),
        ({"vary": ["seed=1,2"]}, "--seeds"),
        ({"vary": {"inbox": range(200), "duration": range(200)}}, "limit"),
        ({"seeds": 0}, "at least one"),
        ({"seeds": 10**12}, "limit"),
        ({"jobs": 0}, "--jobs"),
        ({"set": {"vehicles.0.agent": lambda me: None}}, "async def"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(study, options, message):
    with pytest.raises(ScenarioError, match=message):
        sweep(study.folder, out=study.out, **options)
    assert not study.out.exists()


def test_a_folder_of_other_files_is_left_alone(study):
    with pytest.raises(ScenarioError, match="other files"):
        sweep(study.folder, out=study.folder)
    assert not (study.folder / "sweep.json").exists()


def test_a_full_or_broken_folder_is_a_plain_error(study):
    sweep(study.folder, out=study.out)
    (study.out / "results.csv").unlink()
    (study.out / "results.csv").mkdir()
    with pytest.raises(BackendError, match="cannot write"):
        sweep(study.folder, out=study.out)
