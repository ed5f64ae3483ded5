"""Who is to be considered as a receiver of each flow's packets."""

import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from skyshoal.packets import flow_of
from skyshoal_common.neighbours import Neighbours

_POINT = struct.Struct("3d")


def as_bytes(vehicle: int) -> bytes:
    return array("H", [vehicle]).tobytes()


class InReach(Neighbours):
    """Maps a flow to receivers' ids, as uint16 bytes. A broadcast's flow is its sender's id."""

    def __init__(
        self,
        members: Sequence[int],
        positions: NDArray[np.float64],
        reach: NDArray[np.float64],
        unicast_reach: NDArray[np.float64] | None,
        replicas: NDArray[np.int64] | None,
    ) -> None:
        """Both reaches have an entry an id. With no `unicast_reach`, every unicast is tried."""
        self._positions = positions
        self._unicast_limits = None if unicast_reach is None else (unicast_reach**2).tolist()
        self._just = list(map(as_bytes, range(len(positions))))
        super().__init__(members, positions, reach, unicast_reach, replicas)

    def moved(self) -> None:
        self._points: list[tuple[float, ...]] = []
        super().moved()

    def __missing__(self, flow: int) -> bytes:
        if flow <= 0xFFFF:
            return super().__missing__(flow)
        to, source = divmod(flow, 0x10000)
        if self._unicast_limits is None:
            return self._just[to]
        if not (points := self._points):
            points += _POINT.iter_unpack(self._positions.tobytes())
        (east, north, up), (to_east, to_north, to_up) = points[source], points[to]
        east, north, up = to_east - east, to_north - north, to_up - up
        reaches = east * east + north * north + up * up <= self._unicast_limits[source]
        return self._just[to] if reaches else b""


def listed_links(pairs: Iterable[tuple[int, int]]) -> dict[int, bytes]:
    """The same map for a `topology`."""
    receivers: dict[int, bytes] = defaultdict(bytes)
    for sender, receiver in sorted(pairs):
        receivers[sender] += as_bytes(receiver)
        receivers[flow_of(sender, receiver)] = as_bytes(receiver)
    return receivers
