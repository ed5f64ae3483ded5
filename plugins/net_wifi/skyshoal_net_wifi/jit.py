"""How the channel's code is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Nothing compiled here allocates, and counting references to the arrays would double its time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}

SOURCES = hashlib.sha256(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()


def compiled(function: F) -> F:
    """Lets compiled code call it."""
    register_jitable(**_OPTIONS)(function)
    return function


def entry(function: F) -> F:
    """Compiles a function for Python to call, and keeps the result on disk.

    numba's cache looks at one source file and at the closure, so the closure holds them all.
    """
    compiled(function)
    sources = SOURCES

    def call(*arguments: Any) -> Any:
        _ = sources
        return function(*arguments)

    call.__qualname__ = function.__name__
    return numba.njit(cache=True, **_OPTIONS)(call)  # type: ignore[no-any-return]
