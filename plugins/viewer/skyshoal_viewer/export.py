"""`skyshoal export`: tables as CSV or Parquet, a part at a time, and the choice of format."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal import Result, ScenarioError
from skyshoal.errors import suggest
from skyshoal_common.groups import vehicle_groups
from skyshoal_viewer.recording import AXES, Columns, located_states, vehicle_backends
from skyshoal_viewer.staging import staged

_ROWS_A_GROUP = 200_000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")


def export_run(
    result: Result, format: str, out: Path | None = None, tables: Sequence[str] = ()
) -> list[Path]:
    """Returns the files that it wrote."""
    stems = _stems(result)
    for name in tables:
        if format not in _WRITERS:
            raise ScenarioError(f"--table: has no meaning for {format}. Remove it.")
        if name not in stems:
            raise ScenarioError(f"--table: no table {name!r}. {suggest(name, list(stems))}")
    files = {name: f"{stems[name]}.{format}" for name in tables or stems}
    folder = out or result.folder / "export"
    expected = [files[name] for name in tables or ["vehicles", "states"] if format in _WRITERS]
    with staged(folder, expected, default=out is None) as scratch:
        if format in _WRITERS:
            written = list(_write_tables(result, format, scratch, files, chosen=bool(tables)))
        else:
            written = _write_tracks(result, format, scratch)
    return [folder / path.relative_to(scratch) for path in written]


def _stems(result: Result) -> dict[str, str]:
    """By table, a name for its file."""
    stems: dict[str, str] = {}
    for name in ["vehicles", *result.tables]:
        stem = re.sub(r"[^\w-]", "-", name)[:100]
        stems[name] = stem + f"-{len(stems)}" * (stem in stems.values())
    return stems


def _write_tables(
    result: Result, format: str, out: Path, files: Mapping[str, str], chosen: bool
) -> Iterator[Path]:
    for name, file in files.items():
        # A plugin's table begins with an empty part, from which no column's type can be told.
        parts = (part for part in _parts(result, name) if len(next(iter(part.values()))))
        if first := next(parts, None):
            _WRITERS[format](out / file, itertools.chain([first], parts))
            yield out / file
        elif chosen:
            raise ScenarioError(f"--table: {result.folder} recorded no {name}")


def _write_tracks(result: Result, format: str, out: Path) -> list[Path]:
    if format == "kml":
        from skyshoal_viewer.kml import write_kml

        return [write_kml(result, out / "tracks.kml")]
    if format == "tlog":
        from skyshoal_viewer.tlog import write_tlogs

        return write_tlogs(result, out)
    from skyshoal_viewer.rosbag import write_rosbag

    return write_rosbag(result, out / "rosbag")


def _parts(result: Result, name: str) -> Iterator[Columns]:
    if name == "vehicles":
        return iter([_vehicles(result)] if result.vehicles else [])
    return located_states(result) if name == "states" else result.table_parts(name)


def _vehicles(result: Result) -> Columns:
    """The summary's entry for each."""
    ids, entries = np.array(list(result.vehicles)), result.vehicles.values()
    positions = np.array([entry["position"] for entry in entries], float)
    return {
        "vehicle": ids,
        "backend": np.array(vehicle_backends(result.scenario), object)[ids - 1],
        **dict(zip(AXES, positions.T, strict=True)),
        **{key: np.array([e[key] for e in entries], float) for key in ("distance", "energy")},
        "result": np.array([json.dumps(entry["result"]) for entry in entries], object),
        "group": np.array(vehicle_groups(result.scenario), object)[ids - 1],
    }


def _write_csv(path: Path, parts: Iterable[Columns]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for number, part in enumerate(parts):
            if not number:
                writer.writerow(map(_as_text, part))
            writer.writerows(zip(*map(_cells, part.values()), strict=True))


def _cells(values: NDArray[Any]) -> list[Any]:
    if values.dtype.hasobject:
        cells = values.tolist()
        texts = {text: _as_text(text) for text in set(cells)}
        return list(map(texts.__getitem__, cells))
    # Each distinct number is spelled once: a broadcast repeats most of its row for each receiver.
    distinct, places = np.unique(values, return_inverse=True)
    spelled = np.where(np.isnan(distinct), "", distinct.astype(str)).astype(object)
    return list(spelled[places].tolist())


def _as_text(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. An apostrophe stops it."""
    return f"'{text}" if _FORMULA.match(text) and not re.fullmatch(r"-\d+(\.\d+)?", text) else text


def _write_parquet(path: Path, parts: Iterable[Columns]) -> None:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetWriter
    except ImportError:
        raise ScenarioError("Parquet needs pyarrow: pip install pyarrow") from None

    tables = map(pyarrow.table, parts)
    group = [next(tables)]
    rows = len(group[0])
    with ParquetWriter(path, group[0].schema, compression="zstd") as writer:
        for table in tables:
            if rows >= _ROWS_A_GROUP:
                writer.write_table(pyarrow.concat_tables(group))
                group, rows = [], 0
            group.append(table)
            rows += len(table)
        writer.write_table(pyarrow.concat_tables(group))


_WRITERS = {"csv": _write_csv, "parquet": _write_parquet}
