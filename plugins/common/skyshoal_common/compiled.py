"""One function, run as plain Python for small work and compiled by numba for large work.

numba takes most of a second and 200 MB to load, so it is imported only when a `Runner` needs it.
Both ways give the same bits, and so the same digest, if a kernel keeps to these rules:

- Use arithmetic, comparisons, `abs`, `min`, `max`, and from `math` only `sqrt`, `exp`, `log`,
  `floor` and the trigonometric functions. Python and numba round `**`, `hypot` and `sum` apart.
- Never divide by zero, and keep integers within 63 bits.
- Call only kernels of the same file, since numba's cache notices changes to no other.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from itertools import chain
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])

Table: TypeAlias = Any
"""An array in a compiled kernel and nested lists in a plain one, so index it `[row][column]`."""

_unregistered: list[Callable[..., Any]] = []
_always = ContextVar("always compile", default=False)


def kernel(function: F) -> F:
    """Marks a function that may be compiled, or be called by one that is. It stays as it is."""
    _unregistered.append(function)
    return function


@contextmanager
def always() -> Iterator[None]:
    """Every `Runner` made inside compiles. It is for callers that run for long."""
    token = _always.set(True)
    try:
        yield
    finally:
        _always.reset(token)


def is_loaded() -> bool:
    """Whether numba's start has been paid for, so that it is worth using on less."""
    return "numba" in sys.modules


class Runner:
    """Makes one choice for some kernels and the tables that they work on."""

    def __init__(self, compile: bool, makes_arrays: bool = True) -> None:
        """Kernels that make no array are spared counting references at each call between them."""
        self._makes_arrays = makes_arrays
        self.compiles = (compile or _always.get()) and _has_numba()

    def function(self, function: F) -> F:
        return _compile(function, self._makes_arrays) if self.compiles else function

    def on_arrays(self, function: F) -> F:
        """For a kernel that is given arrays in either case, and indexes them `[row, column]`.

        Plain Python gets memoryviews of them, which it reads three times as fast.
        """
        return self.function(function) if self.compiles else _on_views(function)  # type: ignore[return-value]

    def table(self, array: NDArray[Any]) -> Table:
        """The array itself, or a copy as lists, which plain Python reads five times as fast."""
        return array if self.compiles else array.tolist()

    def array(self, table: Table) -> NDArray[np.float64]:
        """A table of rows of floats, to read until the next kernel runs."""
        if self.compiles:
            return np.asarray(table)
        return np.fromiter(chain.from_iterable(table), float).reshape(len(table), -1)


def _on_views(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        return function(*[each.data if type(each) is np.ndarray else each for each in args])

    return call


@functools.cache
def _has_numba() -> bool:
    """The small install for a companion computer leaves it out."""
    return find_spec("numba") is not None


@functools.cache
def _compile(function: Callable[..., Any], makes_arrays: bool) -> Any:
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        register_jitable(error_model="numpy", forceinline=True)(_unregistered.pop())
    options: dict[str, Any] = {"cache": True, "error_model": "numpy", "_nrt": makes_arrays}
    return numba.njit(**options)(function)
