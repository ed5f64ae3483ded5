"""Orders the members of a set by their values, where their hashes differ between processes."""

import asyncio
import enum
import numbers
from collections.abc import Collection
from itertools import islice, pairwise
from typing import Any

from skyshoal.asyncio_private import gathered

_NUMBERS = frozenset({int, float, bool, complex})
CACHED_HASH = "_attrs_cached_hash"
_SAMPLE = 64
_DEEPEST = 4


class Numbered:
    """A base for objects whose hash is already the same in every run."""

    __slots__ = ()


def has_fixed_order(members: Collection[Any]) -> bool:
    """Judged by a sample, so that the cost does not grow with the set."""
    return _NUMBERS.issuperset(map(type, islice(members, _SAMPLE))) or all(
        has_fixed_hash(member, text_too=False) for member in islice(members, _SAMPLE)
    )


def has_fixed_hash(value: Any, text_too: bool) -> bool:
    """`text_too` says that the hash seed is fixed, so that only addresses vary."""
    if isinstance(value, tuple | frozenset):
        return all(has_fixed_hash(each, text_too) for each in value)
    if isinstance(value, numbers.Number | Numbered):
        return bool(value == value)  # the hash of NaN is its address
    if not text_too or value is None or _hashes_its_address(value):
        return False
    if isinstance(value, str | bytes | enum.Enum):
        return True
    fields = _fields(value).values()
    return not callable(value) and all(
        type(each).__hash__ is None or has_fixed_hash(each, text_too) for each in fields
    )


def by_value(members: Collection[Any]) -> list[Any] | None:
    """None if two of them look alike."""
    if set(map(type, members)) == {str}:
        return sorted(members)
    keyed = sorted(((_key(member, _DEEPEST), member) for member in members), key=lambda e: e[0])
    if any(one[0] == other[0] for one, other in pairwise(keyed)):
        return None
    return [member for _, member in keyed]


def _key(value: Any, depth: int) -> str:
    if value is None or isinstance(value, str | bytes | numbers.Number | enum.Enum):
        return repr(value)
    if isinstance(value, Numbered):
        return f"{hash(value):030}"
    if not depth:
        return ""
    if isinstance(value, tuple | list):
        parts = [_key(each, depth - 1) for each in islice(value, _SAMPLE)]
    elif isinstance(value, set | frozenset):
        parts = sorted(_key(each, depth - 1) for each in value)
    elif isinstance(value, asyncio.Future):
        parts = [_key(each, depth) for each in gathered(value)]
    elif asyncio.iscoroutine(value) and (frame := getattr(value, "cr_frame", None)):
        parts = [frame.f_code.co_qualname, *(_key(v, depth - 1) for v in frame.f_locals.values())]
    elif hasattr(value, "__qualname__"):
        parts = [value.__qualname__, _key(getattr(value, "__self__", None), depth - 1)]
    elif type(value).__module__.startswith("skyshoal."):  # these know who shares the process
        parts = [] if _hashes_its_address(value) else [repr(value)]
    else:
        parts = [_key(each, depth - 1) for each in _fields(value).values()]
    return f"{type(value).__name__}({', '.join(parts)})"


def _hashes_its_address(value: Any) -> bool:
    cls: Any = type(value)
    return cls.__hash__ is object.__hash__


def _fields(value: Any) -> dict[str, Any]:
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ())]
    fields = {name: getattr(value, name, None) for name in slots}
    fields |= getattr(value, "__dict__", {})
    return {k: v for k, v in fields.items() if not k.startswith("__") and k != CACHED_HASH}
