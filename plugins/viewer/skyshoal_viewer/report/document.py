"""Writes `report.html` and the figures beside it."""

import base64
import itertools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import numpy as np

import skyshoal
from skyshoal import Result
from skyshoal_viewer.recording import run_name
from skyshoal_viewer.report.compare import TrackError, share_origin, track_errors
from skyshoal_viewer.report.network_figures import labelled_networks, worst_links
from skyshoal_viewer.report.sections import SECTIONS
from skyshoal_viewer.report.study import Study
from skyshoal_viewer.report.style import STYLE, Plate
from skyshoal_viewer.report.vehicle_figures import error_plate
from skyshoal_viewer.staging import staged

_MOST_TABLE_ROWS = 1_000
# With no date in them, the same run gives the same files.
_METADATA: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def write_report(results: Sequence[Result], out: Path | None = None, pdf: bool = False) -> Path:
    """For one run, or two to compare. Returns the page's path."""
    folder = out or _default_folder(*results)
    with staged(folder, ["report.html"], replaces="figures/", default=out is None) as scratch:
        # PDFs of an earlier report are redrawn, or they would no longer match the page.
        formats = ("svg", "pdf") if pdf or (folder / "figures/tracks.pdf").exists() else ("svg",)
        page = _page(results, scratch / "figures", formats)
        (scratch / "report.html").write_text(page, encoding="utf-8", errors="replace")
    return folder / "report.html"


def _default_folder(first: Result, second: Result | None = None) -> Path:
    if second is None:
        return first.folder
    # With its digest, since runs in different places may have one name.
    return first.folder / f"against-{run_name(second)}-{(second.digest or 'crashed')[:7]}"


def _page(results: Sequence[Result], folder: Path, formats: Sequence[str]) -> str:
    """The page's text. Its figures are also saved in the folder."""
    folder.mkdir()
    names = [run_name(result) for result in results]
    if len(set(names)) < len(names):
        names = [f"{letter}: {name}" for letter, name in zip("AB", names, strict=True)]
    studies = list(map(Study, results, names))
    moved = len(studies) > 1 and share_origin(*studies)
    errors = track_errors(*studies) if len(studies) > 1 else {}
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # The caption still shows a name whose script the figures' font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figures = {name: _save(draw(studies), folder, formats) for name, draw in SECTIONS.items()}
        error_figures = _save([error_plate(studies, errors)] if errors else [], folder, formats)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("template.html").render(
        version=skyshoal.__version__,
        studies=studies,
        figures=figures,
        error_figures=error_figures,
        links=worst_links(labelled_networks(studies)),
        errors=_error_rows(errors),
        moved=moved,
        most_rows=_MOST_TABLE_ROWS,
    )


def _save(plates: Iterable[Plate], folder: Path, formats: Sequence[str]) -> list[dict[str, Any]]:
    saved = []
    for name, title, caption, figure in plates:
        for kind in formats:
            figure.savefig(folder / f"{name}.{kind}", metadata=_METADATA[kind])
        image = base64.b64encode((folder / f"{name}.svg").read_bytes()).decode()
        saved.append({"name": name, "title": title, "caption": caption, "image": image})
        figure.clear()
    return saved


def _error_rows(errors: Mapping[int, TrackError]) -> dict[str, list[float]]:
    """RMS and maximum of each measure: over all vehicles, and then for each."""
    groups = {"all": list(errors.values())} if errors else {}
    for vehicle, error in itertools.islice(errors.items(), _MOST_TABLE_ROWS):
        groups[str(vehicle)] = [error]
    rows: dict[str, list[float]] = {name: [] for name in groups}
    for name, group in groups.items():
        for measure in ("same_time", "since_launch", "off_path"):
            apart = np.concatenate([getattr(error, measure) for error in group])
            rows[name] += [
                np.sqrt(np.square(apart).sum() / max(1, len(apart))),
                apart.max(initial=0),
            ]
    return rows
