"""Rewrites agents that were given as functions, whose files the caller has already imported."""

import dis
import inspect
import linecache
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from types import CodeType, FunctionType, ModuleType
from typing import Any

from skyshoal.repeatable.rewrite import compile_repeatable

_VARYING = ("set", "frozenset", "id", "hash")


def reachable(start: Any, is_own: Callable[[str], bool]) -> Iterator[FunctionType]:
    """`start`, and the functions that it may call by name in the files that `is_own` accepts."""
    pending, seen = [start], set()
    while pending:
        each = pending.pop()
        if id(each) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, FunctionType):
            if is_own(each.__code__.co_filename):
                yield each
                pending += _named_by(each, is_own)
            pending.append(vars(each).get("__wrapped__"))
        elif isinstance(each, type):
            pending += [*vars(each).values(), *each.__bases__]
        elif isinstance(each, staticmethod | classmethod | property) or inspect.ismethod(each):
            pending.append(each.fget if isinstance(each, property) else each.__func__)
        elif hasattr(type(each), "func"):  # a partial
            pending.append(each.func)


def _named_by(function: FunctionType, is_own: Callable[[str], bool]) -> list[Any]:
    names = global_names(function.__code__)
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        try:
            found.append(cell.cell_contents)
        except ValueError:  # not assigned yet
            continue
    for module in [each for each in found if isinstance(each, ModuleType)]:
        if is_own(vars(module).get("__file__") or "site-packages"):
            found += [vars(module)[name] for name in names if name in vars(module)]
    return found


def global_names(code: CodeType) -> set[str]:
    return {name for each in _within(code) for name in each.co_names}


def source_of(function: FunctionType) -> str:
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def rewritten(function: FunctionType) -> CodeType | None:
    """None if there is no source, or if the function was not compiled from it as it is now."""
    return _rewritten(source_of(function), function.__code__.co_filename).get(function.__code__)


def restore(target: Any) -> None:
    """Gives a function, or a class's methods, the code that plain Python would have compiled."""
    for each in vars(target).values() if isinstance(target, type) else [target]:
        function = getattr(each, "fget", None) or getattr(each, "__func__", each)
        if isinstance(function, FunctionType):
            code = function.__code__
            linecache.checkcache(code.co_filename)  # it may have been edited since the last run
            pairs = _rewritten(source_of(function), code.co_filename).items()
            function.__code__ = next((plain for plain, changed in pairs if changed == code), code)


@lru_cache(maxsize=32)
def _rewritten(source: str, filename: str) -> dict[CodeType, CodeType]:
    try:
        plain = compile(source, filename, "exec", dont_inherit=True)
        changed = compile_repeatable(source, filename)
    except (SyntaxError, ValueError):
        return {}
    place_of = attrgetter("co_qualname", "co_firstlineno")
    places = list(map(place_of, _within(changed)))
    by_place = dict(zip(places, _within(changed), strict=True))
    # Two lambdas on one line cannot be told apart.
    unique = {place: by_place[place] for place, count in Counter(places).items() if count == 1}
    return {code: unique.get(place_of(code), code) for code in _within(plain)}


def may_vary(code: CodeType) -> bool:
    """For code that cannot be rewritten: whether it has a set, an `id` or a `hash` at all."""
    for each in _within(code):
        for step, then in pairwise(dis.get_instructions(each)):
            if (
                step.opname == "BUILD_SET"
                or (step.opname == "LOAD_GLOBAL" and step.argval in _VARYING)
                or (isinstance(step.argval, frozenset) and then.opname == "GET_ITER")
            ):
                return True
    return False


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)
