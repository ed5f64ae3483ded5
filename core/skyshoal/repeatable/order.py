"""Orders the members of a set by their values, where their hashes differ between processes."""

import asyncio
import enum
import numbers
import weakref
from collections.abc import Collection
from itertools import chain, islice
from typing import Any

from skyshoal.asyncio_private import gathered

_NUMBERS = frozenset({int, float, bool, complex})
_PLAIN = _NUMBERS | {str, bytes, type(None)}
CACHED_HASH = "_attrs_cached_hash"
_SAMPLE = 64
_DEEPEST = 4
_first_keys: dict[int, str] = {}
"""By address. An object keeps its first key, or changing it would reorder the sets that hold it."""


class Numbered:
    """A base for objects whose hash is already the same in every run."""

    __slots__ = ()


def has_fixed_order(members: Collection[Any]) -> bool:
    """Judged by a sample, so that the cost does not grow with the set."""
    if type(next(iter(members), 0)) is str:
        return False
    sample = [*islice(members, _SAMPLE)]
    kinds = {*map(type, sample)}
    if kinds == {tuple}:
        kinds = {*map(type, chain.from_iterable(sample))}
    return kinds <= _NUMBERS or all(has_fixed_hash(member, text_too=False) for member in sample)


def has_fixed_hash(value: Any, text_too: bool) -> bool:
    """`text_too` says that the hash seed is fixed, so that only addresses vary."""
    if type(value) is int or type(value) is str:
        return text_too or type(value) is int
    if isinstance(value, tuple | frozenset):
        return all(has_fixed_hash(each, text_too) for each in value)
    if isinstance(value, numbers.Number | Numbered):
        return bool(value == value)  # the hash of NaN is its address
    if not text_too or value is None or _hashes_its_address(value):
        return False
    if isinstance(value, str | bytes | enum.Enum):
        return True
    fields = fields_of(value).values()
    return not callable(value) and all(
        type(each).__hash__ is None or has_fixed_hash(each, text_too) for each in fields
    )


def by_value(members: Collection[Any]) -> list[Any] | None:
    """None if two of them look alike."""
    if set(map(type, members)) == {str}:
        return sorted(members)
    keyed = {_first_keys.get(id(member)) or _first_key(member): member for member in members}
    if len(keyed) < len(members):  # they may have come to differ since
        keyed = {_first_key(member, anew=True): member for member in members}
    return [*map(keyed.__getitem__, sorted(keyed))] if len(keyed) == len(members) else None


def _first_key(value: Any, anew: bool = False) -> str:
    if type(value) in _PLAIN:
        return repr(value)
    if isinstance(value, tuple):
        return f"{type(value).__name__}({', '.join([_first_key(each, anew) for each in value])})"
    if not type(value).__weakrefoffset__:
        return _key(value, _DEEPEST)
    address = id(value)
    if address not in _first_keys:
        weakref.finalize(value, _first_keys.pop, address, None)
    if anew or address not in _first_keys:
        _first_keys[address] = _key(value, _DEEPEST)
    return _first_keys[address]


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
        parts = [_key(each, depth - 1) for each in fields_of(value).values()]
    return f"{type(value).__name__}({', '.join(parts)})"


def _hashes_its_address(value: Any) -> bool:
    cls: Any = type(value)
    return cls.__hash__ is object.__hash__


def fields_of(value: Any) -> dict[str, Any]:
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ())]
    fields = {name: getattr(value, name, None) for name in slots}
    fields |= getattr(value, "__dict__", {})
    return {k: v for k, v in fields.items() if not k.startswith("__") and k != CACHED_HASH}
