"""What area and mission files share: their text, their numbers, and JSON checked against a type.

Errors here leave it to the caller to name the file.
"""

import json
from pathlib import Path
from typing import Any

import msgspec

from skyshoal import ScenarioError

_MOST_BYTES = 10_000_000


def check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise ScenarioError("over the limit of 10 MB")


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise ScenarioError(error.strerror) from None


def decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ScenarioError("not UTF-8 text. Save it as UTF-8.") from None
    if not text.strip():
        raise ScenarioError("it is empty")
    return text


def rows(text: str) -> list[tuple[int, list[str]]]:
    """The number and the words of each line that has more than a `#` comment."""
    lines = (line.partition("#")[0].split() for line in text.splitlines())
    return [(line, words) for line, words in enumerate(lines, 1) if words]


def number(word: str) -> float:
    """Ground stations write a decimal comma in some languages, and never group digits."""
    try:
        return float(word.replace(",", "."))
    except ValueError:
        raise ValueError(f"{word!r:.40} is not a number. Write it like -12.5.") from None


def is_json(text: str) -> bool:
    return text.lstrip().startswith("{")


def parse_json(text: str, kind: Any, name: str) -> Any:
    try:
        # Unlike msgspec's own parser, this one gives the line of a fault, and takes NaN.
        return msgspec.convert(json.loads(text), kind, strict=False)
    except (ValueError, OverflowError, RecursionError) as error:
        raise ScenarioError(f"not valid {name}: {error}. Mend it, or export it again.") from None
