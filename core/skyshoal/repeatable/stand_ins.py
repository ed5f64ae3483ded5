"""What rewritten code calls. Each gives a repeatable answer, or reports that there is none."""

import asyncio
import builtins
import pkgutil
import random
import sys
import weakref
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import BuiltinFunctionType
from typing import Any, Protocol

import numpy as np

from skyshoal.repeatable.order import by_value, has_fixed_hash, has_fixed_order

GENERATOR_MAKERS = {"random.Random", "numpy.random.default_rng", "numpy.random.RandomState"}
GENERATOR_MAKERS |= {f"numpy.random.{name}" for name in ("PCG64", "MT19937", "SeedSequence")}

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time")
_SECRETS = ("token_bytes", "token_hex", "token_urlsafe", "choice", "randbelow", "randbits")
_OUTSIDE = {f"time.{name}{unit}" for name in _CLOCKS for unit in ("", "_ns")}
_OUTSIDE |= {f"secrets.{name}" for name in _SECRETS}
_OUTSIDE |= {"datetime.datetime.now", "datetime.datetime.utcnow", "datetime.datetime.today"}
_OUTSIDE |= {"os.urandom", "os.getpid", "uuid.uuid1", "uuid.uuid4", "random.SystemRandom"}
_GLOBAL_GENERATORS = {"random": random.Random, "numpy.random": np.random.RandomState}
_MOST_TO_SORT_FOR_ONE = 256
_SETS = set, frozenset, weakref.WeakSet
_COMMON = frozenset(
    {list, tuple, dict, str, range, np.ndarray, type({}.items()), type({}.values())}
)
"""Quicker to rule out than to ask whether they are sets."""
_SET_ITERATORS = {kind.__iter__ for kind in _SETS}
_LIBRARIES = {"builtins", "collections", "itertools", "functools", "heapq", "asyncio", "numpy"}
_HASH_SEED_IS_FIXED = not sys.flags.hash_randomization


class Run(Protocol):
    """The run whose agents' code is running."""

    def vehicle(self) -> int: ...
    def generator(self, kind: type) -> Any: ...
    def report(self, what: str) -> None: ...
    def restore(self, target: Any) -> None: ...


current: Run | None = None


def _report(what: str) -> None:
    if current:
        current.report(what)


def ordered(value: Any) -> Any:
    """What to iterate over in place of `value`."""
    if type(value) in _COMMON or not isinstance(value, _SETS):
        return value
    if type(value).__iter__ not in _SET_ITERATORS or len(value) < 2 or has_fixed_order(value):
        return value
    return by_value(value) or _as_it_is(value)


def looped(value: Any) -> Any:
    """As `ordered`, for a loop, whose body may change the set."""
    if type(value) in _COMMON or (members := ordered(value)) is value:
        return value
    return _while_unchanged(value, members) if isinstance(value, set) else members


def _while_unchanged(original: set[Any], members: list[Any]) -> Iterator[Any]:
    size = len(members)
    for member in members:
        yield member
        if len(original) != size:
            raise RuntimeError("Set changed size during iteration")


def argument(value: Any, function: Any) -> Any:
    """As `ordered`, unless the function is the user's own, under the name of a library's."""
    if type(value) in _COMMON or not isinstance(value, _SETS):
        return value
    return ordered(value) if _is_standard(function) else value


def ordering(function: Any, first: int, end: int | None) -> Any:
    """`function`, with `argument` applied to that slice of its arguments."""
    if not _is_standard(function):
        return function

    def call(*args: Any, **options: Any) -> Any:
        given = list(args)
        given[first:end] = map(ordered, args[first:end])
        return function(*given, **options)

    return call


def _is_standard(function: Any) -> bool:
    if type(function) is BuiltinFunctionType:
        return True
    return str(getattr(function, "__module__", "")).partition(".")[0] in _LIBRARIES


def converter(function: Any) -> Any:
    """For `list` or `tuple` handed to another function, as in `map(list, sets)`."""
    return (lambda value: function(ordered(value))) if function in (list, tuple) else function


def _as_it_is(members: Any) -> Any:
    if not has_fixed_hash(next(iter(members)), _HASH_SEED_IS_FIXED):
        _report("depends on the order of a set, which differs between processes")
    return members


def peekable(value: Any) -> Any:
    """As `ordered`, where perhaps one member is wanted, so that sorting many would be slow."""
    if type(value) in (set, frozenset) and len(value) > _MOST_TO_SORT_FOR_ONE:
        return value if has_fixed_order(value) else _as_it_is(value)
    return ordered(value)


def poppable(value: Any) -> Any:
    if type(value) is not set or (members := peekable(value)) is value:
        return value
    value.remove(members[-1])
    return members


def printable(value: Any) -> Any:
    if type(value) is not set or (members := ordered(value)) is value:
        return value
    return _Text("{" + ", ".join(map(repr, members)) + "}")


class _Text(str):
    __repr__ = str.__str__


def compiler(function: Any) -> Any:
    """`function`, which may be numba's. That reads bytecode, and could not call these functions."""
    run, module = current, getattr(getattr(function, "func", function), "__module__", None)
    if run is None or not str(module).startswith("numba."):
        return function

    def compile_plain(*args: Any, **options: Any) -> Any:
        if args:
            run.restore(args[0])
        return function(*args, **options)

    return compile_plain


def has_stand_in(name: str) -> bool:
    """Whether any mention of this function needs `stand_in`."""
    module, _, function = name.rpartition(".")
    if module in _GLOBAL_GENERATORS and not function.startswith("_"):
        return name in _OUTSIDE or hasattr(_GLOBAL_GENERATORS[module], function)
    return name in _OUTSIDE or name == "asyncio.all_tasks"


def stand_in(value: Any, name: str) -> Any:
    """`name` is what the source suggests that `value` is. It may be a variable of the user's."""
    original, replacement, kind, method = _replacement(name)
    if current is None or (value is not original and not (callable(value) and value == original)):
        return value
    if kind and current.vehicle() and method != "seed":
        return getattr(current.generator(kind), method)  # the same draw, without a detour
    return replacement


@cache
def _replacement(name: str) -> tuple[Any, Any, type | None, str]:
    module, _, function = name.rpartition(".")
    original = pkgutil.resolve_name(name) if module else getattr(builtins, name)
    if name in _OUTSIDE or name == "id":
        return original, partial(_call_reported, original, name), None, ""
    if name in GENERATOR_MAKERS:
        return original, partial(_make_seeded, original), None, ""
    if kind := _GLOBAL_GENERATORS.get(module):
        return original, partial(_draw, original, kind, function), kind, function
    return original, {"hash": _hash, "asyncio.all_tasks": _own_tasks}[name], None, ""


def _call_reported(function: Callable[..., Any], name: str, /, *args: Any, **options: Any) -> Any:
    _report(f"uses `{name}`, which differs from run to run")
    return function(*args, **options)


def _make_seeded(make: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    if current and all(each is None for each in (*args, *options.values())):
        return make(current.generator(random.Random).getrandbits(32))
    return make(*args, **options)


def _draw(original: Any, kind: type, method: str, /, *args: Any, **options: Any) -> Any:
    function = getattr(current.generator(kind), method) if current else original
    if current and method == "seed" and all(each is None for each in (*args, *options.values())):
        return None  # it would take its seed from the system
    return function(*args, **options)


def _hash(value: object) -> int:
    if not has_fixed_hash(value, _HASH_SEED_IS_FIXED):
        _report(f"uses the `hash` of a {type(value).__name__}, which differs between processes")
    return hash(value)


def _own_tasks(loop: Any = None) -> set[Any]:
    """Other vehicles' tasks share the loop, and are no business of this one's."""
    loop = loop or asyncio.get_running_loop()
    if current is None or not hasattr(loop, "tasks"):
        return asyncio.all_tasks(loop)
    return {task for task in loop.tasks[current.vehicle()] if not task.done()}
