"""The settings of `mobility`, and the tracks that they make."""

from pathlib import Path
from typing import Literal

import attrs
import numpy as np
from numpy.typing import ArrayLike

from skyshoal.backend import SettingError, setting
from skyshoal_mobility.placement import Box, Placement, bounds, check_box
from skyshoal_mobility.traces import read_trace, track_name
from skyshoal_mobility.tracks import GaussMarkov, RandomWaypoint, Replay, Route, Tracks


@attrs.frozen
class Mobility:
    model: Literal["random_waypoint", "gauss_markov", "trace"] = setting(
        "random_waypoint", "How they move."
    )
    box: Box | None = setting(None, "Two opposite corners. Default: those of `placement`.")
    speed: float = setting(5.0, "Metres a second; 0 stands still.", least=0, most=1e4)
    least_speed: float | None = setting(
        None, "`random_waypoint`: each leg's speed is uniform from this to `speed`.", above=0
    )
    pause: float = setting(0.0, "`random_waypoint`: seconds at each waypoint.", least=0)
    memory: float = setting(
        0.85, "`gauss_markov`: the correlation from one leg to the next.", least=0, most=1
    )
    interval: float = setting(1.0, "`gauss_markov`: the seconds of a leg.", least=0.01)
    speed_deviation: float = setting(0.2, "`gauss_markov`: as a share of `speed`.", least=0)
    heading_deviation: float = setting(0.8, "`gauss_markov`: in radians.", least=0)
    climb_deviation: float = setting(0.5, "`gauss_markov`: in metres a second.", least=0)
    file: Path | None = setting(None, "`trace`: a CSV or ns-2 file.")
    nodes: tuple[int | str, ...] | None = setting(
        None, "`trace`: whom in the file each vehicle follows. Default: all of them, in order."
    )

    def __attrs_post_init__(self) -> None:
        if self.box is not None:
            check_box(self.box)
        if self.least_speed and self.least_speed > self.speed:
            raise SettingError("least_speed", f"must be at most `speed`, {self.speed:g}")
        if self.model == "trace" and self.file is None:
            raise SettingError("file", 'is required for the model "trace"')
        if self.model != "trace" and self.file is not None:
            raise SettingError("model", 'must be "trace", since there is a `file`')

    def tracks(
        self,
        starts: ArrayLike,
        seed: int,
        placement: Placement | None = None,
        only: int | None = None,
    ) -> Tracks:
        """The tracks of a group, or `only` that of one of its rows. Raises `SettingError`.

        A model starts at the point of its box that is nearest to each row of `starts`, and a trace
        where its file says. A mover's track does not depend on how many others there are.
        """
        points = np.reshape(np.asarray(starts, float), (-1, 3))
        keys = np.arange(len(points)) if only is None else np.array([only])
        if self.file:
            routes = self._routes(self.file, len(points))
            return Replay([routes[key] for key in keys])
        if not (box := self.box or (placement and placement.box)):
            raise SettingError("box", "is required, unless there is a `placement`")
        points = points[keys].clip(*bounds(box))
        if self.model == "random_waypoint":
            speeds = self.least_speed or self.speed, self.speed
            return RandomWaypoint(points, keys, seed, box, speeds, self.pause)
        spread = self.speed_deviation * self.speed, self.heading_deviation, self.climb_deviation
        return GaussMarkov(points, keys, seed, box, self.speed, spread, self.memory, self.interval)

    def _routes(self, file: Path, count: int) -> list[Route]:
        routes = read_trace(file)
        names = list(routes if self.nodes is None else (track_name(str(n)) for n in self.nodes))
        if missing := [name for name in names if name not in routes]:
            known = ", ".join(list(routes)[:10])
            raise SettingError("nodes", f"{file.name} has no {missing[0]!r}. It starts: {known}")
        if len(names) != count:
            raise SettingError(
                "file" if self.nodes is None else "nodes",
                f"has {len(names):,} tracks, and `count` is {count:,}. Set `count = {len(names)}`, "
                "or list in `nodes` the tracks to follow.",
            )
        return [routes[name] for name in names]
