"""A run's folder repeats from its own copies, even once the originals are gone."""

import shutil

import pytest

import skyshoal
from skyshoal.record import copies

FILES = {
    "mission/s.toml": """
        [[vehicles]]
        agent = "../code/a.py:main"
        params = { route = "route.txt", note = "note.txt" }
    """,
    "mission/route.txt": "route",
    "mission/note.txt": "note",
    "mission/here.txt": "here",
    "mission/unrelated.txt": "",
    "code/a.py": """
        import sys
        from pathlib import Path
        HERE = Path(__file__).parent
        sys.path.append(str(HERE.parent / "common"))
        import shared
        async def main(me, route: Path, note):
            from kit import part
            "api.key", ".env"
            files = [route, note, "here.txt", HERE / "maps" / f"{me.id}.csv"]
            return [part.N, shared.N, *(Path(file).read_text() for file in files)]
    """,
    "code/kit/__init__.py": "",
    "code/kit/part.py": "N = 1",
    "code/maps/1.csv": "map",
    "code/api.key": "",
    "code/.env": "",
    "common/shared.py": "N = 2",
}


@pytest.fixture
def first(project, run, monkeypatch, tmp_path):
    monkeypatch.chdir(project(FILES) / "mission")
    result = run("s.toml")
    monkeypatch.chdir(tmp_path)
    assert result.results[1] == [1, 2, "route", "note", "here", "map"]
    return result


def test_it_repeats_after_a_move_with_the_originals_gone(first, run, tmp_path):
    moved = first.folder.rename(tmp_path / "moved")
    stored = {path.relative_to(moved / "files").as_posix() for path in moved.glob("files/**/*.*")}
    left_out = {"mission/s.toml", "mission/unrelated.txt", "code/api.key", "code/.env"}
    assert stored == FILES.keys() - left_out
    shutil.rmtree(tmp_path / "project")
    again = run(moved, workers=1)
    assert again.digest == first.digest and "went missing" in again.summary["warnings"][0]
    shutil.rmtree(moved)
    assert run(again.folder).digest == first.digest


def test_a_changed_original_is_named_and_not_used(first, run, project):
    assert not run(first.folder).summary["warnings"]
    project({"code/kit/part.py": "N = 5"})
    again = run(first.folder)
    assert again.digest == first.digest and "part.py changed" in again.summary["warnings"][0]


def test_a_folder_without_copies_repeats_from_its_paths(first, run, project, monkeypatch):
    (first.folder / "files.json").unlink()
    monkeypatch.chdir(project({"code/kit/part.py": "N = 5"}) / "mission")
    assert run(first.folder).results[1][0] == 5


def test_a_missing_copy_is_refused(first, run):
    (first.folder / "files/code/kit/part.py").unlink()
    with pytest.raises(skyshoal.ScenarioError, match=r"part\.py is missing"):
        run(first.folder)


def test_data_past_the_limit_is_named(project, run, monkeypatch):
    monkeypatch.setattr(copies, "MOST_DATA_BYTES", 100)
    monkeypatch.chdir(project(FILES | {"mission/route.txt": "x" * 101}) / "mission")
    result = run("s.toml")
    assert "route.txt passed the limit" in result.summary["warnings"][0]
    assert run(result.folder).digest == result.digest


def test_the_runs_of_a_sweep_share_a_large_copy(project, run, monkeypatch):
    monkeypatch.chdir(project(FILES | {"mission/route.txt": "x" * 100_000}) / "mission")
    one, other = (run("s.toml", unattended=True).folder / "files/mission/route.txt" for _ in "12")
    assert one.samefile(other) and not one.samefile("route.txt")


@pytest.mark.parametrize("agent", ["team/air/a.py:main", "team.air.a:main"])
def test_an_agent_in_a_package_repeats(project, run, agent):
    code = "from .. import rules\nfrom team import N\nasync def main(me): return rules.M + N"
    files = {"team/__init__.py": "N = 1", "team/rules.py": "M = 2", "team/air/__init__.py": ""}
    folder = project({**files, "team/air/a.py": code, "s.toml": f"[[vehicles]]\nagent = '{agent}'"})
    first = run(folder / "s.toml")
    shutil.rmtree(folder)
    assert first.results == run(first.folder).results == {1: 3}
