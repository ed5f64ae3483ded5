"""`run --view`: the observer behind the live page."""

import math
import re
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import attrs
import msgspec

from skyshoal import Result, ScenarioError
from skyshoal.backend import Block, Observer
from skyshoal_viewer.history import History
from skyshoal_viewer.scene import Query, Scene, encode
from skyshoal_viewer.server import PageServer

_HISTORY_BYTES = 64_000_000
_SHARE_OF_A_CORE = 0.05
_LONGEST_REST = 1.0
_LINKS_LAST = 0.4
# A frame gives up the interpreter at each numpy call, and by default waits 5 ms to get it back.
_SWITCH_INTERVAL = 0.0002
_EVENT_KEY = re.compile(r"^event[\w.]*: ", re.MULTILINE)


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    do: Literal["pause", "resume", "step", "speed", "stop", "event"]
    value: float | None = None
    event: dict[str, Any] = {}


class _Progress(NamedTuple):
    """The stretch of the run that was recorded last, and its span on the wall clock."""

    from_ns: int
    to_ns: int
    began: float
    ended: float

    def shown_ns(self) -> int:
        """Plays it at the pace that it ran. At full speed it is a second long, which would jerk."""
        share = (time.monotonic() - self.ended) / max(self.ended - self.began, 1e-3)
        return self.from_ns + round((self.to_ns - self.from_ns) * min(share, 1))


class LiveView(Observer):
    """The run only files blocks here. Frames are made on request, in the server's threads."""

    interactive = True
    _server: PageServer | None = None

    def start(self) -> None:
        self._history = History(_HISTORY_BYTES)
        self.scene = Scene(self.run.plan.table, self._history)
        self._progress = _Progress(0, 0, time.monotonic(), time.monotonic())
        self._last_query, self._links_until = Query(), 0.0
        self._turn, self._rested_at = threading.Lock(), 0.0
        self._server = PageServer(self, self.run.options.get("view_port", 0))
        self._usual_interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_INTERVAL)
        self._server.start()
        if "view_paused" in self.run.options:
            self.control.pause()

    def observe(self, time_ns: int, blocks: Sequence[Block]) -> None:
        for block in blocks:
            self._history.add(block)
        last = self._progress
        self._progress = _Progress(last.to_ns, time_ns, last.ended, time.monotonic())

    def close(self) -> None:
        if self._server:
            self._server.stop()
            sys.setswitchinterval(self._usual_interval)

    def about(self) -> dict[str, Any]:
        plan = self.run.plan
        return {
            "live": True,
            "name": plan.name,
            "backends": self.scene.backends,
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
        control, self._last_query = self.control, query
        with self._turn:
            if not control.paused:
                time.sleep(max(0.0, self._rested_at - time.monotonic()))
            began, began_cpu = time.monotonic(), time.thread_time()
            # Read first: a frame that says "paused" must show the time of the pause.
            clock = {
                "paused": control.paused,
                "speed": control.speed,
                "lag": control.lag if control.speed < math.inf else None,
                "lockstep": not (control.wall_clock or control.hardware),
            }
            time_ns = self._progress.to_ns if clock["paused"] else self._progress.shown_ns()
            reuse_links = began < self._links_until and not clock["paused"]
            if not reuse_links:
                self._links_until = began + _LINKS_LAST
            body = encode(self.scene.frame(time_ns, query, reuse_links) | clock)
            rest = (time.thread_time() - began_cpu) / _SHARE_OF_A_CORE
            self._rested_at = began + min(rest, _LONGEST_REST)
        return body

    def ending(self) -> bytes:
        summary = Result(self.run.folder).summary
        frame = self.scene.last_frame(summary, self._last_query)
        return encode({"status": summary["status"], "error": summary.get("error"), "frame": frame})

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
                try:
                    control.apply(asked.event)
                except ScenarioError as error:  # the page names the field, as its user knows it
                    raise ScenarioError(_EVENT_KEY.sub("", str(error))) from None


class NeedsView(Observer):
    """Refuses the page's other options where there is no page for them to act on."""

    def start(self) -> None:
        if "view" not in self.run.options:
            raise ScenarioError("--view-paused and --view-port need --view. Add it.")
