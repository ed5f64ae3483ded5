"""Notices agents that change their files' globals, which only vehicles in one process share."""

import asyncio
import enum
import functools
import inspect
import itertools
import operator
import random
import zlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from types import FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from skyshoal.repeatable.order import fields_of

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_MOST_OBJECTS = 50_000
"""In one global. Lists of numbers and arrays count as one."""


class SharedState:
    """Compares globals with how they were, so it costs nothing while agents run."""

    def __init__(self) -> None:
        self._modules: set[str] = set()
        self._watched: list[tuple[dict[str, Any], Collection[str], dict[str, Any]]] = []

    def watch(self, namespaces: Iterable[tuple[dict[str, Any], Collection[str]]]) -> None:
        """Each comes with the names that matter in it."""
        pairs = list(namespaces)
        self._modules.update(namespace.get("__name__", "") for namespace, _ in pairs)
        self._watched += [(space, names, self._describe(space, names)) for space, names in pairs]

    def changed(self) -> Iterator[str]:
        """The file and the name of each."""
        for namespace, names, before in self._watched:
            now = self._describe(namespace, names)
            for name in before | now:
                if before.get(name) != now.get(name):
                    yield f"`{name}` in {namespace.get('__file__', 'their file')}"

    def _describe(self, namespace: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
        return {
            name: self._contents(namespace[name])
            for name in names
            if name in namespace and name[:2] != "__" and type(namespace[name]) is not ModuleType
        }

    def _contents(self, start: Any) -> list[Any]:
        """A list that compares equal for as long as nothing in `start` changes."""
        found: list[Any] = []
        seen: dict[int, Any] = {}
        pending = deque([start])
        while pending and len(seen) < _MOST_OBJECTS:
            value = pending.popleft()
            if type(value) in _ATOMS:
                found.append(value)
            elif id(value) not in seen:
                seen[id(value)] = value  # kept, so that its id is not used again
                parts = self._parts(value)
                if _ATOMS.issuperset(map(type, parts)):
                    found.append(parts)
                else:
                    found.append(len(parts))
                    pending += parts
        return found

    def _parts(self, value: Any) -> tuple[Any, ...]:
        """Libraries' objects fill caches as they are read, so only the known ones are opened."""
        if isinstance(value, type):
            if value.__module__ not in self._modules or issubclass(value, enum.Enum):
                return (id(value),)
            return tuple(member for name, member in vars(value).items() if name[:2] != "__")
        if isinstance(value, FunctionType):
            if value.__module__ not in self._modules:
                return (id(value),)
            return value.__defaults__, value.__kwdefaults__, vars(value), _enclosed(value)
        if isinstance(value, enum.Enum | np.generic):
            return (repr(value),)
        cls = type(value)
        if cls.__module__ not in self._modules and cls is not SimpleNamespace:
            return _library_parts(value)
        own = {
            name: field
            for name, field in fields_of(value).items()
            if not isinstance(getattr(cls, name, None), functools.cached_property)
        }
        return *own.values(), *_library_parts(value)


def _enclosed(function: FunctionType) -> list[Any]:
    try:
        return [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # not assigned yet
        return []


def _library_parts(value: Any) -> tuple[Any, ...]:
    match value:
        case dict():
            return *value, *value.values()
        case list() | tuple() | set() | frozenset() | deque() | bytearray():
            return tuple(value)
        case np.memmap():  # it may be far larger than the memory
            return ()
        case np.ndarray():
            return (zlib.crc32(value.tobytes()),)
        case random.Random() if not isinstance(value, random.SystemRandom):
            return value.getstate()
        case np.random.Generator():
            return (value.bit_generator.state,)
        case np.random.RandomState():
            return value.get_state()  # type: ignore[return-value]
        case itertools.count():
            return (repr(value),)
        case GeneratorType():
            return inspect.getgeneratorstate(value), dict(inspect.getgeneratorlocals(value))
        case asyncio.Event():
            return (value.is_set(),)
        case asyncio.Queue():
            return value.qsize(), "_loop" in vars(value)  # set once anything has waited on it
        case functools._lru_cache_wrapper():
            # A cache is harmless, unless it keeps one vehicle's random draw for the others.
            names = getattr(getattr(value.__wrapped__, "__code__", None), "co_names", ())
            return (value.cache_info().currsize,) if {"random", "rng"} & {*names} else ()
    return (operator.length_hint(value) if isinstance(value, Iterator) else id(value),)
