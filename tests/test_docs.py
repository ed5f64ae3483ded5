"""The manual's links lead somewhere, and its first pages' code runs."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from skyshoal import Scenario
from skyshoal.registry import Registry
from skyshoal.scenario import resolve

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    "page", ["docs/scenarios.md", "docs/link.md", "docs/wifi.md", "docs/world.md"]
)
def test_scenarios_check(page, tmp_path):
    (tmp_path / "s.toml").write_text(blocks(page, "toml")[0])
    assert resolve(Scenario.load(tmp_path / "s.toml"), Registry()).vehicles


@pytest.mark.parametrize("page", ["docs/scenarios.md", "docs/recording.md"])
def test_python_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(blocks(page, "python")[0])
    runpy.run_path("script.py")
    assert capsys.readouterr().out and list(tmp_path.glob("runs/*/summary.json"))


@pytest.mark.parametrize(
    ("page", "block"), [("docs/sessions.md", 0), ("docs/sessions.md", 1), ("docs/plugins.md", 1)]
)
def test_sessions_and_components_run(page, block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(blocks(page, "python")[block])
    names = runpy.run_path("script.py")
    assert "session" in names or "pytest" in names or names["result"].summary["too_high"] > 0


def test_the_readmes_agent_and_scenario_fly(tmp_path, run):
    (tmp_path / "follow.py").write_text(blocks("README.md", "python")[0])
    (tmp_path / "follow.toml").write_text(blocks("README.md", "toml")[0])
    assert run(tmp_path / "follow.toml").vehicles[5]["distance"] > 30


def test_the_api_reference_is_current():
    subprocess.run([sys.executable, ROOT / "docs/make_api.py", "--check"], check=True)


def test_nothing_tells_pip_the_bare_name():
    """It would fetch a stranger's package."""
    sources = [
        *ROOT.glob("core/**/*.py"),
        *ROOT.glob("plugins/**/*.py"),
        *ROOT.glob("plugins/**/*.tmpl"),
    ]
    bare = re.compile(r"""pip install (-\S+ )*['"]?skyshoal(\[[\w,]+\])?(?! @|[\w\[-])""")
    assert [path for path in PAGES + sources if bare.search(path.read_text())] == []
