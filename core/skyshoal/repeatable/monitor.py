"""One run's side of `stand_ins`: its vehicles' generators, and what has made it unrepeatable."""

import ctypes
import random
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from skyshoal.randomness import derive_seed
from skyshoal.repeatable import functions, stand_ins
from skyshoal.repeatable.rewrite import GLOBAL_NAME, compile_repeatable
from skyshoal.repeatable.shared_state import SharedState

_CONTEXT_USERS = re.compile(r"contextvars|decimal|seterr|printoptions")
_FOLDER = str(Path(__file__).parent)
_MOST_REASONS = 10


class Monitor:
    """Agents' code runs inside `with monitor:`."""

    def __init__(self, seed: int) -> None:
        self.vehicle: Callable[[], int] = int
        """Whose code is running. 0 while files load."""
        self.on_report: Callable[[str], None] = lambda reason: None
        self.uses_context_variables = False
        self.named_globals: dict[int, tuple[dict[str, Any], set[str]]] = {}
        """For agents given as functions: their modules' globals, and which of them they name."""
        self.shared_state: SharedState | None = None
        """Set once the agents start, if several could share globals."""
        self._seed = seed
        self._generators: dict[tuple[int, type], Any] = {}
        self._reasons: set[str] = set()
        self._swaps: dict[FunctionType, CodeType] = {}

    def __enter__(self) -> None:
        self._outer, stand_ins.current = stand_ins.current, self
        self._marks = _marks_of_global_generators()
        if self._swaps:
            self._swap()

    def __exit__(self, *_: object) -> None:
        if self._swaps:
            self._swap()
        stand_ins.current = self._outer
        if self._marks != _marks_of_global_generators():
            self.give_reason(
                "an agent, or a library that it calls, draws from the global generator of `random` "
                "or `numpy.random`. Pass it a generator seeded from `me.rng`"
            )

    def compile(self, source: bytes, filename: str, namespace: dict[str, Any]) -> CodeType:
        """Code to run in `namespace`."""
        namespace[GLOBAL_NAME] = stand_ins
        self.uses_context_variables |= bool(_CONTEXT_USERS.search(source.decode("latin-1")))
        return compile_repeatable(source, filename)

    def watch(self, agent: Any, is_own: Callable[[str], bool]) -> None:
        """For an agent that `compile` has not seen. Its code is changed only inside `with`."""
        for function in functions.reachable(agent, is_own):
            if function in self._swaps:
                continue
            space = function.__globals__
            _, names = self.named_globals.setdefault(id(space), (space, set()))
            names.update(functions.global_names(function.__code__))
            source = functions.source_of(function)
            self.uses_context_variables |= not source or bool(_CONTEXT_USERS.search(source))
            code = functions.rewritten(function)
            if code and code != function.__code__:
                function.__globals__[GLOBAL_NAME] = stand_ins
                self._swaps[function] = code
            elif not code and functions.may_vary(function.__code__):
                self.give_reason(
                    f"{function.__qualname__} uses a set, `id` or `hash`, and has no source from "
                    "which to tell how. Put it in a file"
                )

    def generator(self, kind: type) -> Any:
        """The running vehicle's own `random.Random` or `numpy.random.RandomState`."""
        key = self.vehicle(), kind
        if key not in self._generators:
            seed = derive_seed(self._seed, "global generator", key[0], kind.__name__)
            self._generators[key] = kind(seed if kind is random.Random else divmod(seed, 2**32))
        return self._generators[key]

    def restore(self, target: Any) -> None:
        functions.restore(target)

    def check_globals(self) -> None:
        for place in self.shared_state.changed() if self.shared_state else ():
            self.give_reason(
                f"agents change the global {place}, which vehicles share only within one process. "
                "Keep state in the agent's own variables, and memoise with `functools.cache`"
            )

    def report(self, what: str) -> None:
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith(_FOLDER):
            frame = frame.f_back
        self.give_reason(f"{frame.f_code.co_filename}:{frame.f_lineno} {what}")

    def give_reason(self, reason: str) -> None:
        if reason not in self._reasons and len(self._reasons) < _MOST_REASONS:
            self._reasons.add(reason)
            self.on_report(reason)

    def _swap(self) -> None:
        for function, code in self._swaps.items():
            self._swaps[function], function.__code__ = function.__code__, code


# Copying both states costs as much as a window of a small run, so a few of their bytes are read in
# place. Every draw moves the position, and the first word changes each time that it wraps round.
_PYTHONS = ctypes.c_uint64.from_address(id(random.random.__self__) + object.__basicsize__)  # type: ignore[attr-defined]
_NUMPYS_OWNER = np.random.get_bit_generator()  # type: ignore[attr-defined]
_NUMPYS = (ctypes.c_uint32 * 625).from_address(_NUMPYS_OWNER.ctypes.state_address)
_POSITION = 624 if isinstance(_NUMPYS_OWNER, np.random.MT19937) else 0


def _marks_of_global_generators() -> tuple[int, int, int]:
    return _PYTHONS.value, _NUMPYS[0], _NUMPYS[_POSITION]
