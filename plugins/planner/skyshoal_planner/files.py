"""What area and mission files share: their text, and JSON checked against a type."""

import json
from pathlib import Path
from typing import Any

import msgspec

from skyshoal import ScenarioError

_MOST_BYTES = 10_000_000


def read_text(path: Path) -> str:
    """Errors here leave it to the caller to name the file."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ScenarioError("over the limit of 10 MB")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ScenarioError("not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ScenarioError(error.strerror) from None
    if not text.strip():
        raise ScenarioError("it is empty")
    return text


def is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def parse_json(text: str, kind: Any, name: str) -> Any:
    try:
        # Unlike msgspec's own parser, this one gives the line of a fault, and takes NaN.
        return msgspec.convert(json.loads(text), kind, strict=False)
    except (ValueError, OverflowError, RecursionError) as error:
        raise ScenarioError(f"not valid {name}: {error}. Mend it, or export it again.") from None
