"""Who is in reach when a run holds replicas, which fill the same space but never meet."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skyshoal.errors import BackendError
from skyshoal.packets import flow_destination, flow_source
from skyshoal.scenario import Replicas
from skyshoal_common.compiled import Runner, Table, kernel
from skyshoal_net_link.reach import InReach


class InReplica(dict[int, bytes]):
    """As `InReach`, to which it leaves unicasts."""

    def __init__(
        self,
        replicas: Replicas,
        members: Sequence[int],
        positions: NDArray[np.float64],
        reach: NDArray[np.float64],
        unicasts: InReach,
    ) -> None:
        ids = np.array(members)
        by_replica = ids[replicas.index[ids].argsort(kind="stable")]
        self._members = by_replica.reshape(len(replicas.seeds), -1)
        self._senders = by_replica.tolist()
        self._replica, self._unicasts = replicas.index, unicasts
        self._positions, self._limits = positions, reach * reach
        self._receivers = np.empty(len(ids) * self._members.shape[1], np.uint16)
        self._ends = np.zeros(len(ids) + 1, np.int64)
        self._search = Runner(compile=True).function(_search)

    def moved(self) -> None:
        self.clear()
        self._unicasts.moved()

    def __missing__(self, flow: int) -> bytes:
        if to := flow_destination(flow):
            if self._replica[to] != self._replica[flow_source(flow)]:
                raise BackendError(
                    f"vehicle {flow_source(flow)} sent to vehicle {to}, which is in another world "
                    "of the batch. Take ids from the packets that a vehicle has heard."
                )
            return self._unicasts[flow]
        self._search(self._members, self._positions, self._limits, self._receivers, self._ends)
        table, ends = self._receivers[: self._ends[-1]].tobytes(), (2 * self._ends).tolist()
        parts = map(table.__getitem__, map(slice, ends, ends[1:]))
        self.update(zip(self._senders, parts, strict=True))
        return self[flow]


@kernel
def _search(members: Table, positions: Table, limits: Table, receivers: Table, ends: Table) -> None:
    found = senders = 0
    for replica in members:
        for sender in replica:
            for other in replica:
                east = positions[other, 0] - positions[sender, 0]
                north = positions[other, 1] - positions[sender, 1]
                up = positions[other, 2] - positions[sender, 2]
                if other != sender and east * east + north * north + up * up <= limits[sender]:
                    receivers[found] = other
                    found += 1
            senders += 1
            ends[senders] = found
