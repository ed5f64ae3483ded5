"""Where reports and exports go, and whose files they may replace."""

import shutil

import pytest

from skyshoal import Result, ScenarioError
from skyshoal_viewer.export import export_run
from skyshoal_viewer.report import document
from skyshoal_viewer.report.document import write_report
from skyshoal_viewer.report.vehicle_figures import series_plates
from skyshoal_viewer.staging import staged

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def few_figures(monkeypatch):
    monkeypatch.setattr(document, "SECTIONS", {"Vehicles": series_plates, "Networks": lambda _: []})


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("format", "name"),
    [
        (None, "report.html"),
        (None, "figures/series-1-1-1-img-src-x-onerror-window-ran-1-frac.svg"),
        ("csv", "vehicles.csv"),
        ("csv", "logs.csv"),
        ("kml", "tracks.kml"),
        ("tlog", "vehicle-2.tlog"),
    ],
)
def test_my_own_files_are_safe(square, tmp_path, format, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ScenarioError, match=f"{name} exists already"):
        export_run(square, format, tmp_path) if format else write_report([square], tmp_path)
    assert files(tmp_path) == {tmp_path / name: b"mine"}


def test_earlier_output_is_replaced_unless_it_was_edited(square, simulate, tmp_path):
    out, quiet = tmp_path / "out", simulate("idle", duration=1)
    write_report([square], out)
    (out / "figures/mine.svg").write_text("mine")
    page = write_report([quiet], out)
    assert quiet.digest in page.read_text()
    assert [path.name for path in out.glob("figures/*")] == ["mine.svg"]
    page.write_text("my notes")
    with pytest.raises(ScenarioError, match="was edited"):
        write_report([quiet], out)


def test_a_record_cannot_name_files_outside_its_folder(tmp_path):
    out = tmp_path / "out"
    with staged(out) as scratch:
        (scratch / "a").write_text("same")
    (tmp_path / "a").write_text("same")
    (out / "figures").mkdir()
    (record,) = out.glob(".*.json")
    record.write_text(record.read_text().replace('"a"', '"figures/../../a"'))
    with staged(out, replaces="figures/"):
        pass
    assert (tmp_path / "a").exists()


def test_a_comparison_has_a_report_of_its_own(square, simulate, tmp_path):
    first = Result(shutil.copytree(square.folder, tmp_path / "first"))
    (first.folder / "report.html").write_text("from a version that kept no record")
    own = write_report([first]).read_text()
    second = simulate("idle", duration=9, events=[{"at": 3, "action": "kill", "vehicles": [1]}])
    compared = write_report([first, second]).read_text()
    assert (first.folder / "report.html").read_text() == own and first.digest in own
    assert "Radio cut: vehicle 2" in compared and "Killed: vehicle 1" in compared
