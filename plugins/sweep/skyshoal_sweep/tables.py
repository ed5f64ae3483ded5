"""Rows, and their text in CSV files."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@")


def columns(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float):
        return str(value)
    return getattr(value, "__name__", None) or json.dumps(value, ensure_ascii=False)


def as_csv(rows: Sequence[Row], header: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [map(_cell, header), *([_cell(row.get(key)) for key in header] for row in rows)]
    )
    return text.getvalue()


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _cell(value: Any) -> str:
    return "'" * _is_formula(value) + as_text(value)


def _is_formula(value: Any) -> bool:
    """A spreadsheet would run such text."""
    return isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
