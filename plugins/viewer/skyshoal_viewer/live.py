"""`run --view`: the observer behind the live page."""

import math
import threading
import time
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import msgspec

from skyshoal import ScenarioError
from skyshoal.backend import Block, Observer
from skyshoal_viewer.history import History
from skyshoal_viewer.scene import Query, Scene
from skyshoal_viewer.server import PageServer

_HISTORY_BYTES = 64_000_000
_SHARE_OF_A_CORE = 0.02
_LONGEST_REST = 1.0


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    do: Literal["pause", "resume", "step", "speed", "stop", "event"]
    value: float | None = None
    event: dict[str, Any] = {}


class LiveView(Observer):
    """The run only files blocks here. Frames are made on request, in the server's threads."""

    interactive = True
    _server: PageServer | None = None

    def start(self) -> None:
        self._history = History(_HISTORY_BYTES)
        self._scene = Scene(self.run.plan.table, self._history)
        self._time_ns = 0
        self._turn, self._rested_at = threading.Lock(), 0.0
        self._server = PageServer(self, self.run.options.get("view_port", 0))
        self._server.start()
        if "view_paused" in self.run.options:
            self.control.pause()

    def observe(self, time_ns: int, blocks: Sequence[Block]) -> None:
        for block in blocks:
            self._history.add(block)
        self._time_ns = time_ns

    def close(self) -> None:
        if self._server:
            self._server.stop()

    def about(self) -> dict[str, Any]:
        plan = self.run.plan
        return {
            "live": True,
            "name": plan.name,
            "vehicles": len(plan.vehicles),
            "folder": str(self.run.folder),
            "duration": plan.duration,
            "topologies": [
                name
                for name, network in plan.networks.items()
                for field in attrs.fields(type(network.settings))
                if field.name == "topology" and field.metadata.get("live")
            ],
        }

    def frame(self, query: Query) -> bytes:
        """Frames share the interpreter with the run, so all tabs together get a fixed share."""
        control = self.control
        with self._turn:
            if not control.paused:
                time.sleep(max(0.0, self._rested_at - time.monotonic()))
            began = time.thread_time()
            # Read first: a frame that says "paused" must show the time of the pause.
            clock = {
                "paused": control.paused,
                "speed": control.speed,
                "lag": control.lag if control.speed < math.inf else None,
                "lockstep": not (control.wall_clock or control.hardware),
            }
            body = msgspec.json.encode(self._scene.frame(self._time_ns, query) | clock)
            rest = (time.thread_time() - began) / _SHARE_OF_A_CORE
            self._rested_at = time.monotonic() + min(rest, _LONGEST_REST)
        return body

    def act(self, request: bytes) -> None:
        asked, control = msgspec.json.decode(request, type=_Request), self.control
        match asked.do:
            case "pause":
                control.pause()
            case "resume":
                control.resume()
            case "step":
                control.step(0.1 if asked.value is None else asked.value)
            case "speed":
                control.set_speed(math.inf if asked.value is None else asked.value)
            case "stop":
                control.stop()
            case "event":
                control.apply(asked.event)


class NeedsView(Observer):
    """Refuses the page's other options where there is no page for them to act on."""

    def start(self) -> None:
        if "view" not in self.run.options:
            raise ScenarioError("--view-paused and --view-port need --view. Add it.")
