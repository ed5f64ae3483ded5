"""Closes the async generators that agents leave unfinished, as asyncio's own loop does."""

import gc
import weakref
from collections import defaultdict
from collections.abc import AsyncGenerator
from typing import Any

from skyshoal import asyncio_private
from skyshoal.agents.loop import VirtualLoop

Generator = AsyncGenerator[Any, Any]


class Generators:
    """`started` and `dropped` are the hooks of `sys.set_asyncgen_hooks`."""

    def __init__(self, loop: VirtualLoop) -> None:
        self._loop = loop
        self._owners: dict[int, int] = {}
        self._open: defaultdict[int, dict[int, Any]] = defaultdict(dict)
        """By vehicle and id: a function that gives the generator."""
        self._collecting = False

    def started(self, generator: Generator) -> None:
        if self._on_collection not in gc.callbacks:
            gc.callbacks.append(self._on_collection)
        key, owner = id(generator), self._loop.owner
        self._owners[key] = owner

        def forget(_: object) -> None:
            self._open[owner].pop(key, None)

        self._open[owner][key] = weakref.ref(generator, forget)

    def dropped(self, generator: Generator) -> None:
        loop, owner = self._loop, self._owners.pop(id(generator))
        if self._collecting or loop.owner != owner or asyncio_private.running_loop() is not loop:
            # When the collector runs depends on who shares the process, so this one must wait.
            self._open[owner][id(generator)] = lambda: generator
        else:
            loop.call_soon(loop.create_task, generator.aclose())

    def close_those_of(self, vehicle: int) -> bool:
        """Starts to close them, and says whether there were any."""
        found = [each() for each in self._open.pop(vehicle, {}).values()]
        unfinished = [each for each in found if each and each.ag_frame and not each.ag_running]
        for generator in unfinished:
            self._loop.create_task(generator.aclose())
        return bool(unfinished)

    def close(self) -> None:
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)

    def _on_collection(self, phase: str, _: object) -> None:
        self._collecting = phase == "start"
