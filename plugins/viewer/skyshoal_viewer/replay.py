"""`skyshoal view`: a finished or crashed run, behind the same page as a live one."""

import mmap
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skyshoal import Result, ScenarioError
from skyshoal.backend import Block, nanoseconds
from skyshoal_viewer.history import TOPICS, History
from skyshoal_viewer.recording import AXES, run_name
from skyshoal_viewer.scene import Query, Scene, encode
from skyshoal_viewer.staging import writing_in


class Replay:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._history = history = History()
        self.scene = Scene(result.scenario, history)
        self._bounds: dict[str, list[float]] = {}
        for block in _unpacked_on_disk(result):
            history.add(block)
            for axis in AXES if block.topic == "states" else ():
                values = block.columns[axis]
                seen = [*self._bounds.get(axis, ()), float(values.min()), float(values.max())]
                self._bounds[axis] = [min(seen), max(seen)]

    def about(self) -> dict[str, Any]:
        result = self._result
        return {
            "live": False,
            "name": run_name(result),
            "backends": self.scene.backends,
            "duration": result.sim_time,
            "status": result.status,
            "error": result.summary.get("error"),
            "bounds": self._bounds,
            "marks": sorted({event["at"] for event in self._history.events}),
        }

    def frame(self, query: Query) -> bytes:
        if query.time >= self._result.sim_time:
            return encode(self.scene.last_frame(self._result.summary, query))
        return encode(self.scene.frame(nanoseconds(query.time), query))

    def ending(self) -> bytes:
        raise ScenarioError("a replay has no end to wait for")

    def act(self, request: bytes) -> None:
        raise ScenarioError("a replay cannot be changed")


def _unpacked_on_disk(result: Result) -> Iterator[Block]:
    """The blocks as views of a temporary file, so that a run may be larger than memory."""
    places = []
    with writing_in(Path(tempfile.gettempdir()), "TMPDIR"), tempfile.TemporaryFile() as file:
        for block in result.blocks(*TOPICS):
            stored = {}
            for name, values in block.columns.items():
                if not values.dtype.hasobject:
                    stored[name] = (values.dtype, len(values), file.tell())
                    file.write(values.tobytes() + bytes(-values.nbytes % 8))
            block.columns.update(dict.fromkeys(stored, np.zeros(0)))
            places.append((block, stored))
        if not places:
            return
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    for block, stored in places:
        block.columns.update(
            {name: np.frombuffer(mapped, *place) for name, place in stored.items()}
        )
        yield block
